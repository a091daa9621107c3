"""Puts additions and edits into grouped commands, in an order that is right for any change of tree."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from sacctsync.model.change import (
    AccountRecord,
    Change,
    ControllerCopy,
    ControllerUser,
    DefaultAccount,
    Qos,
    Subject,
    changes_to,
)
from sacctsync.model.inheritance import is_relative
from sacctsync.model.live import Live
from sacctsync.model.overlays import STOPS, Layered, Slot
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State, Values
from sacctsync.objects.table import KINDS
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.write.creation import Load, set_later
from sacctsync.slurm.write.deletion import making_room
from sacctsync.slurm.write.edits import Edit, move, set_default, set_fields
from sacctsync.slurm.write.refresh import refresh_limits, refresh_qos, refresh_uids
from sacctsync.syntax.commands import Command, for_names, grouped, select


def building_steps(changes: Sequence[Change], live: Live, plan: Plan) -> Iterator[Load | Command]:
    """Everything but removals. What a step names has been made by an earlier one."""
    before, after = live.state, plan.after
    added = changes_to(Key, changes, "add")
    waiting = _qos_that_wait_for_stops(changes)
    yield from _records([c for c in changes if c.subject not in waiting], live, after, before_associations=True)
    replaced = sorted(plan.replaced & {change.subject._replace(partition="") for change in added})
    yield from making_room(replaced, live)
    newcomers_defaults = yield from _loads(added, live, plan)
    yield from _without_defaults(added, before, after)

    edits = [(c.subject, c.written) for c in changes_to(Key, changes, "modify")]
    edits += [(change.subject, late) for change in added if (late := set_later(change))]
    clearing, edits = _qos_cleared_first(edits, after)
    accounts = {key: values for key, values in before.associations.items() if not key.user}
    tree = State(accounts | {c.subject: {"parent": c.fields["parent"][1]} for c in added if not c.subject.user})
    raising, edits = _quotas_raised_first(edits)
    yield from set_fields([*clearing, *raising], after)
    yield from move({key: f["parent"][1] for key, f in edits if "parent" in f}, tree, after, live.release)
    widened = _lists_without_new_default(edits, before) if Quirk.DEFAULT_QOS_IN_EVERY_LIST.applies(live.release) else {}
    yield from set_fields(((key, {"qos": (None, tuple(f"+{q}" for q in qos))}) for key, qos in widened.items()), before)
    yield from set_fields(edits, after)
    rewritten = {key for key, fields in edits if "qos" in fields}
    narrowing = ((key, {"qos": (None, tuple(f"-{q}" for q in qos))}) for key, qos in widened.items())
    yield from set_fields((edit for edit in narrowing if edit[0] not in rewritten), after)
    yield from refresh_qos(edits, tree, after, plan.ignored, live.release)

    yield from _records(list(waiting.values()), live, after, before_associations=True)
    yield from _records(changes, live, after, before_associations=False)
    yield from _roles(changes)
    moved = [(c.subject.cluster, c.subject.user) for c in changes_to(DefaultAccount, changes)]
    undecided = dict.fromkeys([*moved, *newcomers_defaults, *((key.cluster, key.user) for key in replaced)])
    for (cluster, account), users in grouped(
        ((who[0], after.defaults[who]), who[1]) for who in undecided if who in after.defaults
    ):
        yield from set_default(users, cluster, account)
    yield from refresh_limits(changes_to(ControllerCopy, changes), after, live.release)
    yield from refresh_uids([change.subject for change in changes_to(ControllerUser, changes)], after)


def _qos_that_wait_for_stops(changes: Sequence[Change]) -> dict[Subject, Change]:
    """Those that get a limit from which a stop now moves away. Until it has, that would let stopped jobs start."""
    left: set[Slot] = set()
    taken: set[Slot] = set()
    for layers in (change.layers for change in changes_to(Key, changes, "modify") if change.layers):
        old, new = _stopping_limits(layers.before), _stopping_limits(layers.after)
        if old and new:
            left |= old - new
            taken |= new - old
    late: dict[Subject, Change] = {}
    for change in changes_to(Qos, changes, "modify"):
        had = {name: old for name, (old, _) in change.fields.items()}
        has = {name: new for name, (_, new) in change.fields.items()}
        # One that gives up the stop's new limit must come first. So must `preempt`, whose edits have their own order.
        if _gains(had, has, left) and not _gains(has, had, taken) and "preempt" not in change.fields:
            late[change.subject] = change
    return late


def _gains(old: Values, new: Values, slots: set[Slot]) -> bool:
    return any(slot.value_in(old) is None and slot.value_in(new) is not None for slot in slots)


def _stopping_limits(row: Layered) -> set[Slot]:
    return {slot for kind in STOPS & row.overlays.keys() for slot in row.overlays[kind].sets}


def _without_defaults(added: Sequence[Change[Key]], before: State, after: State) -> Iterator[Command]:
    """The controller takes a new user's first account for their default. It hears of a clearing only if one was set."""
    new = {
        (c.subject.cluster, c.subject.user): c.subject.account
        for c in added
        if c.subject.user and c.subject.user not in before.users
    }
    for (cluster, account), users in grouped(((who[0], new[who]), who[1]) for who in new if who not in after.defaults):
        yield from set_default(users, cluster, account)
        yield from for_names(("modify", "user", "where"), users, select("cluster", cluster), "set", "defaultaccount=")


