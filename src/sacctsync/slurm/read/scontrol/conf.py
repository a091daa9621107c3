"""Reads the few settings of `scontrol show config` that decide what usage does."""

import re

from sacctsync.model import units
from sacctsync.model.controller import SlurmConf

_SETTING = re.compile(r"^(\w+) *= *(.*?) *$", re.MULTILINE)


def settings_of(text: str) -> dict[str, str]:
    return dict(_SETTING.findall(text))


def takes_ids_from_clients(text: str) -> bool:
    """Then the controller learns a user's uid only from their first request."""
    return "use_client_ids" in settings_of(text).get("AuthInfo", "")


def parse_conf(text: str) -> tuple[SlurmConf, tuple[str, ...]]:
    """The settings, and what could not be read."""
    settings = settings_of(text)
    enforce = tuple(settings.get("AccountingStorageEnforce", "none").lower().split(","))
    if settings.get("PriorityType") == "priority/basic":  # it counts usage, and neither decays nor resets it
        return SlurmConf(half_life=0, calc_period=0, enforce=enforce), ()
    unreadable = []

    def seconds(key: str) -> int | None:
        try:
            return units.parse_time(settings.get(key, ""))
        except ValueError:
            unreadable.append(f"cannot read {key}={settings.get(key, '')[:100]!r} in scontrol show config")
            return None

    reset = settings.get("PriorityUsageResetPeriod", "none").lower()
    return SlurmConf(seconds("PriorityDecayHalfLife"), seconds("PriorityCalcPeriod"), reset, enforce), tuple(unreadable)
