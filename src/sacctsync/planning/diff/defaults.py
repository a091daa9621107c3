"""Each user's default account on each cluster."""

from collections.abc import Collection, Iterable

from sacctsync.config.site import Site
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, DefaultAccount
from sacctsync.model.live import Live
from sacctsync.model.plan import Notice, Part
from sacctsync.model.state import Key, State
from sacctsync.planning.wanted import Wanted


def settle_defaults(
    site: Site,
    wanted: Wanted,
    live: Live,
    after: State,
    leaving: Iterable[Key],
    closed: Collection[Key],
    *,
    frozen: bool,
) -> tuple[dict[tuple[str, str], str], Part]:
    """Every default as the plan leaves it, and the changes. A user who is new to a cluster comes with theirs.

    `closed` associations remain but take no jobs. If `frozen`, no default that still works is changed.
    """
    ours = {(key.cluster, key.user) for keys in (wanted.sources, leaving, closed) for key in keys if key.user}
    ours.update(wanted.state.defaults)
    open_accounts: dict[tuple[str, str], list[str]] = {}
    closed_accounts: dict[tuple[str, str], list[str]] = {}
    for key in after.associations:
        if key.user and (who := (key.cluster, key.user)) in ours:
            (closed_accounts if key in closed else open_accounts).setdefault(who, []).append(key.account)
    known = {(key.cluster, key.user) for key in live.state.associations}

    defaults = {who: account for who, account in live.state.defaults.items() if who not in ours}
    changes, honoured = [], set()
    successors = {cluster: site.successors(cluster) for cluster in wanted.clusters}
    wanted_closed = {key[:3] for key in closed if key in wanted.sources}
    for who, accounts in (closed_accounts | open_accounts).items():
        (cluster, user), declared, old = who, wanted.state.defaults.get(who), live.state.defaults.get(who)
        if declared in accounts or declared in closed_accounts.get(who, ()):
            honoured.add((user, declared))
        if len(accounts) == 1 and not (old or declared or live.slurmdbd.allows_no_default):
            new, why = accounts[0], "has none"
        elif declared and declared in accounts and not (frozen and old in accounts):
            new, why = declared, "declared in the users file"
        elif old and old in accounts:
            new, why = old, ""
        elif (successor := successors.get(cluster, {}).get(declared or old or "")) in accounts:
            new, why = str(successor), f"{declared or old} is now {successor}"
        elif live.slurmdbd.allows_no_default and not old:
            continue
        else:
            unpriced = [account for account in accounts if not _is_priced(site, after, Key(cluster, account))]
            if not unpriced and old and (cluster, old, user) in wanted_closed:
                defaults[who] = old  # a job that names no account is refused rather than billed
                continue
            new = default_by_rule(after, cluster, unpriced or accounts)
            lost = f"{old} is closed" if (cluster, old, user) in wanted_closed else f"leaves {old}"
            among = " of those without prices" if 0 < len(unpriced) < len(accounts) else ""
            why = f"{lost}; {new} has the highest share{among}" if old else "has none"
        defaults[who] = new
        if new != old and who in known:
            changes.append(Change("modify", DefaultAccount(*who), {"defaultaccount": (old, new)}, stated(why)))
    declared_pairs = {(who[1], account) for who, account in wanted.state.defaults.items() if who in open_accounts}
    warnings = tuple(
        Notice(f"{user} is not in {account}, so it cannot be their default account")
        for user, account in sorted(declared_pairs - honoured)
    )
    return defaults, Part(changes=tuple(changes), warnings=warnings)


def _is_priced(site: Site, state: State, key: Key) -> bool:
    if not site.settings.prices:
        return False
    tree = site.tree(key.cluster)
    return any(link.account in tree and tree[link.account].prices for link in state.lineage(key))


def default_by_rule(state: State, cluster: str, accounts: Iterable[str]) -> str:
    return min(accounts, key=lambda account: (-_share(state, Key(cluster, account)), account))


def _share(state: State, key: Key) -> int:
    shares = (state.associations.get(link, {}).get("share", 1) for link in state.lineage(key))
    return next((share for share in shares if share != "parent"), 1)
