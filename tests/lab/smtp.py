"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.daemon.running import free_port


class Mailbox:
    def __init__(self):
        self.messages, self.unknown, self.port = [], set(), free_port()
        self.settings = {"server": f"127.0.0.1:{self.port}", "from": "hpc@example.org", "tls": False}
        self.server = None

    def start(self, **options):
        self.server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60, **options)
        self.server.start()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert envelope.rcpt_tos == [message["To"]]
        self.messages.append(message)
        return "250 OK"

    def subjects(self):
        return [message["Subject"] for message in self.messages]
