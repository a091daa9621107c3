"""Brings the controller's copy up to date. Slurm tells it only of changes, so a field is set to something and back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sacctsync.model.change import Change, ControllerCopy, ControllerUser, FieldChanges
from sacctsync.model.codec import detour_comments
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective, is_relative
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State, Values
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.write.edits import Edit, set_default, set_fields
from sacctsync.syntax.commands import Command, grouped, select

_QOS_FIELDS = frozenset({"qos", "defaultqos"})


def refresh_uids(copies: Collection[ControllerUser], after: State) -> Iterator[Command]:
    """A rename makes the controller look the uid up again, also a rename to the same name."""
    for user in sorted({copy.user for copy in copies}):
        yield ("modify", "user", "where", select("name", user), "set", select("newname", user))
    # It has ignored the default account of a user without a uid.
    for copy in copies:
        if account := after.defaults.get((copy.cluster, copy.user)):
            yield from set_default([copy.user], copy.cluster, account)


def refresh_limits(repairs: Sequence[Change[ControllerCopy]], after: State, release: Release) -> Iterator[Command]:
    steps: dict[Key, list[FieldChanges]] = {}
    for change in repairs:
        own = {"share": ASSOCIATION_FIELDS["share"].default, **after.associations[change.subject.key]}
        away = {name: _other_value(own.get(name), *pair) for name, pair in change.fields.items()}
        steps[change.subject.key] = [
            {name: (None, other) for name, other in away.items()},
            {name: (other, own.get(name)) for name, other in away.items()},
        ]
    return _level_by_level(steps, after, release)


def _other_value(own: Any, enforced: Any, expected: Any) -> Any:
    """A value other than the association's own that does no harm for a moment."""
    if isinstance(enforced, Mapping) or isinstance(expected, Mapping):
        own, enforced, expected = own or {}, enforced or {}, expected or {}
        stale = [tres for tres in {**enforced, **expected} if enforced.get(tres) != expected.get(tres)]
        return {**own, **{tres: _other_value(own.get(tres), enforced.get(tres), expected.get(tres)) for tres in stale}}
    if own is not None:
        return 1 if own == "parent" else own + 1
    return enforced if expected is None else expected


def refresh_qos(
    edits: Sequence[Edit], tree: State, after: State, ignored: Collection[Key], release: Release
) -> Iterator[Command]:
    """Hand QOS lists and defaults down below an edit or a move. `tree` is the state before the moves.

    Every version fails to in some cases, and assoc_mgr prints neither, so this cannot wait for a read-back.
    """
    old, new = Effective(tree), Effective(after)
    moved = {key for key, fields in edits if "parent" in fields}
    moved = {key for key in moved if any(old[key].get(name) != new[key].get(name) for name in _QOS_FIELDS)}
    edited = {key: fields for key, fields in edits if fields.keys() & _QOS_FIELDS}
    sources = moved | edited.keys()
    cleared = {key for key, fields in edited.items() if any(fields[n][1] is None for n in fields.keys() & _QOS_FIELDS)}
    setters = [key for key, own in after.associations.items() if own.keys() & _QOS_FIELDS] if sources else []
    has_setter_below = {link for key in setters for link in list(after.lineage(key))[1:]}
    steps = {}
    if sources:
        for key, own in after.associations.items():
            follows_its_account = key.user and key not in edited and not is_relative(own.get("qos"))
            if follows_its_account or key in ignored:
                continue
            if key in moved or key in cleared or not sources.isdisjoint(list(after.lineage(key))[1:]):
                steps[key] = _qos_steps(own, new[key], may_clear=key not in has_setter_below)
    return _level_by_level(steps, after, release)


def _qos_steps(own: Values, effective: Values, *, may_clear: bool) -> list[FieldChanges]:
    if not is_relative(own.get("qos")):
        inherited = sorted(_QOS_FIELDS - own.keys())
        return [
            {name: (None, effective[name]) for name in inherited if effective.get(name)},
            {name: (None, None) for name in inherited if effective.get(name)},
        ]
    restore = {name: (None, own[name]) for name in sorted(_QOS_FIELDS & own.keys())}
    # Clearing fetches the parent's list, but Slurm refuses it if a default further down needs this one.
    whole = {name: (None, effective[name]) for name in sorted(_QOS_FIELDS) if effective.get(name)}
    return [whole, dict.fromkeys(whole, (None, None)), restore] if may_clear else [restore]


def _marked(steps: list[FieldChanges], own: Values) -> list[FieldChanges]:
    if len(steps) < 2 or not steps[0]:
        return steps
    mark, earlier = detour_comments(own, steps[0])
    return [{**steps[0], "comment": (earlier, mark)}, *steps[1:-1], {**steps[-1], "comment": (mark, earlier)}]


def _level_by_level(steps: Mapping[Key, list[FieldChanges]], after: State, release: Release) -> Iterator[Command]:
    if Quirk.COMMENTS.applies(release):
        steps = {key: _marked(way, after.associations[key]) for key, way in steps.items()}
    turns = (((after.depth(key), turn), (key, step)) for key in steps for turn, step in enumerate(steps[key]))
    for _, edits in grouped(turns):
        yield from set_fields(edits, after)
