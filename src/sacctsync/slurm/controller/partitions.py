"""Parses `scontrol -o show partition`."""

import re

from sacctsync.model.controller import Partition


def parse_partitions(text: str) -> tuple[Partition, ...]:
    lines = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in text.lower().splitlines())
    return tuple(_partition(pairs) for pairs in lines if "partitionname" in pairs)


def _partition(pairs: dict[str, str]) -> Partition:
    listed = {name for key in ("allowqos", "denyqos") for name in pairs.get(key, "").split(",")} - {"", "all"}
    qos = pairs.get("qos", "")
    return Partition(pairs["partitionname"], "" if qos == "n/a" else qos, tuple(sorted(listed)))
