"""Guards on how much would go. Each is given the removals that no earlier run has approved."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sacctsync.model.names import counted
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Obstacle
from sacctsync.model.state import Key
from sacctsync.planning.diff.leavers import stays_a_member
from sacctsync.planning.guards.case import Case, Holds

# Below this many removals a percentage says nothing: one leaver is half of a lab of two.
PERCENTAGES_FROM = 10


def too_many(case: Case, new: Sequence[Key]) -> Obstacle | None:
    guards = case.site.settings.guards
    if len(new) > guards.max_removals:
        amount = f"{len(new):,} associations would go or be closed" if case.orphaned else counted(len(new), "removal")
        return Obstacle(Code.TOO_MANY, f"{amount}, over guards.max_removals ({guards.max_removals})")
    for cluster, count in Counter(key.cluster for key in new).items():
        if count < PERCENTAGES_FROM:
            continue
        size = sum(key.cluster == cluster for key in _established(case, new))
        if size and count * 100 > size * guards.max_removal_percent:
            limit = f"guards.max_removal_percent ({guards.max_removal_percent:g}%)"
            fate = "go or be closed" if case.orphaned else "go"
            return Obstacle(
                Code.TOO_MANY, f"{count:,} of {size:,} associations on {cluster} would {fate}, over {limit}"
            )
    return None


def empty_group(case: Case, new: Sequence[Key]) -> Holds:
    emptied = case.wanted.emptied
    return {
        k: Obstacle(Code.EMPTY_GROUP, emptied[k.of_account]) for k in _leavers(case, new) if k.of_account in emptied
    }


def account_loss(case: Case, new: Sequence[Key]) -> Holds:
    leavers = [key for key in _leavers(case, new) if key.of_account not in case.wanted.emptied]
    counts = {account: count for account, count in _people(leavers).items() if count >= PERCENTAGES_FROM}
    if not counts:
        return {}
    sizes, limit = _people(_established(case, new)), case.site.settings.guards.max_account_percent
    words = "{:,} of {:,} members would leave, over guards.max_account_percent ({:g}%)"
    causes = {
        account: Obstacle(Code.ACCOUNT_LOSS, words.format(count, sizes[account], limit))
        for account, count in counts.items()
        if count * 100 > sizes[account] * limit
    }
    return {key: causes[key[:2]] for key in leavers if key[:2] in causes}


def _leavers(case: Case, removals: Iterable[Key]) -> list[Key]:
    return [key for key in removals if key.user and not stays_a_member(case.site, case.wanted, key)]


def _people(keys: Iterable[Key]) -> Counter[tuple[str, str]]:
    """By cluster and account. Someone with several partitions counts once."""
    return Counter(member[:2] for member in {key[:3] for key in keys if key.user})


def _established(case: Case, going: Iterable[Key]) -> list[Key]:
    """The associations that the percentages are of. Coordinators' count only in accounts that lose some of them."""
    made, going = case.wanted.delegation.made, set(going)
    losing = {key.of_account for key in going if key in made}
    uncounted = {key for key in made if key.of_account not in losing}
    uncounted |= set(case.live.decoded.associations_with(Kind.NEWCOMER)) - going
    return [key for key in case.live.state.associations if key not in uncounted]
