"""Who is to coordinate each account."""

from collections.abc import Iterator

from sacctsync.config.site import Site
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import AccountRecord
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some
from sacctsync.model.plan import Code, Held, Item, Notice, Part, Prune, Unpruned, part_of
from sacctsync.model.state import State
from sacctsync.objects.accounts.plan import change_of_roles
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.roles import Roles, given_roles, stray_roles


def settle_roles(site: Site, wanted: Wanted, live: Live, with_additions: State) -> tuple[Roles, Part]:
    """The roles as the plan leaves them, and what there is to say of them."""
    before = given_roles(live.state, live.release)
    roles, ignored = dict(before), site.settings.ignore.user
    if not site.settings.shared_records:
        return roles, Part()
    if excluded := {user for user in site.settings.exclude_users if not ignored(user)}:
        for account in roles.keys() & set(_owned_accounts(site, wanted)):
            roles[account] -= excluded  # or they could let themselves back in
    remarks: list[Item] = []
    for account in wanted.state.accounts:
        have = roles.get(account, frozenset())
        kept = frozenset(filter(ignored, have))
        if account in wanted.state.coordinators or (Prune.VALUES in site.settings.prune and account != ROOT):
            named = {user for user in wanted.state.coordinators.get(account, ()) if not ignored(user)}
            roles[account] = kept | (named & with_additions.users.keys())
            place = site.accounts[account].place("coordinators")
            words = "is in no account, so Slurm cannot make them a coordinator"
            remarks += [Notice(f"{user} {words}", place) for user in sorted(named - roles[account])]
        elif have - kept:
            versions = live.applied.values.get(AccountRecord(account), ())
            by_a_deleted_line = {user for values in versions for user in values.get("coordinators", ())}
            roles[account] = kept | (have - by_a_deleted_line)
            if roles[account] - kept:
                clearance = change_of_roles(account, roles[account], kept, because(Why.UNDECLARED))
                remarks.append(Unpruned(Prune.VALUES, clearance))
    # A new role that would reach too far is not given. Holding one can make another stray.
    while strays := [
        (account, user, others)
        for (account, user), others in stray_roles(with_additions, live.release, roles).items()
        if user not in before.get(account, ())
    ]:
        for account, user, others in strays:
            roles[account] -= {user}
            old, why = before.get(account, frozenset()), f"declared at {site.accounts[account].place('coordinators')}"
            cause = f"Slurm would make {user} a coordinator of {some('account', others)} too; declare that, or drop it"
            remarks.append(Held(change_of_roles(account, old, old | {user}, stated(why)), Code.STRAY_ROLE, cause))
    return roles, part_of(remarks)


def _owned_accounts(site: Site, wanted: Wanted) -> Iterator[str]:
    """The declared ones, their earlier names, and the sub-accounts that their coordinators have made."""
    yield from wanted.state.accounts
    for cluster in wanted.clusters:
        yield from site.successors(cluster)
    delegation = wanted.delegation
    yield from (key.account for key, holder in delegation.made.items() if holder in delegation.accounts)


def stray_role_words(account: str, user: str, others: list[str]) -> str:
    return f"{user}'s role as coordinator of {account} also reaches {some('account', others)}, by a likeness of names"
