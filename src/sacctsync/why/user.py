"""A user's accounts, QOS and limits, and whatever keeps them from submitting."""

from collections.abc import Iterator
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.impact.judging import binding
from sacctsync.impact.limits import Limit, measures
from sacctsync.model.fields import LIMITS
from sacctsync.model.live import Groups
from sacctsync.model.names import some
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key
from sacctsync.model.stops import is_closed
from sacctsync.objects.table import refusals
from sacctsync.planning.wanted import Wanted, make_wanted, why_not_admitted
from sacctsync.why.answer import Barrier, LimitInUse, Membership, QosLimits, UserAnswer
from sacctsync.why.in_force import InForce
from sacctsync.why.job import explain_jobs
from sacctsync.why.origins import Origins
from sacctsync.why.words import allows, moment

_SHOWN = tuple(name for name, limit in LIMITS.items() if limit.counts != "priority")
_ON_SUBMITTING = {name for name, limit in LIMITS.items() if limit.counts == "submitted jobs"}


def explain_user(user: str, limits: InForce, origins: Origins, groups: Groups, *, is_asker: bool) -> UserAnswer:
    cluster, site, conf = limits.cluster, origins.site, limits.controller.conf
    keys = sorted(key for key in limits.state.associations if key.user == user and key.cluster == cluster)
    wanted = site and make_wanted(site, groups, [cluster])
    absence = _absence(user, site, wanted) if site and wanted else None
    memberships = tuple(_membership(key, limits, origins, absence) for key in keys)
    barriers, notes = [], []
    if not keys:
        barriers.append(absence or Barrier("no-association", f"{user} has no association"))
    elif user in limits.controller.users_without_uid:
        cure = "if the Unix account exists by now, the next apply makes it look again"
        barriers.append(Barrier("no-uid", f"the controller knows no uid for {user}; {cure}"))
    elif not any(membership.is_default for membership in memberships):
        notes.append(f"{user} has no default account, so each job must name one with --account")
    if keys and wanted:
        due = sorted({key.account for key in wanted.sources if key.user == user} - {key.account for key in keys})
        notes += [f"the files also give {user} the {some('account', due)}, which the next apply adds"] * bool(due)
    if barriers and conf and "associations" not in conf.enforce:
        notes += [f"{barriers.pop().message}, but AccountingStorageEnforce lets anyone submit"]
    for name, code, fact, is_certain in refusals(limits.state, cluster, limits.controller):
        if name == user and is_certain:
            barriers.append(Barrier(code, f"{user} has {fact}"))
        elif name == user:
            notes.append(f"{user} has {fact}")
    jobs = tuple(explain_jobs(limits.view.jobs, limits, origins))
    qos = tuple(_qos_limits(memberships, limits, origins))
    knows_jobs = limits.view.controller is not None and ("jobs" not in limits.view.hidden or is_asker)
    return UserAnswer(cluster, user, tuple(barriers), memberships, qos, jobs, knows_jobs, tuple(notes))


def _absence(user: str, site: Site, wanted: Wanted) -> Barrier:
    """What the files say about a user who has no association, or is losing one."""
    settings, tree = site.settings, site.tree(wanted.clusters[0])
    if given := {key.account: source.why for key, source in wanted.sources.items() if key.user == user}:
        accounts = some("account", [f"{name} ({why})" for name, why in given.items()])
        return Barrier("not-applied", f"the files give {user} the {accounts}, but that is not applied yet")
    if settings.ignore.user(user):
        return Barrier("ignored", f"{user} has no association, and gets none from the files: ignore.users matches")
    if user in settings.exclude_users:
        place = settings.place("exclude_users")
        return Barrier("excluded", f"{user} is in exclude_users ({place})")
    if wanted.unreadable:
        cause = next(iter(wanted.unreadable.values()))
        return Barrier("group-unreadable", f"{user} is in no group that could be read; {cause}")
    if cause := why_not_admitted(settings, wanted.admitted, user):
        place = settings.place("require_group")
        return Barrier("not-in-group", f"{user} is {cause} ({place})")
    names = sorted({group for account in tree.values() for group in account.groups})
    groups = f", and is not in the {some('group', names)}" if names else ""
    return Barrier("not-in-group", f"{user} is listed in no account{groups}")


