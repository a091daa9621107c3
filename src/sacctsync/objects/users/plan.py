"""The changes to admin levels."""

from collections.abc import Iterator

from sacctsync.config.declared import Declarations, declared
from sacctsync.config.site import Site
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import Change, UserRecord
from sacctsync.model.fields import On
from sacctsync.model.live import Live
from sacctsync.model.plan import Code, Held, Item, Notice, Prune, Unpruned
from sacctsync.model.state import State
from sacctsync.objects.kind import Planning
from sacctsync.objects.values import causes_of, deleted_lines, differences


def user_declarations(site: Site, user: str) -> Declarations:
    """An excluded user is granted nothing, whatever the users file still says."""
    fields = declared(site.users[user], On.USER_RECORD, [])
    if (
        user in site.settings.exclude_users
        and "adminlevel" in fields
        and fields["adminlevel"].value not in {None, "none"}
    ):
        del fields["adminlevel"]
    return fields


def edits(planning: Planning) -> Iterator[Item]:
    site, live, wanted = planning.site, planning.live, planning.wanted
    for name in site.users:
        have = live.state.users.get(name, {})
        if name not in planning.planned.users:
            yield Notice(f"{name} is in no account, so is not in Slurm", site.places["users"][name])
        elif changes := differences(have, {**have, **wanted.users[name]}, UserRecord.table):
            yield Change("modify", UserRecord(name), changes, causes_of(changes, user_declarations(site, name), set()))
    yield from _demotions(site, wanted, live)


def _demotions(site: Site, wanted: State, live: Live) -> Iterator[Item]:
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
            if site.users_doubt and name not in (*site.users, *site.settings.exclude_users):
                yield Held(change, Code.SOURCE_UNREADABLE, site.users_doubt)
            else:
                yield change
        else:
            yield Unpruned(Prune.ADMINS, change)


def undeclared_admins(site: Site, wanted: State, state: State) -> dict[str, str]:
    """Users to their admin level. Only a site with a users file says who should have one."""
    if not site.settings.users:
        return {}
    return {
        user: values["adminlevel"]
        for user, values in state.users.items()
        if "adminlevel" in values
        and "adminlevel" not in wanted.users.get(user, {})
        and not site.settings.ignore.user(user)
    }
