"""The resolved accounts, and where each value comes from."""

from collections.abc import Iterator, Mapping
from typing import Any

from click import style

from sacctsync.config.declared import Declarations, Declared, declared, values_of
from sacctsync.config.site import Site
from sacctsync.config.tree import INHERITED_BY_RULE, OTHER_CLUSTERS, Account, Rows, Tree, by_rule
from sacctsync.model.fields import ASSOCIATION_FIELDS, On
from sacctsync.model.names import ROOT, counted
from sacctsync.render.plan.entries import printable

RULE_FIELDS = ("parent", "share", *INHERITED_BY_RULE)


def cluster_heading(cluster: str, clusters: int) -> str:
    others = "Every other cluster" if clusters > 1 else "Every cluster"
    return style(others if cluster == OTHER_CLUSTERS else f"Cluster {cluster}", bold=True)


def shown(name: str, value: Any) -> str:
    if name not in ASSOCIATION_FIELDS:
        return printable(", ".join(value) if isinstance(value, tuple) else str(value))
    lifted = value is None and name.startswith(("max", "grp"))
    return "unlimited" if lifted else printable(ASSOCIATION_FIELDS[name].show(value))


def record_fields(site: Site, name: str) -> Declarations:
    """What an account declares for all clusters."""
    record = site.accounts.get(name)
    fields = declared(record, On.ACCOUNT_RECORD, [])
    if record and "coordinators" in record.model_fields_set:
        fields["coordinators"] = Declared(record.coordinators, record.place("coordinators"))
    return fields


def account_document(site: Site, tree: Tree, name: str) -> dict[str, Any]:
    account = tree[name]
    own = values_of(account.fields)
    document = {
        "parent": account.parent,
        "share": own.get("share"),
        **{field: by_rule(tree, name, field)[0].value for field in INHERITED_BY_RULE},
        "groups": sorted({group.lower() for group in account.groups}),
        **{field: value for field, value in own.items() if field not in RULE_FIELDS},
        **values_of(record_fields(site, name)),
    }
    if account.users:
        document["users"] = {user: _rows_document(named.rows) for user, named in sorted(account.users.items())}
    if members := _rows_document(account.member_rows):
        document["members"] = members
    return document


def _rows_document(rows: Rows) -> Mapping[str, Any]:
    if list(rows) == [""]:
        return values_of(rows[""])
    return {"partitions": {partition or "*": values_of(fields) for partition, fields in rows.items()}}


def tree_lines(tree: Tree) -> Iterator[str]:
    depths: dict[str | None, int] = {}
    table = [("ACCOUNT", "SHARE", "MAXWALL", "MAXNODES", "MEMBERS AND OTHER FIELDS")]
    for name, account in tree.items():
        depths[name] = depths.get(account.parent, -1) + 1
        above = "" if account.parent in tree or account.parent in (ROOT, None) else f" (under {account.parent})"
        share = account.fields["share"].value if "share" in account.fields else ""
        limits = [shown(field, by_rule(tree, name, field)[0].value) for field in INHERITED_BY_RULE]
        table.append(("  " * depths[name] + name + above, str(share), limits[0], limits[1], _rest(account)))
    widths = [max(len(row[column]) for row in table) for column in range(4)]
    for name, share, wall, nodes, rest in table:
        yield f"  {name:<{widths[0]}}  {share:>{widths[1]}}  {wall:>{widths[2]}}  {nodes:>{widths[3]}}  {rest}".rstrip()


def _rest(account: Account) -> str:
    members = [*map(printable, account.groups), *([counted(len(account.users), "user")] if account.users else [])]
    others = [f"{name}={shown(name, item.value)}" for name, item in account.fields.items() if name not in RULE_FIELDS]
    return "  ".join(filter(None, [", ".join(members), *others]))
