"""The live associations that the files and the groups do not want, each with the reason."""

from collections.abc import Iterator, Set

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.change import Change
from sacctsync.model.marks import Purpose
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.plan import Item, Notice, Prune, Unpruned, stage
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.diff.values import INTERRUPTED, UNDECLARED
from sacctsync.planning.wanted import Wanted, why_not_admitted


@stage
def unwanted_associations(
    site: Site, wanted: Wanted, live: State, prune: Set[str], orphans: Set[Key]
) -> Iterator[Item]:
    """Removals where `prune` or an exclusion asks for them. The rest is named as left in place.

    `orphans` are accounts that are no longer generated, but stay for now with their members.
    """
    excluded = set(site.settings.exclude_users)
    for key, values in live.associations.items():
        if key in wanted.sources or key.cluster not in wanted.clusters:
            continue
        account = site.tree(key.cluster).get(key.account)
        if is_ignored(site, key):
            yield from _about_ignored(key, values, key.user in excluded)
        elif key.user and marks.find(values, Purpose.STAND_IN):
            yield Change("remove", key, {}, INTERRUPTED)
        elif key.account == ROOT and not (account and account.owns_members):
            yield from _about_staying(key, values, key.user in excluded, "the files declare no members of root")
        elif account is None and key.of_account not in orphans:
            yield from _pruned(Prune.ACCOUNTS, key, _why_no_account(site, key, live), values, prune, excluded)
        elif key.user in excluded:
            yield Change("remove", key, {}, "in exclude_users")
        elif account and key.of_account not in wanted.unreadable:
            yield from _pruned(Prune.USERS, key, _why_not_a_member(site, wanted, key), values, prune, excluded)
    for name in sorted(site.skipped & live.accounts.keys()):
        if not site.settings.ignore.account(name):
            yield Notice(f"account {name} is left alone: its key is skipped in the accounts file")


def _pruned(word: Prune, key: Key, why: str, values: Values, prune: Set[str], excluded: Set[str]) -> Iterator[Item]:
    removal = Change("remove", key, {}, why)
    if word in prune:
        yield removal
        return
    if word == Prune.USERS or not key.user:  # an account stands for its members
        yield Unpruned(word, removal)
    yield from _about_staying(key, values, key.user in excluded, f"prune lacks {word}")


def _about_staying(key: Key, values: Values, is_excluded: bool, cause: str) -> Iterator[Notice]:
    if is_excluded:
        yield Notice(f"{key.user} is excluded, but stays in {key.account} on {key.cluster}: the files do not own it")
    elif marks.blocked_since(values):
        yield Notice(f"{key} on {key.cluster} stays blocked: it is not wanted, and {cause}")


def _about_ignored(key: Key, values: Values, is_excluded: bool) -> Iterator[Notice]:
    if is_excluded:
        yield Notice(f"{key.user} is excluded, but keeps the ignored {key} on {key.cluster}")
    elif marks.blocked_since(values):
        cure = "clear its grpsubmitjobs and comment by hand, or declare it for one run"
        yield Notice(f"{key} on {key.cluster} is ignored, so it stays blocked: {cure}")


def _why_no_account(site: Site, key: Key, live: State) -> str:
    if marks.find(live.associations.get(key.of_account, {}), Purpose.ORPHANED):
        return f"account {key.account} is no longer generated" if key.user else "no longer generated"
    why = f"account {key.account} is {UNDECLARED}" if key.user else UNDECLARED
    return f"{why} for {key.cluster}" if key.account in site.accounts else why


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
    lists = [f"group {' or '.join(account.groups)}"] * bool(account.groups)
    lists += [str(account.users_file.path)] if account.users_file else []
    if (maker := site.generated.maker_of(key.account)) and maker.takes_members_from_rows:
        lists.append(maker.source)
    return f"not in {' or '.join(lists)}" if lists else "not listed under users"
