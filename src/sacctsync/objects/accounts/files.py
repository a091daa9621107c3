"""The keys of an account's record, in the accounts file."""

from collections.abc import Iterator

from sacctsync.config.writing import written
from sacctsync.model.change import AccountRecord
from sacctsync.model.names import ROOT
from sacctsync.objects.comparing import without_slurms_defaults
from sacctsync.objects.kind import Entry, Importing


def imported(importing: Importing) -> Iterator[Entry]:
    state, parents = importing.state, dict[str, str]()
    for cluster in importing.clusters:
        for key in importing.associations:
            if key.cluster == cluster and not key.user:
                parents.setdefault(key.account, state.associations[key].get("parent", ROOT))
    for name, parent in parents.items():
        # Slurm makes a new account's organization the name of its first parent, unless that is root.
        values = state.accounts.get(name, {})
        own = without_slurms_defaults(name, values, {parent} - {ROOT})
        if parent != ROOT and values.get("organization") == name:
            own = {**own, "organization": name}
        yield Entry("accounts", name, written(f"account {name}", own, AccountRecord.table, importing.notes))
