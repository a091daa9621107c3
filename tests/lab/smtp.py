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
        self.refusal, self.asked, self.greetings = "550 no such user", [], set()
        self.most_errors = self.most_messages = 1000  # in one session

    def start(self, **options):
        self.server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60, **options)
        self.server.start()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        self.greetings.add(session.host_name)
        errors, messages = getattr(session, "errors", 0), getattr(session, "messages", 0)
        if errors >= self.most_errors or messages >= self.most_messages:
            server.loop.call_soon(server.transport.close)
            return "421 enough for one session"
        self.asked.append(address)
        if address in self.unknown:
            session.errors = errors + 1
            return self.refusal
        session.messages = messages + 1
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        assert envelope.rcpt_tos == [message["To"]]
        self.messages.append(message)
        return "250 OK"

    def subjects(self):
        return [message["Subject"] for message in self.messages]
