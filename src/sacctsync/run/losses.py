"""What went during a run's removals although no change named it: any trap that the prediction does not know."""

from collections.abc import Iterator, Sequence

from sacctsync.model.causes import stated
from sacctsync.model.change import AccountRecord, Change, Subject, UserRecord, names_of
from sacctsync.model.live import Live
from sacctsync.model.state import Key, State
from sacctsync.objects.table import KINDS
from sacctsync.objects.values import differences
from sacctsync.quirks.roles import given_roles

_WHY = stated("not in the plan")


def losses(approved: Sequence[Change], batch: Sequence[Change], before: Live, after: Live) -> tuple[Change, ...]:
    """`batch` is what was written between the two readings."""
    old, new, planned = before.state, after.state, [*approved, *batch]
    removals = {change.subject for change in planned if change.action == "remove"}
    removed = {subject for subject in removals if isinstance(subject, Key)}
    gone: list[Subject] = [*sorted(old.associations.keys() - new.associations.keys() - removed)]
    # What belongs to a user or an account goes with their last association.
    leavers = {key.user for key in removed if key.user} - {key.user for key in old.associations if key not in removed}
    accounts = {key.account for key in removed if not key.user}
    for kind in KINDS:
        for key in sorted(old.records(kind.record.part).keys() - new.records(kind.record.part).keys()):
            record = kind.record.with_key(key)
            names = names_of(record)
            if record not in removals and names.user not in leavers and names.account not in accounts:
                gone.append(record)
    edited = {change.subject for change in batch if change.action == "modify"}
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
