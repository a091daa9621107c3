"""Looks for signs that sacct hides nothing from an ordinary user, where Slurm does not tell its PrivateData.

It is asked only if the reading itself has shown no stranger's job. That also happens on a quiet or a new cluster.
"""

from collections.abc import Callable

from sacctsync.errors import SlurmError
from sacctsync.model.controller import Controller
from sacctsync.model.daily_sums import Payer
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.state import Key
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.usage.sacct import Sacct
from sacctsync.syntax import tables

_DAY = 86400
_LOOKS_BACK = (60, _DAY, 30 * _DAY, 366 * _DAY)  # short ones first, since a busy cluster's answer is large
_EARLIEST = 2_000_000  # sacct refuses the first days of 1970


def shows_earlier_strangers(sacct: Sacct, before: int, longest_query: float, is_own: Callable[[Payer], bool]) -> bool:
    """One job of a stranger, however old, proves that the records are public."""
    for length in sorted({int(min(length, longest_query)) for length in _LOOKS_BACK}):
        if before - length < _EARLIEST:
            break
        payers = {job.payer for job in sacct.ask(before - length, before).records()}
        if not all(map(is_own, payers)):
            return True
    return False


def controller_knows_no_other_use(live: Live, cluster: str, user: str, *, has_own_records: bool) -> bool:
    """Whether the controller has neither counted nor started a job of anyone else."""
    controller = live.controllers.get(cluster)
    if not controller or Key(cluster, ROOT) not in controller.associations:  # it hides usage too
        return False
    users = {key.user for key, copy in controller.associations.items() if key.user and copy.raw_usage}
    users |= {job.user for job in controller.jobs if not job.pending}
    if _counts_others(controller, Key(cluster, ROOT), user):  # their own rows may not have been read
        return False
    # A controller that has forgotten the user's own jobs, as after a reset, may have forgotten others too.
    return users == ({user} if has_own_records else set())


def _counts_others(controller: Controller, root: Key, user: str) -> bool:
    whole, own = controller.associations[root], [it for key, it in controller.associations.items() if key.user == user]
    has_other_jobs: bool = whole.usage.get("grpjobs", 0) > sum(it.usage.get("grpjobs", 0) for it in own)
    return has_other_jobs or whole.raw_usage > sum(it.raw_usage for it in own) + 1  # each is rounded


def allocated_cpu_seconds(slurm: Slurm, cluster: str, since: int) -> float:
    """The whole cluster's, which Slurm shows to anyone. It adds them up once an hour, and never resets them."""
    words = ("-nP", "-t", "seconds", "--tres=cpu", "cluster", "utilization", f"cluster={cluster}", "format=allocated")
    printed = slurm.read("sreport", *words, f"start=uts{since}", "end=now")
    try:
        return sum(int(seconds) for [seconds] in tables.rows(printed, 1))
    except ValueError:
        raise SlurmError(f"sreport printed a sum that cannot be read: {printed[:200]!r}") from None
