"""Reads only what bears on one user's balances and use: their branches of the tree, and the marks above them."""

import re
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sacctsync.model.codec import has_comments
from sacctsync.model.controller import Controller
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State, Values
from sacctsync.slurm.read import database
from sacctsync.slurm.read.live import read_slurmdbd
from sacctsync.slurm.read.scontrol.assoc_mgr import parse_assoc_mgr
from sacctsync.slurm.read.scontrol.conf import parse_conf, settings_of
from sacctsync.slurm.read.usage.names import account_rows, parents_with_deleted
from sacctsync.slurm.rights import PartialView
from sacctsync.syntax import tables

_RECORD = re.compile(r"^ClusterName=\S* Account=(.+?) UserName=(.*?) Partition=.*$", re.MULTILINE)
_PARENT = re.compile(r" ParentAccount=(.+?)\(\d+\) ")
_QUOTA = tables.Columns([ASSOCIATION_FIELDS["grptresmins"]])


def read_own_accounts(slurm: PartialView, cluster: str, user: str, named: Collection[str] = ()) -> Live:
    """`cluster` is "" for the local one. Its controller must answer. `named` accounts are read like the user's."""
    time, only = datetime.now(UTC).replace(microsecond=0), ("-M", cluster) if cluster else ("--local",)
    with ThreadPoolExecutor(8) as pool:
        slurmdbd, tres = pool.submit(read_slurmdbd, slurm), pool.submit(database.read_tres, slurm)
        roles = pool.submit(database.show, slurm, "user", "coordinators", f"name={user}", "withcoord")
        config = slurm.read("scontrol", *only, "show", "config")
        name = cluster or settings_of(config).get("ClusterName", "").lower()
        release, slurmdbd_conf = slurmdbd.result()
        own = _rows(slurm, release, name, f"user={user}")
        coordinated = set(filter(None, roles.result().strip().lower().split(",")))
        accounts = {key.account for key in own} | coordinated | set(named)

        # PrivateData can hide the accounts in the database and not in the controller, or the other way round.
        upward, downward = (pool.submit(walk, slurm, name, accounts) for walk in (_walk_up, _walk_down))
        cached = partial(slurm.read, "scontrol", *only, "-o", "show", "assoc_mgr", "flags=assoc", f"users={user}")
        if (higher := upward.result()) and (lower := downward.result()) is not None:
            copies = _Copies(cached(f"accounts={','.join(sorted({ROOT, *higher}))}"), name)
            parents = {**lower, **higher, **copies.parents}
        else:
            tree = pool.submit(parents_with_deleted, slurm, name)
            copies = _Copies(cached(), name)
            parents = {**tree.result(), **copies.parents}
        rows: dict[Key, Values] = {Key(name, account): {"parent": parent} for account, parent in parents.items()}
        above = {link.account for account in accounts for link in State(rows).lineage(Key(name, account))} | {ROOT}
        titles = pool.submit(_titles, slurm, above)
        stored = _rows(slurm, release, name, 'user=""', *_among("account", above))
        controller = copies.controller(above)
        for key, values in {**copies.marks(controller), **stored}.items():
            rows[key] = {**rows.get(key, {}), **values}

        coordinators = dict.fromkeys(coordinated, frozenset({user}))
        state = State({**rows, **own}, accounts=titles.result(), users={user: {}}, coordinators=coordinators)
        controllers = {name: replace(controller, usage_rules=parse_conf(config)[0])}
        live = Live(time, release, (name,), (name,), tres.result(), state, controllers)
        return replace(live, local_cluster="" if cluster else name, slurmdbd=slurmdbd_conf)


def _walk_up(slurm: PartialView, cluster: str, accounts: set[str]) -> dict[str, str] | None:
    """The parents of these accounts and of all above them. None unless the database shows each way up to root."""
    parents: dict[str, str] = {}
    level = accounts | {ROOT}
    while level:
        if not _can_name({*parents, *level}):
            return None
        found = account_rows(slurm, cluster, *_among("account", level))
        if not level <= found.keys() or not all(found[account] for account in level - {ROOT}):
            return None
        parents |= {account: found[account] for account in level - {ROOT}}
        level = set(parents.values()) - parents.keys() - {ROOT}
    return parents


def _walk_down(slurm: PartialView, cluster: str, accounts: set[str]) -> dict[str, str] | None:
    """The parents of all accounts below these. None if they are too many to ask for by name."""
    parents: dict[str, str] = {}
    level = accounts
    while level:
        if ROOT in level or not _can_name({*accounts, *parents}):
            return None
        found = account_rows(slurm, cluster, *_among("parents", level))
        level = found.keys() - parents.keys() - accounts
        parents |= found
    return parents


def _can_name(accounts: Collection[str]) -> bool:
    return len(accounts) <= database.MOST_NAMES_IN_A_READ and all(map(is_addressable, accounts))


class _Copies:
    """The controller's records of one user and of accounts, which can be all. Only a few are worth parsing."""

    def __init__(self, text: str, cluster: str) -> None:
        self._cluster = cluster
        records = list(_RECORD.finditer(text))
        self._own = [record[0] for record in records if record[2]]
        self._accounts = {record[1].lower(): record[0] for record in records if not record[2]}
        found = {account: _PARENT.search(line) for account, line in self._accounts.items()}
        self.parents = {account: parent[1].lower() for account, parent in found.items() if parent}

    def controller(self, accounts: Collection[str]) -> Controller:
        lines = [line for account, line in self._accounts.items() if account in accounts]
        text = "\n".join(["Association Records", *lines, *self._own])
        return Controller(parse_assoc_mgr(text, self._cluster).associations)

    def marks(self, controller: Controller) -> dict[Key, Values]:
        found: dict[Key, Values] = {}
        for key, copy in controller.associations.items():
            if not key.user:
                comment = self._accounts[key.account].partition(" Comment=")[2].strip()
                found[key] = {"comment": comment, "grptresmins": copy.limits.get("grptresmins", {})}
        return found


def _rows(slurm: PartialView, release: Release, cluster: str, *conditions: str) -> dict[Key, Values]:
    """With what holds an allocation's figures: the comment and the quota."""
    texts = ("comment",) if has_comments(release) else ()
    columns = f"{tables.fenced_format('id', *texts)},account,user,partition,{_QUOTA.format}"
    text = database.show(slurm, "assoc", columns, f"cluster={cluster}", "woplimits", "wopinfo", *conditions)
    rows: dict[Key, Values] = {}
    for _, *cells, account, user, partition, quota in tables.fenced_rows(text, len(texts), trailing=4):
        key = Key(cluster, *map(tables.name_in, (account, user, partition)))
        rows[key] = {**dict(zip(texts, cells, strict=True)), **_QUOTA.values([quota])}
    return rows


def _titles(slurm: PartialView, accounts: Collection[str]) -> Mapping[str, Values]:
    text = database.show(slurm, "account", tables.fenced_format("account", "description"), *_among("name", accounts))
    return {tables.name_in(name): {"description": title} for name, title in tables.fenced_rows(text, 1)}


def _among(column: str, names: Collection[str]) -> list[str]:
    """No condition where the names would not fit into one."""
    return [f"{column}={','.join(sorted(names))}"] if len(names) <= database.MOST_NAMES_IN_A_READ else []
