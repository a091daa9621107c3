"""What a status can find. The codes are stable: people alert on them, and docs/status.md explains each."""

from dataclasses import dataclass, field
from typing import Any

from sacctsync.model.state import Key

# Worst first.
CODES = {
    "controller-down": "error",
    "association-missing": "error",
    "association-leftover": "error",
    "limit-stale": "error",
    "user-without-uid": "error",
    "quota-used-up": "error",
    "buffer-limit-reached": "error",
    "drained-over-limit": "error",
    "controller-absent": "warning",
    "unreadable": "warning",
    "limits-not-enforced": "warning",
    "group-failed": "warning",
    "admin-undeclared": "warning",
    "stray-role": "warning",
    "association-not-applied": "warning",
    "limit-not-applied": "warning",
    "half-life-differs": "warning",
    "quota-nearly-used": "warning",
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", CODES[self.code])

    @property
    def rank(self) -> tuple[Any, ...]:
        return _RANKS[self.code], self.cluster, self.account, self.user, self.qos, self.nodes, self.message


def about(key: Key, code: str, message: str, tres: str = "") -> Finding:
    """A finding about an association."""
    return Finding(code, f"{key}: {message}", *key, tres=tres)
