"""What a plan means for the work on a cluster."""

from typing import Literal, NamedTuple

from sacctsync.model.state import Key

# Worst first.
Code = Literal[
    "quota-below-usage",
    "job-cut-short",
    "job-stranded",
    "job-may-be-stranded",
    "running-over-limit",
    "usage-erased",
    "share-shift",
]


class Share(NamedTuple):
    """An account's NormShares in sshare, from 0 to 1."""

    fair_tree: float  # its part among its siblings
    classic: float  # its part of the whole cluster


class Impact(NamedTuple):
    code: Code
    key: Key  # the association that holds the limit or the share; only a cluster where a QOS holds it
    message: str
    qos: str = ""
    field: str = ""
    tres: str = ""
    limit: int | None = None
    used: float | None = None
    jobs: tuple[str, ...] = ()
    shares: tuple[Share | None, Share | None] = (None, None)  # before and after; None where the account is not
