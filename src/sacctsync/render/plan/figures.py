"""The figures of changes that are alike in all else, as when each account has its own allocation."""

from collections.abc import Hashable, Sequence
from typing import Any

from sacctsync.model.fields import Field


def is_figure(value: object) -> bool:
    """A number, or one for each TRES."""
    return isinstance(value, (int, float, dict))


def trend(old: Any, new: Any) -> Hashable:
    """What happens to a field, without its figures. A cut is not like a raise, and a 0 is like no other limit."""
    if isinstance(old, dict) or isinstance(new, dict):
        old, new = old or {}, new or {}
        return tuple((tres, trend(old.get(tres), new.get(tres))) for tres in sorted({*old, *new}))
    if old and new and is_figure(old) and is_figure(new):
        return "raised" if new > old else "cut" if new < old else "kept"
    return _without_figure(old), _without_figure(new)


def _without_figure(value: Any) -> Any:
    return "figure" if value and is_figure(value) else value


def span(field: Field, figures: Sequence[Any]) -> str:
    """From the lowest to the highest, so that a figure that is far out still shows. They have one trend."""
    if isinstance(figures[0], dict):
        lowest = {tres: min(amounts[tres] for amounts in figures) for tres in figures[0]}
        highest = {tres: max(amounts[tres] for amounts in figures) for tres in figures[0]}
    else:
        lowest, highest = min(figures), max(figures)
    if lowest == highest:
        return field.show(lowest)
    return f"between {field.show(lowest)} and {field.show(highest)}"
