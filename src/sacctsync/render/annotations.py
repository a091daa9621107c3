"""Errors and warnings as GitHub Actions shows them, on the lines of a pull request."""

from pathlib import Path

from sacctsync.errors import Place, Problem
from sacctsync.model.plan import Notice

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(level: str, problem: Problem | Notice, repository: Path) -> str:
    place, properties = problem.place or Place(""), {}
    if place.file:
        # GitHub finds a file only by its path from the top of the repository.
        path, top = Path(place.file).resolve(), repository.resolve()
        properties["file"] = str(path.relative_to(top) if path.is_relative_to(top) else place.file)
    if place.line:
        properties["line"] = str(place.line)
    listed = ",".join(f"{name}={value.translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{level} {listed}".rstrip() + f"::{problem.message.translate(_IN_MESSAGE)}"
