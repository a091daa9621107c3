"""Reservations and partitions that name what a plan removes."""

from collections.abc import Iterator, Set

from sacctsync.model.live import Live
from sacctsync.model.state import Key, State


def accounts_in_use(live: Live, going: Set[Key]) -> Iterator[tuple[Key, tuple[str, str]]]:
    """Accounts whose removal would harm others, with the code and the cause."""
    for cluster, controller in live.controllers.items():
        for partition in controller.partitions:
            allowed = {Key(cluster, name) for name in partition.allowed_accounts} & live.state.associations.keys()
            for key in allowed if allowed <= going else ():
                words = f"partition {partition.name} allows no account that stays, so Slurm could open it to everyone"
                yield key, ("partition", f"{words}; change its AllowAccounts first")
        for reservation in controller.reservations:
            for key in going & {Key(cluster, name) for name in reservation.accounts}:
                words = f"reservation {reservation.name} names account {key.account}, and Slurm would drop it"
                yield key, ("reservation", f"{words} at the next reconfigure; take the account out of it first")


def dangling_names(live: Live, after: State, gone: Set[Key]) -> Iterator[str]:
    """Names that stay behind in the controller, where they do less harm."""
    for cluster, controller in live.controllers.items() if gone else ():
        for partition in controller.partitions:
            for name in (*partition.allowed_accounts, *partition.denied_accounts):
                if Key(cluster, name) in gone:
                    yield f"partition {partition.name} of {cluster} still names the removed account {name}"
        for reservation in controller.reservations:
            users = set(reservation.users)
            had = {key[1:3] for key in gone if key.cluster == cluster and key.user in users}
            has = (
                {key[1:3] for key in after.associations if key.user in users and key.cluster == cluster} if had else had
            )
            for account, user in sorted(had - has):
                if account in reservation.accounts or user not in {name for _, name in has}:
                    effect = "it works for the others, but cannot be updated until they are taken out of it"
                    yield f"reservation {reservation.name} of {cluster} names {user}, who leaves: {effect}"
