"""Between a row as Slurm has it, and its own values and overlays.

The overlays are written as marks into a field of free text: an association's comment, or a QOS's description.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sacctsync.model import mark_text
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.kinds import invisible_characters
from sacctsync.model.mark_text import Mark
from sacctsync.model.overlays import NOTHING, STOPS, Kind, Layered, Overlay, Slot, Slots, with_slots
from sacctsync.model.release import Release
from sacctsync.model.state import Values

STAND_IN_COMMENT = mark_text.chain([Mark(Kind.STAND_IN)], "")


@dataclass(frozen=True)
class Codec:
    text_field: str

    def decode(self, row: Values) -> Layered:
        text = row.get(self.text_field) or ""
        marks, words = mark_text.parse(text)
        if words == text:
            return Layered(row)
        values, overlays = self._with_text(row, words), {}
        for mark in marks:
            under = _under(mark, values)
            sets = {slot: slot.value_in(values) for slot in under} if under else NOTHING
            overlays[mark.kind] = Overlay(sets, mark.since, mark.total, mark.posting, mark.first)
            values = with_slots(values, under)
        return Layered(values, overlays)

    def encode(self, layered: Layered) -> Values:
        values, marks = layered.own, []
        for kind, overlay in layered.bottom_up():
            marks.append(_mark(kind, overlay, values))
            values = with_slots(values, overlay.sets)
        words = values.get(self.text_field) or ""
        text = mark_text.chain(reversed(marks), _writable(words) if marks else words)
        return self._with_text(values, text)

    def _with_text(self, row: Values, text: str) -> Values:
        values = {**row, self.text_field: text}
        if not text:
            del values[self.text_field]
        return values

    def can_hold(self, kind: Kind) -> bool:
        return True

    def stored(self, layered: Layered) -> Values:
        """The row that Slurm is to have."""
        return self.encode(layered)


class _WithoutText(Codec):
    """Associations on Slurm 22.05. Only the record of the last apply, and their limits, show their overlays."""

    def can_hold(self, kind: Kind) -> bool:
        return kind not in {Kind.ORPHANED, Kind.NEWCOMER}

    def stored(self, layered: Layered) -> Values:
        return layered.resolved()


IN_COMMENT, IN_DESCRIPTION = Codec("comment"), Codec("description")
_UNMARKED = _WithoutText("comment")


def has_comments(release: Release) -> bool:
    return ASSOCIATION_FIELDS["comment"].since <= release.older


def association_codec(release: Release) -> Codec:
    return IN_COMMENT if has_comments(release) else _UNMARKED


def detour_comments(row: Values, fields: Iterable[str]) -> tuple[str, str | None]:
    """An association's comment while these fields are away from their values, and its comment afterwards."""
    text = _writable(row.get("comment") or "")
    mark = Mark(Kind.DETOUR, {Slot(field): row.get(field) for field in sorted(fields)})
    return mark_text.on_top(mark, text), text or None


def _mark(kind: Kind, overlay: Overlay, below: Values) -> Mark:
    under = {}
    for slot in overlay.sets:
        noted = Slot(slot.field) if kind in STOPS else slot
        under[noted] = noted.value_in(below)
    if kind == Kind.ALLOCATION and under == dict.fromkeys(_quota_slots(*overlay.total)):
        return Mark(kind, None, overlay.since, overlay.total, overlay.posting, overlay.first)
    return Mark(kind, under, overlay.since, overlay.total, overlay.posting, overlay.first)


def _under(mark: Mark, values: Values) -> Slots:
    """The slots that the mark's overlay sets, each with the value that lies under it."""
    if mark.under is None:
        return {slot: None for slot in _quota_slots(*mark.total) if slot.value_in(values) is not None}
    if mark.kind not in STOPS:
        return mark.under
    # A stop's mark holds a whole list of TRES, of which only the new zeros are the stop's.
    under = {}
    for slot, value in mark.under.items():
        if slot.field not in {"grptres", "grptresrunmins"}:
            under[slot] = value
            continue
        earlier = value or {}
        for tres, amount in (values.get(slot.field) or {}).items():
            if amount == 0 and earlier.get(tres) != 0:
                under[Slot(slot.field, tres)] = earlier.get(tres)
    return under


@lru_cache(maxsize=256)
def _quota_slots(*granted: str) -> Sequence[Slot]:
    return [Slot("grptresmins", tres) for tres in granted]


def _writable(text: str) -> str:
    """A text that is written back must be one that a command can carry."""
    if not text:
        return text
    odd = {*invisible_characters(text), *"\\\"'"}
    return "".join(c if c not in odd else " " for c in text).strip()
