"""What the history holds of a run that wrote."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sacctsync.errors import SyncError
from sacctsync.model.change import Change, Names, subject_named
from sacctsync.store.files import create_for_owner

Fate = Literal["made", "not made", "not enforced", "deferred", "unknown"]


class Recorded(NamedTuple):
    change: Change  # a removal's fields hold the values that went with it
    outcome: Fate


class PastRun(NamedTuple):
    id: str
    started: str  # ISO 8601, in UTC
    ended: str | None
    who: str
    host: str
    command: str
    commit: str | None
    dirty: bool
    outcome: str  # applied, failed, interrupted or unfinished
    message: str
    changes: tuple[Recorded, ...] = ()


FILE = "history.db"
FORMAT = 1
_APPLICATION_ID = 0x53414353  # "SACS"
_PATIENCE = 30  # seconds to wait for a reader

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, started TEXT NOT NULL, ended TEXT, who TEXT NOT NULL,
    host TEXT NOT NULL, command TEXT NOT NULL, git_commit TEXT, dirty INTEGER NOT NULL, outcome TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE TABLE changes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL, action TEXT NOT NULL,
    kind TEXT NOT NULL, cluster TEXT NOT NULL, account TEXT NOT NULL, user TEXT NOT NULL, partition TEXT NOT NULL,
    qos TEXT NOT NULL, fields TEXT NOT NULL, why TEXT NOT NULL, outcome TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def timestamp(seconds_ago: int = 0) -> str:
    seconds = max(0, int(datetime.now(UTC).timestamp()) - seconds_ago)
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def open_run(state_dir: Path, run: PastRun, keep: int) -> int:
    """Store a run that is about to write, drop those older than `keep` seconds, and return its number."""
    with _database(state_dir / FILE, "write") as database:
        if keep:
            database.execute("DELETE FROM runs WHERE started < ?", (timestamp(keep),))
        number = database.execute("INSERT INTO runs VALUES (NULL,?,?,?,?,?,?,?,?,?,?)", run[:-1]).lastrowid or 0
        _store(database, number, run.changes)
        return number


def close_run(state_dir: Path, number: int, outcome: str, message: str, changes: Sequence[Recorded]) -> None:
    with _database(state_dir / FILE, "write") as database:
        database.execute(
            "UPDATE runs SET ended = ?, outcome = ?, message = ? WHERE number = ?",
            (timestamp(), outcome, message, number),
        )
        _store(database, number, changes)


def read_runs(state_dir: Path, accounts: set[str], users: set[str], limit: int) -> list[PastRun]:
    """The newest runs that concern these names, with only the changes that do. A `limit` of 0 means all."""
    path = state_dir / FILE
    if not path.exists():
        return []
    runs = []
    with _database(path, "read") as database:
        rows = [] if _is_blank(database) else database.execute("SELECT * FROM runs ORDER BY number DESC").fetchall()
        for number, *columns in rows:
            stored = database.execute("SELECT * FROM changes WHERE run = ? ORDER BY position", (number,)).fetchall()
            changes = tuple(item for row in stored if _concerns((item := _recorded(*row[2:])).change, accounts, users))
            if changes:
                run = PastRun(*columns)
                runs.append(run._replace(dirty=bool(run.dirty), changes=changes))
                if len(runs) == limit:
                    break
    return runs


@contextlib.contextmanager
def _database(path: Path, purpose: str) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        if purpose == "write":
            create_for_owner(path)
        uri = f"{path.absolute().as_uri()}?mode=rw"  # SQLite opens a write-protected file for reading
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=_PATIENCE)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            if not _is_blank(database):
                _check_format(database)
            elif purpose == "write":
                database.executescript(_SCHEMA)
            with database:
                yield database
    except (sqlite3.Error, OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SyncError(f"cannot {purpose} the history {path}: {cause}") from error


def _is_blank(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _check_format(database: sqlite3.Connection) -> None:
    application, version = (database.execute(f"PRAGMA {n}").fetchone()[0] for n in ("application_id", "user_version"))
    if application != _APPLICATION_ID:
        raise ValueError("it is another program's database")
    if version > FORMAT:
        raise ValueError(f"it has format {version}, from a newer sacctsync; this one knows {FORMAT}")


def _store(database: sqlite3.Connection, number: int, changes: Sequence[Recorded]) -> None:
    database.executemany(
        "INSERT OR REPLACE INTO changes VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
        (
            (number, position, c.action, c.subject.kind, *c.names, _fields_text(c.fields), c.why, outcome)
            for position, (c, outcome) in enumerate(changes)
        ),
    )


def _fields_text(fields: Mapping[str, tuple[Any, Any]]) -> str:
    return json.dumps({name: {"from": old, "to": new} for name, (old, new) in fields.items()})


def _recorded(action: Any, kind: Any, *columns: Any) -> Recorded:
    *names, text, why, outcome = columns

    def value(stored: Any) -> Any:
        return tuple(stored) if isinstance(stored, list) else stored

    fields = {name: (value(pair["from"]), value(pair["to"])) for name, pair in json.loads(text).items()}
    return Recorded(Change(action, subject_named(kind, Names(*names)), fields, why), outcome)


def _concerns(change: Change, accounts: set[str], users: set[str]) -> bool:
    old, new = change.fields.get("coordinators", ((), ()))
    its_accounts = {change.names.account, *change.fields.get("defaultaccount", ())}
    its_users = {change.names.user, *change.fields.get("name", ()), *set(old or ()).symmetric_difference(new or ())}
    return bool((not accounts or accounts & its_accounts) and (not users or users & its_users))
