"""Changes to what all clusters share: QOS, account and user records, and coordinators."""

from collections.abc import Collection, Iterator

from sacctsync.config.declared import Declarations, Declared, declared
from sacctsync.config.site import Site
from sacctsync.model.fields import FIELDS, On
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some
from sacctsync.model.plan import NO_KEY, Change, FieldChanges, Unpruned, Waiting
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.diff.associations import UNDECLARED
from sacctsync.planning.diff.values import clearing, differences, reason
from sacctsync.planning.wanted import Wanted, user_declarations
from sacctsync.quirks.roles import derived_roles, given_roles, stray_roles

DEFAULT_QOS = "normal"


def without_slurms_defaults(name: str, values: Values, parents: Collection[str]) -> Values:
    """A record without what Slurm made up for it: its own name as its texts, or a parent's as its organization."""
    made_up = {"description": (name, "normal qos default", "default root account"), "organization": (name,)}
    return {
        field: value
        for field, value in values.items()
        if value not in made_up.get(field, ()) and not (field == "organization" and value in parents)
    }


def undeclared_admins(site: Site, wanted: Wanted, state: State) -> dict[str, str]:
    """Users to their admin level. Only a site with a users file says who should have one."""
    return {
        user: values["adminlevel"]
        for user, values in (state.users if site.settings.users else {}).items()
        if "adminlevel" in values
        and "adminlevel" not in wanted.state.users.get(user, {})
        and not site.settings.ignore.user(user)
    }


def stray_role_words(account: str, user: str, others: list[str]) -> str:
    return f"{user}'s role as coordinator of {account} also reaches {some('account', others)}, by a likeness of names"


class Records:
    """Compares the shared records. `grown` is the live state with the wanted associations added and moved."""

    def __init__(self, site: Site, wanted: Wanted, live: Live, grown: State, left: list[Unpruned]) -> None:
        self._site, self._wanted, self._live, self._grown, self._left = site, wanted, live, grown, left
        self._clear_rest = "values" in site.settings.prune
        ignored = filter(site.settings.ignore.account, live.state.accounts)
        self._parents = {*site.accounts, site.settings.rules.free, *ignored}
        self.warnings: list[str] = []
        self.held: list[Waiting] = []
        self.coordinators = given_roles(live.state, live.release)  # after `changes`, as they will be

    def changes(self) -> list[Change]:
        return [*self._qos(), *self._accounts(), *self._users()] if self._site.settings.shared_records else []

    def _compare(self, change: Change, have: Values, fields: Declarations, on: On) -> dict[str, tuple[object, object]]:
        name = change.qos or change.key.account
        undeclared = without_slurms_defaults(name, have, self._parents).keys() - fields.keys() if name != ROOT else ()
        if undeclared and not self._clear_rest:
            self._left.append(Unpruned("values", change._replace(fields=clearing(have, undeclared, FIELDS[on]))))
        cleared = dict.fromkeys(undeclared if self._clear_rest else ())
        return differences(have, {**have, **cleared, **{f: item.value for f, item in fields.items()}}, FIELDS[on])

    def _qos(self) -> Iterator[Change]:
        for name, fields in self._site.qos.items():
            change = Change("modify", "qos", NO_KEY, {}, UNDECLARED, name)
            changes = self._compare(change, self._live.state.qos.get(name, {}), fields, On.QOS)
            if name not in self._live.state.qos:
                created: FieldChanges = {field: (None, new) for field, (_, new) in changes.items()}
                yield Change("add", "qos", NO_KEY, created, f"declared at {self._site.places['qos'][name]}", name)
            elif changes:
                yield change._replace(fields=changes, why=reason(changes, fields))

    def _accounts(self) -> Iterator[Change]:
        before = dict(self.coordinators)
        for name in self._wanted.state.accounts:
            self._settle_coordinators(name, before.get(name, frozenset()))
        self._hold_stray_roles(before)
        derived = derived_roles(self._grown, self._live.release, self.coordinators)
        for name in self._wanted.state.accounts:
            record, change = (
                self._site.accounts[name],
                Change("modify", "account_record", Key("", name), {}, UNDECLARED),
            )
            fields = declared(record, On.ACCOUNT_RECORD, [])
            changes = self._compare(change, self._live.state.accounts.get(name, {}), fields, On.ACCOUNT_RECORD)
            old, new = before.get(name, frozenset()), self.coordinators.get(name, frozenset())
            # One who coordinates an ancestor shows on this account whether or not they are set on it.
            if old - new or new - old - derived.get(name, set()):
                changes["coordinators"] = (tuple(sorted(old)), tuple(sorted(new)))
            if name in self._wanted.state.coordinators:
                fields["coordinators"] = Declared(new, record.place("coordinators"))
            if changes:
                yield change._replace(fields=changes, why=reason(changes, fields))

    def _settle_coordinators(self, account: str, have: frozenset[str]) -> None:
        ignored, declared_roles = self._site.settings.ignore.user, self._wanted.state.coordinators
        kept = frozenset(filter(ignored, have))
        if account not in declared_roles and not (self._clear_rest and account != ROOT):
            if have - kept:
                fields = {"coordinators": (tuple(sorted(have)), tuple(sorted(kept)))}
                self._left.append(
                    Unpruned("values", Change("modify", "account_record", Key("", account), fields, UNDECLARED))
                )
            return
        named = {user for user in declared_roles.get(account, ()) if not ignored(user)}
        for user in sorted(named - self._grown.users.keys()):
            place = self._site.accounts[account].place("coordinators")
            self.warnings.append(f"{place}: {user} is in no account, so Slurm cannot make them a coordinator")
        self.coordinators[account] = kept | (named & self._grown.users.keys())

    def _hold_stray_roles(self, before: dict[str, frozenset[str]]) -> None:
        """A new role that would reach too far is not given. Holding one can make another stray."""
        while new := {
            (account, user): others
            for (account, user), others in stray_roles(self._grown, self._live.release, self.coordinators).items()
            if user not in before.get(account, ())
        }:
            for (account, user), others in new.items():
                self.coordinators[account] -= {user}
                old, place = before.get(account, frozenset()), self._site.accounts[account].place("coordinators")
                fields = {"coordinators": (tuple(sorted(old)), tuple(sorted({*old, user})))}
                change = Change("modify", "account_record", Key("", account), fields, f"declared at {place}")
                cause = (
                    f"Slurm would make {user} a coordinator of {some('account', others)} too; declare that, or drop it"
                )
                self.held.append(Waiting(change, "stray-role", cause))

    def _users(self) -> Iterator[Change]:
        for name in self._site.users:
            fields, have = user_declarations(self._site, name), self._live.state.users.get(name, {})
            if name not in self._grown.users:
                self.warnings.append(f"{self._site.places['users'][name]}: {name} is in no account, so is not in Slurm")
            elif changes := differences(have, {**have, **self._wanted.state.users[name]}, FIELDS[On.USER_RECORD]):
                yield Change("modify", "user_record", Key("", "", name), changes, reason(changes, fields))
        prune = self._site.settings.prune
        if "admins" in prune and not self._site.settings.users:
            self.warnings.append("prune has admins, but no one is demoted: the settings name no users file")
        for name, level in undeclared_admins(self._site, self._wanted, self._live.state).items():
            why = "in exclude_users" if name in self._site.settings.exclude_users else "not in the users file"
            change = Change("modify", "user_record", Key("", "", name), {"adminlevel": (level, "none")}, why)
            if name in self._live.slurmdbd.service_users:
                cure = "declare it in the users file, or ignore the user"
                self.warnings.append(
                    f"{name} is an undeclared {level}, and stays one to run Slurm or sacctsync: {cure}"
                )
            elif "admins" in prune or (self._clear_rest and name in self._site.users):
                yield change
            else:
                self._left.append(Unpruned("admins", change))


