"""Decides which removals a person has to look at first."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.names import counted
from sacctsync.model.plan import Change
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.associations import stays_a_member
from sacctsync.planning.guards.bystanders import Cause, bystanders
from sacctsync.planning.guards.references import accounts_in_use
from sacctsync.planning.guards.slips import slips, successors
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.prediction import last_associations

# Below this many removals a percentage says nothing: one leaver is half of a lab of two.
PERCENTAGES_FROM = 10


@dataclass(frozen=True)
class Holds:
    causes: Mapping[Key, Cause]
    only_additions: Cause | None = None
    allowance_needed: int = 0
    waits: Mapping[Key, Cause] = field(default_factory=dict)  # these need no person, only a later run
    takes_along: Mapping[Key, frozenset[Key]] = field(default_factory=dict)  # other removals, which must be ready too
    diluted: Mapping[Key, Cause] = field(default_factory=dict)  # accounts whose additions would release a hold

    def on_size(self, change: Change) -> Cause | None:
        """The hold, if any, that this change's association would count against."""
        if change.kind not in {"account", "user"}:
            return None
        return self.only_additions or self.diluted.get(change.key.of_account)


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
    keys, have = [change.key for change in removals], live.state.associations
    excluded = set(site.settings.exclude_users)
    firm = _with_ignored_contents(grown, set(keys)) | dict(accounts_in_use(live, set(keys)))
    firm |= {key: firm[key.of_account] for key in keys if key.of_account in firm and key.user not in excluded}
    # A blocked association passed these guards when it was blocked, an exclusion is an order, and a stand-in is ours.
    guarded = [
        k for k in keys if k not in firm and k.user not in excluded and not marks.find(have[k], Purpose.STAND_IN)
    ]
    new = [key for key in guarded if not marks.blocked_since(have[key])]
    too_many = _too_many(site, live, new)
    liftable = dict.fromkeys(new, too_many) if too_many else {}
    liftable |= {key: ("slip", words) for key, words in slips(site, wanted, live, new)}
    losses = _account_losses(site, wanted, live, new)
    diluted = {key.of_account: cause for key, cause in losses.items() if cause[0] == "account-loss"}
    mistyped = {}
    for old, successor in (
        successors(wanted, live, new).items() if site.settings.guards.max_account_percent < 100 else ()
    ):
        place = site.tree(successor.cluster)[successor.account].place
        words = (
            f"{place}: the new account {successor.account} gets most members of {old.account}, but none of its usage"
        )
        mistyped[old] = diluted[successor] = "slip", f"{words}; check its name"
    liftable |= losses | {key: mistyped[key.of_account] for key in new if key.of_account in mistyped}
    liftable |= _last_of_admins(grown, coordinators, [key for key in keys if key not in firm])
    if len(liftable) <= allowance:
        liftable, too_many, diluted = {}, None, {}
    held = (dict.fromkeys(guarded, too_many) if too_many else {}) | liftable | firm
    risks = bystanders(grown, live.release, set(keys), held.keys())
    return Holds(held | risks.held, too_many, len(liftable), risks.waits, risks.takes_along, diluted)


def _with_ignored_contents(grown: State, going: set[Key]) -> dict[Key, Cause]:
    """Accounts that keep a child or a member, which can only be an ignored one."""
    accounts = {key for key in going if not key.user}
    held: dict[Key, Cause] = {}
    for key in grown.associations if accounts else ():
        if key not in going and (parent := grown.parent(key)) in accounts:
            what = f"member {key.user}" if key.user else f"child {key.account}"
            held.setdefault(parent, ("ignored-contents", f"account {parent.account} has the ignored {what}"))
    return held


def _established(state: State, going: Collection[Key]) -> Iterator[Key]:
    """The associations that the percentages are of."""
    going = set(going)
    return (
        key for key, values in state.associations.items() if key in going or not marks.find(values, Purpose.NEWCOMER)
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
        if key.user and not stays_a_member(site, wanted, key):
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
