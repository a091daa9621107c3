"""Logs on standard error: readable on a terminal, JSON elsewhere."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger


def logger() -> "FilteringBoundLogger":
    # Importing structlog takes longer than planning a small site, and a plan logs nothing.
    import structlog

    renderer = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    bound: FilteringBoundLogger = structlog.wrap_logger(
        structlog.WriteLogger(sys.stderr),
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            # The richer formatters print local variables, and with them passwords.
            structlog.processors.format_exc_info,
            renderer,
        ],
    )
    return bound
