"""What went during a run's removals although no change named it: any trap that the prediction does not know."""

from collections.abc import Iterator, Sequence

from sacctsync.model.live import Live
from sacctsync.model.plan import NO_KEY, Change
from sacctsync.model.state import Key, State
from sacctsync.quirks.roles import given_roles

_WHY = "not in the plan"


def losses(approved: Sequence[Change], batch: Sequence[Change], before: Live, after: Live) -> tuple[Change, ...]:
    """`batch` is what was written between the two readings."""
    old, new, planned = before.state, after.state, [*approved, *batch]
    removed = {change.key for change in planned if change.action == "remove"}
    associations = old.associations.keys() - new.associations.keys() - removed
    # A record goes with its last association.
    staying = [key for key in old.associations if key not in removed]
    users = old.users.keys() - new.users.keys() - ({key.user for key in removed} - {key.user for key in staying})
    accounts = old.accounts.keys() - new.accounts.keys() - {key.account for key in removed if not key.user}
    qos = old.qos.keys() - new.qos.keys() - {change.qos for change in planned if change.action == "remove"}
    edited = {change.key for change in batch if change.action == "modify"}
    return (
        *(Change("remove", "user" if key.user else "account", key, {}, _WHY) for key in sorted(associations)),
        *(Change("remove", "user_record", Key("", "", user), {}, _WHY) for user in sorted(users)),
        *(Change("remove", "account_record", Key("", account), {}, _WHY) for account in sorted(accounts)),
        *(Change("remove", "qos", NO_KEY, {}, _WHY, name) for name in sorted(qos)),
        *(change for change in (*_levels(old, new), *_roles(before, new)) if change.key not in edited),
    )


def _levels(old: State, new: State) -> Iterator[Change]:
    for user, values in old.users.items():
        if (
            values
            and user in new.users
            and (level := new.users[user].get("adminlevel", "none")) != values["adminlevel"]
        ):
            yield Change(
                "modify", "user_record", Key("", "", user), {"adminlevel": (values["adminlevel"], level)}, _WHY
            )


def _roles(before: Live, new: State) -> Iterator[Change]:
    for account, users in sorted(given_roles(before.state, before.release).items()):
        if account in new.accounts and (
            gone := (users & new.users.keys()) - new.coordinators.get(account, frozenset())
        ):
            fields = {"coordinators": (tuple(sorted(users)), tuple(sorted(users - gone)))}
            yield Change("modify", "account_record", Key("", account), fields, _WHY)
