"""The file with the record of the last apply, and the same record in a snapshot."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sacctsync.errors import SyncError
from sacctsync.model.applied import Applied, Displaced, Versions
from sacctsync.model.change import Names, Subject, names_of, subject_named
from sacctsync.model.state import Key, Values, once_per_record
from sacctsync.store.files import read_stored, replace_private

FORMAT = 1
FILE = "applied.json"
_KIND = "record of the last apply"


def load_applied(state_dir: Path) -> Applied:
    """A record that is missing or damaged knows nothing, so nothing is undone for it."""
    path = state_dir / FILE
    try:
        if not path.exists():
            return Applied()
        return applied_from(read_stored(path, _KIND, FORMAT))
    except OSError as error:
        return Applied(failure=f"cannot read {path}: {error.strerror}")
    except SyncError as error:
        return Applied(failure=str(error))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        return Applied(failure=f"{path} is damaged ({type(error).__name__}: {error})")


def save_applied(state_dir: Path, applied: Applied) -> None:
    document = {"format": FORMAT, "kind": _KIND, **applied_document(applied)}
    try:
        replace_private(state_dir / FILE, json.dumps(document, separators=(",", ":")))
    except OSError as error:
        raise SyncError(f"cannot write {state_dir / FILE}: {error.strerror}") from error


def applied_document(applied: Applied) -> dict[str, Any]:
    """Rows name their versions by position in one list, since most members have the same."""
    positions: dict[str, int] = {}

    @once_per_record
    def at(versions: Versions) -> int:
        return positions.setdefault(json.dumps(versions, sort_keys=True), len(positions))

    def rows(part: Mapping[Subject, Versions]) -> list[list[Any]]:
        return [[subject.kind, *names_of(subject), at(versions)] for subject, versions in part.items()]

    document = {"clusters": sorted(applied.clusters), "values": rows(applied.values), "rows": rows(applied.rows)}
    document["terms"] = [[key.cluster, key.account, at((terms,))] for key, terms in applied.terms.items()]
    document["displaced"] = [[*who, *accounts] for who, accounts in applied.displaced.items()]
    return document | {"versions": [json.loads(text) for text in positions], "failure": applied.failure}


def applied_from(document: Mapping[str, Any]) -> Applied:
    table = [tuple(map(values_from, versions)) for versions in document["versions"]]

    texts = (values.get(name, "") for versions in table for values in versions for name in ("comment", "description"))
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("a comment is no text")

    def part(name: str) -> dict[Subject, Versions]:
        return {subject_named(kind, Names(*names)): table[at] for kind, *names, at in document[name]}

    terms = {Key(cluster, account): table[at][0] for cluster, account, at in document.get("terms", ())}
    displaced = {(cluster, user): Displaced(*accounts) for cluster, user, *accounts in document.get("displaced", ())}
    clusters, failure = frozenset(document["clusters"]), str(document["failure"])
    return Applied(clusters, part("values"), part("rows"), failure, terms, displaced)


def values_from(stored: Mapping[str, Any]) -> Values:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
