"""The additions and edits that give Slurm the wanted associations."""

from collections.abc import Iterator
from typing import NamedTuple

from sacctsync.config.site import Site
from sacctsync.config.tree import INHERITED_BY_RULE
from sacctsync.model import marks
from sacctsync.model.change import Change, FieldChanges
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective
from sacctsync.model.marks import Purpose
from sacctsync.model.names import ROOT
from sacctsync.model.plan import Item, Prune, Unpruned, stage
from sacctsync.model.state import Key, State, Values, once_per_record
from sacctsync.planning.diff.values import INTERRUPTED, UNDECLARED, clearing, differences, joined, reason
from sacctsync.planning.wanted import Source, Wanted


class _Comparison(NamedTuple):
    fields: FieldChanges
    why: str
    undeclared: FieldChanges  # what `prune: [values]` would clear


@stage
def additions_and_edits(site: Site, wanted: Wanted, live: State) -> Iterator[Item]:
    """The wanted values have no marks. Later stages put back those that still hold."""
    prunes = Prune.VALUES in site.settings.prune
    resolved = Effective(_wanted_tree(wanted, live))
    create, compare = once_per_record(_creation), once_per_record(_edit)
    for key, source in wanted.sources.items():
        if (have := live.associations.get(key)) is None:
            yield Change("add", key, *create(source))
            continue
        # Root's own QOS list is every account's, so nothing undeclared is cleared there.
        is_root = not key.user and key.account == ROOT
        fields, why, undeclared = compare(have, source, None if key.user else resolved[key], prunes and not is_root)
        if undeclared and not is_root:
            yield Unpruned(Prune.VALUES, Change("modify", key, undeclared, UNDECLARED))
        if fields:
            yield Change("modify", key, fields, why)
    yield from _interrupted_detours(wanted, live)


def _wanted_tree(wanted: Wanted, live: State) -> State:
    """The accounts alone, as the files want them, with the live ones that the files leave out."""
    accounts = {key: values for key, values in live.associations.items() if not key.user}
    for key, source in wanted.sources.items():
        if not key.user:
            accounts[key] = {**accounts.get(key, {}), **source.values}
    return State(accounts)


def _creation(source: Source) -> tuple[FieldChanges, str]:
    names = [name for name in ("parent", *ASSOCIATION_FIELDS) if source.values.get(name) is not None]
    parent = source.fields.get("parent")
    why = parent.note if parent and not parent.place and source.is_declared else source.why
    return {name: (None, source.values[name]) for name in names}, why


def _edit(have: Values, source: Source, resolved: Values | None, prunes: bool) -> _Comparison:
    own, marked = marks.without(have, *set(Purpose) - {Purpose.STAND_IN}), marks.purposes(have)
    target = {**({} if prunes else own), **source.values}
    for name in INHERITED_BY_RULE:  # a value that equals the inherited one may stay
        if resolved and target.get(name) is None and name in source.values and own.get(name) == resolved.get(name):
            target[name] = own.get(name)
    fields = differences(have, target, ASSOCIATION_FIELDS)
    if Purpose.DETOUR in marked:
        why = INTERRUPTED
    elif Purpose.BLOCK in marked:
        why = f"wanted again, so unblocked: {source.why}"
    else:
        edits = differences(own, target, ASSOCIATION_FIELDS) if marked else fields
        why = joined(reason(edits, source.fields), "the hold is over" if Purpose.NEWCOMER in marked else "")
    return _Comparison(fields, why, clearing(own, () if prunes else own.keys() - source.values, ASSOCIATION_FIELDS))


def _interrupted_detours(wanted: Wanted, live: State) -> Iterator[Change]:
    """Restores undeclared associations that an interrupted run left with temporary values."""
    for key, have in [item for item in live.associations.items() if "comment" in item[1]]:
        if marks.find(have, Purpose.DETOUR) and key not in wanted.sources and key.cluster in wanted.clusters:
            own = marks.without(have, Purpose.DETOUR)
            fields = differences(have, own, ASSOCIATION_FIELDS)
            if "parent" in fields and Key(key.cluster, own.get("parent", "")) not in live.associations:
                del fields["parent"]
            yield Change("modify", key, fields, INTERRUPTED)
