"""What jobs have used, as a snapshot holds it. Days are given by their position among the edges."""

import operator
from array import array
from collections.abc import Sequence
from math import inf
from typing import Any

from sacctsync.model.job_usage import Gap, JobUsage, Runaway, Sums
from sacctsync.store.usage_history import history_document, history_from

_LATEST = 32_503_680_000  # the year 3000


def usage_document(usage: JobUsage) -> dict[str, Any]:
    position = {edge: at for at, edge in enumerate(usage.edges)}

    def row(sums: Sums) -> list[Any]:
        seconds = {tres: list(map(round, column)) for tres, column in sums.seconds.items()}
        return [sums.user, sums.qos, [position[day] for day in sums.days], seconds, sums.partition, sums.wckey]

    return {
        "edges": usage.edges,
        "sums": {account: list(map(row, sums)) for account, sums in sorted(usage.sums.items())},
        "gaps": usage.gaps,
        "runaways": usage.runaways,
        "former_parents": usage.former_parents,
        "failure": usage.failure or usage.hidden,
        "history": history_document(usage.history),
    }


def usage_from(stored: dict[str, Any]) -> JobUsage:
    edges = list(array("d", stored["edges"]))
    if not _ascends([0, *edges, _LATEST]):
        raise ValueError("the days of the job usage are out of order")

    def sums(user: str, qos: str, positions: list[int], seconds: dict[str, list[int]], *split: object) -> Sums:
        columns = {tres: array("d", column) for tres, column in seconds.items()}
        is_whole = all(len(column) == len(positions) and 0 <= sum(column) < inf for column in columns.values())
        if not (is_whole and _ascends([-1, *positions, len(edges) - 1])):
            raise ValueError(f"the job usage of {user} does not match its days")
        partition, wckey = (None if name is None else str(name) for name in split or (None, None))  # 0.2.0 has none
        return Sums(str(user), str(qos), array("d", [edges[at] for at in positions]), columns, partition, wckey)

    return JobUsage(
        edges,
        {account: [sums(*row) for row in rows] for account, rows in stored["sums"].items()},
        tuple(Gap(float(start), float(end), str(cause)) for start, end, cause in stored["gaps"]),
        tuple(Runaway(str(job[0]), str(job[1]), str(job[2]), *map(float, job[3:])) for job in stored["runaways"]),
        {account: str(parent) for account, parent in stored["former_parents"].items()},
        str(stored["failure"]),
        history=history_from(stored.get("history", {})),  # 0.2.0 stored none
    )


def _ascends(numbers: Sequence[float]) -> bool:
    return all(map(operator.lt, numbers, numbers[1:]))
