"""Decides which removals a person has to look at first."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.names import counted
from sacctsync.model.paths import bystanders, has_paths
from sacctsync.model.plan import Change
from sacctsync.model.state import Key, State
from sacctsync.planning.associations import stays_a_member
from sacctsync.planning.slips import slips
from sacctsync.planning.user_deletion import NAMESAKE, last_associations, namesake_risks
from sacctsync.planning.wanted import Wanted

# Below this many removals a percentage says nothing: one leaver is half of a lab of two.
PERCENTAGES_FROM = 10

Cause = tuple[str, str]  # a stable code, and words


@dataclass(frozen=True)
class Holds:
    causes: Mapping[Key, Cause]
    only_additions: Cause | None = None
    allowance_needed: int = 0
    waits: Mapping[Key, Cause] = field(default_factory=dict)  # these need no person, only a later run

    @cached_property
    def _shrinking(self) -> dict[Key, Cause]:
        return {key.of_account: cause for key, cause in self.causes.items() if cause[0] == "account-loss"}

    def on_size(self, change: Change) -> Cause | None:
        """The hold, if any, whose percentage this change's association counts towards."""
        if change.kind not in {"account", "user"}:
            return None
        return self.only_additions or self._shrinking.get(change.key.of_account)


def holds(
    site: Site,
    wanted: Wanted,
    live: Live,
    grown: State,
    coordinators: Mapping[str, frozenset[str]],
    removals: Sequence[Change],
    allowance: int,
) -> Holds:
    """`grown` and `coordinators` are as the plan leaves them, before any removal."""
    if not removals:
        return Holds({})
    keys = [change.key for change in removals]
    firm = _with_ignored_contents(grown, set(keys), site)
    if has_paths(live.version):
        firm |= _with_bystanders(grown, set(keys))
    excluded = set(site.settings.exclude_users)
    # A blocked association passed these guards when it was blocked, and an exclusion is an order.
    guarded = [key for key in keys if key not in firm and key.user not in excluded]
    new = [key for key in guarded if not marks.blocked_since(live.state.associations[key])]
    too_many = _too_many(site, live, new)
    liftable = dict.fromkeys(new, too_many) if too_many else {}
    liftable |= {key: ("slip", words) for key, words in slips(site, wanted, live, new)}
    liftable |= _account_losses(site, wanted, live, new)
    liftable |= _last_of_admins(grown, coordinators, [key for key in keys if key not in firm])
    if len(liftable) <= allowance:
        liftable, too_many = {}, None
    held = (dict.fromkeys(guarded, too_many) if too_many else {}) | liftable | firm
    waits: dict[Key, Cause] = {}
    for key, words, passes in namesake_risks(grown, {key for key in keys if key not in held}, live.version):
        (waits if passes else held)[key] = NAMESAKE, words
    return Holds(held, too_many, len(liftable), waits)


def _with_ignored_contents(grown: State, going: set[Key], site: Site) -> dict[Key, Cause]:
    """Accounts that keep a child or a member, which can only be an ignored one. Their other members stay too."""
    accounts = {key for key in going if not key.user}
    held: dict[Key, Cause] = {}
    for key in grown.associations if accounts else ():
        if key not in going and (parent := grown.parent(key)) in accounts:
            what = f"member {key.user}" if key.user else f"child {key.account}"
            held.setdefault(parent, ("ignored-contents", f"account {parent.account} has the ignored {what}"))
    members = (key for key in going if key.user and key.user not in site.settings.exclude_users)
    return held | {key: held[key.of_account] for key in members if key.of_account in held}


def _with_bystanders(grown: State, going: set[Key]) -> dict[Key, Cause]:
    accounts = [key for key in going if not key.user]
    held = {}
    for account, other in bystanders(grown, accounts, going).items() if accounts else ():
        if other in grown.misfiled:
            cause = f"it still files that under {grown.misfiled[other]}, from before a move"
        else:
            cause = "it reads _ as any character; move this account under another parent first"
        held[account] = "bystander", f"Slurm would delete {other} too: {cause}"
    return held


def _established(state: State, going: Collection[Key]) -> Iterator[Key]:
    """The associations that the percentages are of."""
    going = set(going)
    return (
        key for key, values in state.associations.items() if values.get("comment") != marks.NEWCOMER or key in going
    )


def _too_many(site: Site, live: Live, new: Sequence[Key]) -> Cause | None:
    guards = site.settings.guards
    if len(new) > guards.max_removals:
        return "too-many", f"{counted(len(new), 'removal')}, over guards.max_removals ({guards.max_removals})"
    sizes = Counter(key.cluster for key in _established(live.state, new))
    for cluster, count in Counter(key.cluster for key in new).items():
        if count >= PERCENTAGES_FROM and count * 100 > sizes[cluster] * guards.max_removal_percent:
            return "too-many", (
                f"{count:,} of {sizes[cluster]:,} associations on {cluster} would go, "
                f"over guards.max_removal_percent ({guards.max_removal_percent:g}%)"
            )
    return None


def _account_losses(site: Site, wanted: Wanted, live: Live, new: Sequence[Key]) -> dict[Key, Cause]:
    leavers: dict[Key, list[Key]] = {}
    for key in new:
        if key.user and key.of_account in wanted.sources and not stays_a_member(site, wanted, key):
            leavers.setdefault(key.of_account, []).append(key)
    members: dict[tuple[str, str], set[str]] = {(key.cluster, key.account): set() for key in leavers}
    for cluster, name, user, _ in _established(live.state, new) if leavers else ():
        if user and (cluster, name) in members:
            members[cluster, name].add(user)
    limit = site.settings.guards.max_account_percent
    held: dict[Key, Cause] = {}
    for account, keys in leavers.items():
        count, size = len({key.user for key in keys}), len(members[account.cluster, account.account])
        if account in wanted.emptied:
            held |= dict.fromkeys(keys, ("empty-group", wanted.emptied[account]))
        elif count >= PERCENTAGES_FROM and count * 100 > size * limit:
            words = f"{count:,} of {size:,} members would leave, over guards.max_account_percent ({limit:g}%)"
            held |= dict.fromkeys(keys, ("account-loss", words))
    return held


def _last_of_admins(grown: State, coordinators: Mapping[str, frozenset[str]], keys: Sequence[Key]) -> dict[Key, Cause]:
    """Slurm deletes a user with their last association, and with the user every role they had."""
    roles = {user: f"a coordinator of {account}" for account, users in sorted(coordinators.items()) for user in users}
    roles |= {user: f"an {values['adminlevel']}" for user, values in grown.users.items() if "adminlevel" in values}
    return {
        key: ("last-association", f"{user} is {roles[user]}, and would lose that with this last association")
        for user, key in last_associations(grown, [key for key in keys if key.user in roles]).items()
    }
