"""What a status can find. The codes are stable: people alert on them, and docs/status.md explains each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sacctsync.model.names import some
from sacctsync.model.state import Key

# Worst first.
CODES = {
    "controller-down": "error",
    "association-missing": "error",
    "association-leftover": "error",
    "limit-stale": "error",
    "user-without-uid": "error",
    "no-wckey": "error",
    "undeclared-zero": "error",
    "quota-used-up": "error",
    "allocation-used-up": "error",
    "allocation-unknown": "error",
    "buffer-limit-reached": "error",
    "drained-over-limit": "error",
    "controller-absent": "warning",
    "unreadable": "warning",
    "limits-not-enforced": "warning",
    "no-default-time": "warning",
    "partition-blocked": "warning",
    "reservation-unusable": "warning",
    "quota-not-counted": "warning",
    "group-failed": "warning",
    "admin-undeclared": "warning",
    "stray-role": "warning",
    "association-not-applied": "warning",
    "limit-not-applied": "warning",
    "half-life-differs": "warning",
    "quota-nearly-used": "warning",
    "allocation-nearly-used": "warning",
    "account-ending": "warning",
    "limit-over-capacity": "warning",
    "drained-at-limit": "warning",
    "node-drained": "warning",
    "tres-drained": "warning",
    "max-drained-ignored": "warning",
    "max-drained-differs": "warning",
    "buffer-limit-near": "warning",
    "buffer-unwanted": "warning",
    "association-blocked": "info",
    "quota-zero": "info",
    "allocation-inactive": "info",
    "max-drained-unsupported": "info",
}
_RANKS = {code: rank for rank, code in enumerate(CODES)}


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str = field(init=False)
    message: str
    cluster: str = ""
    account: str = ""
    user: str = ""
    partition: str = ""
    qos: str = ""
    tres: str = ""
    nodes: tuple[str, ...] = ()
    fact: str = field(default="", metadata={"json": False})  # the message without the user or account that it is about

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", CODES[self.code])

    @property
    def rank(self) -> tuple[Any, ...]:
        return _RANKS[self.code], self.cluster, self.account, self.user, self.qos, self.nodes, self.message

    def for_users(self, users: Sequence[str]) -> "Finding":
        """The same finding, said of several users at once."""
        account = f" in {self.account}" if self.account else ""
        partition = f" (partition {self.partition})" if self.partition else ""
        return replace(self, message=f"{some('user', users)}{account}{partition}: {self.fact}")


def about(key: Key, code: str, fact: str, tres: str = "") -> Finding:
    """A finding about an association."""
    return Finding(code, f"{key}: {fact}", *key, tres=tres, fact=fact)


def about_user(user: str, code: str, fact: str, cluster: str = "") -> Finding:
    return Finding(code, f"user {user}: {fact}", cluster, user=user, fact=fact)
