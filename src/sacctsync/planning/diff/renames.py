"""Renames users in place. Until that is done, nothing else of either name is changed."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, UserRecord
from sacctsync.model.live import Live
from sacctsync.model.plan import Code, Deferred, Held, Item, Notice, Part, stage
from sacctsync.model.state import Key
from sacctsync.planning.wanted import Closing, Wanted
from sacctsync.quirks.table import Quirk


def set_renamed_aside(site: Site, wanted: Wanted, live: Live) -> tuple[Site, Wanted, Part]:
    """The site and the wanted state for the other stages, in which the users with two names are ignored."""
    users, excluded = live.state.users, set(site.settings.exclude_users)
    pairs = {user.renamed_from: name for name, user in site.users.items() if user.renamed_from}
    remarks = _about_exclusions(site, {old: new for old, new in pairs.items() if old in users}, excluded)
    pairs = {old: new for old, new in pairs.items() if excluded.isdisjoint({old, new})}
    due = {old: new for old, new in pairs.items() if old in users}
    stale = _still_given({old: new for old, new in pairs.items() if old not in users}, wanted, live)
    if not (aside := {name for pair in (due | stale).items() for name in pair}):
        return site, wanted, remarks
    settings = site.settings.model_copy(update={"ignore": site.settings.ignore.with_users(aside)})
    others = replace(site, settings=settings, users={n: user for n, user in site.users.items() if n not in aside})
    renames = _renames(site, live, due, stale)
    rest = replace(
        wanted,
        sources={key: source for key, source in wanted.sources.items() if key.user not in aside},
        closed=_under_both_names(wanted.closed, due | stale),
        state=replace(
            wanted.state, defaults={who: a for who, a in wanted.state.defaults.items() if who[1] not in aside}
        ),
        renaming=frozenset(aside),
        unrenamed=frozenset(due),
    )
    return others, rest, remarks + renames


def _still_given(renamed: Mapping[str, str], wanted: Wanted, live: Live) -> dict[str, str]:
    """Old names that a source of groups still gives after Slurm has the new ones."""
    found: dict[str, str] = {}
    if not renamed:
        return found
    for key in wanted.sources:
        if key.user in renamed:
            successor = key._replace(user=renamed[key.user])
            if successor in live.state.associations and successor not in wanted.sources:
                found[key.user] = successor.user
    return found


def _under_both_names(closed: Mapping[Key, Closing], pairs: Mapping[str, str]) -> dict[Key, Closing]:
    other_name = {**pairs, **{new: old for old, new in pairs.items()}}
    aliases = {key._replace(user=other_name[key.user]): said for key, said in closed.items() if key.user in other_name}
    return {**aliases, **closed}


@stage
def _renames(site: Site, live: Live, due: Mapping[str, str], stale: Mapping[str, str]) -> Iterator[Item]:
    for old, new in stale.items():
        words = f"{new} is left as they are while a group or an account still lists the old name {old}"
        yield Notice(words, site.users[new].place("renamed_from"))
    for old, new in due.items():
        change = Change("modify", UserRecord(old), {"name": (old, new)}, stated(site.users[new].place("renamed_from")))
        yield from _about_personal_accounts(site, live, old, new)
        if not site.settings.shared_records:
            yield Notice(f"{old} is left as they are until the process that has the shared records renames them")
        elif new in live.state.users:
            yield Held(change, Code.RENAME, f"Slurm has both {old} and {new}, and cannot merge them; drop renamed_from")
        elif key := _with_garbled_path(live, old):
            yield Held(change, Code.RENAME, f"Slurm would also rewrite an account's name in the path of {key}")
        elif new in live.unresolved:
            yield Deferred(change, Code.NO_UID, f"{new} has no Unix account yet, so the rename would lock them out")
        else:
            yield change


@stage
def _about_exclusions(site: Site, pairs: Mapping[str, str], excluded: Set[str]) -> Iterator[Item]:
    for old, new in pairs.items():
        if (old in excluded) != (new in excluded):
            out, other = (old, new) if old in excluded else (new, old)
            words = f"{old} is not renamed while {out} is excluded; the name {other} is not, so exclude it too"
            yield Notice(words, site.users[new].place("renamed_from"))


def _about_personal_accounts(site: Site, live: Live, old: str, new: str) -> Iterator[Notice]:
    accounts = {key.account for key in live.state.associations if key.user == old and old in key.account}
    for account in sorted(accounts):
        if (successor := account.replace(old, new)) in site.accounts and successor not in live.state.accounts:
            words = f"Slurm cannot rename an account, so {successor} starts without the usage and the jobs of {account}"
            yield Notice(words, site.users[new].place("renamed_from"))


def _with_garbled_path(live: Live, user: str) -> Key | None:
    """Slurm replaces the text 0-NAME wherever it stands in a path."""
    if not Quirk.PATHS.applies(live.release):
        return None
    rows = (key for key in live.state.associations if key.user == user)
    return next((key for key in rows if live.state.path(key).count(f"0-{user}") > 1), None)
