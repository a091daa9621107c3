"""A licence and its fields. What a cluster is allowed is always a count here, whichever way Slurm stores it."""

from collections.abc import Mapping
from dataclasses import dataclass

from sacctsync.model import kinds
from sacctsync.model.change import Record
from sacctsync.model.fields import Field, On
from sacctsync.model.names import checked_name
from sacctsync.model.release import Version
from sacctsync.model.state import Values

DEFAULT_SERVER = "slurmdb"
TICKET_SERVER = "sacctsync"  # of the resources by which runs take turns to move accounts
COUNTS_SINCE: Version = (23, 2)  # the flag Absolute; before it, `allowed` is always a percentage
PERCENTAGES = "percentages"  # no field: what Slurm stores for each cluster, where the licence lacks that flag


class _ByCluster(kinds.Tres):
    """A count for each cluster."""

    def entries(self, raw: object) -> dict[str, int | None]:
        if isinstance(raw, str) and "=" in raw:
            raw = dict(item.partition("=")[::2] for item in kinds.listed(raw))
        if not isinstance(raw, dict) or not all(isinstance(text, str) for text in raw.values()):
            raise ValueError("expected a count for each cluster, such as {alpha: 10}")
        return {checked_name(name).lower(): self.amount(name, text) for name, text in sorted(raw.items())}

    def amount(self, name: str, text: str) -> int:
        if text.endswith("%"):
            raise ValueError(f"write how many {name} may use, not a percentage")
        return int(str(kinds.Count().from_text(text)))

    def show_amount(self, _name: str, amount: int) -> str:
        return str(amount)


FIELDS = {
    field.name: field
    for field in (
        Field("count", kinds.Count(), On(0), "How many there are"),
        Field("allowed", _ByCluster(), On(0), "How many each cluster may use, such as {alpha: 10}"),
        Field("flags", kinds.Choices("SharedPool", clear=""), On(0), "SharedPool lets each use all", since=(26, 5)),
        Field("servertype", kinds.Text(), On(0), "Free text, such as flexlm"),
        Field("description", kinds.Text(), On(0), "Free text"),
    )
}
NUMBERS = frozenset({"count", "allowed", "flags"})


@dataclass(frozen=True)
class License(Record):
    kind, title, table, part = "license", "license {.name}", FIELDS, "licenses"
    name: str  # with its server, as jobs ask for it: matlab@flex

    @property
    def bare_name(self) -> str:
        return self.name.partition("@")[0]

    @property
    def server(self) -> str:
        return self.name.partition("@")[2]

    def own_values(self, stored: Values) -> Values:
        """Its fields, without the description that Slurm makes up."""
        return {
            name: value
            for name, value in stored.items()
            if name in FIELDS and (name, value) != ("description", self.bare_name)
        }


def why_not_allowed(values: Values) -> str:
    """Why Slurm would refuse what these values allow the clusters."""
    count, allowed = values["count"], values.get("allowed") or {}
    if values.get("flags"):
        if set(allowed.values()) - {0, count}:
            return f"with SharedPool, each cluster is allowed 0 or all {count}"
    elif sum(allowed.values()) > count:
        return f"the clusters are allowed {sum(allowed.values())} together, but the count is {count}"
    return ""


def as_percentages(count: int, allowed: Mapping[str, int]) -> dict[str, int]:
    """The smallest that give at least these counts. Slurm rounds down."""
    return {cluster: -(-100 * amount // max(count, 1)) for cluster, amount in allowed.items()}


def as_counts(count: int, percentages: Mapping[str, int]) -> dict[str, int]:
    return {cluster: count * percent // 100 for cluster, percent in percentages.items()}
