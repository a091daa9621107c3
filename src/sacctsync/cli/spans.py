"""--since and --until, as usage and statement take them."""

from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

import click

from sacctsync.cli import options

if TYPE_CHECKING:
    from sacctsync.config.grant import Period


def span(since: str | None, until: str | None, now: datetime, zone: tzinfo | None) -> "Period | None":
    from sacctsync.config.grant import Period

    if since is None:
        return None
    start = _moment(since, now, zone, "--since")
    end = None if until is None else _moment(until, now, zone, "--until", last=True)
    if end and end <= start:
        raise click.BadParameter(f"{until} is not after --since, {since}", param_hint="--until")
    return Period(start, end)


def _moment(text: str, now: datetime, zone: tzinfo | None, option: str, *, last: bool = False) -> datetime:
    """A span such as 7d counts back from the time of the reading, which can be a snapshot's."""
    from sacctsync.model.units import parse_span

    if text[-1:].isalpha():
        with suppress(ValueError):
            return (now - timedelta(seconds=parse_span(text))).astimezone(zone)
    return options.moment(text, zone, option, last=last)
