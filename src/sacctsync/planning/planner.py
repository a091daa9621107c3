"""The planner: a pure function of the files, the groups and the live state."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.errors import FileError
from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.plan import Change, Plan, Waiting
from sacctsync.model.state import State
from sacctsync.planning import checks
from sacctsync.planning.associations import additions_and_edits, unwanted
from sacctsync.planning.defaults import settle_defaults
from sacctsync.planning.guards import holds
from sacctsync.planning.newcomers import with_newcomers_marked
from sacctsync.planning.records import Records, qos_removals
from sacctsync.planning.removals import can_block, sort_removals
from sacctsync.planning.stale import repairs
from sacctsync.planning.values import carry_out
from sacctsync.planning.wanted import Wanted


def make_plan(site: Site, wanted: Wanted, live: Live, allow_removals: int = 0) -> Plan:
    left: Counter[str] = Counter()
    warnings = list(wanted.warnings)

    changes = list(additions_and_edits(site, wanted, live.state, left))
    grown = carry_out(live.state, changes)
    records = Records(site, wanted, live.state, grown, left)
    shared = records.changes()
    changes, grown = changes + shared, carry_out(grown, shared)
    candidates = list(unwanted(site, wanted, live, left, warnings))
    if problems := list(checks.problems(site, live, grown)) or list(
        checks.unusable_default_qos(wanted, live.state, grown)
    ):
        raise FileError(problems)
    warnings += [*checks.still_binding(site, live.clusters, grown), *records.warnings]

    holding = holds(site, wanted, live, grown, records.coordinators, candidates, allow_removals)
    held = [
        Waiting(Change("remove", "members", key, {}, "no one leaves"), "group-unreadable", cause)
        for key, cause in wanted.unreadable.items()
    ]
    compared = changes
    if can_block(live):
        changes = list(with_newcomers_marked(changes, holding, wanted))
    if holding.only_additions:
        held += [Waiting(change, *holding.only_additions) for change in changes if not _adds(change, live.state)]
        changes = [change for change in changes if _adds(change, live.state)]
    if changes != compared:
        grown = carry_out(live.state, changes)
    removals = sort_removals(site, live, grown, candidates, holding)
    after = carry_out(grown, removals.blocks + removals.now)
    leaving = [change.key for change in removals.now]
    defaults = settle_defaults(wanted, live.state, after, leaving, removals.closed, frozen=bool(holding.only_additions))
    changes += removals.blocks + removals.now + defaults.changes
    deferred = removals.deferred
    if not holding.only_additions:
        going, waiting = qos_removals(site, live, after, left, warnings)
        after, deferred = carry_out(after, going), deferred + waiting
        changes += [*going, *repairs(site, live, after)]
    warnings += [*removals.warnings, *defaults.warnings, *checks.warnings(site, wanted, live, changes)]

    after = replace(after, defaults=defaults.accounts)
    return Plan(
        live.clusters,
        _without_unused_records(after, removals.now) if site.settings.shared_records else after,
        tuple(_in_reading_order(changes, grown)),
        tuple(deferred),
        tuple(held + removals.held),
        tuple(dict.fromkeys(warnings)),
        {word: count for word, count in sorted(left.items()) if count},
        holding.allowance_needed,
        wanted.spellings,
    )


def _adds(change: Change, live: State) -> bool:
    """Letting a blocked member back in counts as an addition."""
    return change.action == "add" or bool(marks.blocked_since(live.associations.get(change.key, {})))


def _without_unused_records(after: State, removals: Iterable[Change]) -> State:
    gone = {change.key.account for change in removals if not change.key.user}
    if gone:
        gone -= {key.account for key in after.associations}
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
