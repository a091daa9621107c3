"""Tells our own rows in the log from other people's. A name cannot do it, since both may be root."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from sacctsync.model.change import (
    AccountRecord,
    Change,
    ControllerCopy,
    DefaultAccount,
    Qos,
    Subject,
    UserRecord,
    names_of,
)
from sacctsync.model.edits import Edit, Shift
from sacctsync.model.names import ROOT
from sacctsync.model.state import Key
from sacctsync.store.history import PastRun

UNRECORDED = "a run that the history does not hold"
CLOCK_SKEW = timedelta(minutes=5)  # MUNGE refuses hosts whose clocks differ by more
LONGEST_KILLED_RUN = timedelta(hours=1)

_QOS_FIELDS = frozenset({"qos", "defaultqos"})
_ONE_COLUMN = frozenset({"maxtres", "maxnodes"})


def without_ours(
    edits: Sequence[Edit], runs: Iterable[PastRun], recorded_since: datetime | None, service_users: Collection[str]
) -> list[Edit]:
    """The edits that no run explains. One that a run may still have made says so in `unless`."""
    by_time = sorted(edits, key=lambda edit: edit.time)
    times = [edit.time for edit in by_time]
    ours: set[int] = set()
    doubts: dict[int, str] = {}
    suspects = {ROOT, *service_users}
    for past in runs:
        run = _Run(past)
        suspects.add(run.user)
        near = by_time[bisect_left(times, run.start - CLOCK_SKEW) : bisect_right(times, run.end + CLOCK_SKEW)]
        for edit in run.under_its_name(near):
            if run.explains(edit):
                ours.add(id(edit))
            else:
                doubts.setdefault(id(edit), "" if run.rules_out(edit) else f"run {past.id}")

    def doubt(edit: Edit) -> str:
        is_recorded = recorded_since is not None and edit.time > recorded_since
        return doubts.get(id(edit), "" if is_recorded or edit.who.lower() not in suspects else UNRECORDED)

    return [edit._replace(unless=doubt(edit)) for edit in edits if id(edit) not in ours]


class _Run:
    def __init__(self, run: PastRun) -> None:
        self.user = run.who.rpartition(" as ")[2].lower()
        self.start = datetime.fromisoformat(run.started)
        self.end = datetime.fromisoformat(run.ended) if run.ended else self.start + LONGEST_KILLED_RUN
        self._changes: dict[Subject, list[Change]] = {}
        self._made = {change.subject for change, outcome in run.changes if outcome == "made"}
        self._refreshed: dict[Subject, set[str]] = {}  # fields that are set to something and back
        self._records: set[tuple[str, Subject]] = set()  # Slurm adds and deletes these with their associations
        self._users = set()
        self._hands_qos_down = False
        for change, _ in run.changes:
            names, subject = change.names, change.subject
            self._changes.setdefault(subject, []).append(change)
            self._users |= {names.user, *change.fields.get("name", ())}
            if isinstance(subject, ControllerCopy):
                self._refreshed.setdefault(subject.key, set()).update(change.fields)
            elif isinstance(subject, Key):
                self._records.add(
                    (change.action, UserRecord(names.user) if names.user else AccountRecord(names.account))
                )
                moves = change.action == "modify" and "parent" in change.fields
                self._hands_qos_down |= moves or not _QOS_FIELDS.isdisjoint(change.fields)

    def under_its_name(self, near: Sequence[Edit]) -> list[Edit]:
        """The edits by the run's user while it wrote. Its own changes show how far slurmdbd's clock is off."""
        distances: dict[tuple[str, Subject], timedelta] = {}
        names = {self.user}
        for edit in near:
            if edit.subject in self._made and self._is_planned(edit):
                distance = max(self.start - edit.time, edit.time - self.end, timedelta())
                thing = edit.action, edit.subject
                distances[thing] = min(distance, distances.get(thing, distance))
                if not distance:
                    names.add(edit.who.lower())  # slurm.bin_dir may hold a wrapper that uses sudo
        skew = max(distances.values(), default=timedelta())
        margin = skew and skew + self.end - self.start
        return [
            edit for edit in near if edit.who.lower() in names and self.start - margin <= edit.time <= self.end + margin
        ]

    def explains(self, edit: Edit) -> bool:
        """Whether it is one of the run's changes, or a step that the writer takes on the way to one."""
        subject = edit.subject
        if isinstance(subject, DefaultAccount):
            return subject.user in self._users and not self._undid(edit)
        if edit.action != "modify":
            is_stand_in = isinstance(subject, Key) and subject.account == ROOT and subject.user in self._users
            return self._is_planned(edit) or is_stand_in or (edit.action, subject) in self._records
        if (names := names_of(subject)).name:  # such objects take several steps, some of which set a value again
            is_touched = subject in self._changes or (names.user != "" and names.user in self._users)
            return is_touched and not self._undid(edit)
        passing = set(self._refreshed.get(subject, ()))
        if isinstance(subject, Key) and self._hands_qos_down:
            passing |= _QOS_FIELDS
        if isinstance(subject, Key) and (passing or subject in self._changes):
            passing.add("comment")  # it holds our marks
        if isinstance(subject, Qos) and subject in self._changes:
            passing.add("description")  # and so does this
        if any("preempt" in change.fields for change in self._changes.get(subject, ())):
            passing.add("preempt")
        if passing & _ONE_COLUMN:
            passing |= _ONE_COLUMN
        rest = edit._replace(values={name: value for name, value in edit.values.items() if name not in passing})
        return self._is_planned(rest) if rest.values else not self._undid(edit)

    def rules_out(self, edit: Edit) -> bool:
        """Of an edit that it does not explain: the run read back its own change to that thing, or undid the edit."""
        return edit.subject in self._made or self._undid(edit)

    def _undid(self, edit: Edit) -> bool:
        """Such an edit came before the run, if only by a fraction of a second."""
        changes = self._changes.get(edit.subject, ())
        return any(undone.number == edit.number for change in changes for undone in change.hand_edits)

    def _is_planned(self, edit: Edit) -> bool:
        changes = self._changes.get(edit.subject, ())
        if edit.action != "modify":
            return any(change.action == edit.action for change in changes)
        results: dict[str, list[Any]] = {}
        for change in changes:
            if change.action != "remove":
                for name, (_, new) in change.fields.items():
                    results.setdefault(name, []).append(new)
        unsaid = _ONE_COLUMN - results.keys() if _ONE_COLUMN & results.keys() else ()
        return all(
            name in unsaid or any(_leads_to(value, result, edit, name) for result in results.get(name, ()))
            for name, value in edit.values.items()
        )


def _leads_to(value: Any, result: Any, edit: Edit, name: str) -> bool:
    if isinstance(value, Shift):
        return all(item in (result or ()) or (item[1:] in (result or ())) == (item[0] == "+") for item in value)
    field = edit.change.table.get(name)
    return bool(value == result or (value is None and field and result == field.default))
