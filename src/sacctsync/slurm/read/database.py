"""Reads the accounting database, in a fixed number of calls that run side by side."""

import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from sacctsync.model import kinds
from sacctsync.model.fields import ASSOCIATION_FIELDS, FIELDS, QOS_FIELDS, Field, On
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.release import Release, Version
from sacctsync.model.state import Key, State, Values
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import tables

_NAMES = "cluster,account,user,partition"


def show(slurm: Slurm, entity: str, columns: str, *options: str) -> str:
    return slurm.read("sacctmgr", "-nP", "show", entity, *options, f"format={columns}")


def read_clusters(slurm: Slurm) -> dict[str, bool]:
    """Every cluster, and whether a controller is registered for it."""
    return {name.lower(): bool(host) for name, host in tables.rows(show(slurm, "cluster", "cluster,controlhost"), 2)}


def read_tres(slurm: Slurm) -> frozenset[str]:
    rows = tables.rows(show(slurm, "tres", "type,name").lower(), 2)
    return frozenset(f"{kind}/{name}" if name else kind for kind, name in rows)


def read_ids(slurm: Slurm) -> dict[Key, str]:
    rows = tables.rows(show(slurm, "assoc", f"{_NAMES},id", "woplimits", "wopinfo").lower(), 5)
    return {Key(*names): number for *names, number in rows}


def read_bounds(slurm: Slurm) -> dict[Key, range]:
    """Each association's lft to rgt, on releases without lineage. Deleting it deletes all that start in that span."""
    rows = tables.rows(show(slurm, "assoc", f"{_NAMES},lft,rgt", "woplimits").lower(), 6)
    return {Key(*names): range(int(left), int(right) + 1) for *names, left, right in rows}


def read_state(slurm: Slurm, release: Release) -> State:
    association_columns, association_texts = _split(ASSOCIATION_FIELDS, release.older)
    qos_columns, qos_texts = _split(QOS_FIELDS, release.older)
    account_texts = [field for field in FIELDS[On.ACCOUNT_RECORD].values() if field.since <= release.older]
    user_columns = _split(FIELDS[On.USER_RECORD], release.older)[0]

    def fenced(key: str, fields: list[Field]) -> str:
        return tables.fenced_format(key, *(field.column for field in fields))

    queries = {
        "associations": (
            "assoc",
            f"id,{_NAMES},parentname,{association_columns.format}",
            "woplimits",
            "withrawqoslevel",
        ),
        "defaults": ("assoc", "cluster,user,account", "onlydefaults", "woplimits"),
        "users": ("user", f"user,coordinators,{user_columns.format}", "withcoord"),
        "accounts": ("account", fenced("account", account_texts)),
        "qos": ("qos", f"name,{qos_columns.format}"),
        "qos texts": ("qos", fenced("name", qos_texts)),
    }
    if association_texts:
        # In a call of its own, so that no comment can pass for an association.
        queries["comments"] = ("assoc", fenced("id", association_texts) + ",cluster", "woplimits", "wopinfo")
    if Quirk.LINEAGE_COLUMN.applies(release):
        queries["paths"] = ("assoc", f"{_NAMES},lineage", "woplimits", "wopinfo")
    with ThreadPoolExecutor(len(queries)) as pool:
        printed = dict(zip(queries, pool.map(lambda query: show(slurm, *query), queries.values()), strict=True))

    name = _name_reader()
    comments = _comments(printed.get("comments", ""), association_texts)
    associations = _associations(printed["associations"], association_columns, comments, name)
    users, coordinators = _users(printed["users"], user_columns, name)
    qos_values = _texts(printed["qos texts"], qos_texts, name)
    return State(
        associations,
        {(name(cluster), name(user)): name(account) for cluster, user, account in tables.rows(printed["defaults"], 3)},
        _texts(printed["accounts"], account_texts, name),
        users,
        coordinators,
        {
            name(qos): {**qos_columns.values(cells.split("|")), **qos_values.get(name(qos), {})}
            for qos, cells in tables.rows(printed["qos"], 2)
        },
        _misfiled(printed.get("paths", ""), State(associations), name),
        {name(user): user for user, _ in tables.rows(printed["users"], 2) if user != user.lower()},
    )


def _name_reader() -> Callable[[str], str]:
    return cache(lambda text: sys.intern(text.strip().lower()))


def _split(fields: Mapping[str, Field], version: Version) -> tuple[tables.Columns, list[Field]]:
    present = [field for field in fields.values() if field.since <= version]
    texts = [field for field in present if isinstance(field.kind, kinds.Text)]
    return tables.Columns(field for field in present if field not in texts), texts


def _texts(text: str, fields: list[Field], name: Callable[[str], str]) -> dict[str, Values]:
    columns = tables.Columns(fields)
    return {name(key): columns.values(cells) for key, *cells in tables.fenced_rows(text, len(fields))}


def _comments(text: str, fields: list[Field]) -> dict[tuple[str, str], Values]:
    """By cluster and id, since each cluster counts its own ids."""
    columns = tables.Columns(fields)
    rows = tables.fenced_rows(text, len(fields), trailing=1)
    return {(cluster, key): columns.values(cells) for key, *cells, cluster in rows if any(cells)}


def _associations(
    text: str, columns: tables.Columns, comments: Mapping[tuple[str, str], Values], name: Callable[[str], str]
) -> dict[Key, Values]:
    @cache  # most members have the same row
    def values(cells: str) -> Values:
        parent, *rest = cells.split("|")
        return {"parent": name(parent), **columns.values(rest)} if parent else columns.values(rest)

    associations = {}
    for number, cluster, account, user, partition, cells in tables.rows(text, 6):
        key = Key(name(cluster), name(account), name(user), name(partition))
        comment = comments.get((cluster, number)) if comments else None
        associations[key] = {**values(cells), **comment} if comment else values(cells)
    return associations


def _users(
    text: str, columns: tables.Columns, name: Callable[[str], str]
) -> tuple[dict[str, Values], dict[str, frozenset[str]]]:
    values = cache(lambda cells: columns.values(cells.split("|")))
    users: dict[str, Values] = {}
    coordinators: dict[str, set[str]] = {}
    for user, accounts, cells in tables.rows(text, 3):
        users[name(user)] = values(cells)
        for account in filter(None, accounts.split(",")):
            coordinators.setdefault(name(account), set()).add(name(user))
    return users, {account: frozenset(names) for account, names in coordinators.items()}


def _misfiled(text: str, state: State, name: Callable[[str], str]) -> dict[Key, str]:
    """The associations whose stored lineage is out of date, as after a rename or, on some releases, a move."""
    account_path = cache(state.path)
    rows = ((Key(*map(name, names)), path) for *names, path in tables.rows(text.lower(), 5))
    return {key: path for key, path in rows if path != account_path(key.of_account) + key.below_account}


def unmanaged_settings(slurm: Slurm, live: Live) -> Iterator[str]:
    wckeys = tables.rows(show(slurm, "wckey", "cluster,wckey"), 2)
    if names := sorted({name for cluster, name in wckeys if cluster in live.clusters and name.strip("*")}):
        yield f"{some('WCKey', names)}: sacctsync does not manage WCKeys"