def qos_removals(
    site: Site, live: Live, after: State, left: list[Unpruned], warnings: list[str]
) -> tuple[list[Change], list[Waiting]]:
    """The undeclared QOS that go now, and those that wait for jobs. Deleting one would edit whatever names it."""
    settings = site.settings
    names = [name for name in after.qos if name not in (*site.qos, DEFAULT_QOS) and not settings.ignore.one_qos(name)]
    if "qos" not in settings.prune or not settings.shared_records:
        undeclared = names if settings.qos and settings.shared_records else []
        left += [Unpruned("qos", Change("remove", "qos", NO_KEY, {}, UNDECLARED, name)) for name in undeclared]
        return [], []
    users: dict[str, str] = {}
    for key, values in after.associations.items():
        for name in (*values.get("qos", ()), values.get("defaultqos")):
            if name:
                users.setdefault(name.lstrip("+-"), f"{key} on {key.cluster}")
    for cluster, controller in live.controllers.items():
        for partition in controller.partitions:  # slurmctld does not start if one of these is missing
            users |= dict.fromkeys((partition.qos, *partition.listed_qos), f"partition {partition.name} of {cluster}")
        for reservation in controller.reservations:  # without its last QOS, a reservation is open to everyone
            users |= dict.fromkeys(reservation.qos, f"reservation {reservation.name} of {cluster}")
    for other in after.qos.keys() - (set(names) - users.keys()):
        users |= dict.fromkeys(after.qos[other].get("preempt", ()), f"qos {other}")
    removals, deferred = [], []
    for name in names:
        change = Change("remove", "qos", NO_KEY, {}, UNDECLARED, name)
        jobs = [job.id for controller in live.controllers.values() for job in controller.jobs if name in job.qos_names]
        if name in users:
            warnings.append(f"qos {name} is not in the files, but stays: {users[name]} uses it")
        elif live.outages:
            deferred.append(Waiting(change, "controller-down", "a partition may use it, and no controller answers"))
        elif jobs:
            deferred.append(Waiting(change, "jobs", f"used by {some('job', jobs)}"))
        else:
            removals.append(change)
    return removals, deferred
