"""Reads the network series of job profiles: sacct names the jobs, and sh5util reads their files."""

import csv
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from sacctsync.errors import SlurmError
from sacctsync.model.release import Release
from sacctsync.network.counting import Amounts, Series, Traffic
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.live import parse_version
from sacctsync.slurm.read.scontrol.conf import settings_of

_COLUMNS = ("PacketsIn", "PacketsOut", "InMB", "OutMB")
_SWAPPED_UNIT = 65536
_NO_FOLDER = "job profile directory: No such file or directory"


def read_traffic(slurm: Slurm, clusters: Sequence[str], since: datetime, folder: Path | None = None) -> Traffic:
    """Without `clusters`, of the local one. Without `folder`, each controller is asked where its profiles are."""
    traffic = Traffic(since)
    for selection in [[f"--clusters={cluster}"] for cluster in clusters] or [[]]:
        where, version = (folder, slurm.read("sacct", "--version")) if folder else _configured(slurm, selection)
        cluster_version = parse_version("the cluster", version)  # its nodes run the plugin, whatever slurmdbd is
        _add_cluster(traffic, slurm, selection, where, Release(cluster_version, cluster_version))
    return traffic


def _configured(slurm: Slurm, selection: Sequence[str]) -> tuple[Path, str]:
    """The cluster's profile folder and version."""
    config = settings_of(slurm.read("scontrol", *selection, "show", "config"))
    if not (folder := config.get("ProfileHDF5Dir", "")).startswith("/"):
        raise SlurmError(
            f"cluster {config.get('ClusterName')} keeps no job profiles: "
            "it needs AcctGatherProfileType=acct_gather_profile/hdf5 and a ProfileHDF5Dir"
        )
    return Path(folder), config.get("SLURM_VERSION", "")


def _add_cluster(traffic: Traffic, slurm: Slurm, selection: Sequence[str], folder: Path, release: Release) -> None:
    window = (f"--starttime={traffic.since.astimezone():%Y-%m-%dT%H:%M:%S}", "--endtime=now")
    columns = "--format=Cluster,JobIDRaw,User,Start,End,Account"
    profiles, found = _Profiles(slurm, folder, release), False
    for line in slurm.read("sacct", *selection, "--allusers", "-nPX", *window, columns).splitlines():
        try:
            cluster, job, user, start, end, name = line.split("|", 5)
        except ValueError:
            raise SlurmError(f"cannot read this line from sacct: {line!r}") from None
        if not start[:1].isdigit():
            continue
        if not end[:1].isdigit():
            traffic.running_jobs += 1
            continue
        account = traffic.accounts[cluster, name]
        account.jobs += 1
        try:
            if profile := profiles.read(job, user):
                account.add_profile(profile, int(traffic.since.timestamp()))
                found = True
                if any(series.corrected for series in profile):
                    traffic.corrections.add(_correction(release))
        except _UnreadableError as error:
            traffic.unreadable.append(f"job {job} of {user} on {cluster}: {error}")
    if not found and not folder.is_dir():
        traffic.warnings.append(f"{folder} is not on this host: run this where the profiles are, or give --profile-dir")


def _correction(release: Release) -> str:
    swap = "Corrected: the sysfs plugin swaps packets and bytes"
    if Quirk.SYSFS_COUNTS_TWICE.applies(release):
        return f"{swap}, and counts both twice."
    return f"{swap}."


class _UnreadableError(Exception):
    """One job's profile cannot be read. The others may be."""


class _Profiles:
    def __init__(self, slurm: Slurm, folder: Path, release: Release) -> None:
        self._slurm, self._folder, self._release = slurm, folder, release
        self._jobs: dict[str, set[str] | None] = {}  # by user, those with files; None where only sh5util can tell

    def read(self, job: str, user: str) -> list[Series]:
        if user not in self._jobs:
            self._jobs[user] = self._listed(user)
        if (jobs := self._jobs[user]) is not None and job not in jobs:
            return []
        with tempfile.TemporaryDirectory(prefix="sacctsync-") as scratch:
            merged, table = Path(scratch, "job.h5"), Path(scratch, "job.csv")
            # Without --savefiles, sh5util deletes the files that it merges.
            sh5util = ("sh5util", "--savefiles", f"--jobs={job}")
            output = self._slurm.run(*sh5util, f"--user={user}", f"--profiledir={self._folder}", f"--output={merged}")
            if _NO_FOLDER in output.stderr:
                self._jobs[user] = set()
            if _NO_FOLDER in output.stderr or "No node-step files found" in output.stderr:
                return []
            if not output.code:
                extract = ("--extract", "--series=Network", "--level=Node:TimeSeries")
                output = self._slurm.run(*sh5util, *extract, f"--input={merged}", f"--output={table}")
                if "Series Network not found" in output.stderr:
                    return []
            if output.code:
                raise _UnreadableError(re.sub(r"sh5util: (Merging|Extracting) [^;]*; ", "", output.complaint))
            try:
                return parse_series(table.read_text(errors="replace"), self._release)
            except (OSError, KeyError, ValueError) as error:
                raise _UnreadableError(f"cannot read sh5util's table: {error}") from error

    def _listed(self, user: str) -> set[str] | None:
        """Most jobs have no profile, and a listing spares each of them a call."""
        try:
            return {file.name.partition("_")[0] for file in (self._folder / user).iterdir()}
        except OSError:
            return None


def parse_series(table: str, release: Release) -> list[Series]:
    """sh5util's Node:TimeSeries table, in true packets and MiB."""
    steps: dict[tuple[str, str], list[tuple[int, Amounts]]] = defaultdict(list)
    for row in csv.DictReader(table.splitlines(), restval=""):
        steps[row["Step"], row["Node"]].append((int(row["EpochTime"]), Amounts(*(float(row[c]) for c in _COLUMNS))))
    return [_corrected(node, samples, release) for (_, node), samples in steps.items()]


def _corrected(node: str, samples: list[tuple[int, Amounts]], release: Release) -> Series:
    """Before 26.11 the sysfs plugin stores bytes as packets, and packets / 65536 as MiB.

    A profile does not say which Slurm wrote it, but its numbers do. Taken as they stand, swapped ones would mean
    packets of under 16 bytes, which is less than their headers.
    """
    if sum(a.packets_in + a.packets_out - (a.mib_in + a.mib_out) * _SWAPPED_UNIT for _, a in samples) <= 0:
        return Series(node, samples)
    part = 0.5 if Quirk.SYSFS_COUNTS_TWICE.applies(release) else 1
    unswapped = (
        (time, Amounts(round(c * _SWAPPED_UNIT), round(d * _SWAPPED_UNIT), a / 2**20, b / 2**20))
        for time, (a, b, c, d) in samples
    )
    return Series(node, [(time, Amounts().plus(amounts, part)) for time, amounts in unswapped], corrected=True)
