"""The history: an SQLite database of the runs that wrote to Slurm, with their changes."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sacctsync.errors import SyncError
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, HandEdit, Names, subject_named
from sacctsync.store.files import create_for_owner
from sacctsync.store.history_filter import Filter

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
_LOCK_TIMEOUT = 30  # seconds to wait for a reader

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
# Release 0.1.0 lacks this table and does not mind it, so the format is still 1.
_HAND_EDITS = """
CREATE TABLE IF NOT EXISTS hand_edits (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL, number INTEGER NOT NULL,
    who TEXT NOT NULL, time TEXT NOT NULL, deed TEXT NOT NULL, fields TEXT NOT NULL, unless TEXT NOT NULL,
    PRIMARY KEY (run, position, number)
) WITHOUT ROWID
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


def read_runs(
    state_dir: Path, asked: Filter, limit: int = 0, *, not_ended_before: datetime | None = None
) -> list[PastRun]:
    """The newest runs that are asked for, with only the changes that are. A `limit` of 0 means all."""
    runs = []
    with _for_reading(state_dir) as database:
        for number, *columns in database.execute("SELECT * FROM runs ORDER BY number DESC").fetchall():
            run = PastRun(*columns)
            if not asked.covers(datetime.fromisoformat(run.started)):
                continue
            if not_ended_before and run.ended and datetime.fromisoformat(run.ended) < not_ended_before:
                continue
            if changes := tuple(item for item in _changes(database, number) if asked.concerns(item.change)):
                runs.append(run._replace(dirty=bool(run.dirty), changes=changes))
                if len(runs) == limit:
                    break
    return runs


def recorded_since(state_dir: Path) -> datetime | None:
    """The start of the oldest run that the history still holds."""
    with _for_reading(state_dir) as database:
        [started] = database.execute("SELECT min(started) FROM runs").fetchone()
        return datetime.fromisoformat(started) if started else None


def end_of_last_run(state_dir: Path, larger_than: int) -> datetime | None:
    """Of the runs that had more than this many changes."""
    query = "SELECT max(ended) FROM runs WHERE EXISTS (SELECT 1 FROM changes WHERE run = number AND position = ?)"
    with _for_reading(state_dir) as database:
        [ended] = database.execute(query, (larger_than,)).fetchone()
        return datetime.fromisoformat(ended) if ended else None


@contextlib.contextmanager
def _for_reading(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """A history that does not exist yet reads as an empty one."""
    if (state_dir / FILE).exists():
        with _database(state_dir / FILE, "read") as database:
            if not _is_blank(database):
                yield database
                return
    with contextlib.closing(sqlite3.connect(":memory:")) as empty:
        yield empty.executescript(_SCHEMA).connection


@contextlib.contextmanager
def _database(path: Path, purpose: str) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        if purpose == "write":
            create_for_owner(path)
        path.open("rb").close()  # SQLite would not say that permission is denied
        uri = f"{path.absolute().as_uri()}?mode=rw"  # SQLite opens a write-protected file for reading
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=_LOCK_TIMEOUT)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            if not _is_blank(database):
                _check_format(database)
            elif purpose == "write":
                database.executescript(_SCHEMA)
            if purpose == "write":
                database.execute(_HAND_EDITS)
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
            (
                number,
                position,
                c.action,
                c.subject.kind,
                *_name_columns(c.names),
                _fields_text(c.fields),
                c.why,
                outcome,
            )
            for position, (c, outcome) in enumerate(changes)
        ),
    )
    database.executemany(
        "INSERT OR REPLACE INTO hand_edits VALUES (?,?,?,?,?,?,?,?)",
        (
            (number, position, edit.number, edit.who, edit.time, edit.deed, json.dumps(edit.fields), edit.unless)
            for position, (change, _) in enumerate(changes)
            for edit in change.hand_edits
        ),
    )


def _changes(database: sqlite3.Connection, number: int) -> Iterator[Recorded]:
    undone: dict[int, list[HandEdit]] = {}
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'hand_edits'").fetchone():
        rows = database.execute("SELECT * FROM hand_edits WHERE run = ? ORDER BY position, number", (number,))
        for _, position, row, who, time, deed, fields, unless in rows:
            undone.setdefault(position, []).append(HandEdit(who, time, deed, tuple(json.loads(fields)), unless, row))
    stored = database.execute("SELECT * FROM changes WHERE run = ? ORDER BY position", (number,)).fetchall()
    return (_recorded(tuple(undone.get(row[1], ())), *row[2:]) for row in stored)


def _name_columns(names: Names) -> tuple[str, ...]:
    """The column `qos` also holds the name of any other kind of object, so the format is still 1."""
    return *names[:4], names.qos or names.name


def _fields_text(fields: Mapping[str, tuple[Any, Any]]) -> str:
    return json.dumps({name: {"from": old, "to": new} for name, (old, new) in fields.items()})


def _recorded(undone: tuple[HandEdit, ...], action: Any, kind: Any, *columns: Any) -> Recorded:
    *names, text, why, outcome = columns

    def value(stored: Any) -> Any:
        return tuple(stored) if isinstance(stored, list) else stored

    fields = {name: (value(pair["from"]), value(pair["to"])) for name, pair in json.loads(text).items()}
    subject = subject_named(kind, Names._make([*names, names[-1]]))
    return Recorded(Change(action, subject, fields, stated(why), undone), outcome)
