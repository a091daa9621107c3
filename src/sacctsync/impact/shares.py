"""How a plan shifts the accounts' normalized shares."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

from sacctsync.model.change import Change, changes_to
from sacctsync.model.names import ROOT
from sacctsync.model.plan import Impact, Plan, Share
from sacctsync.model.state import Key, State

_ROOTS_SHARE = Share(fair_tree=0, classic=1)  # as sshare has it
_NOTHING = Share(0, 0)


def share_shifts(before: State, plan: Plan) -> list[Impact]:
    """The largest shift in an account's part of its cluster comes first."""
    clusters = {change.subject.cluster for change in changes_to(Key, plan.changes) if _can_shift(change)}
    if not clusters:
        return []
    old, new = normalized_shares(before, clusters), normalized_shares(plan.after, clusters)
    pairs = {key: (old.get(key), new.get(key)) for key in old | new}
    shifted = [key for key, (a, b) in pairs.items() if not (a and b and all(map(math.isclose, a, b)))]
    shifted.sort(key=lambda key: (-round(_shift(*pairs[key]), 12), key))
    return [Impact("share-shift", key, f"{key}: {_words(*pairs[key])}", shares=pairs[key]) for key in shifted]


def _shift(old: Share | None, new: Share | None) -> float:
    return abs((new or _NOTHING).classic - (old or _NOTHING).classic)


def _can_shift(change: Change) -> bool:
    # A member competes with the child accounts of their account.
    return change.action != "modify" or "share" in change.fields or "parent" in change.fields


def normalized_shares(state: State, clusters: Collection[str]) -> dict[Key, Share]:
    """Every account's but root's. An account whose share is `parent` hands its children and members up a level."""
    accounts: dict[Key, int | str] = {}
    of_members: Counter[tuple[str, str]] = Counter()
    for key, values in state.associations.items():
        if key.cluster in clusters:
            share = values.get("share", 1)
            if key.user:
                of_members[key[:2]] += 0 if share == "parent" else share
            elif key.account != ROOT:
                accounts[key] = share

    @cache
    def level(key: Key) -> Key:
        """The account among whose children those of this one compete."""
        if accounts.get(key) != "parent":
            return key
        return next((link for link in state.lineage(key) if accounts.get(link) != "parent"), key)

    above = {key: level(state.parent(key) or key) for key in accounts}
    totals: Counter[Key] = Counter()
    for (cluster, account), total in of_members.items():
        totals[level(Key(cluster, account))] += total
    for key, own in accounts.items():
        totals[above[key]] += own if isinstance(own, int) else 0

    shares: dict[Key, Share] = {}
    depth = cache(state.depth)
    for key in sorted(accounts, key=lambda key: depth(above[key])):
        own, parents = accounts[key], shares.get(above[key], _ROOTS_SHARE)
        if isinstance(own, int):
            part = own / totals[above[key]] if own else 0.0
            shares[key] = Share(part, part * parents.classic)
        else:
            shares[key] = parents
    return shares


def shifts_in_brief(shifts: Sequence[Impact]) -> str:
    """Of several, in the order of `share_shifts`."""
    largest = shifts[0]
    whole = _from_and_to(largest.shares or (), "classic")
    return f"{len(shifts):,} shares shift, most that of {largest.key}: {whole} of the cluster"


@lru_cache(maxsize=256)  # thousands of accounts have the same
def _words(*shares: Share | None) -> str:
    whole, among = _from_and_to(shares, "classic"), _from_and_to(shares, "fair_tree")
    return f"{whole} of the cluster" + (f", {among} among its siblings" if among != whole else "")


def _from_and_to(shares: Sequence[Share | None], algorithm: str) -> str:
    return " -> ".join(_percent(getattr(share, algorithm)) if share else "none" for share in shares)


def _percent(part: float) -> str:
    return f"{part:.2%}" if part >= 0.001 or not part else f"{part:.4%}"
