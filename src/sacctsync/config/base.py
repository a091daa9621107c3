"""Building blocks for the models of the files. Every scalar arrives as text."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationInfo, WithJsonSchema

from sacctsync.model import kinds, units
from sacctsync.model.names import checked_name


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def described(schema: Mapping[str, Any]) -> WithJsonSchema:
    """How a value looks to an editor, which reads YAML's numbers as numbers."""
    return WithJsonSchema({**schema, "type": [*schema["type"], "null"]})


def from_text(parse: Callable[[str], Any]) -> PlainValidator:
    def validate(raw: object) -> Any:
        if not isinstance(raw, str):
            raise ValueError("expected one value, not a list or a mapping")
        return parse(raw)

    return PlainValidator(validate)


def _beside_settings(raw: object, info: ValidationInfo) -> Path:
    if not isinstance(raw, str) or "\0" in raw:
        raise ValueError("expected a path")
    return Path((info.context or {}).get("folder", "")) / raw


def _names(raw: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(checked_name(name).lower() for name in kinds.listed(raw)))


_SCALAR, _LIST = described(kinds.Kind.schema), described(kinds.Names.schema)

Name = Annotated[str, PlainValidator(lambda raw: checked_name(raw).lower()), _SCALAR]
Names = Annotated[tuple[str, ...], PlainValidator(_names), _LIST]
Texts = Annotated[tuple[str, ...], PlainValidator(lambda raw: tuple(dict.fromkeys(kinds.listed(raw)))), _LIST]
Count = Annotated[int, from_text(kinds.Count().from_text), _SCALAR]
Seconds = Annotated[int, from_text(units.parse_span), _SCALAR]
# Relative to the settings file.
FilePath = Annotated[Path, PlainValidator(_beside_settings), described({"type": ["string"]})]
