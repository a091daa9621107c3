"""Parses `scontrol -o show partition` and `show reservation`, for the names that they hold."""

import re
from collections.abc import Iterator

from sacctsync.model.controller import Partition, Reservation


def parse_partitions(text: str) -> tuple[Partition, ...]:
    return tuple(
        Partition(
            pairs["PartitionName"].lower(),
            "".join(_names(pairs, "QoS")),
            _names(pairs, "AllowQos", "DenyQos"),
            _names(pairs, "AllowAccounts"),
            _names(pairs, "DenyAccounts"),
        )
        for pairs in _records(text, "PartitionName")
    )


def parse_reservations(text: str) -> tuple[Reservation, ...]:
    return tuple(
        Reservation(pairs["ReservationName"], *(_names(pairs, key) for key in ("Accounts", "Users", "QOS")))
        for pairs in _records(text, "ReservationName")
    )


def _records(text: str, first_key: str) -> Iterator[dict[str, str]]:
    for line in text.splitlines():
        if line.startswith(f"{first_key}="):
            # A value runs to the next key, since names can hold spaces. A comment comes last, and overrides nothing.
            yield dict(reversed(re.findall(r"(\w+)=(.*?)(?= +\w+=| *$)", line)))


def _names(pairs: dict[str, str], *keys: str) -> tuple[str, ...]:
    lists = (pairs.get(key, "") for key in keys)
    names = {name.lstrip("-") for text in lists if text not in {"ALL", "N/A", "(null)"} for name in text.split(",")}
    return tuple(sorted(name.lower() for name in names if name))
