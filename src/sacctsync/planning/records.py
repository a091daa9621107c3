"""Changes to what all clusters share: QOS, account and user records, and coordinators."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from sacctsync.config.declared import Declarations, Declared, declared
from sacctsync.config.site import Site
from sacctsync.model.fields import FIELDS, On
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some
from sacctsync.model.plan import NO_KEY, Change, FieldChanges, Waiting
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.values import differences, reason
from sacctsync.planning.wanted import Wanted

DEFAULT_QOS = "normal"


def without_slurms_defaults(name: str, values: Values, parents: Collection[str]) -> Values:
    """A record without what Slurm made up for it: its own name as its texts, or a parent's as its organization."""
    made_up = {"description": (name, "normal qos default", "default root account"), "organization": (name,)}
    return {
        field: value
        for field, value in values.items()
        if value not in made_up.get(field, ()) and not (field == "organization" and value in parents)
    }


def direct_coordinators(state: State) -> dict[str, frozenset[str]]:
    """Those that an account does not have from an ancestor."""
    inherited = _from_parents(state, state.coordinators)
    return {account: users - inherited.get(account, set()) for account, users in state.coordinators.items()}


def _from_parents(state: State, coordinators: Mapping[str, frozenset[str]]) -> dict[str, set[str]]:
    inherited: dict[str, set[str]] = {}
    if any(coordinators.values()):
        for key in [key for key in state.associations if not key.user]:
            for ancestor in list(state.lineage(key))[1:]:
                inherited.setdefault(key.account, set()).update(coordinators.get(ancestor.account, ()))
    return inherited


class Records:
    """Compares the shared records. `grown` is the live state with the wanted associations added and moved."""

    def __init__(self, site: Site, wanted: Wanted, live: State, grown: State, left: Counter[str]) -> None:
        self._site, self._wanted, self._live, self._grown, self._left = site, wanted.state, live, grown, left
        self._clear_rest = "values" in site.settings.prune
        self._parents = {*site.accounts, site.settings.rules.free, *filter(site.settings.ignore.account, live.accounts)}
        self.warnings: list[str] = []
        self.coordinators = direct_coordinators(live)  # after `changes`, as they will be

    def changes(self) -> list[Change]:
        return [*self._qos(), *self._accounts(), *self._users()] if self._site.settings.shared_records else []

    def _compare(self, name: str, have: Values, fields: Declarations, on: On) -> dict[str, tuple[object, object]]:
        undeclared = without_slurms_defaults(name, have, self._parents).keys() - fields.keys()
        cleared = undeclared if self._clear_rest and name != ROOT else set()
        self._left["values"] += len(undeclared - cleared) if name != ROOT else 0
        target = {**have, **dict.fromkeys(cleared), **{field: item.value for field, item in fields.items()}}
        return differences(have, target, FIELDS[on])

    def _qos(self) -> Iterator[Change]:
        for name, fields in self._site.qos.items():
            changes = self._compare(name, self._live.qos.get(name, {}), fields, On.QOS)
            if name not in self._live.qos:
                created: FieldChanges = {field: (None, new) for field, (_, new) in changes.items()}
                yield Change("add", "qos", NO_KEY, created, f"declared at {self._site.places['qos'][name]}", name)
            elif changes:
                yield Change("modify", "qos", NO_KEY, changes, reason(changes, fields), name)

    def _accounts(self) -> Iterator[Change]:
        before = dict(self.coordinators)
        for name in self._wanted.accounts:
            self._settle_coordinators(name, before.get(name, frozenset()))
        inherited = _from_parents(self._grown, self.coordinators)
        for name in self._wanted.accounts:
            record = self._site.accounts[name]
            fields = declared(record, On.ACCOUNT_RECORD, [])
            changes = self._compare(name, self._live.accounts.get(name, {}), fields, On.ACCOUNT_RECORD)
            old, new = before.get(name, frozenset()), self.coordinators.get(name, frozenset())
            # One who coordinates an ancestor shows on this account whether or not they are set on it.
            if old - new or new - old - inherited.get(name, set()):
                changes["coordinators"] = (tuple(sorted(old)), tuple(sorted(new)))
            if name in self._wanted.coordinators:
                fields["coordinators"] = Declared(new, record.place("coordinators"))
            if changes:
                yield Change("modify", "account_record", Key("", name), changes, reason(changes, fields))

    def _settle_coordinators(self, account: str, have: frozenset[str]) -> None:
        ignored = self._site.settings.ignore.user
        kept = frozenset(filter(ignored, have))
        if account not in self._wanted.coordinators and not (self._clear_rest and account != ROOT):
            self._left["values"] += bool(have - kept)
            return
        named = {user for user in self._wanted.coordinators.get(account, ()) if not ignored(user)}
        for user in sorted(named - self._grown.users.keys()):
            place = self._site.accounts[account].place("coordinators")
            self.warnings.append(f"{place}: {user} is in no account, so Slurm cannot make them a coordinator")
        self.coordinators[account] = kept | (named & self._grown.users.keys())

    def _users(self) -> Iterator[Change]:
        for name, record in self._site.users.items():
            if name not in self._grown.users:
                self.warnings.append(f"{self._site.places['users'][name]}: {name} is in no account, so is not in Slurm")
                continue
            fields = declared(record, On.USER_RECORD, [])
            if changes := self._compare(name, self._live.users.get(name, {}), fields, On.USER_RECORD):
                yield Change("modify", "user_record", Key("", "", name), changes, reason(changes, fields))


def qos_removals(
    site: Site, live: Live, after: State, left: Counter[str], warnings: list[str]
) -> tuple[list[Change], list[Waiting]]:
    """The undeclared QOS that go now, and those that wait for jobs. Deleting one would edit whatever names it."""
    settings = site.settings
    names = [name for name in after.qos if name not in (*site.qos, DEFAULT_QOS) and not settings.ignore.one_qos(name)]
    if "qos" not in settings.prune or not settings.shared_records:
        left["qos"] += len(names) if settings.qos else 0
        return [], []
    users: dict[str, str] = {}
    for key, values in after.associations.items():
        for name in (*values.get("qos", ()), values.get("defaultqos")):
            if name:
                users.setdefault(name.lstrip("+-"), f"{key} on {key.cluster}")
    for cluster, controller in live.controllers.items():
        for partition in controller.partitions:  # slurmctld does not start if one of these is missing
            users |= dict.fromkeys((partition.qos, *partition.listed_qos), f"partition {partition.name} of {cluster}")
    for other in after.qos.keys() - (set(names) - users.keys()):
        users |= dict.fromkeys(after.qos[other].get("preempt", ()), f"qos {other}")
    removals, deferred = [], []
    for name in names:
        change = Change("remove", "qos", NO_KEY, {}, "not in the files", name)
        jobs = [job.id for controller in live.controllers.values() for job in controller.jobs if job.qos == name]
        if name in users:
            warnings.append(f"qos {name} is not in the files, but stays: {users[name]} uses it")
        elif live.outages:
            deferred.append(Waiting(change, "controller-down", "a partition may use it, and no controller answers"))
        elif jobs:
            deferred.append(Waiting(change, "jobs", f"used by {some('job', jobs)}"))
        else:
            removals.append(change)
    return removals, deferred
