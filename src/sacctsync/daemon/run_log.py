"""A run's one line in the log, and its line in `systemctl status`."""

from datetime import datetime

from sacctsync.log import logger
from sacctsync.monitoring.health import Report
from sacctsync.render.plan.entries import change_lines, first

_MOST, _WIDTH = 20, 1000


class RunLog:
    def __init__(self) -> None:
        self._warned: frozenset[str] = frozenset()

    def write(self, report: Report) -> None:
        """A plan's warning is logged when it appears, not on every run."""
        warnings = report.outcome.result.plan.warnings if report.outcome else tuple(self._warned)
        problems = report.problems
        lists = {
            "problems": problems,
            "made": change_lines(report.made),
            "impact": report.impact,
            "pending": change_lines(report.pending),
            "warnings": [warning for warning in warnings if warning not in self._warned],
        }
        self._warned = frozenset(warnings)
        log = (
            logger().error
            if report.health == "failing"
            else logger().warning
            if problems or report.impact
            else logger().info
        )
        log(
            "run ended",
            state=report.health,
            summary=report.counts,
            seconds=round(report.ended - report.started, 2),
            **({"commit": report.revision.commit} if report.revision.commit else {}),
            **{name: first(lines, _MOST, _WIDTH) for name, lines in lists.items() if lines},
        )


def status_line(report: Report) -> str:
    ended = datetime.fromtimestamp(report.ended).astimezone()
    problems = [" ".join(problem.split()) for problem in report.problems]
    return "; ".join([f"{report.health} at {ended:%Y-%m-%d %H:%M:%S}: {report.counts}", *problems])
