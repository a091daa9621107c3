"""The mark on an association that has other values for a moment, so that a later run can finish the way back.

It is set in the command that starts a detour, and cleared in the one that ends it.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.kinds import Kind
from sacctsync.model.marks import earlier_comment
from sacctsync.model.state import Values

WHY = "left by an interrupted run"

_MARK = re.compile(r"sacctsync detour((?: \w+=\S*)+?)(?: comment=(.*))?", re.DOTALL)


def _kind(name: str) -> Kind:
    return Kind() if name == "parent" else ASSOCIATION_FIELDS[name].kind


def comments(own: Values, names: Iterable[str]) -> tuple[str, str | None]:
    """The comment while these fields are away from their own values, and the comment afterwards."""
    texts = {name: "" if own.get(name) is None else _kind(name).show(own[name]) for name in sorted(names)}
    mark = "sacctsync detour" + "".join(f" {name}={quote(text, safe='+,=/:')}" for name, text in texts.items())
    earlier = earlier_comment(own)
    return (f"{mark} comment={earlier}", earlier) if earlier else (mark, None)


def returned(values: Values) -> Values:
    """The association's values as they were before any detour."""
    match = "comment" in values and _MARK.fullmatch(values["comment"])
    if not match:
        return values
    try:
        words = (word.split("=", 1) for word in match[1].split())
        own = {name: _kind(name).read(unquote(text)) if text else None for name, text in words}
    except (KeyError, ValueError):  # not our mark after all
        return values
    return returned({name: v for name, v in {**values, **own, "comment": match[2]}.items() if v is not None})
