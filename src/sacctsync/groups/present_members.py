"""The users in Slurm who keep an association only as long as they are in a group."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sacctsync.config.generating.generator import ROW
from sacctsync.config.site import Site
from sacctsync.model.live import Live


class PresentMembers(NamedTuple):
    """Each of these users is a leaver, unless one of these groups has them."""

    groups: tuple[str, ...]
    users: Collection[str]


def present_members(site: Site, live: Live) -> Iterator[PresentMembers]:
    settings, ignore = site.settings, site.settings.ignore
    trees = {cluster: site.tree(cluster) for cluster in live.clusters}
    has_delegated = any(record.delegated for record in site.accounts.values())
    users: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for cluster, name, user, _ in live.state.associations:
        if not user or cluster not in trees or ignore.user(user) or ignore.account(name):
            continue
        if account := trees[cluster].get(name):
            if user not in account.users:
                users[account.groups].add(user)
            if settings.require_group:
                users[(settings.require_group,)].add(user)
        elif generators := [g for g in site.entries.generators if g.kind != ROW and g.could_make(name)]:
            users[tuple(filter(None, (generator.group_of(name) for generator in generators)))].add(user)
            if settings.require_group:
                users[(settings.require_group,)].add(user)
        elif settings.require_group and has_delegated:  # it may be a coordinator's sub-account
            users[(settings.require_group,)].add(user)
        elif "accounts" in settings.prune:  # they may belong in the account that replaces it
            users[()].add(user)
    for groups, members in users.items():
        yield PresentMembers(groups, members)
