"""Limits of 0 that stop an association which the files declare as open.

If a comment and the record of the last apply are both lost, such a zero is all that shows of a closing or a block.
"""

from collections.abc import Iterator

from sacctsync.model.decoded import Decoded
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.wanted import Wanted
from sacctsync.status.findings import Finding, about

_EFFECTS = {
    "grpsubmitjobs": "jobs are refused",
    "maxsubmitjobs": "jobs are refused",
    "grpjobs": "no job starts",
    "maxjobs": "no job starts",
}
_OF_TRES = ("grptres", "grptresrunmins")
_FIELDS = {*_EFFECTS, *_OF_TRES}


def zero_findings(wanted: Wanted, decoded: Decoded) -> Iterator[Finding]:
    state = decoded.own
    for key, values in state.associations.items():
        if _FIELDS.isdisjoint(values) or wanted.delegation.leaves_values_of(key):
            continue
        zeros = _zeros(values) - _zeros(wanted.state.associations.get(key, {}))
        if not zeros or not _binds_an_open_association(key, wanted, state):
            continue
        for field, tres in sorted(zeros):
            name, effect = f"{field} {tres}".strip(), _EFFECTS.get(field, f"no job that needs {tres} starts")
            yield about(key, "undeclared-zero", f"{name} is 0, which the files do not declare, so {effect}", tres)


def _zeros(values: Values) -> set[tuple[str, str]]:
    zeros = {(field, "") for field in _EFFECTS if values.get(field) == 0}
    for field in _OF_TRES:
        zeros |= {(field, tres) for tres, amount in (values.get(field) or {}).items() if amount == 0}
    return zeros


def _binds_an_open_association(key: Key, wanted: Wanted, state: State) -> bool:
    """An account that the files do not declare, such as root, binds those below it that they do."""
    if key in wanted.sources:
        return _is_open(key, wanted)
    if key.user:
        return False
    accounts = (other for other in wanted.sources if not other.user and other in state.associations)
    return any(key in state.lineage(other) and _is_open(other, wanted) for other in accounts)


def _is_open(key: Key, wanted: Wanted) -> bool:
    return not any(link in wanted.closed and wanted.closed[link].reason for link in wanted.state.lineage(key))
