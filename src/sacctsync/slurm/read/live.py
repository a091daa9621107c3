"""Reads the whole live state: the database, and each served cluster's controller."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from sacctsync.errors import SlurmError
from sacctsync.model.controller import Controller
from sacctsync.model.live import Live
from sacctsync.model.names import nearest
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.controller import read_associations_again, read_controller
from sacctsync.slurm.read.slurmdbd import read_slurmdbd

T = TypeVar("T")


def read_live(slurm: Slurm, clusters: Sequence[str] = (), *, detail: bool = False) -> Live:
    """With no `clusters`, the local one is served. `detail` adds what only a status needs."""
    time = datetime.now(UTC).replace(microsecond=0)
    release, slurmdbd = read_slurmdbd(slurm)
    with ThreadPoolExecutor(4) as pool:
        state = pool.submit(database.read_state, slurm, release)
        tres = pool.submit(database.read_tres, slurm)
        finding_local = pool.submit(_attempt, lambda: _controllers_cluster(slurm))
        registered = database.read_clusters(slurm)
        answer = finding_local.result()
        local = answer if isinstance(answer, str) else _configured_cluster(slurm)
        served = tuple(dict.fromkeys(clusters)) or (local,)
        for cluster in served:
            if not cluster:
                raise SlurmError(f"cannot tell which cluster is the local one; name it with --cluster: {answer}")
            if cluster not in registered:
                raise SlurmError(f"Slurm knows no cluster {cluster!r}{nearest(cluster, registered)}")

        def controller(cluster: str) -> Controller | SlurmError:
            if cluster == local and isinstance(answer, SlurmError):
                return answer
            return _attempt(lambda: read_controller(slurm, cluster, local=cluster == local, detail=detail))

        asked = [cluster for cluster in served if cluster == local or registered[cluster]]
        answers = dict(zip(asked, pool.map(controller, asked), strict=True))
        return Live(
            time,
            release,
            served,
            tuple(sorted(registered)),
            tres.result(),
            state.result(),
            {cluster: answer for cluster, answer in answers.items() if isinstance(answer, Controller)},
            {cluster: str(answer) for cluster, answer in answers.items() if isinstance(answer, SlurmError)},
            tuple(cluster for cluster in served if cluster not in answers),
            local,
            slurmdbd,
        )


def read_again(slurm: Slurm, live: Live, *, database_too: bool = True) -> Live:
    """What a write can change, read anew. The time and the jobs stay, so that a new plan decides as the first did."""
    with ThreadPoolExecutor(4) as pool:
        state = pool.submit(database.read_state, slurm, live.release) if database_too else None
        controllers, outages = {}, dict(live.outages)
        for cluster, controller in live.controllers.items():
            try:
                local = cluster == live.local_cluster
                controllers[cluster] = read_associations_again(slurm, cluster, controller, local=local)
            except SlurmError as error:
                outages[cluster] = str(error)
        return replace(live, state=state.result() if state else live.state, controllers=controllers, outages=outages)


def _attempt(read: Callable[[], T]) -> T | SlurmError:
    try:
        return read()
    except SlurmError as error:
        return error


def _controllers_cluster(slurm: Slurm) -> str:
    match = re.search(r"^ClusterName\s*= (\S+)", slurm.read("scontrol", "show", "config"), re.MULTILINE)
    if not match:
        raise SlurmError("scontrol show config names no cluster")
    return match[1].lower()


def _configured_cluster(slurm: Slurm) -> str:
    """The local cluster while its controller is down. Only sacct's debug output tells it then."""
    output = _attempt(lambda: slurm.run("sacct", "-vvvv", "--noheader", "--jobs=1"))
    match = None if isinstance(output, SlurmError) else re.search(r"Clusters requested:\s*(\S+)", output.stderr)
    return match[1].lower() if match else ""
