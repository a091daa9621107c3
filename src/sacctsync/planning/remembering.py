"""Makes the record of an apply: what the files have set, and which overlays the rows have."""

from collections.abc import Iterator

from sacctsync.allocations.terms import terms_of
from sacctsync.config.site import Site
from sacctsync.model.applied import Applied, Displaced, Versions
from sacctsync.model.change import AccountRecord, DefaultAccount, Qos, Record, Subject, changes_to
from sacctsync.model.decoded import codec_of, values_of
from sacctsync.model.live import Live
from sacctsync.model.overlays import TIMED, Layered
from sacctsync.model.plan import Code, Plan
from sacctsync.model.state import Key, Values, once_per_record
from sacctsync.objects.kind import Planning
from sacctsync.planning.delegation import with_delegated
from sacctsync.planning.diff.records import managed_kinds
from sacctsync.planning.wanted import Wanted


def record_after(plan: Plan, site: Site, wanted: Wanted, live: Live) -> Applied:
    """Once the plan is carried out. A value stays in the record for as long as Slurm has it."""
    in_the_files, wanted = wanted.state, with_delegated(site, wanted, live)
    planning = Planning(site, live, in_the_files, plan.after, plan.roles, wanted.delegation)
    earlier, declared = live.applied.values, dict(_declared(planning, wanted))
    still_there = once_per_record(_still_there)
    values: dict[Subject, Versions] = {}
    for subject in {**earlier, **declared}:
        own = _own_values(plan, subject)
        if own is not None and isinstance(subject, Record) and subject.is_list_item:
            values[subject] = (declared[subject],) if subject in declared else earlier[subject]
        elif own and (kept := still_there(own, earlier.get(subject, ()), declared.get(subject))):
            values[subject] = kept
    rows: dict[Subject, Versions] = {
        row: (codec_of(row).encode(_dated(layered, live)),)
        for row, layered in plan.overlaid.items()
        if layered.overlays and _is_served(row, site, wanted)
    }
    elsewhere = {row: versions for row, versions in live.applied.rows.items() if not _is_served(row, site, wanted)}
    # An account that is held, or on a cluster that is not served, keeps its terms.
    kept_terms = {key: it for key, it in live.applied.terms.items() if _is_left_alone(key, wanted, plan)}
    terms = kept_terms | terms_of(site, wanted.clusters)
    # Accounts whose source is in doubt get no mark, so a first record cannot yet say that they were not generated.
    in_doubt = {item.change.names.cluster for item in plan.held if item.code == Code.SOURCE_UNREADABLE}
    clusters = live.applied.clusters | (set(wanted.clusters) - in_doubt)
    return Applied(clusters, values, elsewhere | rows, terms=terms, displaced=_displaced(plan, wanted, live))


def _displaced(plan: Plan, wanted: Wanted, live: Live) -> dict[tuple[str, str], Displaced]:
    """One is forgotten once anything else has moved the default, or the user has left the account."""
    found = dict(live.applied.displaced)
    for change in changes_to(DefaultAccount, plan.changes):
        who, (old, new) = (change.subject.cluster, change.subject.user), change.fields["defaultaccount"]
        is_second_move = who in found and found[who].substitute == old
        found[who] = Displaced(found[who].account if is_second_move else old, new)
    if not found:
        return found
    memberships = {key[:3] for key in plan.after.associations}
    return {
        (cluster, user): it
        for (cluster, user), it in found.items()
        if it.account != it.substitute == plan.after.defaults.get((cluster, user))
        if (cluster, it.account, user) in memberships and (cluster, user) not in wanted.state.defaults
    }


def _is_left_alone(key: Key, wanted: Wanted, plan: Plan) -> bool:
    return key not in wanted.sources and key in plan.after.associations


def _declared(planning: Planning, wanted: Wanted) -> Iterator[tuple[Subject, Values]]:
    yield from ((key, source.values) for key, source in wanted.sources.items() if source.values)
    for kind in managed_kinds(planning):
        yield from ((kind.record.with_key(key), values) for key, values in kind.declared(planning).items())


def _own_values(plan: Plan, subject: Subject) -> Values | None:
    match subject:
        case Key() | Qos() if subject in plan.overlaid:
            return plan.overlaid[subject].own
        case AccountRecord(name) if name in plan.after.accounts:
            return {**plan.after.accounts[name], "coordinators": tuple(sorted(plan.roles.get(name, ())))}
        case Key() | Record():
            return values_of(plan.after, subject)
    return None


def _still_there(own: Values, earlier: Versions, declared: Values | None) -> Versions:
    kept = {
        name: value
        for values in (*earlier, declared or {})
        for name, value in values.items()
        if value is not None and own.get(name) == value and name != "parent"
    }
    # Slurm gives a role only to someone whom it has, so the list may be there in part.
    named = {user for values in (*earlier, declared or {}) for user in values.get("coordinators") or ()}
    if coordinators := tuple(user for user in own.get("coordinators", ()) if user in named):
        kept["coordinators"] = coordinators
    return (kept,) if kept else ()


def _dated(layered: Layered, live: Live) -> Layered:
    """An overlay that only its values have shown has no time yet, and its mark needs one."""
    for kind, overlay in layered.overlays.items():
        if kind in TIMED and overlay.since is None:
            layered = layered.with_overlay(kind, overlay._replace(since=live.time))
    return layered


def _is_served(row: Subject, site: Site, wanted: Wanted) -> bool:
    if isinstance(row, Key):
        return row.cluster in wanted.clusters
    return site.settings.shared_records
