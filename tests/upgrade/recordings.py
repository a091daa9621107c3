"""Reads what record.py has kept."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

RECORDINGS = Path(__file__).parent


def scenes_with(name):
    """The folders that hold this file, such as 0.2.0/everyday."""
    return sorted(str(path.parent.relative_to(RECORDINGS)) for path in RECORDINGS.rglob(name))


def recorded(*path):
    return json.loads(RECORDINGS.joinpath(*path).read_text())


def cut_to(old, new):
    """`new` without the keys that only later releases write."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def restore_history(site, folder):
    site.settings(state_dir="state", history={"keep": 0})
    (site.folder / "state").mkdir()
    with closing(sqlite3.connect(site.folder / "state/history.db")) as database:
        database.executescript((RECORDINGS / folder / "history.sql").read_text())
