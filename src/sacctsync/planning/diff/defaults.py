"""Each user's default account on each cluster."""

from collections.abc import Collection, Iterable, Sequence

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
    choice = _Choice(site, wanted, live, after, closed, frozen)
    for who, accounts in (closed_accounts | open_accounts).items():
        declared, old = wanted.state.defaults.get(who), live.state.defaults.get(who)
        if declared in accounts or declared in closed_accounts.get(who, ()):
            honoured.add((who[1], declared))
        new, why = choice.among(accounts, who, declared, old, are_open=who in open_accounts)
        if new is None:
            continue
        defaults[who] = new
        if new != old and who in known:
            changes.append(Change("modify", DefaultAccount(*who), {"defaultaccount": (old, new)}, stated(why)))
    declared_pairs = {(who[1], account) for who, account in wanted.state.defaults.items() if who in open_accounts}
    warnings = tuple(
        Notice(f"{user} is not in {account}, so it cannot be their default account")
        for user, account in sorted(declared_pairs - honoured)
    )
    return defaults, Part(changes=tuple(changes), warnings=warnings)


class _Choice:
    def __init__(
        self, site: Site, wanted: Wanted, live: Live, after: State, closed: Collection[Key], frozen: bool
    ) -> None:
        self._site, self._live, self._after, self._frozen = site, live, after, frozen
        self._successors = {cluster: site.successors(cluster) for cluster in wanted.clusters}
        self._wanted_closed = {key[:3] for key in closed if key in wanted.sources}

    def among(
        self, accounts: Sequence[str], who: tuple[str, str], declared: str | None, old: str | None, *, are_open: bool
    ) -> tuple[str | None, str]:
        """One user's default, and why it changes if it does."""
        if declared in accounts and not (self._frozen and old in accounts):
            return declared, "declared in the users file"
        displaced = self._live.applied.displaced.get(who)
        if (
            displaced
            and displaced.substitute == old
            and displaced.account in accounts
            and are_open
            and not self._frozen
        ):
            return displaced.account, f"{displaced.account} was their default, and takes jobs again"
        if old in accounts:
            return old, ""
        if (successor := self._successors.get(who[0], {}).get(declared or old or "")) in accounts:
            return successor, f"{declared or old} is now {successor}"
        if self._live.slurmdbd.allows_no_default and not old:
            return None, ""
        if len(accounts) == 1 and not old:
            return accounts[0], "has none"
        return self._by_rule(accounts, *who, old)

    def _by_rule(self, accounts: Sequence[str], cluster: str, user: str, old: str | None) -> tuple[str | None, str]:
        unpriced = [name for name in accounts if not _is_priced(self._site, self._after, Key(cluster, name))]
        is_closed = (cluster, old, user) in self._wanted_closed
        if is_closed and not unpriced:
            return old, ""  # a job that names no account is refused rather than billed
        new = default_by_rule(self._after, cluster, unpriced or accounts)
        if not old:
            return new, "has none"
        lost = f"{old} is closed" if is_closed else f"leaves {old}"
        among = " of those without prices" if 0 < len(unpriced) < len(accounts) else ""
        return new, f"{lost}; {new} has the highest share{among}"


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
