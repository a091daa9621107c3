"""Where a coordinator's role holds. sacctmgr does not tell a role that was given from one that follows."""

from collections.abc import Mapping

from sacctsync.model.release import Release
from sacctsync.model.state import State
from sacctsync.quirks.like import LikeIndex
from sacctsync.quirks.prediction import AddCoordinator, side_effects

Roles = Mapping[str, frozenset[str]]  # account to users


def reach(state: State, release: Release, roles: Roles) -> dict[str, frozenset[str]]:
    """For each account that has a coordinator, the other accounts on which the role holds too."""
    requests = {account: AddCoordinator(account) for account, users in roles.items() if users}
    effects = side_effects(state, release, requests.values())
    return {account: effects[request].accounts for account, request in requests.items()}


def derived_roles(state: State, release: Release, roles: Roles) -> dict[str, set[str]]:
    by_flag = _by_flag(state, release)
    roles = {name: roles.get(name, frozenset()) | by_flag.get(name, set()) for name in {*roles, *by_flag}}
    derived = _from_ancestors(state, roles)  # root is in no path, but its coordinators count everywhere
    for account, users in by_flag.items():
        derived.setdefault(account, set()).update(users)
    for account, others in reach(state, release, roles).items():
        for other in others:
            derived.setdefault(other, set()).update(roles[account])
    return derived


def given_roles(state: State, release: Release) -> dict[str, frozenset[str]]:
    """The live roles that follow from no other."""
    below = _without(state.coordinators, _from_ancestors(state, state.coordinators))
    return _without(below, derived_roles(state, release, below))


def stray_roles(state: State, release: Release, roles: Roles) -> dict[tuple[str, str], list[str]]:
    """For each account and coordinator, the accounts that the role reaches although the tree does not give them."""
    meant = _from_ancestors(state, roles)
    strays = {
        (account, user): sorted(
            other for other in others if user not in meant.get(other, ()) and user not in roles.get(other, ())
        )
        for account, others in reach(state, release, roles).items()
        for user in roles[account]
    }
    return {role: others for role, others in sorted(strays.items()) if others}


def flag_strays(state: State, release: Release, account: str) -> list[str]:
    """The accounts outside this one's subtree whose members UsersAreCoords would make coordinators too."""
    return stray_roles(state, release, {account: frozenset({"anyone"})}).get((account, "anyone"), [])


def _by_flag(state: State, release: Release) -> dict[str, set[str]]:
    """The live roles that UsersAreCoords can have given. Below the flagged account, Slurm gives only some."""
    requests = [AddCoordinator(name) for name, values in state.accounts.items() if values.get("flags")]
    effects = side_effects(state, release, requests)
    covered = {name for request in requests for name in (request.account, *effects[request].accounts)}
    if not covered:
        return {}
    members = LikeIndex((f"{key.user}/", key.account) for key in state.associations if key.account in covered)
    return {
        name: {user for user in state.coordinators.get(name, ()) if name in members.starting(f"{user}/")}
        for name in covered
    }


def _from_ancestors(state: State, roles: Roles) -> dict[str, set[str]]:
    inherited: dict[str, set[str]] = {}
    if any(roles.values()):
        for key in [key for key in state.associations if not key.user]:
            for ancestor in list(state.lineage(key))[1:]:
                inherited.setdefault(key.account, set()).update(roles.get(ancestor.account, ()))
    return inherited


def _without(roles: Roles, others: Mapping[str, set[str]]) -> dict[str, frozenset[str]]:
    return {account: users - others.get(account, set()) for account, users in roles.items()}
