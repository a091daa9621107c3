"""The additions and edits that give the wanted associations their own values."""

from collections.abc import Iterator
from typing import NamedTuple

from sacctsync.config.declared import temporary_values
from sacctsync.config.rules import INHERITED_BY_RULE
from sacctsync.config.site import Site
from sacctsync.model.applied import Versions
from sacctsync.model.causes import Causes, Why, because, stated
from sacctsync.model.change import Change, FieldChanges
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.names import DEFAULT_QOS, ROOT
from sacctsync.model.overlays import with_slots
from sacctsync.model.plan import Item, Prune, Unpruned, stage
from sacctsync.model.state import State, Values, once_per_record
from sacctsync.objects.values import causes_of, clearing, deleted_lines, differences
from sacctsync.planning.wanted import Source, Wanted


class _Comparison(NamedTuple):
    fields: FieldChanges
    causes: Causes
    undeclared: FieldChanges  # what `prune: [values]` would clear


@stage
def additions_and_edits(site: Site, wanted: Wanted, live: Live, own: State) -> Iterator[Item]:
    """`own` is the live state without its overlays."""
    prunes = Prune.VALUES in site.settings.prune
    in_files = Effective(_wanted_tree(wanted, own))
    create, compare = once_per_record(_creation), once_per_record(_edit)
    for key, source in wanted.sources.items():
        have = own.associations.get(key)
        if have == source.stored:
            continue
        if have is None:
            yield Change("add", key, *create(source))
            continue
        applied = live.applied.values.get(key, ())
        if key in wanted.delegation.free_values:
            fields, causes, _ = compare(have, source, applied, None if key.user else in_files[key], False)
            undeclared: FieldChanges = {}
        elif key.user:
            fields, causes, undeclared = compare(have, source, applied, None, prunes)
        elif key.account == ROOT:
            fields, causes, undeclared = _edit_of_root(have, source, applied, in_files[key])
        else:
            fields, causes, undeclared = compare(have, source, applied, in_files[key], prunes)
        if undeclared:
            yield Unpruned(Prune.VALUES, Change("modify", key, undeclared, because(Why.UNDECLARED)))
        if fields:
            yield Change("modify", key, fields, causes)


def _wanted_tree(wanted: Wanted, own: State) -> State:
    """The accounts alone, as the files want them now, with the live ones that the files leave out."""
    accounts = {key: values for key, values in own.associations.items() if not key.user}
    for key, source in wanted.sources.items():
        if not key.user:
            accounts[key] = {**accounts.get(key, {}), **source.values}
            if source.has_temporary:
                accounts[key] = with_slots(accounts[key], temporary_values(source.fields))
    return State(accounts)


def _creation(source: Source) -> tuple[FieldChanges, Causes]:
    names = [name for name in ("parent", *ASSOCIATION_FIELDS) if source.values.get(name) is not None]
    fields = {name: (None, source.values[name]) for name in names}
    parent = source.fields.get("parent")
    if parent and not parent.place and source.is_declared:  # say which rule chose it
        return fields, stated(parent.note)
    return fields, stated(source.why)


def _edit(have: Values, source: Source, applied: Versions, in_files: Values | None, prunes: bool) -> _Comparison:
    """`in_files` are an account's values with those that it inherits."""
    deleted = deleted_lines(applied, have, source.values)
    undeclared = have.keys() - source.values.keys() - deleted
    target = {**have, **dict.fromkeys(deleted), **source.values}
    if prunes:
        target |= dict.fromkeys(undeclared)
        undeclared = set()
    for name in INHERITED_BY_RULE:
        is_left_to_parent = name in source.values and source.values[name] is None
        if in_files and is_left_to_parent and have.get(name) == in_files.get(name):
            target[name] = have.get(name)  # a value that equals the inherited one may stay
    fields = differences(have, target, ASSOCIATION_FIELDS)
    return _Comparison(
        fields, causes_of(fields, source.fields, deleted), clearing(have, undeclared, ASSOCIATION_FIELDS)
    )


def _edit_of_root(have: Values, source: Source, applied: Versions, in_files: Values) -> _Comparison:
    """Root's QOS list is every account's. So nothing undeclared is cleared there, and that list is never left empty."""
    fields, causes, _ = _edit(have, source, applied, in_files, prunes=False)
    if "qos" in fields and "qos" not in source.values:
        source = source._replace(values={**source.values, "qos": (DEFAULT_QOS,)})
        fields = _edit(have, source, applied, in_files, prunes=False).fields
    return _Comparison(fields, causes, {})
