"""What went during a run's removals although no change named it: any trap that the prediction does not know."""

from collections.abc import Iterator, Sequence

from sacctsync.model.causes import stated
from sacctsync.model.change import AccountRecord, Change, Qos, Subject, UserRecord, changes_to
from sacctsync.model.live import Live
from sacctsync.model.state import Key, State
from sacctsync.objects.values import differences
from sacctsync.quirks.roles import given_roles

_WHY = stated("not in the plan")


def losses(approved: Sequence[Change], batch: Sequence[Change], before: Live, after: Live) -> tuple[Change, ...]:
    """`batch` is what was written between the two readings."""
    old, new, planned = before.state, after.state, [*approved, *batch]
    removed = {change.subject for change in changes_to(Key, planned, "remove")}
    associations = old.associations.keys() - new.associations.keys() - removed
    # A record goes with its last association.
    staying = [key for key in old.associations if key not in removed]
    users = old.users.keys() - new.users.keys() - ({key.user for key in removed} - {key.user for key in staying})
    accounts = old.accounts.keys() - new.accounts.keys() - {key.account for key in removed if not key.user}
    qos = old.qos.keys() - new.qos.keys() - {change.subject.qos for change in changes_to(Qos, planned, "remove")}
    edited = {change.subject for change in batch if change.action == "modify"}
    gone: list[Subject] = [*sorted(associations), *map(UserRecord, sorted(users))]
    gone += [*map(AccountRecord, sorted(accounts)), *map(Qos, sorted(qos))]
    weakened = [change for change in (*_levels(old, new), *_roles(before, new)) if change.subject not in edited]
    return (*(Change("remove", subject, {}, _WHY) for subject in gone), *weakened)


def _levels(old: State, new: State) -> Iterator[Change]:
    for user, values in old.users.items():
        if values and user in new.users and (fields := differences(values, new.users[user], UserRecord.table)):
            yield Change("modify", UserRecord(user), fields, _WHY)


def _roles(before: Live, new: State) -> Iterator[Change]:
    for account, users in sorted(given_roles(before.state, before.release).items()):
        if account in new.accounts and (
            gone := (users & new.users.keys()) - new.coordinators.get(account, frozenset())
        ):
            fields = {"coordinators": (tuple(sorted(users)), tuple(sorted(users - gone)))}
            yield Change("modify", AccountRecord(account), fields, _WHY)
