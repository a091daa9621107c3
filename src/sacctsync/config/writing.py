"""Values and YAML as a person would type them."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from sacctsync.model import kinds
from sacctsync.model.fields import Field
from sacctsync.model.names import is_name
from sacctsync.model.state import Values

UNWRITABLE = "cannot be written in a file"


class Block(dict[str, Any]):
    """A mapping that gets a line for each key. Other small mappings and lists stay on one."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(Block, lambda dumper, block: dumper.represent_mapping("tag:yaml.org,2002:map", block, False))
_Dumper.add_representer(type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", ""))


def as_yaml(heading: str, document: Mapping[str, Any], between: str = "\n") -> str:
    entries = (
        yaml.dump(
            Block({name: body}), Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
        )
        for name, body in document.items()
    )
    return f"# {heading}\n\n" + between.join(entries)


def is_key(name: str) -> bool:
    """Whether a file can have an entry of this name."""
    return is_name(name) and not name.startswith("x-")


def typed(field: Field, value: Any) -> Any:
    kind = field.kind
    if isinstance(kind, kinds.Tres):
        amounts = {name: kind.show_amount(name, amount) for name, amount in value.items()}
        return {name: int(text) if text.isdigit() else text for name, text in amounts.items()}
    if isinstance(kind, kinds.Time):
        return kind.show(value)
    return list(value) if isinstance(value, tuple) else value


def written(subject: str, values: Values, table: Mapping[str, Field], notes: list[str]) -> dict[str, Any]:
    """The values that a file can hold. The others are named in `notes`."""
    result = {}
    for name in [name for name in table if name in values]:
        field, value = table[name], values[name]
        try:
            faithful = field.kind.parse(field.kind.show(value)) == value
        except ValueError:
            faithful = False
        if faithful:
            result[name] = typed(field, value)
        else:
            notes.append(f"{subject}: its {name} {field.kind.show(value)!r} {UNWRITABLE}")
    return result


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> Block:
    """The keys of both. Their overrides for one cluster become one, and come last."""
    both = {**first, **second}
    for key in first.keys() & second.keys():
        both[key] = Block({**first[key], **second[key]})
    overrides = [key for key, value in first.items() if isinstance(value, Block)]
    return Block(sorted(both.items(), key=lambda item: item[0] in overrides))


def common(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    first = mappings[0] if mappings else {}
    return {key: value for key, value in first.items() if all(key in m and m[key] == value for m in mappings)}


def without(mapping: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in shared or shared[key] != value}


def with_overrides(by_cluster: Mapping[str, Mapping[str, Any]]) -> Block:
    """One record for all clusters. An override can replace a key but not unset it, so only what all have is shared."""
    first = next(iter(by_cluster.values()))
    base = {key: value for key, value in first.items() if all(key in keys for keys in by_cluster.values())}
    overrides = {cluster: Block(without(keys, base)) for cluster, keys in by_cluster.items()}
    return Block(base | {cluster: keys for cluster, keys in overrides.items() if keys})
