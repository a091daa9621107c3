"""Takes changes apart, and carries them out on a state."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from sacctsync.model.change import AccountRecord, Change, DefaultAccount, FieldChanges, Record, UserRecord
from sacctsync.model.fields import Field
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, State, Values, once_per_record
from sacctsync.objects.values import differences

_NOTHING: Values = {}


def without_overlays(change: Change, kinds: Set[Kind]) -> Change:
    """What the change would be if its subject had no such overlays, before or after."""
    if change.layers is None:
        return change
    before, after, _ = change.layers
    if kinds.isdisjoint({*before.overlays, *after.overlays}):
        return change
    old, new = before.without(kinds).resolved(), after.without(kinds).resolved()
    if change.action == "add":
        overlaid = differences(new, after.resolved(), change.table)
        kept = {name: (None, new[name]) for name in overlaid if name in new}
        return change._replace(
            fields={name: pair for name, pair in change.fields.items() if name not in overlaid} | kept
        )
    return change._replace(fields=differences(old, new, change.table))


def split_off(change: Change, field: str) -> tuple[Change, list[Change]]:
    """The edit of this one field, and what remains of the change."""
    others = {name: pair for name, pair in change.fields.items() if name != field}
    edit = change._replace(action="modify", fields={field: change.fields[field]})
    if others or change.action == "add":
        return edit, [change._replace(fields=others)]
    return edit, []


def carry_out(state: State, changes: Sequence[Change]) -> State:
    """The state after the changes. Coordinators stay as they are, since Slurm derives what it shows of them."""
    if not changes:
        return state
    associations, defaults = dict(state.associations), dict(state.defaults)
    accounts, users = dict(state.accounts), dict(state.users)
    parts = {AccountRecord.part: accounts, UserRecord.part: users}
    edited = once_per_record(_edited)

    def put(records: dict[Any, Values], name: object, change: Change) -> None:
        if change.action == "remove":
            del records[name]
        else:
            records[name] = edited(records.get(name, _NOTHING), change.written, change.table)

    for change in changes:
        match change.subject:
            case Key() as key:
                put(associations, key, change)
                if change.action == "add":
                    (users if key.user else accounts).setdefault(key.user or key.account, _NOTHING)
            case Record() as record:
                if record.part not in parts:
                    parts[record.part] = dict(state.records(record.part))
                put(parts[record.part], record.key, change)
            case DefaultAccount(cluster, user):
                defaults[cluster, user] = change.fields["defaultaccount"][1]
    misfiled = {key: path for key, path in state.misfiled.items() if key in associations}
    return replace(state, associations=associations, defaults=defaults, misfiled=misfiled).with_parts(parts)


def _edited(old: Values, fields: FieldChanges, table: Mapping[str, Field]) -> Values:
    new = dict(old)
    for name, (_, value) in fields.items():
        if name in table and value in (None, table[name].default):
            new.pop(name, None)
        else:
            new[name] = value
    return new
