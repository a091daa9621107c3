"""The planner: a pure function of the files, the groups and the live state."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.errors import FileError
from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.plan import Change, Plan, Unpruned, Waiting
from sacctsync.model.state import Key, State
from sacctsync.planning import checks
from sacctsync.planning.diff.associations import additions_and_edits, is_ignored, unwanted
from sacctsync.planning.diff.defaults import settle_defaults
from sacctsync.planning.diff.records import Records, qos_removals
from sacctsync.planning.diff.replacements import at_deletion, replacements, waiting_additions
from sacctsync.planning.diff.stale import repairs
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.guards.judge import Holds, holds
from sacctsync.planning.guards.newcomers import with_newcomers_marked, without_newcomers
from sacctsync.planning.guards.references import dangling_names
from sacctsync.planning.guards.slips import unknown_partitions
from sacctsync.planning.removals import can_block, sort_removals
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.prediction import DeleteAccountRecord, side_effects


def make_plan(site: Site, wanted: Wanted, live: Live, allow_removals: int = 0) -> Plan:
    left: list[Unpruned] = []
    warnings = list(wanted.warnings)

    changes = list(additions_and_edits(site, wanted, live.state, left))
    grown = carry_out(live.state, changes)
    records = Records(site, wanted, live, grown, left)
    shared = records.changes()
    changes, grown = changes + shared, carry_out(grown, shared)
    candidates = list(unwanted(site, wanted, live, left, warnings))
    problems = list(checks.problems(site, live, grown))
    if problems := problems or list(checks.unusable_default_qos(site, wanted, live.state, grown)):
        raise FileError(problems)
    warnings += [*checks.still_binding(site, live.clusters, grown), *records.warnings]

    replaced = replacements(live, changes, candidates)

    def judge(before: State, state: State) -> Holds:
        state = at_deletion(state, replaced)
        return holds(site, wanted, replace(live, state=before), state, records.coordinators, candidates, allow_removals)

    holding, allowed, held = _under_guards(judge, wanted, live, changes, grown)
    if allowed != changes:
        changes, grown = allowed, carry_out(live.state, allowed)
    removals = sort_removals(site, live, grown, candidates, holding, replaced)
    known = {item.change.subject for item in held}
    held += [item for item in waiting_additions(replaced, removals.held) if item.change.subject not in known]
    deferred = [*removals.deferred, *waiting_additions(replaced, removals.deferred)]
    if later := {item.change.subject for item in (*held, *deferred) if item.change.action == "add"}:
        changes = [change for change in changes if change.subject not in later]
        grown = carry_out(live.state, changes)
    after = carry_out(grown, removals.blocks + removals.now)
    leaving = [change.key for change in removals.now]
    ignored, blocked = _ignored_and_blocked(site, after, live.clusters)
    closed = removals.closed | blocked
    defaults = settle_defaults(
        wanted,
        live.state,
        after,
        leaving,
        closed,
        frozen=bool(holding.only_additions),
        optional=live.slurmdbd.allows_no_default,
    )
    changes += removals.blocks + removals.now + defaults.changes
    if not holding.only_additions:
        going, waiting = qos_removals(site, live, after, left, warnings)
        after, deferred = carry_out(after, going), deferred + waiting
        changes += [*going, *repairs(site, live, after)]
    warnings += [*removals.warnings, *defaults.warnings, *checks.warnings(site, wanted, live, changes)]
    warnings += [*unknown_partitions(site, live), *checks.access_warnings(site, live, after, records.coordinators)]

    warnings += dangling_names(live, after, set(leaving))
    after = replace(after, defaults=defaults.accounts)
    if site.settings.shared_records:
        after = _without_unused_records(after, removals.now, live, warnings)
    spellings = {user: spelled for user, spelled in wanted.spellings.items() if user not in live.state.users}
    return Plan(
        live.clusters,
        after,
        tuple(_in_reading_order(changes, grown)),
        tuple(deferred),
        tuple(held + records.held + removals.held),
        tuple(dict.fromkeys(warnings)),
        tuple(left),
        holding.allowance_needed,
        {**spellings, **live.state.spellings},
        ignored,
        frozenset(replaced.keys() & leaving),
    )


def _under_guards(
    judge: Callable[[State, State], Holds], wanted: Wanted, live: Live, changes: list[Change], grown: State
) -> tuple[Holds, list[Change], list[Waiting]]:
    """The holds on removals, the additions and edits that may be made meanwhile, and what else is held."""
    holding = judge(live.state, grown)
    held = [
        Waiting(Change("remove", "members", key, {}, "no one leaves"), "group-unreadable", cause)
        for key, cause in wanted.unreadable.items()
    ]
    if can_block(live):
        changes = list(with_newcomers_marked(changes, holding, wanted))
    elif judge(grown, grown).allowance_needed < holding.allowance_needed:  # the next run would hold less
        changes, waiting = without_newcomers(changes, holding, live.state)
        held, holding = held + waiting, judge(live.state, carry_out(live.state, changes))
    if holding.only_additions:
        held += [Waiting(change, *holding.only_additions) for change in changes if not _adds(change, live.state)]
        changes = [change for change in changes if _adds(change, live.state)]
    return holding, changes, held


def _ignored_and_blocked(site: Site, state: State, clusters: Collection[str]) -> tuple[frozenset[Key], set[Key]]:
    """Plain members are passed over: they carry no block, and no refresh writes to them."""
    keys = [key for key, values in state.associations.items() if not key.user or "comment" in values or "qos" in values]
    ignored = frozenset(key for key in keys if is_ignored(site, key))
    blocked = {key for key in keys if key.cluster in clusters and marks.blocked_since(state.associations[key])}
    return ignored, blocked - ignored


def _adds(change: Change, live: State) -> bool:
    """Letting a blocked member back in counts as an addition."""
    return change.action == "add" or bool(marks.blocked_since(live.associations.get(change.key, {})))


def _without_unused_records(after: State, removals: Iterable[Change], live: Live, warnings: list[str]) -> State:
    gone = {change.key.account for change in removals if not change.key.user}
    if gone:
        gone -= {key.account for key in after.associations}
    effects = side_effects(after, live.release, [DeleteAccountRecord(name) for name in gone])
    for name in sorted(gone):
        if others := effects[DeleteAccountRecord(name)].associations:
            warnings.append(f"the unused record of account {name} stays: Slurm would delete {min(others)} with it")
            gone.remove(name)
    return replace(after, accounts={name: values for name, values in after.accounts.items() if name not in gone})


def _in_reading_order(changes: list[Change], tree: State) -> list[Change]:
    """What is shared first; then each cluster down its tree, with the members after their account."""
    accounts = {change.key.of_account for change in changes if change.key.cluster and change.key.account}
    paths = sorted(([link.account for link in reversed(list(tree.lineage(key)))], key) for key in accounts)
    ranks = {(key.cluster, key.account): rank for rank, (_, key) in enumerate(paths)}

    def position(change: Change) -> tuple[object, ...]:
        key = change.key
        if not key.cluster:
            return "", ("qos", "account_record", "user_record").index(change.kind), change.qos, key
        return key.cluster, ranks.get((key.cluster, key.account), len(ranks)), key.user, key.partition

    return sorted(changes, key=position)
