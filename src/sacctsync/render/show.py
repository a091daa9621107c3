"""What `sacctsync show` prints: the resolved tree, or one account or user with the origin of every value."""

from collections.abc import Iterator, Mapping
from typing import Any

from click import style

from sacctsync.allocations.words import extra_terms, grant_terms, terms
from sacctsync.config import records
from sacctsync.config.declared import Declarations, Declared, declared, values_of
from sacctsync.config.rules import INHERITED_BY_RULE
from sacctsync.config.site import Site
from sacctsync.config.tree import OTHER_CLUSTERS, Account, Rows, Tree, by_rule
from sacctsync.errors import SyncError
from sacctsync.model.fields import ASSOCIATION_FIELDS, CEILINGS, On
from sacctsync.model.names import ROOT, counted, nearest
from sacctsync.objects.wckeys.wanted import declared_on
from sacctsync.planning.explain import Explained, explain
from sacctsync.planning.wanted import Wanted
from sacctsync.render.columns import aligned
from sacctsync.render.plan.entries import printable

Shown = tuple[dict[str, Any], dict[str, list[str]]]  # what to print as JSON, and each cluster's lines
RULE_FIELDS = ("parent", "share", *INHERITED_BY_RULE)


def show_tree(site: Site) -> Shown:
    trees = {cluster: site.tree(cluster) for cluster in site.offline_clusters}
    return (
        {
            cluster: {name: account_document(site, cluster, name) for name in sorted(tree)}
            for cluster, tree in trees.items()
        },
        {cluster: tree_lines(tree) for cluster, tree in trees.items()},
    )


def show_account(site: Site, name: str) -> Shown:
    trees = {cluster: tree for cluster in site.offline_clusters if name in (tree := site.tree(cluster))}
    if not trees and name in site.accounts:
        raise SyncError(f"{name} exists only on {', '.join(site.accounts[name].clusters)}")
    if not trees:
        raise SyncError(f"the files declare no account {name!r}{nearest(name, site.accounts)}")
    origins = {cluster: _account_origins(site, cluster, name) for cluster in trees}
    return (
        {c: {name: account_document(site, c, name) | {"origins": origins[c]}} for c in trees},
        {cluster: [f"  account {name}", *_origin_lines(fields, 6)] for cluster, fields in origins.items()},
    )


def cluster_heading(cluster: str, clusters: int) -> str:
    others = "Every other cluster" if clusters > 1 else "Every cluster"
    return style(others if cluster == OTHER_CLUSTERS else f"Cluster {cluster}", bold=True)


