"""Turns own values and the overlays that features want into the changes that Slurm needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sacctsync.model.causes import Causes, Why, because
from sacctsync.model.change import Change, FieldChanges, Layers, Qos, Row
from sacctsync.model.codec import IN_DESCRIPTION, Codec, association_codec
from sacctsync.model.decoded import Decoded, values_of
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS
from sacctsync.model.live import Live
from sacctsync.model.overlays import STOPS, TIMED, Kind, Layered, Overlay, Slot, with_slots
from sacctsync.model.plan import Item, Notice, Part, part_of
from sacctsync.model.state import Key, Values
from sacctsync.objects.values import differences
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.wanted import Wanted


class Lay(NamedTuple):
    """The row is to have this overlay. The causes are told only if that is news."""

    row: Row
    kind: Kind
    overlay: Overlay = Overlay()
    causes: Causes = ()


class Lift(NamedTuple):
    """The row is not to have an overlay of this kind. One of which no feature speaks stays as it is."""

    row: Row
    kind: Kind
    causes: Causes = ()


Wishes = Iterable[Lay | Lift | Item]


class Resolver:
    """Holds the associations and the QOS as the plan will leave them, while one feature after another has its say."""

    def __init__(self, wanted: Wanted, live: Live, decoded: Decoded, own_changes: Sequence[Change]) -> None:
        self.decoded = decoded
        self.own_changes = own_changes
        self._remarks: list[Item] = []
        self._wanted, self._live = wanted, live
        self._own_changes = {change.subject: change for change in own_changes}
        self._own = carry_out(decoded.own, own_changes)
        self._associations, self._qos = dict(self._own.associations), dict(self._own.qos)
        # With the values that Slurm will enforce, and no marks. It changes with each call of `follow`.
        self.state = replace(self._own, associations=self._associations, qos=self._qos)
        self._rows: dict[Row, Layered] = {}
        self._causes: dict[Row, Causes] = {}
        self._old_causes: dict[Row, Causes] = {}  # of the overlays that a row has already
        self._association_codec = association_codec(live.release)
        for row, before in decoded.rows.items():
            if row in self._own_changes or Kind.DETOUR in before.overlays:
                self._put(row, Layered(self._own_values(row), before.without([Kind.DETOUR]).overlays))
            else:
                self._put(row, before)
            if Kind.DETOUR in before.overlays:  # it outlives its few commands only if the run was cut off
                self._causes[row] = because(Why.INTERRUPTED)
        for change in own_changes:
            subject = change.subject
            # A new text goes through the codec, which keeps it from being read as a mark.
            if isinstance(subject, Key | Qos) and self._codec(subject).text_field in change.fields:
                self._put(subject, self.layered(subject))

    def layered(self, row: Row) -> Layered:
        return self._rows.get(row) or Layered(self._own_values(row))

    def follow(self, wishes: Wishes) -> None:
        for wish in list(wishes):  # the feature reads `state`, so let it finish first
            if isinstance(wish, Lay):
                self._lay(wish)
            elif isinstance(wish, Lift):
                self._lift(wish)
            else:
                self._remarks.append(wish)

    def withdraw(self, held: Iterable[Change]) -> None:
        """These changes are not made now, so later features see their rows as Slurm has them."""
        for change in held:
            row = change.subject
            if isinstance(row, Key) and change.action == "add":
                del self._associations[row]
                self._rows.pop(row, None)
            elif isinstance(row, Key | Qos):
                self._put(row, self.decoded[row])

    def take_remarks(self) -> Part:
        """The holds and notices that features have given since the last call."""
        remarks, self._remarks = self._remarks, []
        return part_of(remarks)

    def changes(self) -> list[Change]:
        plain = [change for subject, change in self._own_changes.items() if subject not in self._rows]
        return plain + self.changes_of(self._rows)

    def changes_of(self, rows: Iterable[Row]) -> list[Change]:
        """Of those rows that have, or had, overlays."""
        changes = (self._change(row) for row in rows if row in self._rows)
        return [change for change in changes if change]

    @property
    def overlaid(self) -> dict[Row, Layered]:
        return dict(self._rows)

    def _lay(self, wish: Lay) -> None:
        row, kind, overlay, causes = wish
        if not self._codec(row).can_hold(kind):
            return
        earlier, layered = self.decoded.overlay(row, kind), self.layered(row)
        if kind in TIMED and overlay.since is None:
            overlay = overlay._replace(since=(earlier and earlier.since) or self._live.time)
        if kind in STOPS and earlier is None and (zeros := self._zeros_of_unknown_owner(row, overlay)):
            layered = Layered(with_slots(layered.own, dict.fromkeys(zeros)), layered.without([kind]).overlays)
            self._remarks.append(Notice(_about_lost_values(row, zeros)))
        causes_by_row = self._old_causes if overlay == earlier else self._causes
        causes_by_row[row] = causes_by_row.get(row, ()) + causes
        present = layered.overlays.get(kind)
        if present is None and not overlay.sets:  # a mere note changes no value
            self._rows[row] = layered.with_overlay(kind, overlay)
        elif overlay != present:
            self._put(row, layered.with_overlay(kind, overlay))

    def _lift(self, wish: Lift) -> None:
        layered = self.layered(wish.row)
        if wish.kind in layered.overlays:
            self._causes[wish.row] = self._causes.get(wish.row, ()) + wish.causes
            self._put(wish.row, layered.without([wish.kind]))

    def _zeros_of_unknown_owner(self, row: Row, stop: Overlay) -> list[Slot]:
        """With no mark and no record, a stop that is already in place is most likely ours, from a lost comment.

        Its zeros must not be kept as the row's own values, or it would never reopen.
        """
        if not isinstance(row, Key) or row.cluster in self._live.applied.clusters:
            return []
        own, declared = self.decoded[row].own, self._wanted.state.associations.get(row, {})
        if any(slot.value_in(own) != 0 for slot in stop.sets):
            return []
        return [slot for slot in stop.sets if slot.value_in(declared) is None]

    def _own_values(self, row: Row) -> Values:
        return values_of(self._own, row) or {}

    def _codec(self, row: Row) -> Codec:
        return self._association_codec if isinstance(row, Key) else IN_DESCRIPTION

    def _put(self, row: Row, layered: Layered) -> None:
        self._rows[row] = layered
        if isinstance(row, Key):
            self._associations[row] = layered.resolved()
        else:
            self._qos[row.qos] = layered.resolved()

    def _change(self, row: Row) -> Change | None:
        marked, after = self.decoded.marked.get(row), self._rows[row]
        if marked == after and isinstance(row, Key):
            # The same marks in another order can have left another value on top, so the values are compared too.
            in_slurm = self._live.state.associations[row]
            if in_slurm == {**self._associations[row], "comment": in_slurm["comment"]}:
                return None
        codec, table = self._codec(row), ASSOCIATION_FIELDS if isinstance(row, Key) else QOS_FIELDS
        stored, before = values_of(self._live.state, row) or {}, self.decoded[row]
        marked = marked or Layered(stored)
        written: FieldChanges = differences(stored, codec.stored(after), table)
        own_change = self._own_changes.get(row) or Change("modify", row, {}, ())
        is_reworded = written.keys() == {codec.text_field} and _says_the_same(marked, after)
        if own_change.action == "modify" and (not written or is_reworded):
            return None
        shown: FieldChanges = differences(before.resolved(), values_of(self.state, row) or {}, table)
        if own_change.action == "add":
            shown, written = _as_added(own_change.fields, shown), _as_added(own_change.fields, written)
        causes = self._why(row, own_change, is_unmarked=not marked.overlays)
        return Change(own_change.action, row, shown, causes, layers=Layers(before, after, written))

    def _why(self, row: Row, own_change: Change, *, is_unmarked: bool) -> Causes:
        causes = (*own_change.causes, *self._causes.get(row, ()))
        if not causes and is_unmarked and row in self._live.applied.rows:
            return because(Why.COMMENT_LOST)
        causes = causes or self._old_causes.get(row, ())
        news = tuple(cause for cause in causes if cause.why != Why.ROUTINE)
        return news or causes[:1]


def _says_the_same(one: Layered, other: Layered) -> bool:
    """Another order or wording of its marks is no reason to write a comment."""

    def facts(layered: Layered) -> object:
        return {kind: (it.since, dict(it.total), it.posting, it.first) for kind, it in layered.overlays.items()}

    return one.own == other.own and facts(one) == facts(other)


def _as_added(own: FieldChanges, overlaid: FieldChanges) -> FieldChanges:
    added = dict(own)
    for name, pair in overlaid.items():
        added[name] = pair if pair[0] is None else (None, pair[1])
    return added


def _about_lost_values(row: Row, zeros: Sequence[Slot]) -> str:
    names = " and ".join(map(str, zeros))
    return (
        f"{row} is already stopped by {names}, with no mark and no record of the last apply to say what was there "
        "before; when it reopens, those limits are cleared unless the files declare them"
    )
