"""What a person should know of a plan, although it stops nothing."""

from collections.abc import Iterable, Iterator, Sequence, Set

from sacctsync.allocations.extras import extra_warnings
from sacctsync.allocations.pools import pool_warnings
from sacctsync.allocations.revisions import revision_warnings
from sacctsync.config.declared import Declared
from sacctsync.config.site import Site
from sacctsync.model.change import Change, changes_to
from sacctsync.model.fields import ASSOCIATION_FIELDS, CEILINGS
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Groups, Live
from sacctsync.model.names import DEFAULT_QOS, nearest, some
from sacctsync.model.plan import Notice, Part
from sacctsync.model.state import Key, State
from sacctsync.planning.checks import association_declarations
from sacctsync.planning.diff.coordinators import stray_role_words
from sacctsync.planning.diff.stale import missing_associations
from sacctsync.planning.guards.slips import known_partitions
from sacctsync.planning.wanted import Wanted, make_wanted
from sacctsync.quirks.roles import Roles, stray_roles
from sacctsync.quirks.table import Quirk, untried_warning


def plan_warnings(site: Site, wanted: Wanted, live: Live, after: State, roles: Roles, found: Part) -> Iterator[Notice]:
    """`found` is what the stages came to. Its own warnings are among these."""
    removed = {change.subject for change in changes_to(Key, found.changes, "remove")}
    yield from (*wanted.warnings, *found.warnings, *still_binding(site, live.clusters, after))
    yield from map(Notice, _about_slurm(wanted, live, found.changes))
    yield from extra_warnings(site, live.clusters)
    yield from revision_warnings(site, live)
    yield from pool_warnings(site, live)
    yield from _unknown_names(site, live)
    yield from _about_access(site, live, after, roles)
    yield from map(Notice, _dangling_names(live, after, removed))


def still_binding(site: Site, clusters: tuple[str, ...], tree: State) -> Iterator[Notice]:
    """Limits that are lifted in the files while an ancestor's still binds."""
    for key, name, item in _lifted_limits(site, clusters):
        for ancestor in list(tree.lineage(key))[1:]:
            limit = tree.associations.get(ancestor, {}).get(name)
            if limit is not None and (not item.lifted or limit.keys() & set(item.lifted)):
                shown = ASSOCIATION_FIELDS[name].show(limit)
                yield Notice(f"{name} is lifted, but {shown} on account {ancestor.account} still binds", item.place)
                break


def _lifted_limits(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[Key, str, Declared]]:
    for key, fields in association_declarations(site, clusters):
        for name, item in fields.items():
            if item.place and name in CEILINGS and (item.value is None or item.lifted):
                yield key, name, item


def _about_slurm(wanted: Wanted, live: Live, changes: Sequence[Change]) -> Iterator[str]:
    yield from untried_warning(live.release)
    if live.applied.failure:
        yield f"no deleted line is undone, since the last apply is unknown: {live.applied.failure}"
    blind = Quirk.PATHS.applies(live.release) and not Quirk.LINEAGE_COLUMN.applies(live.release)
    if blind and changes_to(Key, changes, "remove"):
        yield (
            "this sacctmgr is too old to print slurmdbd's paths, so a removal can take along what a move or a rename "
            "by hand has left under an old one"
        )
    added = {change.subject.user for change in changes_to(Key, changes, "add")}
    respelled = set() if live.slurmdbd.preserves_case else added & wanted.spellings.keys()
    for user in sorted(respelled):
        yield (
            f"Slurm stores {wanted.spellings[user]} as {user} unless slurmdbd has PreserveCaseUser; "
            "their jobs are refused if that spelling has no uid"
        )
    for cluster in live.clusters:
        if cluster not in live.controllers:
            cause = live.outages.get(cluster, "none is registered")
            unchecked = "its jobs, reservations and enforced limits are not checked"
            yield f"{cluster} has no controller to ask, so {unchecked}: {cause}"
            continue
        controller = live.controllers[cluster]
        if (unresolved := controller.users_without_uid - controller.users_with_new_uid) and (
            nameless := unresolved & {key.user for key in wanted.sources if key.cluster == cluster}
        ):
            yield f"{cluster}'s controller finds no uid for {some('user', sorted(nameless))}, and refuses their jobs"
        missing = missing_associations(wanted.state, cluster, controller.associations)
        if lacking := [str(key) for key in missing if key in live.state.associations]:
            yield f"{cluster}'s controller lacks the {some('association', lacking)}; try scontrol reconfigure"
        if kept := [str(key) for key in controller.associations if key not in live.state.associations]:
            yield f"{cluster}'s controller still has the deleted {some('association', kept)}; try scontrol reconfigure"


