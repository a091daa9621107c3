"""Talks to systemd, as sd_notify(3) describes."""

import contextlib
import os
import socket

from sacctsync.render.plan.entries import printable


class Systemd:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self.watchdog = int(microseconds) / 1e6 if microseconds.isdecimal() else 0  # seconds

    def notify(self, **fields: object) -> None:
        if not self._address:
            return
        text = "".join(f"{name}={printable(str(value))[:500]}\n" for name, value in fields.items())
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            channel.sendto(text.encode(), self._address)
