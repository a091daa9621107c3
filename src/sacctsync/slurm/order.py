"""Puts additions and edits into grouped commands, in an order that is right for any change of tree."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import is_relative
from sacctsync.model.plan import Change, FieldChanges, Plan
from sacctsync.model.state import Key, State
from sacctsync.slurm.commands import Command, assignments, for_names, grouped, member_rows, select
from sacctsync.slurm.creation import Load, fits_load_file

Edit = tuple[Key, FieldChanges]


def building_steps(changes: Sequence[Change], before: State, plan: Plan) -> Iterator[Load | Command]:
    """Everything but removals. What a step names has been made by an earlier one."""
    after = plan.after
    added = [change for change in changes if change.action == "add" and change.kind != "qos"]
    yield from _qos(changes)
    newcomers_defaults = yield from _loads(added, before, plan)

    edits = [(c.key, c.fields) for c in changes if c.action == "modify" and c.kind in {"account", "user"}]
    for change in added:
        late = {name: pair for name, pair in change.fields.items() if not fits_load_file(name, pair[1])}
        edits += [(change.key, late)] if late else []
    clearing, edits = _qos_cleared_first(edits, after)
    yield from _edits(clearing, after)
    yield from _moves(edits, after)
    yield from _edits(edits, after)

    yield from _records(changes)
    moved = [(c.key.cluster, c.key.user) for c in changes if c.kind == "default_account"]
    for (cluster, account), users in grouped(
        ((who[0], after.defaults[who]), who[1]) for who in moved + newcomers_defaults
    ):
        yield from set_default(users, cluster, account)
    yield from _repairs([change for change in changes if change.kind == "controller"], after)


def set_default(users: Iterable[str], cluster: str, account: str) -> Iterator[Command]:
    words = select("cluster", cluster), "set", select("defaultaccount", account)
    return for_names(("modify", "user", "where"), users, *words)


def _qos(changes: Sequence[Change]) -> Iterator[Command]:
    wanted = [change for change in changes if change.kind == "qos" and change.action != "remove"]
    yield from for_names(("add", "qos"), (change.qos for change in wanted if change.action == "add"))
    # Lists of what to preempt shrink first, or Slurm sees a loop where two QOS swap places.
    for change in wanted:
        old, new = change.fields.get("preempt", (None, None))
        if old and new and set(new) - set(old):
            yield ("modify", "qos", "where", select("name", change.qos), "set", "preempt=")
    for change in sorted(wanted, key=lambda change: _preempts_more(change.fields)):
        if change.fields:
            yield (
                "modify",
                "qos",
                "where",
                select("name", change.qos),
                "set",
                *assignments(change.fields, change.table),
            )


def _preempts_more(fields: FieldChanges) -> bool:
    old, new = fields.get("preempt", (None, None))
    return bool(set(new or ()) - set(old or ()))


def _loads(added: Sequence[Change], before: State, plan: Plan) -> Generator[Load, None, list[tuple[str, str]]]:
    """A load for each cluster. Returns the users, new to a cluster, whose default there the load cannot choose."""
    recorded, undecided = set(before.users), []
    for cluster in plan.clusters:
        if here := [change for change in added if change.key.cluster == cluster]:
            rows = Counter(change.key.user for change in here if change.key.user)
            first = {user: plan.after.defaults[cluster, user] for user in rows if user not in recorded}
            undecided += [
                (cluster, u) for u, n in rows.items() if n > 1 and u in recorded and (cluster, u) not in before.defaults
            ]
            recorded.update(rows)
            yield Load(cluster, here, first, plan.spellings)
    return undecided


def _qos_cleared_first(edits: Sequence[Edit], after: State) -> tuple[list[Edit], list[Edit]]:
    """The QOS fields to clear before the edits, and the edits with what must then be set again.

    Slurm adds a relative list to the stored one, and refuses any step that leaves a default outside its list.
    """
    lists_change = any(fields.keys() & {"qos", "parent"} for _, fields in edits)
    clearing: list[Edit] = []
    rest: list[Edit] = []
    for key, fields in edits:
        cleared: dict[str, tuple[Any, Any]] = {}
        old_list, new_list = fields.get("qos", (None, None))
        if old_list and is_relative(new_list) and not set(old_list) <= set(new_list):
            cleared["qos"] = (old_list, None)
        kept_default = after.associations[key].get("defaultqos") if cleared else None
        old_default, new_default = fields.get("defaultqos", (kept_default, kept_default))
        if old_default and lists_change:
            cleared["defaultqos"] = (old_default, None)
            rest.append((key, {**fields, "defaultqos": (None, new_default)}))
        else:
            rest.append((key, fields))
        clearing += [(key, cleared)] if cleared else []
    return clearing, rest


def _moves(edits: Sequence[Edit], after: State) -> Iterator[Command]:
    """From the top of the new tree down. A new parent is then already in its place, so it cannot be a descendant."""
    moves = (((after.depth(key), key.cluster, f["parent"][1]), key.account) for key, f in edits if "parent" in f)
    for (_, cluster, parent), accounts in grouped(moves):
        words = select("cluster", cluster), "set", select("parent", parent)
        yield from for_names(("modify", "account", "where"), accounts, *words)


def _edits(edits: Iterable[Edit], after: State) -> Iterator[Command]:
    """Accounts from the top down, then members. Those with the same edit share a command."""
    accounts, members = [], []
    for key, fields in edits:
        if settings := assignments(fields, ASSOCIATION_FIELDS):
            if key.user:
                members.append(((key.cluster, key.account, key.partition, settings), key.user))
            else:
                accounts.append(((after.depth(key), key.cluster, settings), key.account))
    for (_, cluster, settings), names in grouped(accounts):
        yield from for_names(("modify", "account", "where"), names, select("cluster", cluster), "set", *settings)
    for (cluster, account, partition, settings), names in grouped(members):
        rows = member_rows(cluster, account, [partition])
        yield from for_names(("modify", "user", "where"), names, *rows, "set", *settings)


def _records(changes: Sequence[Change]) -> Iterator[Command]:
    records = [change for change in changes if change.kind in {"account_record", "user_record"}]
    edits = (
        ((c.kind.removesuffix("_record"), assignments(c.fields, c.table)), c.key.user or c.key.account) for c in records
    )
    for (entity, settings), names in grouped(edits):
        if settings:
            yield from for_names(("modify", entity, "where"), names, "set", *settings)
    roles = [
        (select("account", c.key.account), *c.fields["coordinators"]) for c in records if "coordinators" in c.fields
    ]
    for account, old, new in roles:
        yield from for_names(("delete", "coordinator", account), sorted(set(old) - set(new)))
    for account, old, new in roles:
        yield from for_names(("add", "coordinator", account), sorted(set(new) - set(old)))


def _repairs(changes: Sequence[Change], after: State) -> Iterator[Command]:
    """Slurm tells the controller only of real changes, so each stale field is set to something else and back."""
    for _, level in grouped((after.depth(change.key), change) for change in changes):
        there, back = [], []
        for change in level:
            own = {"share": ASSOCIATION_FIELDS["share"].default, **after.associations[change.key]}
            detours = {name: _detour(own.get(name), *pair) for name, pair in change.fields.items()}
            there.append((change.key, {name: (None, detour) for name, detour in detours.items()}))
            back.append((change.key, {name: (detour, own.get(name)) for name, detour in detours.items()}))
        yield from _edits(there, after)
        yield from _edits(back, after)


def _detour(own: Any, enforced: Any, expected: Any) -> Any:
    """A value other than the association's own that does no harm for a moment."""
    if isinstance(enforced, Mapping) or isinstance(expected, Mapping):
        own, enforced, expected = own or {}, enforced or {}, expected or {}
        stale = [tres for tres in {**enforced, **expected} if enforced.get(tres) != expected.get(tres)]
        return own | {tres: _detour(own.get(tres), enforced.get(tres), expected.get(tres)) for tres in stale}
    if own is not None:
        return 1 if own == "parent" else own + 1
    return enforced if expected is None else expected