def _about_access(site: Site, live: Live, after: State, coordinators: Roles) -> Iterator[Notice]:
    """Where people can do more, or less, than the files suggest."""
    for user in sorted(after.users.keys() & set(site.settings.exclude_users)):
        roles = [f"coordinator of {account}" for account, users in sorted(coordinators.items()) if user in users]
        if roles := [*filter(None, [after.users[user].get("adminlevel")]), *roles]:
            yield Notice(f"{user} is excluded, but is still {' and '.join(roles)}, and so can let themselves back in")
    for role, others in stray_roles(after, live.release, coordinators).items():
        yield Notice(stray_role_words(*role, others))
    effective = Effective(after)
    for cluster in live.clusters:
        for name, account in site.tree(cluster).items():
            if "qos" in account.fields and (key := Key(cluster, name)) in after.associations:
                values = effective[key]
                if "defaultqos" not in values and len(qos := values.get("qos", ())) != 1 and DEFAULT_QOS not in qos:
                    effect = "names no QOS is refused; set defaultqos" if qos else "is refused: its QOS list is empty"
                    yield Notice(f"a job in {name} {'that ' if qos else ''}{effect}", account.fields["qos"].place)


def offline_warnings(site: Site) -> list[Notice]:
    """The warnings that need neither Slurm nor the groups."""
    still_bound: Iterable[Notice] = ()
    if any(_lifted_limits(site, site.offline_clusters)):
        tree = make_wanted(site, Groups(), site.offline_clusters).state
        still_bound = still_binding(site, site.offline_clusters, tree)
    over = [
        Notice(f"this temporary item ended on {item.until}, and can be deleted", item.place())
        for _, part in site.dated
        for item in getattr(part, "temporary", ())
        if item.until.end(site.now.zone) <= site.now.time
    ]
    generated = site.generated
    unread = [Notice(f"{g}: {cause}", g.place) for g, cause in (generated.failures | generated.barren).items()]
    return list(
        dict.fromkeys(
            [
                *still_bound,
                *over,
                *extra_warnings(site, site.offline_clusters),
                *generated.warnings,
                *unread,
            ]
        )
    )


def _dangling_names(live: Live, after: State, gone: Set[Key]) -> Iterator[str]:
    """Names that stay behind in the controller, where they do less harm."""
    if not gone:
        return
    for cluster, controller in live.controllers.items():
        for partition in controller.partitions:
            for name in (*partition.allowed_accounts, *partition.denied_accounts):
                if Key(cluster, name) in gone:
                    yield f"partition {partition.name} of {cluster} still names the removed account {name}"
        for reservation in controller.reservations:
            users = set(reservation.users)
            had = {key[1:3] for key in gone if key.cluster == cluster and key.user in users}
            if not had:
                continue
            has = {key[1:3] for key in after.associations if key.user in users and key.cluster == cluster}
            for account, user in sorted(had - has):
                if account in reservation.accounts or user not in {name for _, name in has}:
                    effect = "it works for the others, but cannot be updated until they are taken out of it"
                    yield f"reservation {reservation.name} of {cluster} names {user}, who leaves: {effect}"


def _unknown_names(site: Site, live: Live) -> Iterator[Notice]:
    for cluster, place in sorted(site.named_clusters.items()):
        if cluster not in live.known_clusters:
            yield Notice(f"Slurm knows no cluster {cluster!r}{nearest(cluster, live.known_clusters)}", place)
    for cluster, known in known_partitions(live).items():
        for name, account in site.tree(cluster).items():
            named = {*account.member_rows, *(partition for user in account.users.values() for partition in user.rows)}
            for partition in sorted(named - known):
                yield Notice(
                    f"{name}: {cluster} has no partition {partition!r}{nearest(partition, known)}", account.place
                )