def _membership(key: Key, limits: InForce, origins: Origins, absence: Barrier | None) -> Membership:
    values = limits.of(key)
    usable = tuple(values.get("qos", ()))
    stored_default = (limits.state.associations.get(link, {}).get("defaultqos") for link in limits.state.lineage(key))
    # Without a default, Slurm takes the only QOS of the list, or else normal.
    default = next(filter(None, stored_default), usable[0] if len(usable) == 1 else "normal")
    under = {qos: set(binding(limits, key, qos, "", _SHOWN)) for qos in {*usable, *limits.controller.partition_qos}}
    rows = [
        replace(_in_use(limit, key, limits, origins), replaced_by=tuple(_replacing(limit, under)))
        for limit in binding(limits, key, "", "", _SHOWN)
    ]
    is_default = limits.state.defaults.get((key.cluster, key.user)) == key.account
    barriers = tuple(_barriers(key, usable, limits, origins, absence)) if limits.controller.enforces_limits else ()
    return Membership(key, is_default, usable, default if default in usable else "", tuple(rows), barriers)


def _replacing(limit: Limit, under: dict[str, set[Limit]]) -> list[str]:
    return sorted(qos for qos, others in under.items() if all(other[:3] != limit[:3] for other in others))


def _in_use(limit: Limit, key: Key, limits: InForce, origins: Origins) -> LimitInUse:
    account = key.account if LIMITS[limit.field].per == "account" else ""
    return LimitInUse(limit, origins.of(limit, key), limits.use(limit, key), account)


def _barriers(
    key: Key, usable: tuple[str, ...], limits: InForce, origins: Origins, absence: Barrier | None
) -> Iterator[Barrier]:
    stops = [barrier for link in limits.state.lineage(key) if (barrier := _stop(link, limits, origins, absence))]
    yield from stops
    full = [
        [
            limit
            for limit in binding(limits, key, qos, "", _ON_SUBMITTING)
            if (limits.use(limit, key) or 0) >= limit.amount
        ]
        for qos in usable or ("",)
    ]
    if all(full) and not stops:
        for limit in dict.fromkeys(found[0] for found in full):
            origin = origins.of(limit, key)
            source = ", ".join(filter(None, [limit.field, origin.text]))
            reached = ", and that many are in the queue" if limit.amount else ""
            yield Barrier("submit-limit", f"{allows(limit)} ({source}){reached}")


def _stop(link: Key, limits: InForce, origins: Origins, absence: Barrier | None) -> Barrier | None:
    if origins.is_block(Limit(link, "grpsubmitjobs", "", 0)):
        since = origins.local(limits.view.live.decoded.since(link, Kind.BLOCKED) or origins.now)
        message = f"{link} is being removed, and takes no new jobs since {moment(since)}"
        if link.user and absence and absence.code in {"excluded", "not-in-group"}:
            return absence._replace(message=f"{message}: {absence.message}")
        return Barrier("leaving", message)
    if not is_closed(limits.of(link)):
        return None
    if link.user and absence and absence.code == "excluded":
        return absence
    origin = origins.closing(link)
    if origins.opening(link):
        return Barrier("not-yet-open", f"{link} is not open yet: {origin.text}")
    return Barrier("closed", f"{link} is closed: {origin.text}")


def _qos_limits(memberships: tuple[Membership, ...], limits: InForce, origins: Origins) -> Iterator[QosLimits]:
    of_partitions = limits.controller.partition_qos if memberships else set()
    for name in sorted(of_partitions.union(*(membership.qos for membership in memberships))):
        keys = [membership.key for membership in memberships if name in membership.qos or name in of_partitions]
        own = [Limit(name, *measure, amount) for measure, amount in measures(limits.of(name), _SHOWN).items()]
        rows = dict.fromkeys(
            _in_use(limit, key, limits, origins) for limit in own if not limit.is_endless for key in keys
        )
        partitions = tuple(partition.name for partition in limits.controller.partitions if partition.qos == name)
        yield QosLimits(name, partitions, tuple(rows))
