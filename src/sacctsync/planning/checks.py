"""What is wrong with the files, or worth a warning, in the light of this Slurm."""

from collections.abc import Iterator, Mapping

from sacctsync.config.declared import Declarations, Declared
from sacctsync.config.site import Site
from sacctsync.errors import Place, Problem
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS, WORD_SINCE, Field
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Groups, Live
from sacctsync.model.names import ROOT, nearest, some
from sacctsync.model.plan import Change
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.records import DEFAULT_QOS, stray_role_words
from sacctsync.planning.diff.stale import missing_associations
from sacctsync.planning.wanted import Wanted, make_wanted
from sacctsync.quirks.roles import stray_roles
from sacctsync.quirks.table import Quirk, lacks, untried_warning


def _declarations(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[Key, Declarations]]:
    """Every set of association fields in the files, with its account. A member's has some user's name."""
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            yield Key(cluster, name), account.fields
            own = {user: named.rows for user, named in account.users.items() if named.rows is not account.member_rows}
            for user, rows in {"members": account.member_rows, **own}.items():
                for fields in rows.values():
                    yield Key(cluster, name, user), fields


def problems(site: Site, live: Live, grown: State) -> Iterator[Problem]:
    """`grown` is the live state with the additions and edits made."""
    qos = live.state.qos.keys() | (site.qos.keys() if site.settings.shared_records else ())
    records = [(fields, ASSOCIATION_FIELDS) for _, fields in _declarations(site, live.clusters)]
    for fields, table in records + [(fields, QOS_FIELDS) for fields in site.qos.values()]:
        for name, item in fields.items():
            if item.place and name in table:
                yield from (Problem(item.place, f"{name}: {words}") for words in _unfit(table[name], item, live, qos))
    if site.settings.guards.grace and (lack := lacks(live.release, ASSOCIATION_FIELDS["comment"].since)):
        yield Problem(site.settings.guards.place("grace"), f"grace needs the association comment of {lack}")
    for cluster in live.clusters:
        for name, account in site.tree(cluster).items():
            if account.parent and account.parent not in site.tree(cluster):
                place, key = account.fields["parent"].place or account.place or Place(""), Key(cluster, name)
                lineage = [link.account for link in grown.lineage(key)]
                if Key(cluster, account.parent) not in grown.associations:
                    yield Problem(place, f"{name}: its parent {account.parent!r} is ignored, and {cluster} lacks it")
                elif lineage[-1] != ROOT:
                    yield Problem(place, f"a cycle of parents through an ignored account: {' -> '.join(lineage)}")


def _unfit(field: Field, item: Declared, live: Live, qos: set[str]) -> Iterator[str]:
    words = item.value if isinstance(item.value, tuple) else (item.value,) if isinstance(item.value, str) else ()
    since = max([field.since, *(WORD_SINCE.get((field.name, word), ()) for word in words)])
    if item.value is not None and (lack := lacks(live.release, since)):
        yield f"this needs {lack}"
    for tres in item.value if isinstance(item.value, Mapping) else ():
        if tres not in live.tres:
            yield f"Slurm does not track {tres} (see AccountingStorageTRES){nearest(tres, live.tres)}"
    for name in (word.lstrip("+-") for word in words) if field.name in {"qos", "defaultqos", "preempt"} else ():
        if name not in qos:
            yield f"there is no QOS {name!r}{nearest(name, qos)}"


def unusable_default_qos(site: Site, wanted: Wanted, before: State, grown: State) -> Iterator[Problem]:
    """Slurm refuses a change that leaves any association with a default QOS outside its list."""
    if not any("defaultqos" in values for values in grown.associations.values()):
        return
    now, then = Effective(before), Effective(grown)
    for key in grown.associations:
        default, allowed = then[key].get("defaultqos"), then[key].get("qos", ())
        if not default or default in allowed:
            continue
        if key in before.associations and (now[key].get("defaultqos"), now[key].get("qos", ())) == (default, allowed):
            continue  # not the files' doing
        sources = [wanted.sources[link].fields for link in grown.lineage(key) if link in wanted.sources]
        places = (
            fields[name].place for fields in sources for name in ("defaultqos", "qos", "parent") if name in fields
        )
        accounts = (site.tree(key.cluster).get(link.account) for link in grown.lineage(key))
        own = grown.associations[key].keys() & {"defaultqos", "qos"}
        subject = key if own else key.of_account
        yield Problem(
            next(filter(None, [*places, *(account.place for account in accounts if account)]), Place("accounts")),
            f"the default QOS of {subject} on {key.cluster}, {default}, is not in its QOS list ({', '.join(allowed)})",
        )


def still_binding(site: Site, clusters: tuple[str, ...], tree: State) -> Iterator[str]:
    """Limits that are lifted in the files while an ancestor's still binds."""
    for key, fields in _declarations(site, clusters):
        for name, item in fields.items():
            if not (item.place and name.startswith(("max", "grp")) and (item.value is None or item.lifted)):
                continue
            for ancestor in list(tree.lineage(key))[1:]:
                limit = tree.associations.get(ancestor, {}).get(name)
                if limit is not None and (not item.lifted or limit.keys() & set(item.lifted)):
                    shown = ASSOCIATION_FIELDS[name].show(limit)
                    yield f"{item.place}: {name} is lifted, but {shown} on account {ancestor.account} still binds"
                    break


def warnings(site: Site, wanted: Wanted, live: Live, changes: list[Change]) -> Iterator[str]:
    yield from untried_warning(live.release)
    blind = Quirk.PATHS.applies(live.release) and not Quirk.LINEAGE_COLUMN.applies(live.release)
    if blind and any(change.action == "remove" and change.kind != "qos" for change in changes):
        yield (
            "this sacctmgr is too old to print slurmdbd's paths, so a removal can take along what a move or a rename "
            "by hand has left under an old one"
        )
    for cluster, place in sorted(site.named_clusters.items()):
        if cluster not in live.known_clusters:
            yield f"{place}: Slurm knows no cluster {cluster!r}{nearest(cluster, live.known_clusters)}"
    added = {change.key.user for change in changes if change.action == "add"}
    for user in () if live.slurmdbd.preserves_case else sorted(added & wanted.spellings.keys()):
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


def access_warnings(site: Site, live: Live, after: State, coordinators: Mapping[str, frozenset[str]]) -> Iterator[str]:
    """Where people can do more, or less, than the files suggest."""
    for user in sorted(after.users.keys() & set(site.settings.exclude_users)):
        roles = [f"coordinator of {account}" for account, users in sorted(coordinators.items()) if user in users]
        if roles := [*filter(None, [after.users[user].get("adminlevel")]), *roles]:
            yield f"{user} is excluded, but is still {' and '.join(roles)}, and so can let themselves back in"
    for role, others in stray_roles(after, live.release, coordinators).items():
        yield stray_role_words(*role, others)
    effective = Effective(after)
    for cluster in live.clusters:
        for name, account in site.tree(cluster).items():
            if "qos" in account.fields and (key := Key(cluster, name)) in after.associations:
                values = effective[key]
                if "defaultqos" not in values and len(qos := values.get("qos", ())) != 1 and DEFAULT_QOS not in qos:
                    effect = "names no QOS is refused; set defaultqos" if qos else "is refused: its QOS list is empty"
                    yield f"{account.fields['qos'].place}: a job in {name} {'that ' if qos else ''}{effect}"


def offline_warnings(site: Site) -> list[str]:
    """The warnings that need neither Slurm nor the groups."""
    tree = make_wanted(site, Groups(), site.offline_clusters).state
    return list(dict.fromkeys(still_binding(site, site.offline_clusters, tree)))