def shown(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if name not in ASSOCIATION_FIELDS:
        return printable(", ".join(value) if isinstance(value, tuple) else str(value))
    lifted = value is None and name in CEILINGS
    return "unlimited" if lifted else printable(ASSOCIATION_FIELDS[name].show(value))


def _record_fields(site: Site, name: str) -> Declarations:
    """What an account declares for all clusters."""
    record = site.accounts.get(name)
    fields = declared(record, On.ACCOUNT_RECORD, [])
    for key in ("coordinators", "delegated"):
        if record and key in record.model_fields_set:
            fields[key] = Declared(getattr(record, key), record.place(key))
    return fields


def _wckeys(record: records.Account | records.User | None, cluster: str, *keys: str) -> dict[str, Explained]:
    found = {key: declared_on(record, cluster, key) for key in keys if record}
    return {key: Explained(value, str(place)) for key, (value, place) in found.items() if value}


def account_document(site: Site, cluster: str, name: str) -> dict[str, Any]:
    tree = site.tree(cluster)
    account = tree[name]
    own = values_of(account.fields)
    document = {
        "parent": account.parent,
        "share": own.get("share"),
        **{field: by_rule(tree, name, field)[0].value for field in INHERITED_BY_RULE},
        "groups": sorted({group.lower() for group in account.groups}),
        **{field: value for field, value in own.items() if field not in RULE_FIELDS},
        **values_of(_record_fields(site, name)),
        **{key: item.value for key, item in _allocation_and_contact(account).items()},
        **{key: item.value for key, item in _wckeys(site.accounts.get(name), cluster, "wckeys").items()},
    }
    if origin := site.generated.origins.get(name):
        document["for_each"] = origin.label
    if account.users:
        document["users"] = {user: _rows_document(named.rows) for user, named in sorted(account.users.items())}
    if members := _rows_document(account.member_rows):
        document["members"] = members
    return document


def _allocation_and_contact(account: Account) -> dict[str, Explained]:
    found = {}
    if account.contact:
        found["contact"] = Explained(account.contact, str(account.contact_place))
    if allocation := account.allocation:
        found["allocation"] = Explained(terms(allocation), str(allocation.place))
    for user, own in account.member_allocations.items():
        name = f"users.{user}.allocation" if user else "members.allocation"
        found[name] = Explained(terms(own), str(own.place)) if own else Explained("unlimited", str(account.place))
    if account.renamed_from:
        found["renamed_from"] = Explained(account.renamed_from, str(account.place))
    if account.prices:
        found["prices"] = Explained(account.prices.name, str(account.prices_place))
    return found


def _rows_document(rows: Rows) -> Mapping[str, Any]:
    if list(rows) == [""]:
        return values_of(rows[""])
    return {"partitions": {partition or "*": values_of(fields) for partition, fields in rows.items()}}


def tree_lines(tree: Tree) -> list[str]:
    depths: dict[str | None, int] = {}
    table = [("ACCOUNT", "SHARE", "MAXWALL", "MAXNODES", "MEMBERS AND OTHER FIELDS")]
    for name, account in tree.items():
        depths[name] = depths.get(account.parent, -1) + 1
        above = "" if account.parent in tree or account.parent in (ROOT, None) else f" (under {account.parent})"
        share = account.fields["share"].value if "share" in account.fields else ""
        limits = [shown(field, by_rule(tree, name, field)[0].value) for field in INHERITED_BY_RULE]
        table.append(
            ("  " * depths[name] + name + above, str(share), limits[0], limits[1], _members_and_other_fields(account))
        )
    return [f"  {line}" for line in aligned(table, "<>>><")]


def _members_and_other_fields(account: Account) -> str:
    members = [*map(printable, account.groups), *([counted(len(account.users), "user")] if account.users else [])]
    values = {name: item.value for name, item in account.fields.items() if name not in RULE_FIELDS}
    others = [f"{name}={shown(name, value)}" for name, value in values.items() if value or name != "closed"]
    others += [f"allocation: {printable(terms(account.allocation))}"] if account.allocation else []
    return "  ".join(filter(None, [", ".join(members), *others]))


def _account_origins(site: Site, cluster: str, name: str) -> dict[str, Any]:
    tree = site.tree(cluster)
    account = tree[name]
    origin = site.generated.origins.get(name)
    origins = {"for_each": Explained(origin.label, str(origin.generator.place))} if origin else {}
    origins |= explain(tree, name)
    origins |= {field: Explained(item.value, str(item)) for field, item in _record_fields(site, name).items()}
    origins |= _allocation_and_contact(account) | _wckeys(site.accounts.get(name), cluster, "wckeys")
    if allocation := account.allocation:
        if len(allocation.grants) > 1:
            for number, grant in enumerate(allocation.grants, 1):
                origins[f"allocation.grants.{number}"] = Explained(
                    grant_terms(grant, allocation.currency), str(grant.place)
                )
        for number, extra in enumerate(allocation.extras, 1):
            origins[f"allocation.extra.{number}"] = Explained(extra_terms(extra, allocation.currency), str(extra.place))
    if account.groups:
        origins["groups"] = Explained(account.groups, str(account.groups_place))
    if account.users:
        files = {named.place.file: str(named.place) for named in reversed([*account.users.values()])}
        origins["users"] = Explained(tuple(account.users), "; ".join(files.values()))
    for partition, fields in account.member_rows.items():
        for field, item in fields.items():
            label = f"members.{partition}.{field}" if partition else f"members.{field}"
            origins[label] = Explained(item.value, str(item))
    return _origins_document(origins)


def user_document(site: Site, wanted: Wanted, cluster: str, user: str) -> dict[str, Any]:
    tree = site.tree(cluster)
    associations = []
    for key, source in wanted.sources.items():
        if (key.cluster, key.user) == (cluster, user):
            account = tree[key.account]
            place = account.users[user].place if user in account.users else account.groups_place
            wckeys = _wckeys(site.accounts.get(key.account), cluster, "wckeys")
            associations.append(
                {
                    "account": key.account,
                    "partition": key.partition or None,
                    "why": f"listed in {place}" if source.why.startswith("listed in ") else f"{source.why}, {place}",
                    "fields": _origins_document({**explain(tree, key.account, source.fields), **wckeys}),
                }
            )
    record, fields = site.users.get(user), {}
    if record:
        override = record.overrides.get(cluster)
        if source_layer := next((layer for layer in (override, record) if layer and layer.defaultaccount), None):
            fields["defaultaccount"] = Explained(source_layer.defaultaccount, str(source_layer.place("defaultaccount")))
        fields |= {name: Explained(value, str(record.place(name))) for name, value in wanted.state.users[user].items()}
        fields |= _wckeys(record, cluster, "wckeys", "defaultwckey")
        if suspension := wanted.suspended.get(user):
            fields["closed"] = Explained(suspension.reason, str(suspension.place))
        if record.renamed_from:
            fields["renamed_from"] = Explained(record.renamed_from, str(record.place("renamed_from")))
    return {"associations": associations, "fields": _origins_document(fields)}


def _origins_document(origins: Mapping[str, Explained]) -> dict[str, Any]:
    return {name: item._asdict() for name, item in origins.items()}


def _origin_lines(fields: Mapping[str, Any], indent: int) -> Iterator[str]:
    rows = [(name, shown(name.rpartition(".")[2], item["value"]), item["origin"]) for name, item in fields.items()]
    names = max((len(name) for name, _, _ in rows), default=0)
    values = min(40, max((len(value) for _, value, _ in rows), default=0))
    for name, value, origin in rows:
        yield f"{' ' * indent}{name:<{names}} = {value:<{values}}  {style(f'# {printable(origin)}', dim=True)}"


def user_lines(user: str, document: Mapping[str, Any]) -> Iterator[str]:
    yield from _origin_lines(document["fields"], 2)
    for row in document["associations"]:
        partition = f" (partition {row['partition']})" if row["partition"] else ""
        yield f"  {user} in {row['account']}{partition}  {style('# ' + printable(row['why']), dim=True)}"
        yield from _origin_lines(row["fields"], 6)
    if not document["associations"]:
        yield f"  {user} is in no account"
