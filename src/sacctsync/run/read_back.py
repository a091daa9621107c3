"""Reads Slurm again after a write: the accounts that the write can have reached, or all where that is not known."""

from collections.abc import Iterable, Sequence

from sacctsync.model.change import Change, Names
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.database import fit_in_a_read
from sacctsync.slurm.read.live import read_controllers_again, read_database_again


def deletes(batch: Sequence[Change], plan: Plan) -> bool:
    return batch[0].action == "remove" or bool(plan.replaced)


def read_back(slurm: Slurm, before: Live, batch: Sequence[Change], plan: Plan) -> Live:
    """A deletion, a move or a rename can touch rows that it does not name, so then the whole database is read.

    So it is ahead of a removal, which could take along a row that someone has added anywhere meanwhile.
    """
    is_wide = deletes(batch, plan) or any(change.action == "remove" for change in plan.changes)
    is_wide |= any(change.action == "modify" and change.fields.keys() & {"parent", "name"} for change in batch)
    names = [change.names for change in batch]
    after = read_database_again(slurm, before, None if is_wide else _accounts(names, before.state))
    # Whatever has changed in the database, by our hand or another's, is compared with the controller's newest copy.
    old, new = before.state.associations, after.state.associations
    changed = [key for key, values in new.items() if old.get(key) != values] + [key for key in old if key not in new]
    return read_controllers_again(slurm, after, _accounts([*names, *changed], after.state))


def ask_controllers_again(slurm: Slurm, live: Live, lagging: Sequence[Change]) -> Live:
    return read_controllers_again(slurm, live, _accounts((change.names for change in lagging), live.state))


def _accounts(subjects: Iterable[Names | Key], state: State) -> frozenset[str] | None:
    """Each account with those below it, and each user's accounts. None if they are too many to name."""
    pairs = {(subject.account, subject.user) for subject in subjects}
    tops, users = {account for account, user in pairs if not user}, {user for _, user in pairs if user}
    found = {ROOT, *(account for account, _ in pairs if account)}  # stand-ins are put under root
    for key in state.associations:
        if key.user in users if key.user else any(link.account in tops for link in state.lineage(key)):
            found.add(key.account)
    return frozenset(found) if fit_in_a_read(found) and all(map(is_addressable, found)) else None
