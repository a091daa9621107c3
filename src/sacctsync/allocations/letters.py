"""What each account's contacts are to be told by now. Whoever sends it knows what they were told before."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance
from sacctsync.allocations.endings import endings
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
            yield from _of_balance(key, balance, contact, now)
    for key, ending in endings(site, clusters).items():
        if (contact := site.tree(key.cluster)[key.account].contact) and ending.is_near(now):
            paragraphs = (
                f"The Slurm account {key.account} ends on {ending.until}.",
                "After that it takes no new jobs, and its queued jobs do not start. Running jobs finish.",
                "If you need it for longer, please ask the cluster's administrators before then.",
            )
            topic = f"end {key.account} {_stamp(ending.time)}"  # one message, however many clusters have the account
            yield Letter(contact, f"Account {key.account} ends on {ending.until}", paragraphs, topic, 100, ending.time)


def _of_balance(key: Key, balance: Balance, contact: tuple[str, ...], now: datetime) -> Iterator[Letter]:
    for tres, amounts in balance.tres.items():
        if not (balance.period and amounts.used and (level := balance.level(tres))):
            continue
        if not amounts.is_used_up:
            outlook = f"That leaves {words.leaves(tres, amounts, now)}."
        elif balance.allocation.stops:
            outlook = "Nothing is left. Jobs that need more of it stay in the queue."
        else:
            outlook = "Nothing is left. Jobs still start."
        renewal = words.renewal(balance, now)
        use = (
            f"The Slurm account {key.account} on {key.cluster} has an allocation of {words.hours(tres, amounts.total)} "
            f"of {tres} for the period that began on {words.start(balance.period.start, now)}. "
            f"It has used {words.hours(tres, amounts.used)}."
        )
        paragraphs = (
            use,
            f"{outlook} {renewal[0].upper()}{renewal[1:]}.",
            f"To see who used what, run: sacctsync usage {key.account}",
        )
        subject = f"Account {key.account} on {key.cluster} has used {int(amounts.percent)}% of its {tres} allocation"
        topic = f"use {key.cluster} {key.account} {tres} {_stamp(balance.period.start)}"
        yield Letter(contact, subject, paragraphs, topic, level, balance.period.end)


def _stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
