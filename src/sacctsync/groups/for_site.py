"""All the groups that a site needs: those that it names, and those that its generators look for."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from sacctsync.config.generating.generator import GROUP
from sacctsync.config.generating.pattern import pattern_of
from sacctsync.config.site import Site
from sacctsync.groups.lookup import look_up
from sacctsync.groups.present_members import PresentMembers
from sacctsync.groups.reading import matching
from sacctsync.model.live import Export, Groups

# Given the site as far as it is known, the names of groups, and regular expressions for more.
_Ask = Callable[[Site, Collection[str], Collection[str]], Groups]


def groups_for(
    site: Site,
    clusters: Collection[str],
    *,
    users: Iterable[str] = (),
    accounts: Iterable[str] | None = None,
    present: Callable[[Site], Iterable[PresentMembers]] = lambda _: (),
    discover: bool = False,
    exports: Mapping[str, Export] | None = None,
) -> Groups:
    """From the site's group source.

    `users` and `accounts` are known to exist, which helps where nothing is listed. `exports` are checked ones.
    """
    searching = [generator for generator in site.entries.generators if generator.kind == GROUP]
    in_slurm = None if accounts is None else frozenset(accounts)
    likely = {group for account in in_slurm or () for generator in searching if (group := generator.group_of(account))}
    given = set(users)

    def ask(known: Site, names: Collection[str], patterns: Collection[str]) -> Groups:
        named = {user for cluster in clusters for account in known.tree(cluster).values() for user in account.users}
        found = look_up(
            site.settings.groups,
            names,
            known_users=named | given,
            present=present(known),
            patterns=patterns,
            likely=likely if patterns else (),
            discover=discover and known is site,
        )
        return replace(found, exports=exports or {}, accounts=in_slurm)

    return _in_two_steps(site, clusters, ask)


def stored_groups_for(site: Site, clusters: Collection[str], stored: Groups) -> Groups:
    """A snapshot's groups, under the names that the files use now."""
    members = {name.lower(): users for name, users in stored.members.items()} | dict(stored.members)

    def ask(_: Site, names: Collection[str], patterns: Collection[str]) -> Groups:
        searched = matching({*stored.members, *stored.failures}, patterns)
        found = {n: members[key] for n in {*names, *searched} if (key := n if n in members else n.lower()) in members}
        failures = {n: stored.failures.get(n, "not in the snapshot") for n in {*names, *searched} - found.keys()}
        return replace(stored, members=found, failures=failures)

    return _in_two_steps(site, clusters, ask)


def group_patterns(site: Site) -> set[str]:
    return {pattern_of(g.source).regex.pattern for g in site.entries.generators if g.kind == GROUP}


def _in_two_steps(site: Site, clusters: Collection[str], ask: _Ask) -> Groups:
    """A generated account can name further groups, as with `groups: ["{id}-staff"]`. Those are asked for next."""
    first = ask(site, site.group_names(clusters), group_patterns(site))
    whole = site.with_groups(first)
    if whole is site or not (more := whole.group_names(clusters) - first.members.keys() - first.failures.keys()):
        return first
    second = ask(whole, more, ())
    return replace(
        first,
        members={**first.members, **second.members},
        failures={**first.failures, **second.failures},
        warnings=tuple(dict.fromkeys(first.warnings + second.warnings)),
    )
