"""JSON Schemas of the files, from the models that check them, for editors."""

from typing import Any

from sacctsync.config import records
from sacctsync.config.base import Model
from sacctsync.config.settings import Settings
from sacctsync.objects.table import FILES

_MODELS: dict[str, type[Model]] = {
    "accounts": records.Account,
    **{word: file.model for word, file in FILES.items()},
    "settings": Settings,
}
_SKIPPED: dict[str, Any] = {"patternProperties": {"^[xX]-": {}}}


def json_schema(file: str) -> dict[str, Any]:
    record = _MODELS[file].model_json_schema()
    definitions = record.pop("$defs", {})
    for name, definition in {_MODELS[file].__name__: record, **definitions}.items():
        _for_editors(definition, getattr(records, name, Model))
    top = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"sacctsync {file}"}
    if file == "settings":
        return record | top | {"$defs": definitions}
    if file == "accounts":
        _allow_placeholders(definitions["Allocation"]["properties"], "every", "used_up", "pooled")
        _allow_placeholders(definitions["Grant"]["properties"], "every")
    by_name = {"type": ["object", "null"], "additionalProperties": {"anyOf": [record, {"type": "null"}]}}
    return top | by_name | _SKIPPED | {"$defs": definitions}


def _for_editors(definition: dict[str, Any], model: type[Model]) -> None:
    properties = definition["properties"]
    for schema in properties.values():
        schema.pop("title", None)
        if schema.get("default") in (None, "", [], {}):
            schema.pop("default", None)
    properties |= {
        alias: properties[name] | {"description": f"Same as {name}"} for alias, name in model.aliases.items()
    }
    definition |= _SKIPPED


def _allow_placeholders(properties: dict[str, Any], *keys: str) -> None:
    """For keys that take one of a few words. The others take any text already."""
    for key in keys:
        words = {name: properties[key].pop(name) for name in ("anyOf", "enum", "type") if name in properties[key]}
        properties[key]["anyOf"] = [words, {"type": "string", "pattern": "\\{.+\\}"}]
