"""Checks a mapping against a model, and says what is wrong by file and line."""

from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sacctsync.config.base import Model, Reading
from sacctsync.config.document import Map, Seq
from sacctsync.errors import Place, Problem

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "model_type": "expected a mapping of keys",
    "model_attributes_type": "expected a mapping of keys",
    "dict_type": "expected a mapping",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "string_type": "expected one value, not a list or a mapping",
    "missing": "this key is required",
}


def check(model: type[M], node: Any, place: Place, reading: Reading) -> M:
    """The model, without the keys that are wrong, so that the checks across accounts can still run."""
    if not isinstance(node, Map):
        if node is not None:
            reading.problems.append(Problem(place, "expected a mapping of keys under this name, or nothing"))
        node = Map(place)
    try:
        return model.model_validate(node, context=reading)
    except ValidationError as error:
        details = error.errors(include_url=False)
    reading.problems += [_problem(node, detail) for detail in details]
    wrong = {detail["loc"][0] for detail in details}
    rest = Map(node.place)
    for key in [key for key in node if key not in wrong]:
        rest.put(node.spellings[key], node[key], node.places[key], reading.problems)
    return model.model_validate(rest, context=reading)


def _problem(node: Any, detail: ErrorDetails) -> Problem:
    place, path = node.place, []
    for part in detail["loc"]:  # unions and keys add parts that stand in no file
        if isinstance(node, Map) and isinstance(part, str) and part in node:
            place, node = node.places[part], node[part]
            path.append(part)
        elif isinstance(node, Seq) and isinstance(part, int):
            place, node = node.places[part], node[part]
    if detail["type"] == "missing":
        path.append(str(detail["loc"][-1]))
    message = _EXPECTED.get(detail["type"], detail["msg"].removeprefix("Value error, "))
    return Problem(place, f"{'.'.join(path)}: {message[0].lower()}{message[1:]}")
