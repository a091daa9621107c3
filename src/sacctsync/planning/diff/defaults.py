"""Each user's default account on each cluster."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sacctsync.model.plan import Change
from sacctsync.model.state import Key, State
from sacctsync.planning.wanted import Wanted


class Defaults(NamedTuple):
    accounts: dict[tuple[str, str], str]  # as in State.defaults
    changes: list[Change]  # none for users who are new to a cluster: their default comes with them
    warnings: list[str]


def settle_defaults(
    wanted: Wanted,
    live: State,
    after: State,
    leaving: Iterable[Key],
    closed: Collection[Key],
    *,
    frozen: bool,
    optional: bool,
) -> Defaults:
    """`closed` associations remain but take no jobs. If `frozen`, no default that still works is changed.

    If a default is `optional`, a user without one gets only a declared one.
    """
    ours = {(key.cluster, key.user) for keys in (wanted.sources, leaving, closed) for key in keys if key.user}
    ours.update(wanted.state.defaults)
    open_accounts: dict[tuple[str, str], list[str]] = {}
    closed_accounts: dict[tuple[str, str], list[str]] = {}
    for key in after.associations:
        if key.user and (who := (key.cluster, key.user)) in ours:
            (closed_accounts if key in closed else open_accounts).setdefault(who, []).append(key.account)
    known = {(key.cluster, key.user) for key in live.associations}

    result = Defaults({who: account for who, account in live.defaults.items() if who not in ours}, [], [])
    honoured = set()
    for who, accounts in (closed_accounts | open_accounts).items():
        (cluster, user), declared, old = who, wanted.state.defaults.get(who), live.defaults.get(who)
        if declared in accounts:
            honoured.add((user, declared))
        if declared and declared in accounts and not (frozen and old in accounts):
            new, why = declared, "declared in the users file"
        elif old and old in accounts:
            new, why = old, ""
        elif optional and not old:
            continue
        else:
            new = default_by_rule(after, cluster, accounts)
            why = f"leaves {old}; {new} has the highest share" if old else "has none"
        result.accounts[who] = new
        if new != old and who in known:
            fields = {"defaultaccount": (old, new)}
            result.changes.append(Change("modify", "default_account", Key(cluster, "", user), fields, why))
    declared_pairs = {(who[1], account) for who, account in wanted.state.defaults.items() if who in open_accounts}
    result.warnings.extend(
        f"{user} is not in {account}, so it cannot be their default account"
        for user, account in sorted(declared_pairs - honoured)
    )
    return result


def default_by_rule(state: State, cluster: str, accounts: Iterable[str]) -> str:
    return min(accounts, key=lambda account: (-_share(state, Key(cluster, account)), account))


def _share(state: State, key: Key) -> int:
    shares = (state.associations.get(link, {}).get("share", 1) for link in state.lineage(key))
    return next((share for share in shares if share != "parent"), 1)
