"""Changes to the records that all clusters share: of QOS, accounts and users."""

from collections.abc import Collection, Iterable, Iterator, Set
from functools import partial

from sacctsync.config.declared import Declarations, Declared, declared, values_of
from sacctsync.config.site import Site
from sacctsync.model.change import AccountRecord, Change, FieldChanges, Qos, UserRecord
from sacctsync.model.fields import On
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some
from sacctsync.model.plan import Code, Held, Item, Notice, Part, Prune, Unpruned, stage
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.diff.values import UNDECLARED, clearing, differences, reason
from sacctsync.planning.wanted import Wanted, user_declarations
from sacctsync.quirks.prediction import DeleteAccountRecord, side_effects
from sacctsync.quirks.roles import Roles, derived_roles, flag_strays, given_roles

DEFAULT_QOS = "normal"


@stage
def qos_changes(site: Site, live: Live) -> Iterator[Item]:
    for name, qos in site.qos.items() if site.settings.shared_records else ():
        yield from _compare(site, set(), Qos(name), live.state.qos.get(name), qos, {})


@stage
def record_changes(site: Site, wanted: Wanted, live: Live, with_additions: State, roles: Roles) -> Iterator[Item]:
    """Of accounts and users. `roles` are the coordinators that accounts are to have."""
    if not site.settings.shared_records:
        return
    ignored = filter(site.settings.ignore.account, live.state.accounts)
    compare = partial(_compare, site, {*site.accounts, site.settings.rules.free, *ignored})
    before, derived = given_roles(live.state, live.release), derived_roles(with_additions, live.release, roles)
    for name in wanted.state.accounts:
        fields = declared(site.accounts[name], On.ACCOUNT_RECORD, [])
        old, new = before.get(name, frozenset()), roles.get(name, frozenset())
        # One who coordinates an ancestor shows on this account whether or not they are set on it.
        differs = old - new or new - old - derived.get(name, set())
        if name in wanted.state.coordinators:
            fields["coordinators"] = Declared(new, site.accounts[name].place("coordinators"))
        more = {"coordinators": (tuple(sorted(old)), tuple(sorted(new)))} if differs else {}
        have = live.state.accounts.get(name, {})
        is_flagged = "flags" in fields and fields["flags"].value and "flags" not in have
        if is_flagged and (others := flag_strays(with_additions, live.release, name)):
            flags = fields.pop("flags")
            cause = f"Slurm would make the members of {some('account', others)} coordinators too"
            flagging = Change("modify", AccountRecord(name), {"flags": (None, flags.value)}, str(flags))
            yield Held(flagging, Code.STRAY_ROLE, cause)
        yield from compare(AccountRecord(name), have, fields, more)
    yield from _users(site, wanted, live, with_additions)
    yield from _demotions(site, wanted, live)


def _compare(
    site: Site,
    parents: Set[str],
    of: Qos | AccountRecord,
    have: Values | None,
    fields: Declarations,
    more: FieldChanges,
) -> Iterator[Item]:
    name, own = of.qos if isinstance(of, Qos) else of.account, have or {}
    undeclared = without_slurms_defaults(name, own, parents).keys() - fields.keys() if name != ROOT else set()
    if undeclared and Prune.VALUES not in site.settings.prune:
        yield Unpruned(Prune.VALUES, Change("modify", of, clearing(own, undeclared, of.table), UNDECLARED))
        undeclared = set()
    changes = differences(own, {**own, **dict.fromkeys(undeclared), **values_of(fields)}, of.table) | dict(more)
    if have is None:
        created = {field: (None, new) for field, (_, new) in changes.items()}
        yield Change("add", of, created, f"declared at {site.places['qos'][name]}")
    elif changes:
        yield Change("modify", of, changes, reason(changes, fields))


def _users(site: Site, wanted: Wanted, live: Live, with_additions: State) -> Iterator[Item]:
    for name in site.users:
        have = live.state.users.get(name, {})
        if name not in with_additions.users:
            yield Notice(f"{name} is in no account, so is not in Slurm", site.places["users"][name])
        elif changes := differences(have, {**have, **wanted.state.users[name]}, UserRecord.table):
            yield Change("modify", UserRecord(name), changes, reason(changes, user_declarations(site, name)))


def _demotions(site: Site, wanted: Wanted, live: Live) -> Iterator[Item]:
    prune = site.settings.prune
    if Prune.ADMINS in prune and not site.settings.users:
        yield Notice("prune has admins, but no one is demoted: the settings name no users file")
    for name, level in undeclared_admins(site, wanted, live.state).items():
        why = "in exclude_users" if name in site.settings.exclude_users else "not in the users file"
        change = Change("modify", UserRecord(name), {"adminlevel": (level, "none")}, why)
        if name in live.slurmdbd.service_users:
            cure = "declare it in the users file, or ignore the user"
            yield Notice(f"{name} is an undeclared {level}, and stays one to run Slurm or sacctsync: {cure}")
        elif Prune.ADMINS in prune or (Prune.VALUES in prune and name in site.users):
            yield change
        else:
            yield Unpruned(Prune.ADMINS, change)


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


def unused_account_records(site: Site, live: Live, after: State, removed: Iterable[Key]) -> tuple[set[str], Part]:
    """The records that go with their account's last association, and notices of those that must stay."""
    if gone := {key.account for key in removed if not key.user and site.settings.shared_records}:
        gone -= {key.account for key in after.associations}
    effects = side_effects(after, live.release, [DeleteAccountRecord(name) for name in gone])
    kept = {name: others for name in sorted(gone) if (others := effects[DeleteAccountRecord(name)].associations)}
    words = "the unused record of account {} stays: Slurm would delete {} with it"
    return gone - kept.keys(), Part(warnings=tuple(Notice(words.format(name, min(kept[name]))) for name in kept))