def _loads(added: Sequence[Change[Key]], live: Live, plan: Plan) -> Generator[Load, None, list[tuple[str, str]]]:
    """A load for each cluster. Returns the users, new to a cluster, whose default there the load cannot choose."""
    before, chooses = live.state, not live.slurmdbd.allows_no_default
    recorded, undecided = set(before.users), []
    for cluster in plan.clusters:
        if here := [change for change in added if change.subject.cluster == cluster]:
            rows = Counter(change.subject.user for change in here if change.subject.user)
            first = {
                u: default for u in rows if u not in recorded and (default := plan.after.defaults.get((cluster, u)))
            }
            undecided += [
                (cluster, u)
                for u, n in rows.items()
                if u in recorded and (n > 1 or not chooses) and (cluster, u) not in before.defaults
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


def _quotas_raised_first(edits: list[Edit]) -> tuple[list[Edit], list[Edit]]:
    """An account that moves brings its usage along, which under the old quota could end its new parent's jobs."""
    if not any("parent" in fields for _, fields in edits):
        return [], edits
    raising: list[Edit] = []
    rest: list[Edit] = []
    for key, fields in edits:
        old, new = (amounts or {} for amounts in fields.get("grptresmins", (None, None)))
        raised = {tres: max(amount, new[tres]) for tres, amount in old.items() if tres in new}
        if raised != old:
            raising.append((key, {"grptresmins": (old, raised)}))
            others = {name: pair for name, pair in fields.items() if name != "grptresmins"}
            rest.append((key, others if raised == new else {**others, "grptresmins": (raised, new)}))
        else:
            rest.append((key, fields))
    return raising, rest


def _lists_without_new_default(edits: Sequence[Edit], before: State) -> dict[Key, list[str]]:
    """Own QOS lists below an account, each with the new default QOS from above that it shuts out."""
    defaults = {key: f["defaultqos"][1] for key, f in edits if not key.user and f.get("defaultqos", (0, 0))[1]}
    lacking: dict[Key, list[str]] = {}
    if not defaults:
        return lacking
    for key, values in before.associations.items():
        if own := values.get("qos"):
            above = {defaults[link] for link in list(before.lineage(key))[1:] if link in defaults}
            if shut_out := sorted(q for q in above if (f"-{q}" in own if is_relative(own) else q not in own)):
                lacking[key] = shut_out
    return lacking


def _records(changes: Sequence[Change], live: Live, after: State, *, before_associations: bool) -> Iterator[Command]:
    for kind in KINDS:
        if kind.comes_first == before_associations:
            yield from kind.write(changes_to(kind.record, changes, "add", "modify"), live, after)


def _roles(changes: Sequence[Change]) -> Iterator[Command]:
    roles = [
        (select("account", c.subject.account), *c.fields["coordinators"])
        for c in changes_to(AccountRecord, changes)
        if "coordinators" in c.fields
    ]
    for account, old, new in roles:
        yield from for_names(("delete", "coordinator", account), sorted(set(old) - set(new)))
    for account, old, new in roles:
        yield from for_names(("add", "coordinator", account), sorted(set(new) - set(old)))
