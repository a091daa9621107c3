"""The planner: a pure function of the files, the groups and the live state. It reads as a list of stages."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.change import Change, Names, changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Part, Plan
from sacctsync.model.state import Key, State
from sacctsync.planning.checks import refuse_unfit
from sacctsync.planning.diff.associations import additions_and_edits
from sacctsync.planning.diff.closing import with_closings, with_unwanted_closings
from sacctsync.planning.diff.coordinators import settle_roles
from sacctsync.planning.diff.defaults import settle_defaults
from sacctsync.planning.diff.generated import with_generated_marks
from sacctsync.planning.diff.leavers import is_ignored, unwanted_associations
from sacctsync.planning.diff.orphans import Orphans, find_orphans
from sacctsync.planning.diff.records import qos_changes, record_changes, unused_account_records
from sacctsync.planning.diff.renames import set_renamed_aside
from sacctsync.planning.diff.replacements import after_their_removals, replacements
from sacctsync.planning.diff.stale import repairs
from sacctsync.planning.diff.steering import set_steering_aside, with_steering
from sacctsync.planning.diff.unused_qos import qos_removals
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.guards.additions import admit
from sacctsync.planning.guards.blocks import sure_to_go, with_blocks
from sacctsync.planning.guards.case import Case
from sacctsync.planning.guards.timing import time_removals
from sacctsync.planning.guards.verdict import judge
from sacctsync.planning.stopping import shut_members
from sacctsync.planning.wanted import Wanted
from sacctsync.planning.warnings import plan_warnings


def make_plan(whole_site: Site, all_wanted: Wanted, live: Live, allow_removals: int = 0) -> Plan:
    # 1. What differs between the files and Slurm.
    site, wanted, renames = set_renamed_aside(whole_site, all_wanted, live)
    orphans = find_orphans(site, wanted, live)
    qos = qos_changes(site, live)  # first, since the QOS decide which limit can stop an account's jobs
    unsteered = set_steering_aside(site, wanted, replace(live, state=carry_out(live.state, qos.changes)))
    edits = with_steering(association_edits(site, wanted, unsteered.live, orphans), site, wanted, live, unsteered)
    with_edits = carry_out(live.state, edits.changes)
    roles, about_roles = settle_roles(site, wanted, live, with_edits)
    records = qos + record_changes(site, wanted, live, with_edits, roles)
    unwanted = unwanted_associations(site, wanted, live.state, site.settings.prune, orphans.staying)
    asked, as_asked = edits.changes + records.changes, carry_out(with_edits, records.changes)
    refuse_unfit(site, wanted, live, as_asked)

    # 2. What the guards let through.
    leavers = {change.subject: change for change in changes_to(Key, unwanted.changes)}
    case = Case(
        site,
        wanted,
        live,
        as_asked,
        roles,
        leavers,
        replacements(live, asked, leavers.keys()),
        orphans.newly_closed(live.state, as_asked),
    )
    verdict = judge(case, allow_removals)
    admitted = admit(asked, case, verdict)
    admitted_case = replace(case, with_additions=carry_out(live.state, admitted.changes)) if admitted.held else case
    timed = time_removals(admitted_case, verdict)
    going = sure_to_go(case, timed)
    removals = with_blocks(admitted_case, timed, going)
    building = after_their_removals(admitted.changes, case.replaced, removals)
    made = with_unwanted_closings(building + removals, whole_site, wanted, live, orphans.closings.keys())
    after = carry_out(live.state, made.changes)

    # 3. What follows from that.
    removed = {change.subject for change in changes_to(Key, timed.changes)}
    ignored, shut = _ignored_and_shut(site, after, live.clusters)
    defaults, new_defaults = settle_defaults(wanted, live, after, removed, going | shut, frozen=bool(verdict.freeze))
    tidying = Part() if verdict.freeze else qos_removals(site, live, after) + repairs(site, live, after)
    unused, about_unused = unused_account_records(site, live, after, removed)

    remarks = replace(edits + unwanted + admitted + about_roles + records, changes=())
    found = renames + remarks + orphans.remarks + made + new_defaults + tidying + about_unused
    accounts = {name: values for name, values in after.accounts.items() if name not in unused}
    new_spellings = {user: name for user, name in wanted.spellings.items() if user not in live.state.users}
    return Plan(
        clusters=live.clusters,
        after=replace(carry_out(after, tidying.changes), defaults=defaults, accounts=accounts),
        changes=_in_reading_order(found.changes, as_asked),
        deferred=found.deferred,
        held=found.held,
        warnings=tuple(dict.fromkeys(plan_warnings(site, wanted, live, after, roles, found))),
        left=found.left,
        allowance_needed=verdict.allowance_needed,
        spellings={**new_spellings, **live.state.spellings},
        ignored=ignored,
        steered=frozenset(unsteered.allocations),
        replaced=frozenset(case.replaced.keys() & removed),
    )


def association_edits(site: Site, wanted: Wanted, live: Live, orphans: Orphans) -> Part:
    """The declared values, and then each stage that lays others over them."""
    marked = with_generated_marks(additions_and_edits(site, wanted, live.state), site, wanted, live, orphans)
    return with_closings(marked, site, wanted, live, orphans.closings)


def _ignored_and_shut(site: Site, state: State, clusters: Collection[str]) -> tuple[frozenset[Key], set[Key]]:
    """Plain members are passed over: they are neither blocked nor closed, and no refresh writes to them."""
    keys = [key for key, own in state.associations.items() if not key.user or "grpsubmitjobs" in own or "qos" in own]
    ignored = frozenset(key for key in keys if is_ignored(site, key))
    blocked = {key for key in keys if key.cluster in clusters and marks.blocked_since(state.associations[key])}
    return ignored, (blocked | shut_members(state, [key for key in keys if key.cluster in clusters])) - ignored


def _in_reading_order(changes: Sequence[Change], tree: State) -> tuple[Change, ...]:
    """What is shared first; then each cluster down its tree, with the members after their account."""
    names = [change.names for change in changes]
    accounts = [Key(*account) for account in {name[:2] for name in names} if all(account)]
    paths = sorted(([link.account for link in reversed(list(tree.lineage(key)))], key) for key in accounts)
    ranks = {key[:2]: rank for rank, (_, key) in enumerate(paths)}

    def position(name: Names) -> tuple[object, ...]:
        if not name.cluster:
            return "", name.user, name.account, name.qos
        return name.cluster, ranks.get(name[:2], len(ranks)), name.user, name.partition

    return tuple(change for _, change in sorted(zip(names, changes, strict=True), key=lambda pair: position(pair[0])))
