"""The kinds of object, in the order in which they are written."""

from collections.abc import Iterator

from sacctsync.model.controller import Controller
from sacctsync.model.state import State
from sacctsync.objects.accounts import ACCOUNTS
from sacctsync.objects.kind import Gate, ObjectKind, Refusal
from sacctsync.objects.licenses import LICENSES
from sacctsync.objects.qos import QOS
from sacctsync.objects.users import USERS
from sacctsync.objects.wckeys import WCKEYS

KINDS: tuple[ObjectKind, ...] = (QOS, ACCOUNTS, USERS, WCKEYS, LICENSES)

FILES = {kind.file.word: kind.file for kind in KINDS if kind.file}


def kinds_in(state: State) -> tuple[ObjectKind, ...]:
    """Those that were read into it."""
    return tuple(kind for kind in KINDS if state.has(kind.record.part))


def gates(controller: Controller) -> list[Gate]:
    """Those that this controller enforces."""
    return [kind.gate for kind in KINDS if kind.gate and kind.gate.enforced_by in controller.usage_rules.enforce]


def refusals(state: State, cluster: str, controller: Controller) -> Iterator[Refusal]:
    for kind in kinds_in(state):
        if kind.gate and kind.gate in gates(controller):
            yield from kind.gate.refusals(state, cluster, controller)
