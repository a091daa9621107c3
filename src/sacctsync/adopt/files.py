"""Turns a live site into files."""

import glob
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sacctsync.adopt.delegated import DelegatedKeys
from sacctsync.adopt.inexpressible import inexpressible
from sacctsync.adopt.matching import GroupFinder
from sacctsync.adopt.members import WrittenRows, member_keys
from sacctsync.adopt.overlays import OverlayKeys
from sacctsync.adopt.templates import with_templates
from sacctsync.config.base import Model
from sacctsync.config.settings import Rules, Settings
from sacctsync.config.writing import UNWRITABLE, Block, as_yaml, is_key, merged, typed, with_overrides, written
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Groups, Live
from sacctsync.model.names import DEFAULT_QOS, ROOT, is_addressable, is_name, some
from sacctsync.model.state import Key, State
from sacctsync.objects.kind import Importing
from sacctsync.objects.table import FILES, KINDS
from sacctsync.planning.diff.coordinators import stray_role_words
from sacctsync.planning.diff.defaults import default_by_rule
from sacctsync.quirks.roles import given_roles, stray_roles


@dataclass(frozen=True)
class Adoption:
    files: dict[str, str]  # by name
    notes: list[str]  # what they leave out
    near_misses: list[str]  # groups that differ from an account by a person or two
    accounts: int
    clusters: tuple[str, ...]  # those that the files serve


def adopt(live: Live, groups: Groups, settings: Settings) -> Adoption:
    """`settings` gives the group source, Slurm's place and the names to ignore, which the new settings keep."""
    importer = _Importer(live, groups, settings)
    accounts, templates = with_templates(importer.accounts())
    taken = f"Imported from {', '.join(importer.clusters)} on {live.time:%Y-%m-%d}."
    files = {"accounts.yaml": as_yaml(taken, accounts)}
    for word, file in FILES.items():
        if word == "users":
            files["users.yaml"] = as_yaml(file.heading, importer.users(), "")
        elif entries := importer.entries[word]:
            files[f"{word}.yaml"] = as_yaml(taken, {name: body or None for name, body in entries.items()})
    if templates:
        files["templates.yaml"] = as_yaml("What many accounts repeat. An account's own keys win.", templates)
    files["sacctsync.yaml"] = as_yaml(
        "No one is removed until you add, say, users to prune.", importer.settings(files), ""
    )
    notes = list(dict.fromkeys([*importer.notes, *importer.left_out()]))
    return Adoption(files, notes, list(dict.fromkeys(importer.near_misses)), len(accounts), importer.clusters)


