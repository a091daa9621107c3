"""Finds what becomes of an account that is no longer generated: an orphan.

An export that is cut at the end of a line looks whole. So an orphan is closed first, which the next run can undo, and
is removed only after `guards.generated_grace`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from sacctsync.config.generating.expansion import Generated
from sacctsync.config.generating.generator import GROUP, ROW, USER_IN, Generator
from sacctsync.config.site import Site
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import Change, UnknownAccounts
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, counted
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Deferred, Held, Item, Notice, Part, Prune, Unpruned, part_of
from sacctsync.model.state import Key, State
from sacctsync.model.stops import is_closed, with_all_below
from sacctsync.planning.diff.leavers import is_ignored, stays_a_member
from sacctsync.planning.wanted import Closing, Wanted

_GONE = {GROUP: "its group has gone", USER_IN: "its user has left the group", ROW: "its row has gone"}
_NO_MARK = (
    "it may be generated, and this Slurm has no comment for a mark to tell by, so it stays open; "
    "remove it with sacctmgr if it is to go"
)
_NO_GRACE = "this Slurm has no comment in which to count its grace; remove it with sacctmgr"


@dataclass
class Orphans:
    """Undeclared accounts that stay for now, with their members."""

    undecided: set[Key] = field(default_factory=set)  # nothing of them changes, as when their source cannot be read
    in_grace: set[Key] = field(default_factory=set)
    closings: dict[Key, Closing] = field(default_factory=dict)  # those in grace that are known to be generated
    renamed: dict[Key, Closing] = field(default_factory=dict)  # closed, and kept for as long as the files name them
    remarks: Part = field(default_factory=Part)

    @property
    def staying(self) -> set[Key]:
        return self.undecided | self.in_grace | self.renamed.keys()

    def newly_closed(self, live: Live, planned: State) -> list[Key]:
        """With all that Slurm has below them, since a closing binds that too."""
        new = {key for key in self.closings if not _was_closed(live, key)}
        return sorted(with_all_below(planned, new) & live.state.associations.keys())


def _was_closed(live: Live, key: Key) -> bool:
    return live.decoded.has(key, Kind.ORPHANED if live.has_comments else Kind.CLOSED)


def find_orphans(site: Site, wanted: Wanted, live: Live) -> Orphans:
    orphans, generated, have = Orphans(), site.generated, live.state.associations
    held = {*generated.left_out, *wanted.set_aside}
    orphans.undecided = {Key(cluster, name) for cluster in wanted.clusters for name in held} & have.keys()
    remarks: list[Item] = [*_add_renamed(site, wanted, live, orphans), *_about_earlier_names(site, live)]
    orphans.undecided |= _personal_accounts_in_use(wanted, live)
    doubts = generated.failures | generated.barren
    in_doubt = Counter[tuple[str, Generator]]()  # how many accounts each doubted source may have lost
    for key, generators in _undeclared(site, wanted, live):
        doubted = next((generator for generator in generators if generator in doubts), None)
        if doubted and key not in orphans.renamed:
            in_doubt[key.cluster, doubted] += 1
            orphans.undecided.add(key)
        elif generated.left_out and key not in orphans.renamed and _may_be_an_earlier_name(key, site, live):
            orphans.undecided.add(key)
        elif key not in orphans.undecided and key not in orphans.renamed:
            remarks += _sort_out(key, _gone(generators), site, live, orphans)
    free = site.settings.rules.free  # only wanted accounts imply it
    orphans.undecided |= {Key(key.cluster, free) for key in orphans.staying if have[key].get("parent") == free}
    orphans.remarks = part_of([*remarks, *_about_doubted_sources(generated, wanted.clusters, in_doubt)])
    return orphans


def _add_renamed(site: Site, wanted: Wanted, live: Live, orphans: Orphans) -> Iterator[Held]:
    """Slurm cannot rename an account. The old one is closed, unless its members may not get into the new one."""
    for cluster in wanted.clusters:
        for name, successor in site.successors(cluster).items():
            old, new = Key(cluster, name), Key(cluster, successor)
            if old not in live.state.associations:
                continue
            reason, place = f"it is now {successor}", site.accounts[successor].place("renamed_from")
            is_open = not live.decoded.has(old, Kind.CLOSED)
            if is_open and new in wanted.unreadable:
                orphans.undecided.add(old)
            elif is_open and new in wanted.emptied and _leaves_members_behind(site, wanted, live, old, successor):
                orphans.undecided.add(old)
                closing = Change("modify", old, {}, because(Why.CLOSED, reason, place))
                yield Held(
                    closing, Code.EMPTY_GROUP, f"not all its members get into {successor}: {wanted.emptied[new]}"
                )
            else:
                orphans.renamed[old] = Closing(reason, place)


def _about_earlier_names(site: Site, live: Live) -> Iterator[Notice]:
    """What lets an account in or keeps it out by name is not in the database, so it cannot follow."""
    for cluster, controller in live.controllers.items():
        lists = {f"partition {it.name}": (*it.allowed_accounts, *it.denied_accounts) for it in controller.partitions}
        lists |= {f"reservation {it.name}": it.accounts for it in controller.reservations}
        for old, new in site.successors(cluster).items():
            for what in (what for what, names in lists.items() if old in names and new not in names):
                words = f"{what} of {cluster} names account {old}, but not its new name {new}"
                yield Notice(words, site.accounts[new].place("renamed_from"))


def _leaves_members_behind(site: Site, wanted: Wanted, live: Live, old: Key, successor: str) -> bool:
    members = (key for key in live.state.associations if key.user and key.of_account == old)
    return any(not stays_a_member(site, wanted, key._replace(account=successor)) for key in members)


def _gone(makers: list[Generator]) -> Closing:
    if not makers:
        return Closing("its for_each entry has gone", None)
    return Closing(_GONE[makers[0].kind], makers[0].place)


def _sort_out(key: Key, gone: Closing, site: Site, live: Live, orphans: Orphans) -> Iterator[Item]:
    """Adds the account to `orphans`, unless it is to be treated like any other undeclared one."""
    prunes = Prune.ACCOUNTS in site.settings.prune
    by = f" by {gone.place}" if gone.place else ""
    removal = Change("remove", key, {}, stated(f"no longer generated{by}: {gone.reason}"))
    is_generated = live.decoded.has(key, Kind.GENERATED)
    if prunes and not live.has_comments:
        if is_generated:
            orphans.in_grace.add(key)
            orphans.closings[key] = gone
        else:
            orphans.undecided.add(key)
        yield Held(removal, Code.NO_MARK, _NO_GRACE if is_generated else _NO_MARK)
        return
    # Without the record of the last apply, an account with no mark may have lost it with its comment.
    may_be_generated = key.cluster not in live.applied.clusters or live.decoded.has(key, Kind.ORPHANED)
    may_be_renamed = _may_be_an_earlier_name(key, site, live)
    if not is_generated and not (prunes and (may_be_generated or may_be_renamed)):
        return
    since = live.decoded.since(key, Kind.ORPHANED) or live.time
    ends = since + timedelta(seconds=site.settings.guards.generated_grace)
    if prunes and live.time >= ends:
        return
    orphans.in_grace.add(key)
    kept = f"kept until {ends:%Y-%m-%d %H:%M:%S} UTC (guards.generated_grace)"
    if not is_generated:
        doubt = "it may be an account's earlier name" if may_be_renamed else "no record says whether it was generated"
        yield Deferred(removal, Code.GRACE, f"{doubt}, so it is {kept}")
        return
    orphans.closings[key] = gone
    yield Deferred(removal, Code.GRACE, f"closed, and {kept}") if prunes else Unpruned(Prune.ACCOUNTS, removal)


def _may_be_an_earlier_name(key: Key, site: Site, live: Live) -> bool:
    """Such an account is closed, and is known only by its successor's row, which may be bad or cut off."""
    overrides = (layer for layers in site.entries.overrides.values() for layer in layers)
    return is_closed(live.state.associations[key]) and (
        any(generator.gives_earlier_names for generator in site.entries.generators)
        or any("renamed_from" in layer for layer in overrides)
    )


