"""What the daemon tells systemd and its journal: its state, and one log line for each run."""

import contextlib
import os
import socket
from datetime import datetime

from sacctsync.log import logger
from sacctsync.monitoring.summary import RunSummary
from sacctsync.render.plan.entries import change_lines, first, hand_edit_lines, printable

_MAX_LINES, _MAX_WIDTH = 20, 1000


class Systemd:
    """Talks to systemd, as sd_notify(3) describes."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child process can send in the daemon's name.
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


class RunLog:
    def __init__(self) -> None:
        self._warned: frozenset[str] = frozenset()

    def write(self, summary: RunSummary) -> None:
        """A plan's warning is logged when it appears, not on every run."""
        warnings = list(map(str, summary.outcome.final.warnings) if summary.outcome else self._warned)
        problems = summary.problems
        lists = {
            "problems": problems,
            "made": change_lines(summary.made),
            "hand_edits": hand_edit_lines([*summary.made, *summary.pending, *(item.change for item in summary.held)]),
            "impact": summary.impact,
            "pending": change_lines(summary.pending),
            "warnings": [warning for warning in warnings if warning not in self._warned],
        }
        self._warned = frozenset(warnings)
        level = "error" if summary.health == "failing" else "warning" if problems or summary.impact else "info"
        getattr(logger(), level)(
            "run ended",
            state=summary.health,
            summary=summary.counts,
            seconds=round(summary.ended - summary.started, 2),
            **({"commit": summary.revision.commit} if summary.revision.commit else {}),
            **{name: first(lines, _MAX_LINES, _MAX_WIDTH) for name, lines in lists.items() if lines},
        )


def status_line(summary: RunSummary) -> str:
    ended = datetime.fromtimestamp(summary.ended).astimezone()
    problems = [" ".join(problem.split()) for problem in summary.problems]
    return "; ".join([f"{summary.health} at {ended:%Y-%m-%d %H:%M:%S}: {summary.counts}", *problems])
