"""Gathers what `why` needs, from Slurm or from a snapshot, and has it answered."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sacctsync.allocations.posted import binding_rows, posted_balances
from sacctsync.config.site import Site
from sacctsync.errors import SlurmError, SyncError
from sacctsync.model.controller import Controller, Job
from sacctsync.model.fields import QUOTAS
from sacctsync.model.job_ids import is_part_of
from sacctsync.model.live import Groups
from sacctsync.model.view import View
from sacctsync.run.inputs import Inputs
from sacctsync.run.observe import groups_of, observe_for, slurm_of
from sacctsync.run.without_files import balances_of
from sacctsync.slurm.read.view import read_end, read_job_view, read_user_view
from sacctsync.store.applied import load_applied
from sacctsync.why.answer import Answer, JobAnswer
from sacctsync.why.in_force import InForce
from sacctsync.why.job import explain_jobs
from sacctsync.why.origins import Origins
from sacctsync.why.user import explain_user

_HIDDEN = {
    "jobs": "other people's jobs",
    "usage": "what accounts and other people use",
    "records": "the database's accounts and other users",
}
_ASK = "an operator sees all of it"


def why_job(inputs: Inputs, job_id: str) -> Answer:
    inputs = inputs.without_unreadable_files()
    settings = inputs.settings()
    if inputs.state:
        site, views, stored = _from_snapshot(inputs, lambda job: is_part_of(job_id, job.id))
        failures = [note for view in views for note in _without_controller(view)]
    else:
        site, views, failures = _from_slurm(inputs, lambda cluster: read_job_view(slurm_of(settings), cluster, job_id))
        stored = None
    found = [view for view in views if view.jobs]
    jobs: list[JobAnswer] = []
    for view in found:
        groups = stored or (groups_of(site, view.live) if site and _may_be_generated(site, view) else None)
        limits = InForce(view)
        jobs += explain_jobs(view.jobs, limits, Origins(site.with_groups(groups) if site and groups else site, limits))
    if not found and not inputs.state:
        for view in views:
            if end := read_end(slurm_of(settings), view.cluster, job_id):
                jobs.append(_ended(view, job_id, *end))
    if not jobs:
        raise SyncError("; ".join([_unknown(job_id, views, inputs), *failures]))
    waiting = [view for view in found if any(job.pending for job in view.jobs)]
    return Answer(views[0].live.time, tuple(jobs), notes=(*failures, *_notes(waiting)))


def why_user(inputs: Inputs, user: str, asker: str) -> Answer:
    inputs = inputs.without_unreadable_files()
    settings = inputs.settings()
    if inputs.state:
        site, views, stored = _from_snapshot(inputs, lambda job: job.pending and job.user == user)
        failures: list[str] = []
    else:
        site, views, failures = _from_slurm(inputs, lambda cluster: read_user_view(slurm_of(settings), cluster, user))
        stored = None
    answers = []
    for view in views:
        if user != asker and "records" in view.hidden and all(key.user != user for key in view.live.state.associations):
            raise SyncError(f"PrivateData hides other users from you, so nothing can be said about {user}; {_ASK}")
        groups = stored or (groups_of(site, view.live) if site else Groups())
        limits = InForce(view)
        origins = Origins(site and site.with_groups(groups), limits)
        answers.append(explain_user(user, limits, origins, groups, is_asker=user == asker))
        failures += _without_controller(view)
    if inputs.state:
        balances = posted_balances(views[0].live, binding_rows(views[0].live, user))
    else:
        balances = balances_of(user, settings, [view.cluster for view in views if view.controller])
    return Answer(views[0].live.time, (), tuple(answers), (*failures, *_notes(views)), tuple(balances))


def _from_snapshot(inputs: Inputs, is_asked: Callable[[Job], bool]) -> tuple[Site | None, list[View], Groups | None]:
    site = inputs.optional_site()
    live, groups = observe_for(inputs, site)
    queues = {cluster: controller.jobs for cluster, controller in live.controllers.items()}
    return site, [View(name, live, tuple(filter(is_asked, queues.get(name, ())))) for name in live.clusters], groups


def _from_slurm(inputs: Inputs, read: Callable[[str], View]) -> tuple[Site | None, list[View], list[str]]:
    """The files are read while Slurm is asked. One cluster that does not answer leaves the others."""
    settings = inputs.settings()
    clusters = settings.clusters or ("",)
    with ThreadPoolExecutor(4) as pool:
        readings = {cluster: pool.submit(read, cluster) for cluster in clusters}
        site, applied = inputs.optional_site(), load_applied(settings.state_dir)
    views, failures = [], []
    for cluster, reading in readings.items():
        try:
            view = reading.result()
            views.append(replace(view, live=replace(view.live, applied=applied)))
        except SlurmError as error:
            failures.append(f"{cluster} could not be asked: {error}" if cluster else str(error))
    if not views:
        raise SlurmError("; ".join(failures))
    return site, views, failures


def _may_be_generated(site: Site, view: View) -> bool:
    """Only then does a job's answer need the groups."""
    keys = (key for key in view.live.state.associations if key.user)
    return any(site.may_be_generated(link.account) for key in keys for link in view.live.state.lineage(key))


def _ended(view: View, job_id: str, state: str, end: str) -> JobAnswer:
    if end[:1].isdigit():
        message = f"it has left the queue: {state.partition(' ')[0]} on {end.replace('T', ' ')}"
    elif "jobs" in view.hidden:
        raise SyncError(f"PrivateData hides job {job_id} from you, since it is someone else's; {_ASK}")
    else:
        message = f"the controller does not know it, though the database has it as {state}; see sacctmgr show runaway"
    return JobAnswer(view.cluster, Job(job_id, "", "", state=state.partition(" ")[0]), message)


def _unknown(job_id: str, views: Sequence[View], inputs: Inputs) -> str:
    where = ", ".join(view.cluster for view in views)
    if inputs.state:
        taken = views[0].live.time.isoformat(" ", "seconds")
        return f"job {job_id} was not in the queue of {where} when {inputs.state} was taken, at {taken}"
    if any("jobs" in view.hidden for view in views):
        return f"you have no job {job_id} on {where}, and PrivateData hides other people's jobs from you; {_ASK}"
    return f"there is no job {job_id} on {where}: neither the queue nor the database has it"


def _without_controller(view: View) -> Iterator[str]:
    if view.controller is None:
        cause = view.live.outages.get(view.cluster, "none is registered")
        yield f"the controller of {view.cluster} does not answer, so its jobs and their use are unknown: {cause}"


def _notes(views: Sequence[View]) -> Iterator[str]:
    for view in views:
        if hidden := [words for name, words in _HIDDEN.items() if name in view.hidden]:
            yield f"this answer may be incomplete, since PrivateData hides from you: {'; '.join(hidden)}"
        if view.controller and not view.controller.enforces_limits:
            yield f"AccountingStorageEnforce on {view.cluster} lacks limits, so no limit holds a job"
        if view.controller and view.controller.usage_rules.stops_at_limit and "jobs" in view.hidden:
            yield "under assoc_limit_stop, someone else's job that waits for a limit can hold up a whole partition"
        if view.controller and not view.controller.usage_rules.counts_usage and _has_quotas(view.controller):
            yield f"under priority/basic the controller of {view.cluster} counts no usage, so its quotas show none"


def _has_quotas(controller: Controller) -> bool:
    return any(
        record.limits.keys() & QUOTAS for record in (*controller.associations.values(), *controller.qos.values())
    )
