"""Finds the YAML files in a folder, and merges their records."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from sacctsync.config.base import Reading
from sacctsync.config.document import MAX_DEPTH, Map, read_document
from sacctsync.errors import Place, Problem


def read_records(paths: Iterable[Path | None], reading: Reading, *, required: str = "") -> Map:
    """The records in these files, and in every YAML file in and below these folders.

    `required` names what each file must declare, since the records of a file emptied by mistake would be removed.
    """
    merged, files = Map(Place("")), dict[Path, None]()
    for path in filter(None, paths):
        found = list(_yaml_files(path, reading.problems, set())) if path.is_dir() else [path]
        if required and not found:
            reading.problems.append(Problem(Place(str(path)), f"it declares no {required}"))
        if not found:
            reading.blank_files.append(path)
        files |= dict.fromkeys(found)
    for file in files:
        if (node := read_document(file, reading.problems)) is None:
            continue
        if not node and not node.is_flow:
            reading.blank_files.append(file)
        if required and all(map(reading.skips, node)):
            reading.problems.append(Problem(Place(str(file), 1), f"it declares no {required}"))
        for key, value in node.items():
            if not (reading.skips(key) and key in merged):
                merged.put(node.spelling(key), value, node.places[key], reading.problems)
    return merged


def _yaml_files(folder: Path, problems: list[Problem], seen: set[Path], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Each folder is read once, however many links lead to it. Not rglob, which passes over what it cannot read."""
    real = folder.resolve()
    if any(outer.is_relative_to(real) for outer in above):
        problems.append(Problem(Place(str(folder)), "this link leads back to a folder that holds it"))
        return
    if len(above) > MAX_DEPTH:
        problems.append(Problem(Place(str(folder)), f"folders are nested more than {MAX_DEPTH} levels deep"))
        return
    if real in seen:
        return
    seen.add(real)
    try:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _yaml_files(entry, problems, seen, (*above, real))
            elif entry.suffix.lower() in {".yaml", ".yml"} or not entry.exists():  # reading a broken link reports it
                yield entry
    except OSError as error:
        problems.append(Problem(Place(str(folder)), f"cannot read it: {error.strerror}"))
