"""Reads the log's rows, and the tables that give its ids their names, in one call."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sacctsync.errors import SlurmError
from sacctsync.model.edits import LogRow
from sacctsync.model.names import is_name
from sacctsync.model.state import Key
from sacctsync.slurm.client import Slurm
from sacctsync.syntax import tables
from sacctsync.syntax.commands import for_names

_MOST_LISTINGS = 5
_HEADINGS = (
    "ID|Type|Name",
    "ID|Name",
    "ID|Cluster|Account|User|Partition",
    "ID|Time|Action|Actor|Cluster|Where|Action|Info|Action",
)
# The action fences the free text in. It has capitals and Slurm stores none in text, so no comment can pass for a row.
_ROW = re.compile(r"(\d+)\|(\d+)\|([^|\n]+)\|([^|\n]*)\|([^|\n]*)\|(.*?)\|\3\|(.*?)\|\3\n", re.DOTALL)
_FORMAT = "format=id,time,action,actor,cluster,where,action%1,info,action%2"
_PROMPT = "sacctmgr: "


class Ids(NamedTuple):
    tres: dict[str, str]
    qos: dict[str, str]
    associations: dict[tuple[str, str], Key]  # by cluster and id


def read_rows(
    slurm: Slurm, since: datetime, accounts: Collection[str] = (), users: Collection[str] = ()
) -> tuple[list[LogRow], Ids]:
    """With `accounts` or `users`, the associations that belong to none of them may get no names."""
    listings = "".join(
        f"show assoc withdeleted woplimits wopinfo{only} format=id,cluster,account,user,partition\n"
        for only in _filters(accounts, users)
    )
    queries = (
        "show tres format=id,type,name\n"
        "show qos withdeleted format=id,name\n"
        f"{listings}"
        f"show txn start=uts{max(int(since.timestamp()), 10**6)} "  # sacctmgr refuses a smaller number
        f"{_FORMAT}\n"
    )
    output = slurm.run("sacctmgr", "-P", stdin=queries, env={"SLURM_TIME_FORMAT": "%s"})
    rest, parts = output.stdout, []
    for heading in (*_HEADINGS[:2], *[_HEADINGS[2]] * listings.count("\n"), _HEADINGS[3]):
        before, found, rest = rest.partition(f"{heading}\n")
        if output.code or not found:
            raise SlurmError(f"sacctmgr failed to show the transaction log: {output._replace(stdout='').complaint}")
        parts.append(before.partition(_PROMPT)[0].lower())
    _, tres, qos, *associations = parts
    return sorted(_rows(rest)), Ids(
        {number: f"{kind}/{name}" if name else kind for number, kind, name in tables.rows(tres, 3)},
        dict(tables.rows(qos, 2)),
        {(names[0], number): Key(*names) for number, *names in tables.rows("".join(associations), 5)},
    )


def _filters(accounts: Collection[str], users: Collection[str]) -> list[str]:
    """One for each listing, since a line is short and its conditions must all hold."""
    if not (accounts or users) or not all(map(is_name, (*accounts, *users))):
        return [""]
    filters = [
        f" {word}={names.removeprefix('name=')}"
        for word, listed in (("account", accounts), ("user", users))
        for [names] in for_names((), sorted(listed))
    ]
    return filters if len(filters) <= _MOST_LISTINGS else [""]


def read_actions(slurm: Slurm, actions: Collection[str]) -> list[LogRow]:
    """All rows with one of these actions, such as "Add QOS", oldest first."""
    words = ("-P", "show", "txn", f"action={','.join(actions)}", _FORMAT)
    output = slurm.run("sacctmgr", *words, env={"SLURM_TIME_FORMAT": "%s"})
    _, found, rest = output.stdout.partition(f"{_HEADINGS[-1]}\n")
    if output.code or not found:
        raise SlurmError(f"sacctmgr failed to show the transaction log: {output._replace(stdout='').complaint}")
    return sorted(_rows(rest))


def _rows(text: str) -> Iterator[LogRow]:
    position = 0
    while match := _ROW.match(text, position):
        number, seconds, action, actor, cluster, where, info = match.groups()
        yield LogRow(
            int(number), datetime.fromtimestamp(int(seconds), UTC), action, actor, cluster.lower(), where, info
        )
        position = match.end()
    if rest := text[position:].removeprefix(_PROMPT).strip():
        raise SlurmError(f"sacctmgr printed a row of the transaction log that cannot be read: {rest[:200]!r}")
