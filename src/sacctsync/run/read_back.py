"""Reads Slurm again after a write: the accounts that the write can have reached, or all where that is not known."""

from collections.abc import Iterable, Sequence

from sacctsync.model.change import Change, DefaultAccount, Names, changes_to
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State
from sacctsync.quirks.prediction import stay_in_their_accounts
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.database import MOST_NAMES_IN_A_READ
from sacctsync.slurm.read.live import read_controllers_again, read_database_again


def deletes(batch: Sequence[Change], plan: Plan) -> bool:
    return batch[0].action == "remove" or bool(plan.replaced)


def read_back(slurm: Slurm, before: Live, batch: Sequence[Change], plan: Plan) -> Live:
    """A deletion, a move or a rename can touch rows that it does not name, so then the whole database is read.

    So it is ahead of a removal, which could take along a row that someone has added anywhere meanwhile.
    """
    names, removals = [change.names for change in batch], [c for c in plan.changes if c.action == "remove"]
    is_wide = deletes(batch, plan) or not _may_follow(removals, batch, before)
    is_wide |= any(change.action == "modify" and change.fields.keys() & {"parent", "name"} for change in batch)
    accounts = None if is_wide else _accounts([*names, *(change.names for change in removals)], before.state)
    after = read_database_again(slurm, before, accounts)
    if accounts and not _may_follow(removals, batch, after):  # a leaver has lost their other account meanwhile
        after = read_database_again(slurm, before, None)
    # Whatever has changed in the database, by our hand or another's, is compared with the controller's newest copy.
    old, new = before.state.associations, after.state.associations
    changed = [key for key, values in new.items() if old.get(key) != values] + [key for key in old if key not in new]
    return read_controllers_again(slurm, after, _accounts([*names, *changed], after.state))


def _may_follow(removals: Sequence[Change], batch: Sequence[Change], live: Live) -> bool:
    """Whether the leavers' own accounts are all that these removals need to have read again.

    Moving defaults is quick, so the last whole reading is still recent enough to tell what a deletion took along.
    """
    if not removals:
        return True
    going = [change.subject for change in changes_to(Key, removals)]
    only_defaults = all(isinstance(change.subject, DefaultAccount) for change in batch)
    return only_defaults and len(going) == len(removals) and stay_in_their_accounts(live.state, live.release, going)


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
    return frozenset(found) if len(found) <= MOST_NAMES_IN_A_READ and all(map(is_addressable, found)) else None
