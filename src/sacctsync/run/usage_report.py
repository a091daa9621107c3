"""Gathers what `usage` and `statement` need. Unlike a plan, they make do with what Slurm shows an ordinary user."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, tzinfo

from sacctsync.allocations.balance import Books, declared_allocations
from sacctsync.allocations.report import Question
from sacctsync.config.allocation import Allocation
from sacctsync.config.dates import When, parse_zone
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.log import logger
from sacctsync.model.live import Groups, Live
from sacctsync.model.state import Key
from sacctsync.run.inputs import Inputs
from sacctsync.run.job_usage import with_job_usage
from sacctsync.run.observe import groups_of, observe_for, slurm_of
from sacctsync.run.usage_reading import Reading
from sacctsync.run.without_files import read_without_files
from sacctsync.slurm.read.live import read_live
from sacctsync.slurm.rights import PartialView, ordinary_user


def read_usage(inputs: Inputs, ask: Callable[[datetime, tzinfo | None], Question]) -> Reading:
    """`ask` is given the time and the zone, which can be a snapshot's."""
    inputs = inputs.without_unreadable_files()
    site = inputs.optional_site()
    settings = site.settings if site else inputs.settings()
    slurm = PartialView(settings.slurm.bin_dir, settings.slurm.timeout)
    if site is None and not inputs.state:
        return read_without_files(slurm, settings, ask)
    if inputs.state:
        live, groups = observe_for(inputs, site)
    else:
        live = read_live(slurm, settings.clusters)
        groups = groups_of(site, live) if site and site.entries.generators else Groups()
    question = ask(live.time, settings.timezone or (parse_zone(live.timezone) if live.timezone else None))
    site = site and site.with_groups(groups).at(live.time, live.timezone)
    allocations = list(declared_allocations(site, live.clusters)) if site else []
    if not inputs.state:
        question = question._replace(member=ordinary_user(slurm))
        bounds = _bounds(question, allocations, live)
        live = with_job_usage(slurm, settings, live, bounds, to_cache=not question.cuts_days)
    return Reading(question, site, Books(site, live, reader=question.member), live)


def with_snapshot_usage(
    settings: Settings, site: Site | None, live: Live, groups: Groups, since: Collection[datetime]
) -> Live:
    """Adds what `usage` and a plan need where there is only the snapshot."""
    allocations = list(declared_allocations(site.with_groups(groups).at(live.time), live.clusters)) if site else []
    bounds = _bounds(Question(live.time, settings.timezone), allocations, live)
    # Whole days, or each snapshot of a schedule would cut a day of the cache in two.
    days = [When(start.astimezone(settings.timezone).date()).start(settings.timezone) for start in since]
    live = with_job_usage(slurm_of(settings), settings, live, {name: {*bounds[name], *days} for name in bounds})
    for cluster, usage in live.job_usage.items():
        if cause := usage.failure or usage.hidden:
            logger().warning(f"the snapshot lacks what jobs have used on {cluster}: {cause}")
    return live


def _bounds(question: Question, allocations: Sequence[tuple[Key, Allocation]], live: Live) -> dict[str, set[datetime]]:
    def counted_on(cluster: str) -> Iterable[Allocation]:
        """A summary adds up all clusters over the same time."""
        return (it for key, it in allocations if key.cluster == cluster or it.pooled or question.with_summary)

    return {cluster: question.bounds(counted_on(cluster), live.time) for cluster in live.clusters}
