"""The planner: a pure function of the files, the groups and the live state."""

from collections.abc import Sequence
from functools import cache

from sacctsync.config.site import Site
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State
from sacctsync.planning.aftermath import aftermath
from sacctsync.planning.delegation import with_delegated
from sacctsync.planning.diff.renames import set_renamed_aside
from sacctsync.planning.guarding import guard
from sacctsync.planning.proposal import propose
from sacctsync.planning.set_aside import set_accounts_aside
from sacctsync.planning.wanted import Wanted
from sacctsync.planning.warnings import plan_warnings


def make_plan(site: Site, wanted: Wanted, live: Live, allow_removals: int = 0) -> Plan:
    # Users with two names, and accounts that are in doubt, are left as they are by every later stage.
    site, wanted, renames = set_renamed_aside(site, wanted, live)
    site, wanted, held_accounts, slips = set_accounts_aside(site, wanted, live, allow_removals)
    wanted = with_delegated(site, wanted, live)

    proposal = propose(site, wanted, live)  # what differs between the files and Slurm
    guarded = guard(proposal, allow_removals)  # what of that is made now, deferred or held
    cleanup, after = aftermath(proposal, guarded)  # default accounts, unused QOS and records, stale controllers

    found = renames + held_accounts + proposal.remarks + guarded.part + cleanup
    new_spellings = {user: name for user, name in wanted.spellings.items() if user not in live.state.users}
    return Plan(
        clusters=live.clusters,
        after=after,
        changes=_in_reading_order(found.changes, proposal.as_asked),
        deferred=found.deferred,
        held=found.held,
        warnings=tuple(dict.fromkeys(plan_warnings(site, wanted, live, guarded.after, proposal.roles, found))),
        unpruned=found.unpruned,
        allowance_needed=max(slips, guarded.verdict.allowance_needed),
        spellings={**new_spellings, **live.state.spellings},
        ignored=guarded.ignored,
        replaced=guarded.replaced,
        steered=frozenset(proposal.situation.allocations),
        overlaid=guarded.overlaid,
        roles=proposal.roles,
    )


def _in_reading_order(changes: Sequence[Change], tree: State) -> tuple[Change, ...]:
    """What is shared first; then each cluster down its tree, with the members after their account."""

    @cache
    def path_to(account: Key | None) -> tuple[str, ...]:
        return tuple(reversed([link.account for link in tree.lineage(account)])) if account else ()

    @cache
    def path(cluster: str, account: str) -> tuple[str, ...]:
        return *path_to(tree.parent(Key(cluster, account))), account

    def position(change: Change) -> tuple[object, ...]:
        cluster, account, user, partition, qos, _ = change.names
        if not cluster:
            return "", user, account, qos
        return cluster, not account, path(cluster, account), user, partition

    return tuple(sorted(changes, key=position))
