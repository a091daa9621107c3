"""Finds what coordinators have made in delegated accounts, and who made it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from sacctsync.authors.undone import with_authors
from sacctsync.config.site import Site
from sacctsync.model.change import Change
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Live
from sacctsync.model.state import Key
from sacctsync.objects.values import differences
from sacctsync.planning.delegation import with_delegated
from sacctsync.planning.wanted import Wanted, make_wanted
from sacctsync.render.delegated import Made
from sacctsync.run.inputs import Inputs
from sacctsync.run.observe import groups_of, observe_for, read_slurm, slurm_of
from sacctsync.slurm.read.transactions.log import read_log


def made_by_coordinators(inputs: Inputs, site: Site) -> list[Made]:
    """From Slurm, or from a snapshot, which has no log and so names no one."""
    if inputs.state:
        live, groups = observe_for(inputs, site)
    else:
        live = read_slurm(site.settings, detail=False)
        groups = groups_of(site, live)
    site = site.with_groups(groups).at(live.time, live.timezone)
    wanted = with_delegated(site, make_wanted(site, groups, live.clusters), live)
    found = sorted(_made(wanted, live), key=lambda made: (made.key.cluster, live.state.path(made.key)))
    if inputs.state or not found:
        return found
    log = read_log(slurm_of(site.settings), datetime.fromtimestamp(0, UTC), {made.key.account for made in found})
    # Whoever made it is whom undoing it would name.
    undoing = with_authors([change for made in found for change in _undoing(made)], log)
    return [
        replace(made, edits=(*removal.hand_edits * made.is_added, *clearing.hand_edits))
        for made, removal, clearing in zip(found, undoing[::2], undoing[1::2], strict=True)
    ]


def _made(wanted: Wanted, live: Live) -> Iterator[Made]:
    delegation = wanted.delegation
    for key in (delegation.free_values | delegation.made.keys()) & live.state.associations.keys():
        is_added = key in delegation.made
        if is_added and not delegation.keeps(key, set()):
            continue
        declared = wanted.state.associations.get(key, {})
        own = {name: value for name, value in live.decoded[key].own.items() if name not in declared}
        values = {name: new for name, (_, new) in differences({}, own, ASSOCIATION_FIELDS).items()}
        if is_added or values:
            above = tuple(link.account for link in live.state.lineage(key.of_account))
            yield Made(key, above, is_added, values)


def _undoing(made: Made) -> tuple[Change[Key], Change[Key]]:
    clearing = {name: (value, None) for name, value in made.values.items() if name != "parent"}
    return Change("remove", made.key, {}, ()), Change("modify", made.key, clearing, ())
