"""The changes to the records of accounts."""

from collections.abc import Iterable, Iterator, Set

from sacctsync.config.declared import Declared, declared
from sacctsync.config.site import Site
from sacctsync.model.causes import Causes, stated
from sacctsync.model.change import AccountRecord, Change
from sacctsync.model.fields import On
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Held, Item, Notice, Part
from sacctsync.model.state import Key, Records, State, Values
from sacctsync.objects.comparing import edit, without_slurms_defaults
from sacctsync.objects.kind import Planning
from sacctsync.objects.values import deleted_lines
from sacctsync.quirks.prediction import DeleteAccountRecord, side_effects
from sacctsync.quirks.roles import derived_roles, flag_strays, given_roles

_EXCLUDED = "in exclude_users"


def declared_values(planning: Planning) -> Records:
    wanted = planning.wanted
    return {
        name: {**values, "coordinators": tuple(sorted(wanted.coordinators.get(name, ()))) or None}
        for name, values in wanted.accounts.items()
    }


def edits(planning: Planning) -> Iterator[Item]:
    site, live, wanted, roles = planning.site, planning.live, planning.wanted, planning.roles
    parents = {*site.accounts, site.settings.rules.free, *filter(site.settings.ignore.account, live.state.accounts)}
    before, derived = given_roles(live.state, live.release), derived_roles(planning.planned, live.release, roles)
    for name, values in wanted.accounts.items():
        have = live.state.accounts.get(name, {})
        has_roles = name in before or name in roles
        if not has_roles and _is_as_declared(name, have, values, planning, parents):
            continue
        fields = declared(site.accounts[name], On.ACCOUNT_RECORD, [])
        gets_flag = "flags" in fields and fields["flags"].value and "flags" not in have
        if gets_flag and (others := flag_strays(planning.planned, live.release, name)):
            flags = fields.pop("flags")
            cause = f"Slurm would make the members of {some('account', others)} coordinators too"
            flagging = Change("modify", AccountRecord(name), {"flags": (None, flags.value)}, stated(flags))
            yield Held(flagging, Code.STRAY_ROLE, cause)
        old, new = before.get(name, frozenset()), roles.get(name, frozenset())
        if name in wanted.coordinators:
            fields["coordinators"] = Declared(new, site.accounts[name].place("coordinators"))
        elif old - new and old - new <= set(site.settings.exclude_users):
            fields["coordinators"] = Declared(new, None, _EXCLUDED)
        role_change = {}
        # One who coordinates an ancestor shows on this account whether or not they are set on it.
        if old - new or new - old - derived.get(name, set()):
            role_change = {"coordinators": (tuple(sorted(old)), tuple(sorted(new)))}
        yield from edit(planning, AccountRecord(name), have, fields, parents, role_change)
    for name in sorted(before.keys() - wanted.accounts.keys()):
        if before[name] != roles[name]:  # of an undeclared account, only an exclusion changes them
            yield change_of_roles(name, before[name], roles[name], stated(_EXCLUDED))


def change_of_roles(account: str, old: Set[str], new: Set[str], causes: Causes) -> Change:
    return Change("modify", AccountRecord(account), {"coordinators": (tuple(sorted(old)), tuple(sorted(new)))}, causes)


def _is_as_declared(name: str, have: Values, values: Values, planning: Planning, parents: Set[str]) -> bool:
    """Most are, and this is quick to tell."""
    if values.keys() != without_slurms_defaults(name, have, parents).keys():
        return False
    applied = planning.live.applied.values.get(AccountRecord(name), ())
    return values.items() <= have.items() and not deleted_lines(applied, have, values)


def unused_account_records(site: Site, live: Live, after: State, removed: Iterable[Key]) -> tuple[set[str], Part]:
    """The records that go with their account's last association, and notices of those that must stay."""
    if gone := {key.account for key in removed if not key.user and site.settings.shared_records}:
        gone -= {key.account for key in after.associations}
    effects = side_effects(after, live.release, [DeleteAccountRecord(name) for name in gone])
    kept = {name: others for name in sorted(gone) if (others := effects[DeleteAccountRecord(name)].associations)}
    words = "the unused record of account {} stays: Slurm would delete {} with it"
    return gone - kept.keys(), Part(warnings=tuple(Notice(words.format(name, min(kept[name]))) for name in kept))
