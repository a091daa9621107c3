"""Reads the whole live state: Slurm's version, the database, and each served cluster's controller."""

import os
import pwd
import re
from collections.abc import Callable, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from sacctsync.errors import SlurmError
from sacctsync.model.controller import Controller
from sacctsync.model.live import Live, SlurmdbdConf
from sacctsync.model.names import nearest
from sacctsync.model.release import Release, Version
from sacctsync.model.state import State
from sacctsync.objects.kind import ObjectKind
from sacctsync.objects.table import KINDS, kinds_in
from sacctsync.quirks.table import why_unsupported
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.controller import read_associations_again, read_controller
from sacctsync.slurm.read.jobs import read_uses
from sacctsync.slurm.read.scontrol.conf import settings_of

T = TypeVar("T")


def read_live(
    slurm: Slurm, clusters: Sequence[str] = (), *, detail: bool = False, kinds: Sequence[ObjectKind] = KINDS
) -> Live:
    """With no `clusters`, the local one is served. `detail` adds what only a status needs."""
    time = datetime.now(UTC).replace(microsecond=0)
    release, slurmdbd = read_slurmdbd(slurm)
    with ThreadPoolExecutor(4) as pool:
        state = pool.submit(database.read_state, slurm, release, kinds)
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
            if cluster != local and not registered[cluster].has_controller:
                return SlurmError("it has shut down")
            return _attempt(lambda: _read_controller(slurm, cluster, state, local=cluster == local, detail=detail))

        asked = [cluster for cluster in served if cluster == local or registered[cluster].has_had_one]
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


def _read_controller(slurm: Slurm, cluster: str, state: Future[State], *, local: bool, detail: bool) -> Controller:
    controller, uses = read_controller(slurm, cluster, local=local, detail=detail), {}
    if controller.jobs:
        for kind in KINDS:
            if kind.job_column and state.result().records(kind.record.part):
                uses[kind.record.part] = read_uses(slurm, cluster, kind.job_column, local=local)
    return replace(controller, uses=uses)


def read_database_again(slurm: Slurm, live: Live, accounts: Set[str] | None) -> Live:
    """With the associations of these accounts, or of all. The time stays, so that a new plan decides like the first."""
    if accounts:
        state = database.read_accounts_again(slurm, live.release, live.state, accounts)
    else:
        state = database.read_state(slurm, live.release, kinds_in(live.state))
    return replace(live, state=state, first_reading=live.first_reading or live)


def read_controllers_again(slurm: Slurm, live: Live, accounts: Set[str] | None) -> Live:
    """Their copies of the associations of these accounts, or of all. The jobs stay as they were first read."""
    controllers, outages = {}, dict(live.outages)
    for cluster, controller in live.controllers.items():
        local = cluster == live.local_cluster
        ask = partial(read_associations_again, slurm, cluster, controller, local=local, accounts=accounts)
        # One lost answer is no outage. A controller that still runs would keep its stale limits.
        answer = _attempt(ask)
        if isinstance(answer := answer if isinstance(answer, Controller) else _attempt(ask), Controller):
            controllers[cluster] = answer
        else:
            outages[cluster] = str(answer)
    return replace(live, controllers=controllers, outages=outages, first_reading=live.first_reading or live)


def _attempt(read: Callable[[], T]) -> T | SlurmError:
    try:
        return read()
    except SlurmError as error:
        return error


def _controllers_cluster(slurm: Slurm) -> str:
    if not (name := settings_of(slurm.read("scontrol", "show", "config")).get("ClusterName")):
        raise SlurmError("scontrol show config names no cluster")
    return name.lower()


def _configured_cluster(slurm: Slurm) -> str:
    """The local cluster while its controller is down. Only sacct's debug output tells it then."""
    output = _attempt(lambda: slurm.run("sacct", "-vvvv", "--noheader", "--jobs=1"))
    match = None if isinstance(output, SlurmError) else re.search(r"Clusters requested:\s*(\S+)", output.stderr)
    return match[1].lower() if match else ""


def read_slurmdbd(slurm: Slurm) -> tuple[Release, SlurmdbdConf]:
    """Which Slurm this is, and the few settings of slurmdbd that change a plan."""
    client = parse_version("sacctmgr", slurm.read("sacctmgr", "--version"))
    output = slurm.run("sacctmgr", "show", "config")
    if "SLURMDBD_VERSION" not in (settings := settings_of(output.stdout)):  # without slurmdbd it still exits 0
        raise SlurmError(f"sacctmgr failed to show slurmdbd's version: {output._replace(stdout='').complaint}")
    service_users = {settings.get(key, "").partition("(")[0] for key in ("SlurmUser", "SlurmUserId")}
    with suppress(KeyError):
        service_users.add(pwd.getpwuid(os.geteuid()).pw_name)
    return Release(parse_version("slurmdbd", settings["SLURMDBD_VERSION"]), client), SlurmdbdConf(
        preserves_case="preservecaseuser" in settings.get("Parameters", "").lower(),
        allows_no_default=settings.get("AllowNoDefAcct", "").lower() == "yes",
        service_users=tuple(sorted(name.lower() for name in service_users if name)),
        hides_usage="usage" in settings.get("PrivateData", "").lower(),
    )


def parse_version(program: str, text: str) -> Version:
    if not (match := re.search(r"(\d+)\.(\d+)\.(\d+)", text)):
        raise SlurmError(f"cannot read the version of {program} from {text.strip()!r}")
    version = tuple(map(int, match.groups()))
    if refusal := why_unsupported(program, version):
        raise SlurmError(refusal)
    return version