class _Importer:
    def __init__(self, live: Live, groups: Groups, settings: Settings) -> None:
        self._live, self._settings = live, settings
        self._state, self._overlays = live.decoded.own, OverlayKeys(live.decoded)
        self.notes: list[str] = []
        self.near_misses: list[str] = []
        served = [key for key in live.state.associations if key.cluster in live.clusters]
        ignore = settings.ignore
        self._unwritable = {
            "accounts": sorted(
                {key.account for key in served if not (is_key(key.account) or ignore.account(key.account))}
            ),
            "users": sorted(
                {key.user for key in served if key.user and not (is_name(key.user) or ignore.user(key.user))}
            ),
            "qos": sorted(name for name in live.state.qos if not (is_key(name) or ignore.one_qos(name))),
        }
        self._served = served
        self._delegated = DelegatedKeys(live)
        fitting = [key for key in served if self._fits(key) and key not in self._delegated.made]
        # Serving a cluster that has no accounts would take a `clusters` line in every account.
        in_use = {key.cluster for key in fitting if key.account != ROOT or key.user or self._own_root_keys(key)}
        self.clusters = tuple(cluster for cluster in live.clusters if cluster in in_use) or live.clusters
        self._keys = [key for key in fitting if key.cluster in self.clusters]
        self._finder = GroupFinder(groups, ignore.user)
        self._rules = _best_rules(self._state, [key for key in self._keys if not key.user and key.account != ROOT])
        # What the kinds of object write, by file and by name.
        self.entries: dict[str, dict[str, Block]] = {word: {} for word in ("accounts", *FILES)}
        importing = Importing(self._state, settings, self.clusters, self._keys, self.notes)
        for kind in KINDS:
            for file, name, keys in kind.imported(importing):
                self.entries[file][name] = merged(self.entries[file].get(name, {}), keys)

    def _fits(self, key: Key) -> bool:
        ignore = self._settings.ignore
        user_fits = not key.user or (is_name(key.user) and not ignore.user(key.user))
        return is_key(key.account) and not ignore.account(key.account) and user_fits and is_name(key.partition or "p")

    def accounts(self) -> dict[str, Block | None]:
        members: dict[Key, list[Key]] = {key: [] for key in self._keys if not key.user}
        for key in self._keys:
            if key.user:
                members[key.of_account].append(key)
        by_cluster: dict[str, dict[str, dict[str, Any]]] = {}
        for key in sorted(members, key=self._tree_position):
            by_cluster.setdefault(key.account, {})[key.cluster] = self._own_keys(key) | self._members(key, members[key])
        coordinators = given_roles(self._state, self._live.release)
        strays = stray_roles(self._state, self._live.release, coordinators)
        self.notes += [stray_role_words(*role, others) for role, others in strays.items()]
        accounts: dict[str, Block | None] = {}
        for name, variants in by_cluster.items():
            shared = dict(self.entries["accounts"][name])
            shared |= self._delegated.of(Key(next(iter(variants)), name))
            if len(variants) < len(self.clusters):
                shared["clusters"] = list(variants)
            if named := sorted(
                u for u in coordinators.get(name, ()) if is_name(u) and not self._settings.ignore.user(u)
            ):
                shared["coordinators"] = list(map(self._spelled, named))
            accounts[name] = merged(shared, with_overrides(variants)) or None
        return {name: body for name, body in accounts.items() if body or name != ROOT or len(accounts) == 1}

    def _members(self, account: Key, rows: Iterable[Key]) -> dict[str, Any]:
        members: dict[str, WrittenRows] = {}
        unwritable: set[str] = set()
        for key in rows:
            values = members.setdefault(self._spelled(key.user), {})[key.partition] = self._written(key)
            unwritable |= self._state.associations[key].keys() - values.keys()
        name, users = account.account, frozenset(map(str.lower, members))
        group = self._finder.group_of(name, users)
        unlisted: dict[str, WrittenRows] = {}
        for key in self._delegated.members.get(account, ()):
            unlisted.setdefault(key.user, {})[key.partition] = self._written(key)
        keys = member_keys(members, group, unwritable, (unlisted[user] for user in unlisted.keys() - users))
        if group and "users" in keys:
            pinned = some("user", list(keys["users"]))
            self.notes.append(f"account {name}: {pinned} must be listed for their limits, so would outstay the group")
        elif not group and (words := self._finder.near_miss(name, users)):
            where = f" on {account.cluster}" if len(self.clusters) > 1 else ""
            self.near_misses.append(f"account {name}{where}: {words}")
        return keys

    def _spelled(self, user: str) -> str:
        return self._state.spellings.get(user, user)

    def _tree_position(self, key: Key) -> tuple[int, list[str]]:
        return self._live.clusters.index(key.cluster), [link.account for link in self._state.lineage(key)][::-1]

    def _written(self, key: Key) -> dict[str, Any]:
        keys = written(f"{key} on {key.cluster}", self._delegated.declared(key), ASSOCIATION_FIELDS, self.notes)
        return keys | self._overlays.of(key)

    def _own_root_keys(self, key: Key) -> dict[str, Any]:
        return {name: value for name, value in self._written(key).items() if (name, value) != ("qos", [DEFAULT_QOS])}

    def _own_keys(self, key: Key) -> dict[str, Any]:
        if key.account == ROOT:
            return self._own_root_keys(key)
        keys, values, rules = self._written(key), self._state.associations[key], self._rules
        if values["parent"] == ROOT and values.get("maxwall") == rules.maxwall:
            keys.pop("maxwall", None)
        elif values["parent"] == ROOT:
            keys.setdefault("maxwall", "unlimited")
        by_rule = rules.parent_of(key.account, values.get("share", 1))
        return keys if values["parent"] == by_rule else {"parent": values["parent"], **keys}

    def users(self) -> dict[str, Block]:
        names = {*self.entries["users"], *(key.user for key in self._keys if key.user)}
        names |= self._overlays.suspended & {key.user for key in self._delegated.made if self._fits(key)}
        accounts: dict[str, dict[str, set[str]]] = {user: {} for user in names}
        for key in self._served:
            if key.user in accounts and key.cluster in self.clusters:
                accounts[key.user].setdefault(key.cluster, set()).add(key.account)
        users = {}
        for user in sorted(accounts):
            variants = {cluster: self._default(cluster, user, names) for cluster, names in accounts[user].items()}
            body = Block(self.entries["users"].get(user, {}))
            if user in self._overlays.suspended:
                body["closed"] = True
            if variants:
                body = merged(body, with_overrides(variants))
            if body and is_key(user):
                users[self._spelled(user)] = body
            elif body:
                self.notes.append(f"user {user}: keys that start with x- are skipped, so users.yaml cannot hold them")
        return users

    def _default(self, cluster: str, user: str, accounts: set[str]) -> dict[str, str]:
        default = self._state.defaults.get((cluster, user))
        if default is None and not self._live.slurmdbd.allows_no_default:
            self.notes.append(f"user {user} has no default account on {cluster}; the first apply gives them one")
        by_rule = None if self._live.slurmdbd.allows_no_default else default_by_rule(self._state, cluster, accounts)
        expressible = default and is_addressable(default) and default != by_rule
        return {"defaultaccount": default} if default and expressible else {}

    def settings(self, files: Iterable[str]) -> dict[str, Any]:
        rules: dict[str, Any] = {} if self._rules.parent else {"parent": False}
        if (maxwall := self._rules.maxwall) != Rules().maxwall:
            rules["maxwall"] = "unlimited" if maxwall is None else typed(ASSOCIATION_FIELDS["maxwall"], maxwall)
        ignore = {
            kind: [*getattr(self._settings.ignore, kind), *map(glob.escape, names)]
            for kind, names in {**{word: [] for word in FILES}, **self._unwritable}.items()
        }
        document = {
            **{name.removesuffix(".yaml"): name for name in files},
            "clusters": list(self.clusters),
            "groups": _carried_over(self._settings.groups),
            # Pruning values would clear those that no file can hold.
            "prune": [] if any(note.endswith(UNWRITABLE) for note in self.notes) else ["values"],
            "rules": rules,
            "ignore": {kind: names for kind, names in ignore.items() if names},
            "slurm": _carried_over(self._settings.slurm),
        }
        return {key: value for key, value in document.items() if value}

    def left_out(self) -> Iterator[str]:
        if empty := [cluster for cluster in self._live.clusters if cluster not in self.clusters]:
            yield f"{some('cluster', empty)}, with no accounts to manage: `clusters` in the settings leaves that out"
        skipped = [key for key in self._served if not self._fits(key) and key[1:] != (ROOT, ROOT, "")]
        if skipped:
            listed = some("association", [f"{key} on {key.cluster}" for key in skipped], most=50)
            yield f"ignored, by the settings or because no file can hold the name: {listed}"
        if names := self._unwritable["qos"]:
            yield f"ignored, because no file can hold the name: qos {', '.join(names)}"
        yield from self._overlays.lost(self._keys)
        yield from self._delegated.notes()
        yield from inexpressible(self._state, self._keys, self._live.clusters)


def _best_rules(state: State, accounts: Iterable[Key]) -> Rules:
    """The rules that leave the least to write. The usual ones win a tie."""
    rows = [(key.account, state.associations[key]) for key in accounts]
    usual = Rules()
    walls = Counter({usual.maxwall: 0})
    walls.update(values.get("maxwall") for _, values in rows if values["parent"] == ROOT)

    def hits(rules: Rules) -> int:
        return sum(values["parent"] == rules.parent_of(name, values.get("share", 1)) for name, values in rows)

    best = max((usual, Rules(parent=False)), key=hits)
    return best.model_copy(update={"maxwall": max(walls, key=walls.__getitem__)})


def _carried_over(value: Any) -> Any:
    """Settings as they were given, with paths that hold from any folder."""
    if isinstance(value, Model):
        return {key: _carried_over(getattr(value, key)) for key in sorted(value.model_fields_set & value.keys())}
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, float):
        return math.ceil(value)
    return str(value.absolute()) if isinstance(value, Path) else value
