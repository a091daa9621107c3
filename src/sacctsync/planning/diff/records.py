"""Changes to the records that all clusters share: of QOS, accounts and users."""

from collections.abc import Collection, Iterable, Iterator

from sacctsync.config.declared import Declarations, Declared, declared, lasting_values
from sacctsync.config.site import Site
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import AccountRecord, Change, FieldChanges, Qos, UserRecord
from sacctsync.model.fields import On
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some
from sacctsync.model.overlays import NOTHING
from sacctsync.model.plan import Code, Held, Item, Notice, Part, Prune, Unpruned, stage
from sacctsync.model.state import Key, State, Values
from sacctsync.objects.values import causes_of, clearing, deleted_lines, differences
from sacctsync.planning.wanted import Wanted, user_declarations
from sacctsync.quirks.prediction import DeleteAccountRecord, side_effects
from sacctsync.quirks.roles import Roles, derived_roles, flag_strays, given_roles


@stage
def qos_changes(site: Site, wanted: Wanted, live: Live, own: State) -> Iterator[Item]:
    """`own` is the live state without its overlays."""
    if not site.settings.shared_records:
        return
    for name, fields in site.qos.items():
        if name in own.qos:
            yield from _edit(site, live, Qos(name), own.qos[name], fields, parents=())
        else:
            values = differences({}, wanted.state.qos[name], Qos.table)
            created = {field: (None, new) for field, (_, new) in values.items()}
            yield Change("add", Qos(name), created, stated(f"declared at {site.places['qos'][name]}"))


@stage
def record_changes(site: Site, wanted: Wanted, live: Live, with_additions: State, roles: Roles) -> Iterator[Item]:
    """Of accounts and users. `roles` are the coordinators that accounts are to have."""
    if not site.settings.shared_records:
        return
    yield from _accounts(site, wanted, live, with_additions, roles)
    yield from _users(site, wanted, live, with_additions)
    yield from _demotions(site, wanted, live)


def _accounts(site: Site, wanted: Wanted, live: Live, with_additions: State, roles: Roles) -> Iterator[Item]:
    parents = {*site.accounts, site.settings.rules.free, *filter(site.settings.ignore.account, live.state.accounts)}
    before, derived = given_roles(live.state, live.release), derived_roles(with_additions, live.release, roles)
    for name in wanted.state.accounts:
        have, fields = live.state.accounts.get(name, {}), declared(site.accounts[name], On.ACCOUNT_RECORD, [])
        gets_flag = "flags" in fields and fields["flags"].value and "flags" not in have
        if gets_flag and (others := flag_strays(with_additions, live.release, name)):
            flags = fields.pop("flags")
            cause = f"Slurm would make the members of {some('account', others)} coordinators too"
            flagging = Change("modify", AccountRecord(name), {"flags": (None, flags.value)}, stated(flags))
            yield Held(flagging, Code.STRAY_ROLE, cause)
        old, new = before.get(name, frozenset()), roles.get(name, frozenset())
        if name in wanted.state.coordinators:
            fields["coordinators"] = Declared(new, site.accounts[name].place("coordinators"))
        role_change = {}
        # One who coordinates an ancestor shows on this account whether or not they are set on it.
        if old - new or new - old - derived.get(name, set()):
            role_change = {"coordinators": (tuple(sorted(old)), tuple(sorted(new)))}
        yield from _edit(site, live, AccountRecord(name), have, fields, parents, role_change)


def _edit(
    site: Site,
    live: Live,
    record: Qos | AccountRecord,
    have: Values,
    fields: Declarations,
    parents: Collection[str],
    role_change: FieldChanges = NOTHING,
) -> Iterator[Item]:
    name, values = record.qos if isinstance(record, Qos) else record.account, lasting_values(fields)
    deleted = deleted_lines(live.applied.values.get(record, ()), have, values)
    undeclared = without_slurms_defaults(name, have, parents).keys() - values.keys() - deleted
    cleared = set(deleted)
    if undeclared and name != ROOT:
        if Prune.VALUES in site.settings.prune:
            cleared |= undeclared
        else:
            clearance = Change("modify", record, clearing(have, undeclared, record.table), because(Why.UNDECLARED))
            yield Unpruned(Prune.VALUES, clearance)
    changes = differences(have, {**have, **dict.fromkeys(cleared), **values}, record.table) | dict(role_change)
    if Prune.VALUES not in site.settings.prune:
        deleted.add("coordinators")  # the only other reason for which undeclared ones go
    if changes:
        yield Change("modify", record, changes, causes_of(changes, fields, deleted))


def _users(site: Site, wanted: Wanted, live: Live, with_additions: State) -> Iterator[Item]:
    for name in site.users:
        have = live.state.users.get(name, {})
        if name not in with_additions.users:
            yield Notice(f"{name} is in no account, so is not in Slurm", site.places["users"][name])
        elif changes := differences(have, {**have, **wanted.state.users[name]}, UserRecord.table):
            yield Change("modify", UserRecord(name), changes, causes_of(changes, user_declarations(site, name), set()))


def _demotions(site: Site, wanted: Wanted, live: Live) -> Iterator[Item]:
    prune = site.settings.prune
    if Prune.ADMINS in prune and not site.settings.users:
        yield Notice("prune has admins, but no one is demoted: the settings name no users file")
    for name, level in undeclared_admins(site, wanted, live.state).items():
        was_granted = deleted_lines(live.applied.values.get(UserRecord(name), ()), live.state.users[name], {})
        if name in site.settings.exclude_users:
            causes = stated("in exclude_users")
        else:
            causes = because(Why.LINE_DELETED) if was_granted else stated("not in the users file")
        change = Change("modify", UserRecord(name), {"adminlevel": (level, "none")}, causes)
        if name in live.slurmdbd.service_users:
            cure = "declare it in the users file, or ignore the user"
            yield Notice(f"{name} is an undeclared {level}, and stays one to run Slurm or sacctsync: {cure}")
        elif was_granted or Prune.ADMINS in prune or (Prune.VALUES in prune and name in site.users):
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
    if not site.settings.users:
        return {}
    return {
        user: values["adminlevel"]
        for user, values in state.users.items()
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
