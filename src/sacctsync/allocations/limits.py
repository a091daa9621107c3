"""The grptresmins that an allocation steers."""

from collections.abc import Mapping

from sacctsync.model.overlays import Overlay

_TOLERANCE = 0.01  # of the amount
_SLIGHT = 0.05  # of the amount


def steered_limits(overlay: Overlay | None) -> dict[str, int]:
    """By TRES, from an account's overlay of the kind ALLOCATION."""
    sets = overlay.sets if overlay else {}
    return {slot.tres: limit for slot, limit in sets.items() if limit is not None}


def tolerance(total: float) -> float:
    """The minutes by which a limit may be off without being rewritten."""
    return max(_TOLERANCE * total, 1)


def is_slight(old: Mapping[str, int], new: Mapping[str, int], total: Mapping[str, int]) -> bool:
    """Whether the limits move by so little that decay explains it."""
    return all(abs(limit - old.get(tres, 0)) <= _SLIGHT * total.get(tres, 0) for tres, limit in new.items())