def _personal_accounts_in_use(wanted: Wanted, live: Live) -> set[Key]:
    """Until someone's rename is made, the account that is named after them is the only way in."""
    if not wanted.unrenamed:
        return set()
    members = (key for key in live.state.associations if key.user in wanted.unrenamed and key.user in key.account)
    return {
        key.of_account for key in members if live.decoded.has(key.of_account, Kind.GENERATED)
    } - wanted.sources.keys()


def _about_doubted_sources(
    generated: Generated, clusters: Iterable[str], in_doubt: Counter[tuple[str, Generator]]
) -> Iterator[Item]:
    for name, cause in generated.left_out.items():
        yield from (_unknown(cluster, name, "it stays as it is", cause) for cluster in clusters)
    for generator, cause in (generated.failures | generated.barren).items():
        for cluster in clusters:
            if count := in_doubt[cluster, generator]:
                why = f"{counted(count, 'account')} may have gone, and none is closed or removed"
                yield _unknown(cluster, str(generator), why, cause)
            elif generator in generated.failures:
                yield _unknown(cluster, str(generator), "none is made", cause)
            else:
                yield Notice(f"{generator}: {cause}", generator.place)


def _undeclared(site: Site, wanted: Wanted, live: Live) -> Iterator[tuple[Key, list[Generator]]]:
    """The live accounts that the files do not want, with the generators that could have made them.

    There is none if the entry was deleted or renamed. Such an account gets its grace too, if it would be removed.
    """
    prunes = Prune.ACCOUNTS in site.settings.prune
    if not site.entries.generators and not prunes:
        return
    for key in live.state.associations:
        if key.user or key in wanted.sources or key.cluster not in wanted.clusters:
            continue
        if key in wanted.delegation.made:
            continue
        generators = [generator for generator in site.entries.generators if generator.could_make(key.account)]
        if not generators and _may_be_an_earlier_name(key, site, live):
            generators = list(site.entries.generators)
        if not generators and not (prunes and live.decoded.has(key, Kind.GENERATED)):
            continue
        if not (key.account == ROOT or key.account in site.entries.plain or is_ignored(site, key)):
            # Of "proj-{id}" and "{grant}", the one with more fixed text is the likelier maker.
            yield key, sorted(generators, key=lambda generator: -generator.name.fixed_length)


def _unknown(cluster: str, name: str, why: str, cause: str) -> Held:
    return Held(Change("remove", UnknownAccounts(cluster, name), {}, stated(why)), Code.SOURCE_UNREADABLE, cause)
