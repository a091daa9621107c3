"""A cluster's cache of daily sums: a line of JSON, then the numbers. gzip's checksum shows any damage."""

import gzip
import json
import sys
import zlib
from array import array
from bisect import bisect_left
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sacctsync.log import logger
from sacctsync.model.daily_sums import DailySums, Payer, Series, Unfinished
from sacctsync.store.files import give_to_owner, replacing

_FORMAT = [2, sys.byteorder]
_UNSPLIT_FORMAT = [1, sys.byteorder]  # of 0.2.0, without partitions and WCKeys


def cache_path(state_dir: Path, cluster: str) -> Path:
    return state_dir / f"usage-{quote(cluster, safe='')}.cache"


def load_sums(path: Path) -> DailySums:
    """Empty if the file is missing, someone else's, damaged or of another format."""
    try:
        with gzip.open(path) as stream:
            index = json.loads(stream.readline())
            if index["format"] not in (_FORMAT, _UNSPLIT_FORMAT):
                return DailySums()
            numbers = array("d", stream.read())
        return _sums(index, numbers)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return DailySums()
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        logger().warning(f"{path} is damaged ({error}), so the job records are read again")
        return DailySums()


def _sums(index: dict[str, Any], numbers: "array[float]") -> DailySums:
    series, position = {}, 0
    for payer, count, tres in index["series"]:
        starts, seconds = numbers[position : position + count], {}
        for name in tres:
            position += count
            seconds[sys.intern(name)] = numbers[position : position + count]
        position += count
        series[Payer(*payer)] = Series(starts, seconds)
    if position != len(numbers):
        raise ValueError("its numbers do not match its index")
    unfinished = {key: Unfinished(*job) for key, job in index["unfinished"].items()}
    days = {(start, end) for start, end in index["days"]}
    to_split = {(start, end) for start, end in index.get("to_split", days)}
    return DailySums(days, series, unfinished, dict(index["parents"]), index["latest_end"], to_split)


def save_sums(path: Path, sums: DailySums) -> None:
    """Stores the final days. Only the folder's owner may read them, since PrivateData may hide who used what."""
    end = max((end for _, end in sums.days), default=0)
    kept = [(payer, series, count) for payer, series in sums.series.items() if (count := bisect_left(series.days, end))]
    index = {
        "format": _FORMAT,
        "days": sorted(sums.days),
        "to_split": sorted(sums.to_split),
        "unfinished": sums.unfinished,
        "parents": sums.parents,
        "latest_end": sums.latest_end,
        "series": [(payer, count, list(series.seconds)) for payer, series, count in kept],
    }
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    with replacing(path, 0o600) as file, gzip.GzipFile("", "wb", 1, file) as stream:
        give_to_owner(file.fileno(), path.parent)
        stream.write(json.dumps(index).encode() + b"\n")
        for _, series, count in kept:
            stream.write(b"".join(column[:count] for column in (series.days, *series.seconds.values())))
