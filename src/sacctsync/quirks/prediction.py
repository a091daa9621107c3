"""What else Slurm would delete or grant. Every removal and every new role is put to `side_effects` first."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.quirks.like import LikeIndex
from sacctsync.quirks.table import Quirk


@dataclass(frozen=True)
class DeleteAssociation:
    key: Key


@dataclass(frozen=True)
class DeleteAccountRecord:
    account: str


@dataclass(frozen=True)
class AddCoordinator:
    account: str


Request = DeleteAssociation | DeleteAccountRecord | AddCoordinator


class SideEffects(NamedTuple):
    associations: frozenset[Key] = frozenset()  # deleted too
    users: frozenset[str] = frozenset()  # records deleted, with their admin levels and roles
    accounts: frozenset[str] = frozenset()  # on which the role holds too


# sacctmgr reads users' names back from its own report of a deletion, and stops at any other character.
_AS_READ_BACK = re.compile(r"[\w.@-]*", re.ASCII)


def side_effects(state: State, release: Release, requests: Collection[Request]) -> dict[Request, SideEffects]:
    """The requests are carried out together, which decides who is left without an association."""
    slurm = _Slurm(state, release, {request.key for request in requests if isinstance(request, DeleteAssociation)})
    return {request: slurm.answer(request) for request in requests}


def take_nothing_along(state: State, release: Release, going: Collection[Key]) -> bool:
    """Whether these deletions can take nothing along, whatever other rows there are. None may delete a user."""
    return (
        not Quirk.MEMBERS_DELETED_BY_PREFIX.applies(release)
        and all(key.user and _AS_READ_BACK.fullmatch(key.user) and key not in state.misfiled for key in going)
        and not last_associations(state, going)
    )


def last_associations(state: State, members: Collection[Key]) -> dict[str, Key]:
    """For each user who would have none left, the association with which Slurm deletes the user."""
    going, users = set(members), {key.user for key in members}
    keeping = {key.user for key in state.associations if key.user in users and key not in going} if going else set()
    # Of several, the one in the default account is the last to go.
    by_rank = sorted(going, key=lambda key: (state.defaults.get((key.cluster, key.user)) == key.account, key))
    return {key.user: key for key in by_rank if key.user not in keeping}


class _Slurm:
    def __init__(self, state: State, release: Release, going: set[Key]) -> None:
        self._state, self._going = state, going
        self._has_paths = Quirk.PATHS.applies(release)
        self._members_by_prefix = Quirk.MEMBERS_DELETED_BY_PREFIX.applies(release)
        self._account_path = cache(state.path)

    def answer(self, request: Request) -> SideEffects:
        match request:
            case AddCoordinator(account):
                reached = {key.account for key in self._accounts_by_part.starting(f"/{account}/")}
                return SideEffects(accounts=frozenset(reached - {account}))
            case DeleteAccountRecord(account):
                return SideEffects(frozenset(self._by_part.starting(f"/{account}/")))
            case DeleteAssociation(key) if key.user:
                return self._delete_member(key)
            case DeleteAssociation(key):
                # 24.05.4 to 25.11.3 take these only with the account's record, which is the next to go.
                return SideEffects(frozenset(self._by_path.starting(key.cluster + self._path(key))) - {key})

    def _delete_member(self, key: Key) -> SideEffects:
        taken = {key}
        if self._members_by_prefix:
            taken.update(self._by_path.starting(key.cluster + self._path(key)))
        elif self._has_paths and self._state.misfiled:  # only then can two have one path
            taken.update(self._by_path.equal(key.cluster + self._path(key)))
        # sacctmgr then deletes each user whom it has reported, and who has no association left.
        reported = {_AS_READ_BACK.findall(other.user)[0] for other in taken if other.user}
        users = {user for user in reported if user in self._state.users and self._goes_with(user, taken)}
        if self._has_paths:
            for user in users:
                taken.update(other for other in self._by_part.starting(f"/0-{user}/") if other.user != user)
        return SideEffects(frozenset(taken - {key}), frozenset(users))

    def _goes_with(self, user: str, taken: set[Key]) -> bool:
        if user in self._last:
            return self._last[user] in taken
        return all(key in taken or key in self._going for key in self._rows.get(user, ()))

    @cached_property
    def _last(self) -> dict[str, Key]:
        return last_associations(self._state, [key for key in self._going if key.user])

    @cached_property
    def _rows(self) -> dict[str, list[Key]]:
        rows: dict[str, list[Key]] = {}
        for key in self._state.associations:
            rows.setdefault(key.user, []).append(key)
        return rows

    def _path(self, key: Key) -> str:
        """Without paths, Slurm follows the tree itself, as if members had their account's."""
        if not self._has_paths:
            return self._account_path(key.of_account)
        return self._state.misfiled.get(key) or self._account_path(key.of_account) + key.below_account

    @cached_property
    def _by_path(self) -> LikeIndex[Key]:
        entries = ((key.cluster + self._path(key), key) for key in self._state.associations)
        return LikeIndex(entries, wildcards=self._has_paths)

    @cached_property
    def _by_part(self) -> LikeIndex[Key]:
        return self._tails(self._state.associations)

    @cached_property
    def _accounts_by_part(self) -> LikeIndex[Key]:
        return self._tails(key for key in self._state.associations if not key.user)

    def _tails(self, keys: Iterable[Key]) -> LikeIndex[Key]:
        """For patterns that start with %/, on every cluster: each path from each of its slashes on."""
        paths = ((self._path(key), key) for key in keys)
        entries = ((path[slash.start() :], key) for path, key in paths for slash in re.finditer("/(?!$)", path))
        return LikeIndex(entries, wildcards=self._has_paths)
