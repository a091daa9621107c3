"""Reads what slurm.conf and the administrators set up: settings, partitions and reservations."""

import re
from collections.abc import Iterator

from sacctsync.model import units
from sacctsync.model.controller import NO_TIME_LIMIT, Partition, Reservation, SlurmConf

_SETTING = re.compile(r"^(\w+) *= *(.*?) *$", re.MULTILINE)


def settings_of(text: str) -> dict[str, str]:
    return dict(_SETTING.findall(text))


def takes_ids_from_clients(text: str) -> bool:
    """Then the controller learns a user's uid only from their first request."""
    return "use_client_ids" in settings_of(text).get("AuthInfo", "")


def counts_memory(text: str) -> bool:
    return "memory" in settings_of(text).get("SelectTypeParameters", "").lower()


def parse_conf(text: str) -> tuple[SlurmConf, tuple[str, ...]]:
    """The settings, and what could not be read."""
    settings = settings_of(text)
    enforce = tuple(settings.get("AccountingStorageEnforce", "none").lower().split(","))
    stops_at_limit = "assoc_limit_stop" in settings.get("SchedulerParameters", "").lower()
    hides_usage = "usage" in settings.get("PrivateData", "").lower()
    if settings.get("PriorityType") == "priority/basic":  # it neither counts, decays nor resets usage
        return SlurmConf(0, 0, "none", enforce, stops_at_limit, hides_usage), ()
    unreadable = []

    def seconds(key: str) -> int | None:
        try:
            return units.parse_time(settings.get(key, ""))
        except ValueError:
            unreadable.append(f"cannot read {key}={settings.get(key, '')[:100]!r} in scontrol show config")
            return None

    reset = settings.get("PriorityUsageResetPeriod", "none").lower()
    half_life, calc_period = seconds("PriorityDecayHalfLife"), seconds("PriorityCalcPeriod")
    return SlurmConf(half_life, calc_period, reset, enforce, stops_at_limit, hides_usage), tuple(unreadable)


def parse_partitions(text: str) -> tuple[Partition, ...]:
    return tuple(
        Partition(
            pairs["PartitionName"].lower(),
            "".join(_names(pairs, "QoS")),
            _names(pairs, "AllowQos", "DenyQos"),
            _names(pairs, "AllowAccounts"),
            _names(pairs, "DenyAccounts"),
            max_time=_minutes(pairs.get("MaxTime", "")),
            default_time=_default_time(pairs.get("DefaultTime", "")),
            denied_qos=_names(pairs, "DenyQos"),
            nodes=pairs.get("Nodes", "").removeprefix("(null)"),
        )
        for pairs in _records(text, "PartitionName")
    )


def _default_time(text: str) -> int | None:
    return NO_TIME_LIMIT if text == "UNLIMITED" else _minutes(text)


def _minutes(text: str) -> int | None:
    try:
        return units.parse_time(text) // 60
    except ValueError:
        return None  # NONE or UNLIMITED


def parse_reservations(text: str) -> tuple[Reservation, ...]:
    return tuple(map(_reservation, _records(text, "ReservationName")))


def _reservation(pairs: dict[str, str]) -> Reservation:
    def denied(key: str) -> tuple[str, ...]:
        return tuple(sorted(name[1:].lower() for name in pairs.get(key, "").split(",") if name.startswith("-")))

    start = pairs.get("StartTime", "")
    return Reservation(
        name=pairs["ReservationName"],
        accounts=_names(pairs, "Accounts"),
        users=_names(pairs, "Users"),
        qos=_names(pairs, "QOS"),
        licenses=",".join(_names(pairs, "Licenses")),
        denied_accounts=denied("Accounts"),
        denied_users=denied("Users"),
        start=int(start) if start.isdigit() else 0,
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
