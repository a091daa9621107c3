"""A WCKey, and the keys that each user has."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sacctsync.model import kinds
from sacctsync.model.change import Record
from sacctsync.model.controller import Controller
from sacctsync.model.fields import Field, On
from sacctsync.model.names import ROOT, listed
from sacctsync.model.state import State
from sacctsync.objects.kind import Refusal

ENFORCED_BY = "wckeys"  # in AccountingStorageEnforce
DEFAULT = Field("default", kinds.Kind(), On(0), "yes, if the user's jobs get it unless they name a key", default="no")

Holder = tuple[str, str]  # a cluster and a user


@dataclass(frozen=True)
class Wckey(Record):
    kind, title, table, part = "wckey", "wckey {0.name} of {0.user}", {DEFAULT.name: DEFAULT}, "wckeys"
    is_list_item = True
    cluster: str
    user: str
    name: str


@dataclass
class Keyring:
    """One user's keys on one cluster."""

    names: list[str] = field(default_factory=list)
    default: str = ""


def keyrings(state: State) -> dict[Holder, Keyring]:
    found: dict[Holder, Keyring] = {}
    for key, values in state.records(Wckey.part).items():
        cluster, user, name = key.split("/", 2)
        keyring = found.setdefault((cluster, user), Keyring())
        keyring.names.append(name)
        if DEFAULT.name in values:
            keyring.default = name
    return found


def refusals(state: State, cluster: str, controller: Controller) -> Iterator[Refusal]:
    """Whether a job that names no key is refused depends on how the controller came to know its user."""
    rings, let_through = keyrings(state), set(controller.users_with_blank_wckey)
    known = {key.user for key in controller.associations}
    for user in sorted({key.user for key in state.associations if key.cluster == cluster} - {"", ROOT}):
        keyring = rings.get((cluster, user), Keyring())
        if keyring.default:
            continue
        if user in let_through:
            effect = "run without one"
        elif user in known:
            effect = "are refused"
        else:
            effect = "will be refused, or run without one"
        fact = f"no default WCKey, so jobs {effect}"
        if keyring.names:
            fact += f" unless they name {listed(keyring.names)} with --wckey"
        yield Refusal(user, "no-wckey", fact, is_certain=user not in let_through)
