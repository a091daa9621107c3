"""Lists what a live site has and its imported files cannot express."""

from collections.abc import Iterable, Iterator, Sequence

from sacctsync.model.inheritance import Effective
from sacctsync.model.names import ROOT, some
from sacctsync.model.state import Key, State


def inexpressible(state: State, imported: Iterable[Key], clusters: Sequence[str]) -> Iterator[str]:
    effective = Effective(state)
    for key in imported:
        if (default := effective[key].get("defaultqos")) and default not in effective[key].get("qos", ()):
            yield f"{key} on {key.cluster} lacks its default QOS {default}, so could not be created again"
    for cluster in clusters:
        if state.associations.get(Key(cluster, ROOT, ROOT)):
            yield f"the limits of the user root on {cluster}, who is never changed"
    elsewhere = {key.cluster for key in state.associations if key.account != ROOT} - set(clusters)
    if elsewhere:
        yield f"the associations of {some('cluster', sorted(elsewhere))}: name every cluster with --cluster"
    for noun, records, used in (
        ("account", state.accounts, {key.account for key in state.associations}),
        ("user", state.users, {key.user for key in state.associations}),
    ):
        if unused := sorted(records.keys() - used):
            yield f"records without an association: {some(noun, unused, most=50)}"
