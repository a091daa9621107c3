"""Makes the jobs of a QOS with a factor above 1 fit into an allocation at their full price.

Slurm does that under the flag UsageFactorSafe. But then it also multiplies a job's time limit before comparing it with
maxwall, in every account. So the QOS has the flag only while it could matter, and while it holds up no job.
"""

from collections.abc import Iterator, Mapping

from sacctsync.allocations.balance import Books
from sacctsync.allocations.enforcement import enforcements
from sacctsync.model.causes import Why, because
from sacctsync.model.change import Qos
from sacctsync.model.controller import Job
from sacctsync.model.inheritance import Effective
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import Kind, Overlay, Slot
from sacctsync.model.qos_reach import qos_within_reach, usage_factor
from sacctsync.model.state import Key
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation

_FLAG = "usagefactorsafe"
_OTHER_LIMITS_ON_TIME = ("MinutesPerJob", "GrpWall")  # as in the reasons of waiting jobs


def dear_qos(situation: Situation) -> Wishes:
    settings, planned = situation.site.settings, situation.planned
    if not settings.shared_records or situation.live.outages:
        return
    dear = {name for name in planned.qos if usage_factor(planned, name) > 1}
    at_risk = dict(_near_the_end(situation, dear)) if dear else {}
    for qos in dict.fromkeys([*map(Qos, at_risk), *situation.before.qos_with(Kind.DEAR)]):
        if settings.ignore.one_qos(qos.qos):
            continue
        flags = situation.resolver.layered(qos).without([Kind.DEAR]).resolved().get("flags", ())
        if qos.qos in at_risk and _FLAG not in flags and not _would_hold_up_a_job(situation, qos.qos):
            sets = {Slot("flags"): tuple(sorted([*flags, _FLAG]))}
            yield Lay(qos, Kind.DEAR, Overlay(sets), because(Why.DEAR_QOS, str(at_risk[qos.qos])))
        else:
            yield Lift(qos, Kind.DEAR, because(Why.NOT_NEEDED))


def _near_the_end(situation: Situation, dear: set[str]) -> Iterator[tuple[str, Key]]:
    """Each dear QOS with an account in which one more job under it could cost more than is left."""
    planned, first = situation.planned, situation.live.first_reading or situation.live
    steered = {key for key, it in enforcements(situation.allocations, planned, first).items() if it.by_limit}
    reach, effective, sizes = qos_within_reach(steered, planned), Effective(planned), _largest_jobs(situation)
    books = Books(situation.site, first, planned)
    for key in sorted(key for key in steered if not dear.isdisjoint(reach[key])):
        found = books.balance(key, situation.site.now.time)
        left = {tres: it.left for tres, it in found.tres.items() if tres != MONEY and not it.is_used_up}
        for name in sorted(dear & reach[key]):
            longest = planned.qos[name].get("maxwall") or effective[key].get("maxwall") or float("inf")
            price = longest * usage_factor(planned, name)
            size = sizes.get(key, {})
            is_near = any(minutes < price * size.get(tres, 1) for tres, minutes in left.items())
            if is_near or (found.unknown and situation.before.has(Qos(name), Kind.DEAR)):
                yield name, key


def _largest_jobs(situation: Situation) -> Mapping[Key, Mapping[str, int]]:
    """By account, the most of each TRES that a queued job in it or below it has."""
    sizes: dict[Key, dict[str, int]] = {}
    for key, job in _jobs(situation):
        for link in situation.planned.lineage(key.of_account):
            largest = sizes.setdefault(link, {})
            largest.update({tres: max(amount, largest.get(tres, 1)) for tres, amount in job.tres.items()})
    return sizes


def _would_hold_up_a_job(situation: Situation, qos: str) -> bool:
    planned = situation.planned
    effective, factor = Effective(planned), usage_factor(planned, qos)
    for key, job in _jobs(situation):
        if not job.pending or qos not in job.qos_names:
            continue
        member = key if key in planned.associations else key.of_account
        partitions = situation.live.controllers[key.cluster].partitions
        of_partitions = [partition.qos for partition in partitions if partition.name in job.partitions]
        holders = [*(planned.qos.get(name, {}) for name in (*of_partitions, qos)), effective[member]]
        wall = next((values["maxwall"] for values in holders if "maxwall" in values), None)
        if wall and job.minutes and job.minutes <= wall < job.minutes * factor:
            return True
        if any(words in job.reason for words in _OTHER_LIMITS_ON_TIME):
            return True
    return False


def _jobs(situation: Situation) -> Iterator[tuple[Key, Job]]:
    """One for each distinct request, with its association."""
    for cluster, controller in situation.live.controllers.items():
        for job in {job.request: job for job in controller.jobs}.values():
            yield Key(cluster, job.account, job.user), job
