"""What each account's contacts are to be told by now. Whoever sends it knows what they were told before."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sacctsync.allocations import words
from sacctsync.allocations.above import LimitAbove, limits_above
from sacctsync.allocations.balance import Balance
from sacctsync.allocations.endings import Ending, endings
from sacctsync.config.site import Site
from sacctsync.model.state import Key


class Letter(NamedTuple):
    to: tuple[str, ...]
    subject: str
    paragraphs: tuple[str, ...]
    topic: str  # the same in every run of one period
    level: float  # it is news only to someone who has not yet heard of this level, or a higher one, on its topic
    expires: datetime | None  # after which the topic cannot come up again


def letters(site: Site, clusters: tuple[str, ...], balances: Mapping[Key, Balance]) -> Iterator[Letter]:
    now = site.now.time
    for key, balance in balances.items():
        if contact := site.tree(key.cluster)[key.account].contact:
            above = limits_above(balance.tres, _balances_above(key, site, balances), now)
            yield from _about_use(key, balance, above, contact, now)
    for key, ending in endings(site, clusters).items():
        contact = site.tree(key.cluster)[key.account].contact
        if contact and ending.is_near(now):
            yield _about_the_end(key.account, ending, contact)


def _balances_above(key: Key, site: Site, balances: Mapping[Key, Balance]) -> dict[str, Balance]:
    tree, found = site.tree(key.cluster), {}
    parent = tree[key.account].parent
    while parent is not None and parent in tree:
        if balance := balances.get(Key(key.cluster, parent)):
            found[parent] = balance
        parent = tree[parent].parent
    return found


def _about_the_end(account: str, ending: Ending, contact: tuple[str, ...]) -> Letter:
    paragraphs = (
        f"The Slurm account {account} ends on {ending.until}.",
        "After that it takes no new jobs, and its queued jobs do not start. Running jobs finish.",
        "If you need it for longer, please ask the cluster's administrators before then.",
    )
    topic = f"end {account} {_stamp(ending.time)}"  # one message, however many clusters have the account
    return Letter(contact, f"Account {account} ends on {ending.until}", paragraphs, topic, 100, ending.time)


def _about_use(
    key: Key, balance: Balance, above: Sequence[LimitAbove], contact: tuple[str, ...], now: datetime
) -> Iterator[Letter]:
    """One letter for each TRES whose use has reached a `warn` level."""
    if not balance.period:
        return
    currency, cluster, whose = balance.allocation.currency, key.cluster, f"{key.account} on {key.cluster}"
    if balance.allocation.pooled:  # one message, however many clusters have the account
        cluster, whose = "*", key.account
    for tres, amounts in balance.tres.items():
        level = balance.level(tres)
        if not amounts.used or not level:
            continue
        if not amounts.is_used_up:
            outlook = f"That leaves {words.leaves(tres, amounts, now, currency)}."
        elif balance.allocation.stops:
            outlook = "Nothing is left. Jobs that need more of it stay in the queue."
        else:
            outlook = f"Nothing is left. {words.sentence(words.when_used_up(balance.allocation))}"
        use = (
            f"The Slurm account {whose} has an allocation of {words.amount(tres, amounts.total, currency)} "
            f"for the period that began on {words.start(balance.period.start, now)}. "
            f"It has used {words.hours(tres, amounts.used, currency)}."
        )
        paragraphs = (
            use,
            f"{outlook} {words.sentence(words.renewal(balance, tres, now))}",
            *(words.sentence(limit.message) for limit in above if limit.may_cut_short(tres)),
            f"To see who used what, run: sacctsync usage {key.account}",
        )
        subject = f"Account {whose} has used {int(amounts.percent)}% of its {tres} allocation"
        # Each new grant starts the levels afresh.
        since = max([balance.period.start, *(entry.period.start for entry in amounts.entries)])
        topic = f"use {cluster} {key.account} {tres} {_stamp(since)}"
        yield Letter(contact, subject, paragraphs, topic, level, balance.period.end)


def _stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
