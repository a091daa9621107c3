"""How fast each TRES's usage decays: as declared, and as the controller has it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sacctsync.model.controller import Enforced, SlurmConf
from sacctsync.model.state import Values
from sacctsync.model.units import format_time
from sacctsync.status.report import HalfLife

FIELD = "tresdecayhalflife"
GLOBAL = "PriorityDecayHalfLife"


class Level(NamedTuple):
    """An association, one of its ancestors, or a QOS."""

    name: str
    declared: Values  # its own values in the files, or else in the database
    stored: Values  # its own values in the database
    enforced: Enforced | None


def half_lives(levels: Sequence[Level], of_quotas: Sequence[str], conf: SlurmConf | None) -> tuple[HalfLife, ...]:
    """For the first level, which inherits from the others: every TRES with a quota or a half-life of its own."""
    declared: dict[str, int] = {}
    reported: dict[str, int] = {}
    sources: dict[str, str] = {}
    for level in reversed(levels):
        declared |= _entries(level.declared)
        enforced = _entries(level.enforced.limits) if level.enforced else {}
        # The controller may or may not repeat an inherited value on each level.
        for tres, seconds in enforced.items():
            if tres in _entries(level.stored) or reported.get(tres) != seconds:
                reported[tres], sources[tres] = seconds, level.name
    known = levels[0].enforced is not None and not any(FIELD in at.enforced.unknown for at in levels if at.enforced)

    def of(tres: str) -> tuple[int | None, str]:
        if not known:
            return None, ""
        if never_decays(levels[0]):
            return 0, "NoDecay"
        return (reported[tres], sources[tres]) if tres in reported else (conf.half_life if conf else None, GLOBAL)

    return tuple(HalfLife(tres, declared.get(tres), *of(tres)) for tres in sorted({*of_quotas, *declared, *reported}))


def never_decays(level: Level) -> bool:
    return "nodecay" in level.stored.get("flags", ())


def differences(level: Level, found: Sequence[HalfLife]) -> Iterator[tuple[str, str, str]]:
    """The code, TRES and message for each half-life that this level declares and the controller does not use."""
    for life in found:
        if life.tres in _entries(level.declared) and life.reported not in (None, life.declared):
            text = f"the half-life of {life.tres} is declared as {show(life.declared)}"
            yield "half-life-differs", life.tres, f"{text}, but {life.source} makes it {show(life.reported)}"


def show(seconds: int | None) -> str:
    return "unknown" if seconds is None else format_time(seconds) if seconds else "no decay"


def _entries(values: Values) -> Mapping[str, int]:
    return {tres: seconds for tres, seconds in (values.get(FIELD) or {}).items() if seconds is not None}
