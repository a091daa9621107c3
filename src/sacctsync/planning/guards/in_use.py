"""Guards for what something else still depends on."""

from collections.abc import Iterable

from sacctsync.model.plan import Code, Obstacle
from sacctsync.model.state import Key
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.guards.case import Case, Holds
from sacctsync.quirks.prediction import last_associations


def ignored_contents(case: Case) -> Holds:
    """Accounts that keep a child or a member: an ignored one, or a child whose generated parent has gone."""
    accounts, held = {key for key in case.removals if not key.user}, Holds()
    if not accounts:
        return held
    for key in case.with_additions.associations:
        if key not in case.removals and (parent := case.with_additions.parent(key)) in accounts:
            what = f"member {key.user}" if key.user else f"child {key.account}"
            what = f"the ignored {what}" if is_ignored(case.site, key) else f"the {what}, which stays"
            held.setdefault(parent, Obstacle(Code.IGNORED_CONTENTS, f"account {parent.account} has {what}"))
    return held


def last_in_partition(case: Case) -> Holds:
    held = Holds()
    for cluster, controller in case.live.controllers.items():
        for partition in controller.partitions:
            allowed = {Key(cluster, name) for name in partition.allowed_accounts} & case.live.state.associations.keys()
            if allowed <= case.removals.keys():
                words = f"partition {partition.name} allows no account that stays, so Slurm could open it to everyone"
                held |= dict.fromkeys(allowed, Obstacle(Code.PARTITION, f"{words}; change its AllowAccounts first"))
    return held


def in_reservation(case: Case) -> Holds:
    harm = "Slurm would drop it at the next reconfigure; take the account out of it first"
    return {
        key: Obstacle(Code.RESERVATION, f"reservation {reservation.name} names account {name}, and {harm}")
        for cluster, controller in case.live.controllers.items()
        for reservation in controller.reservations
        for name in reservation.accounts
        if (key := Key(cluster, name)) in case.removals
    }


def last_association(case: Case, going: Iterable[Key]) -> Holds:
    """Slurm deletes a user with their last association, and with the user every role they had."""
    state = case.at_deletion
    roles = {user: f"a coordinator of {account}" for account, users in sorted(case.roles.items()) for user in users}
    roles |= {user: f"an {values['adminlevel']}" for user, values in state.users.items() if "adminlevel" in values}
    return {
        key: Obstacle(Code.LAST_ASSOCIATION, f"{user} is {roles[user]}, and would lose that with this last association")
        for user, key in last_associations(state, [key for key in going if key.user in roles]).items()
    }
