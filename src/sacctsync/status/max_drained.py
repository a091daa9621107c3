"""MaxDrainedTres, read as Slurm 26.11 reads it."""

from typing import NamedTuple

from sacctsync.model.units import parse_size

_LARGEST = 2**64 - 3  # the two above mean "not set" and "infinite"


class MaxDrained(NamedTuple):
    limits: dict[str, int]
    ignored: dict[str, str]  # each entry that sets no limit, with the cause


def parse_max_drained(text: str) -> MaxDrained:
    found = MaxDrained({}, {})
    seen = set()
    for entry in filter(None, map(str.strip, text.split(","))):
        name, _, count = entry.lower().rpartition(":")
        try:
            if name and name in seen:
                raise ValueError(f"an earlier entry names {name}")
            seen.add(name)
            found.limits[name] = _limit(name, count)
        except ValueError as error:
            found.ignored[entry] = str(error)
    return found


def _limit(name: str, count: str) -> int:
    if not name or not count:
        raise ValueError("an entry is NAME:COUNT")
    if count.endswith("%"):
        raise ValueError("there are no percentages")
    if name in {"cpu", "mem"}:
        if not (count.isascii() and count.isdigit()):
            raise ValueError(f"{name} takes a plain number of {'MiB' if name == 'mem' else 'threads'}")
    elif not name.startswith("gres/") or name == "gres/":
        raise ValueError("the names are cpu, mem and gres/NAME")
    try:
        limit = parse_size(count)
    except ValueError:
        raise ValueError(f"{count!r} is not a count") from None
    if limit > _LARGEST:
        raise ValueError("the count is too large")
    return limit
