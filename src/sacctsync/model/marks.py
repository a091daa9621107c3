"""The marks that sacctsync keeps in an association's comment, so that Slurm itself holds its state."""

import re
from datetime import UTC, datetime

from sacctsync.model.state import Values

# On a short-lived association that holds a user's default while a row of their only account is deleted.
STAND_IN = "sacctsync stand-in"
# On an association that was added while removals were held for their number, until they no longer are.
NEWCOMER = "sacctsync added during a hold"

_TIME = "%Y-%m-%dt%H:%M:%Sz"  # Slurm stores comments in lower case
_BLOCK = re.compile(r"sacctsync blocked since=(\S+) grpsubmitjobs=(\d+|none)(?: comment=(.*))?", re.DOTALL)


def earlier_comment(values: Values) -> str:
    """The comment that a mark keeps. It is written back, so it must be text that a command can carry."""
    return "".join(c if c.isprintable() and c not in "\\\"'" else " " for c in values.get("comment", "")).strip()


def blocked_since(values: Values) -> datetime | None:
    match = "comment" in values and _BLOCK.fullmatch(values["comment"])
    try:
        return datetime.strptime(match[1], _TIME).replace(tzinfo=UTC) if match else None
    except ValueError:
        return None


def blocked(values: Values, now: datetime) -> Values:
    """The association's values with the block on. An earlier mark keeps its time."""
    if blocked_since(values):
        return {**values, "grpsubmitjobs": 0}
    mark = f"sacctsync blocked since={now.astimezone(UTC):{_TIME}} grpsubmitjobs={values.get('grpsubmitjobs', 'none')}"
    earlier = earlier_comment(values)
    return {**values, "grpsubmitjobs": 0, "comment": f"{mark} comment={earlier}" if earlier else mark}


def unblocked(values: Values) -> Values:
    """The association's values as they were before any block."""
    match = blocked_since(values) and _BLOCK.fullmatch(values["comment"])
    if not match:
        return values
    earlier = {"grpsubmitjobs": None if match[2] == "none" else int(match[2]), "comment": match[3]}
    return {name: value for name, value in {**values, **earlier}.items() if value is not None}
