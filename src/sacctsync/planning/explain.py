"""Where each value of an association comes from: a line, an override, a rule or an ancestor."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sacctsync.config.declared import Declarations
from sacctsync.config.rules import INHERITED_BY_RULE
from sacctsync.config.tree import Tree
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import inherit, is_relative
from sacctsync.model.names import ROOT
from sacctsync.model.state import Values


class Explained(NamedTuple):
    value: Any  # as Slurm will enforce it
    origin: str


def explain(tree: Tree, account: str, member: Declarations | None = None) -> dict[str, Explained]:
    """The values of an account, or of the member who has these fields in it."""
    chain = [] if member is None else [("", member)]
    chain += [(name, tree[name].fields) for name in _upwards(tree, account)]
    effective: Values = {}
    for _, fields in reversed(chain):
        effective = inherit({name: item.value for name, item in fields.items()}, effective)

    own = chain[0][1]
    explained = {"parent": Explained(own["parent"].value, _origin(own, "parent"))} if "parent" in own else {}
    for name, field in ASSOCIATION_FIELDS.items():
        origins = []
        for position, (holder, fields) in enumerate(chain if field.inherited else chain[:1]):
            item = fields.get(name)
            left_to_parent = name in INHERITED_BY_RULE and item and item.value is None and not item.place
            if item is None or (position and item.value is None) or (left_to_parent and name in effective):
                continue
            origins.append(f"from {holder} ({_origin(fields, name)})" if position else _origin(fields, name))
            merges = isinstance(item.value, Mapping) or (name == "qos" and is_relative(item.value))
            if item.value is not None and not merges:
                break
        if origins:
            explained[name] = Explained(effective.get(name), "; ".join(origins))
    explained |= {key: Explained(own[key].value, str(own[key])) for key in ("from", "until", "closed") if key in own}
    closings = ((holder, fields["closed"]) for holder, fields in chain if "closed" in fields and fields["closed"].value)
    holder, closed = next(closings, ("", None))
    if closed and closed is not own.get("closed"):
        explained["closed"] = Explained(closed.value, f"from {holder} ({closed})")
    return explained


def _origin(fields: Declarations, name: str) -> str:
    return str(fields[name]) if fields[name].place else f"rule: {fields[name]}"


def _upwards(tree: Tree, account: str) -> Iterator[str]:
    name: str | None = account
    while name is not None and name in tree:
        yield name
        name = tree[name].parent
    if name not in (None, ROOT) and ROOT in tree:  # past an ignored account
        yield ROOT
