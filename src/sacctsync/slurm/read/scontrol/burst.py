"""Reads `scontrol -v show burst`. Without -v it names no account."""

import re
from typing import NamedTuple

from sacctsync.model.controller import Buffer, Pool
from sacctsync.model.units import parse_size

# A value runs up to the next key, since an account's name may hold spaces.
_PAIR = re.compile(r"(\w+)(?:\[\d+\])?=(.*?)(?= +\w+=| *$)")


class Burst(NamedTuple):
    pools: tuple[Pool, ...]
    buffers: tuple[Buffer, ...]
    unreadable: tuple[str, ...]


def parse_burst(text: str) -> Burst:
    pools, buffers, unreadable = [], [], []
    plugin = ""
    for line in text.split("\n"):
        pairs = {key: "" if value == "(null)" else value for key, value in _PAIR.findall(line)}
        try:
            if line.startswith("Name="):
                plugin = pairs["Name"]
                if pairs.get("DefaultPool") or pairs.get("TotalSpace", "0") != "0":
                    pools.append(_pool(plugin, pairs.get("DefaultPool") or "default", pairs))
            elif line.lstrip().startswith("PoolName["):
                pools.append(_pool(plugin, pairs["PoolName"], pairs))
            elif line.lstrip().startswith(("JobID=", "Name=")):
                # A buffer holds up a removal whatever its size, so it is kept even if that cannot be read.
                buffers.append(_buffer(plugin, pairs, 0))
                buffers[-1] = _buffer(plugin, pairs, parse_size(pairs["Size"]))
        except (KeyError, ValueError):
            unreadable.append(f"cannot read {line.strip()[:200]!r} in scontrol show burst")
    # The default pool may be listed again among the others.
    return Burst(tuple({(pool.plugin, pool.name): pool for pool in pools}.values()), tuple(buffers), tuple(unreadable))


def _pool(plugin: str, name: str, pairs: dict[str, str]) -> Pool:
    sizes = (pairs[key] for key in ("TotalSpace", "FreeSpace", "UsedSpace"))
    return Pool(plugin, name, *(None if size == "INFINITE" else parse_size(size) for size in sizes))


def _buffer(plugin: str, pairs: dict[str, str], size: int) -> Buffer:
    return Buffer(
        name=pairs["JobID"].partition("(")[0] if "JobID" in pairs else pairs["Name"],
        account=pairs.get("Account", "").lower(),
        user=pairs.get("UserID", "").partition("(")[0].lower(),
        partition=pairs.get("Partition", "").lower(),
        plugin=plugin,
        pool=pairs.get("Pool", ""),
        size=size,
        state=pairs.get("State", ""),
    )
