"""The live associations that the files and the groups do not want, each with the reason."""

from collections.abc import Iterator, Set

from sacctsync.config.site import Site
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Item, Notice, Prune, Unpruned, stage
from sacctsync.model.state import Key
from sacctsync.planning.wanted import Wanted, why_not_admitted


@stage
def unwanted_associations(site: Site, wanted: Wanted, live: Live, prune: Set[str], staying: Set[Key]) -> Iterator[Item]:
    """Removals where `prune` or an exclusion asks for them. The rest is named as left in place.

    `staying` are undeclared accounts that stay for now with their members, such as those no longer generated.
    """
    excluded = set(site.settings.exclude_users)
    for key in live.state.associations:
        if key in wanted.sources or key.cluster not in wanted.clusters:
            continue
        account = site.tree(key.cluster).get(key.account)
        if is_ignored(site, key):
            yield from _about_ignored(key, live, excluded)
        elif key.user and live.decoded.has(key, Kind.STAND_IN):
            yield Change("remove", key, {}, because(Why.INTERRUPTED))
        elif wanted.delegation.keeps(key, staying):
            yield from _unless_admitted(site, wanted, key, live, prune)
        elif key.account == ROOT and not (account and account.owns_members):
            yield from _about_staying(key, live, excluded, "the files declare no members of root")
        elif account is None and key.of_account not in staying:
            yield from _pruned(Prune.ACCOUNTS, key, _why_no_account(site, key, live), live, prune, excluded)
        elif key.user in excluded:
            yield Change("remove", key, {}, stated("in exclude_users"))
        elif account and key.of_account not in wanted.unreadable:
            why = _why_not_a_member(site, wanted, key)
            if live.decoded.has(key.of_account, Kind.DELEGATED) and key.of_account not in wanted.delegation.accounts:
                why += f", and {key.account} is no longer delegated"
            yield from _pruned(Prune.USERS, key, why, live, prune, excluded)
    for name in sorted(site.skipped & live.state.accounts.keys()):
        if not site.settings.ignore.account(name):
            yield Notice(f"account {name} is left alone: its key is skipped in the accounts file")


def _unless_admitted(site: Site, wanted: Wanted, key: Key, live: Live, prune: Set[str]) -> Iterator[Item]:
    """What coordinators have made stays, but they can admit no one whom the site does not."""
    cause = key.user and why_not_admitted(site.settings, wanted.admitted, key.user)
    if key.user in site.settings.exclude_users:
        yield Change("remove", key, {}, stated(cause))
    elif cause and not wanted.admission_failure:
        yield from _pruned(Prune.USERS, key, cause, live, prune, set())


def _pruned(word: Prune, key: Key, why: str, live: Live, prune: Set[str], excluded: Set[str]) -> Iterator[Item]:
    removal = Change("remove", key, {}, stated(why))
    if word in prune:
        yield removal
        return
    if word == Prune.USERS or not key.user:  # an account stands for its members
        yield Unpruned(word, removal)
    yield from _about_staying(key, live, excluded, f"prune lacks {word}")


def _about_staying(key: Key, live: Live, excluded: Set[str], cause: str) -> Iterator[Notice]:
    if key.user in excluded:
        yield Notice(f"{key.user} is excluded, but stays in {key.account} on {key.cluster}: the files do not own it")
    elif live.decoded.has(key, Kind.BLOCKED):
        yield Notice(f"{key} on {key.cluster} stays blocked: it is not wanted, and {cause}")


def _about_ignored(key: Key, live: Live, excluded: Set[str]) -> Iterator[Notice]:
    if key.user in excluded:
        yield Notice(f"{key.user} is excluded, but keeps the ignored {key} on {key.cluster}")
    elif live.decoded.has(key, Kind.BLOCKED):
        cure = "clear its grpsubmitjobs and comment by hand, or declare it for one run"
        yield Notice(f"{key} on {key.cluster} is ignored, so it stays blocked: {cure}")


def _why_no_account(site: Site, key: Key, live: Live) -> str:
    if live.decoded.has(key.of_account, Kind.ORPHANED):
        fact = "no longer generated"
    elif key.account in site.accounts:
        fact = f"not in the files for {key.cluster}"
    else:
        fact = "not in the files"
    return f"account {key.account} is {fact}" if key.user else fact


def is_ignored(site: Site, key: Key) -> bool:
    ignore = site.settings.ignore
    # An account named x-ray is in the file but not read; that must not count as its removal.
    return bool(
        ignore.account(key.account)
        or key.account in site.skipped
        or (key.user and ignore.user(key.user))
        or (key.partition and not is_addressable(key.partition))
    )


def stays_a_member(site: Site, wanted: Wanted, key: Key) -> bool:
    """Whether the user is wanted in the account, if not with this partition."""
    account = site.tree(key.cluster).get(key.account)
    return account is not None and key._replace(partition=next(iter(account.rows_of(key.user)))) in wanted.sources


def _why_not_a_member(site: Site, wanted: Wanted, key: Key) -> str:
    account = site.tree(key.cluster)[key.account]
    if stays_a_member(site, wanted, key):
        return "the files give this member other partitions"
    if cause := why_not_admitted(site.settings, wanted.admitted, key.user):
        return cause
    lists = []
    if account.groups:
        lists.append(f"group {' or '.join(account.groups)}")
    if account.users_file:
        lists.append(str(account.users_file.path))
    if (maker := site.generated.maker_of(key.account)) and maker.takes_members_from_rows:
        lists.append(maker.source)
    return f"not in {' or '.join(lists)}" if lists else "not listed under users"
