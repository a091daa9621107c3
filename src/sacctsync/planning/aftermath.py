"""The planner's last stage: what follows from the changes that are made."""

from dataclasses import replace

from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Part
from sacctsync.model.state import Key, State
from sacctsync.model.stops import is_closed, with_all_below
from sacctsync.objects.accounts.plan import unused_account_records
from sacctsync.objects.kind import Planning
from sacctsync.planning.diff.defaults import settle_defaults
from sacctsync.planning.diff.records import record_follow_ups, record_warnings
from sacctsync.planning.diff.stale import repairs
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.guarding import Guarded
from sacctsync.planning.proposal import Proposal


def aftermath(proposal: Proposal, guarded: Guarded) -> tuple[Part, State]:
    """The further changes, and the database once the whole plan is carried out."""
    situation, after = proposal.situation, guarded.after
    site, live, is_frozen = situation.site, situation.live, bool(guarded.verdict.freeze)

    without_jobs = guarded.going | _taking_no_jobs(guarded, live.clusters)
    defaults, part = settle_defaults(
        site, situation.wanted, live, after, guarded.removed, without_jobs, frozen=is_frozen
    )
    planning = Planning(site, live, situation.wanted.state, after, proposal.roles, situation.wanted.delegation)
    cleanup = record_follow_ups(planning, is_frozen=is_frozen)
    if not is_frozen:
        cleanup += repairs(site, live, after)
    unused, about_unused = unused_account_records(site, live, after, guarded.removed)

    accounts = {name: values for name, values in after.accounts.items() if name not in unused}
    final = replace(carry_out(after, cleanup.changes), defaults=defaults, accounts=accounts)
    return part + cleanup + about_unused + record_warnings(replace(planning, planned=final)), final


def _taking_no_jobs(guarded: Guarded, clusters: tuple[str, ...]) -> set[Key]:
    """What is blocked or closed, or lies in a closed account."""
    rows = guarded.after.associations
    blocked = {row for row, it in guarded.overlaid.items() if isinstance(row, Key) and Kind.BLOCKED in it.overlays}
    closed = {key for key, values in rows.items() if "grpsubmitjobs" in values and is_closed(values)}
    below = with_all_below(guarded.after, {key for key in closed if not key.user})
    return {key for key in blocked | closed | below if key.cluster in clusters} - guarded.ignored
