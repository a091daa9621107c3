"""One account, or one person's accounts, with the origin of every value."""

from collections.abc import Iterator, Mapping
from typing import Any

from click import style

from sacctsync.config.site import Site
from sacctsync.config.tree import Tree
from sacctsync.planning.explain import Explained, explain
from sacctsync.planning.wanted import Wanted
from sacctsync.render.plan.entries import printable
from sacctsync.render.show.tree import record_fields, shown


def account_origins(site: Site, tree: Tree, name: str) -> dict[str, Explained]:
    account = tree[name]
    origins = explain(tree, name)
    origins |= {field: Explained(item.value, str(item)) for field, item in record_fields(site, name).items()}
    if account.groups:
        origins["groups"] = Explained(account.groups, str(account.groups_place))
    if account.users:
        origins["users"] = Explained(tuple(account.users), str(next(iter(account.users.values())).place))
    for partition, fields in account.member_rows.items():
        for field, item in fields.items():
            label = f"members.{partition}.{field}" if partition else f"members.{field}"
            origins[label] = Explained(item.value, str(item))
    return origins


def user_document(site: Site, wanted: Wanted, cluster: str, user: str) -> dict[str, Any]:
    tree = site.tree(cluster)
    associations = []
    for key, source in wanted.sources.items():
        if (key.cluster, key.user) == (cluster, user):
            account = tree[key.account]
            place = account.users[user].place if user in account.users else account.groups_place
            associations.append(
                {
                    "account": key.account,
                    "partition": key.partition or None,
                    "why": f"{source.why}, {place}",
                    "fields": origins_document(explain(tree, key.account, source.fields)),
                }
            )
    record, fields = site.users.get(user), {}
    if record:
        override = record.overrides.get(cluster)
        if giver := next((layer for layer in (override, record) if layer and layer.defaultaccount), None):
            fields["defaultaccount"] = Explained(giver.defaultaccount, str(giver.place("defaultaccount")))
        fields |= {name: Explained(value, str(record.place(name))) for name, value in wanted.state.users[user].items()}
    return {"associations": associations, "fields": origins_document(fields)}


def origins_document(origins: Mapping[str, Explained]) -> dict[str, Any]:
    return {name: item._asdict() for name, item in origins.items()}


def origin_lines(fields: Mapping[str, Any], indent: int) -> Iterator[str]:
    rows = [(name, shown(name.rpartition(".")[2], item["value"]), item["origin"]) for name, item in fields.items()]
    names = max((len(name) for name, _, _ in rows), default=0)
    values = min(40, max((len(value) for _, value, _ in rows), default=0))
    for name, value, origin in rows:
        yield f"{' ' * indent}{name:<{names}} = {value:<{values}}  {style(f'# {printable(origin)}', dim=True)}"


def user_lines(user: str, document: Mapping[str, Any]) -> Iterator[str]:
    yield from origin_lines(document["fields"], 2)
    for row in document["associations"]:
        partition = f" (partition {row['partition']})" if row["partition"] else ""
        yield f"  {user} in {row['account']}{partition}  {style('# ' + printable(row['why']), dim=True)}"
        yield from origin_lines(row["fields"], 6)
    if not document["associations"]:
        yield f"  {user} is in no account"
