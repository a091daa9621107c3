"""Asks a cluster's controller, in a fixed number of calls."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sacctsync.model.controller import Controller, Enforced
from sacctsync.model.state import Key
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.controller.assoc_mgr import parse_assoc_mgr
from sacctsync.slurm.controller.burst import parse_burst
from sacctsync.slurm.controller.conf import parse_conf
from sacctsync.slurm.controller.jobs import SQUEUE_WORDS, parse_jobs
from sacctsync.slurm.controller.nodes import parse_nodes
from sacctsync.slurm.controller.partitions import parse_partitions


def read_controller(slurm: Slurm, cluster: str, *, local: bool, detail: bool) -> Controller:
    """What the controller enforces and runs; with `detail`, also its nodes, pools and settings.

    Raises SlurmError if it does not answer.
    """
    calls = [
        ("scontrol", "-o", "show", "assoc_mgr", "flags=assoc,qos"),
        ("squeue", *SQUEUE_WORDS),
        ("scontrol", "-v", "show", "burst"),
        ("scontrol", "--all", "-o", "show", "partition"),
    ]
    if detail:
        calls += [("scontrol", "--all", "show", "node"), ("scontrol", "show", "config")]
    with ThreadPoolExecutor(len(calls)) as pool:
        texts = pool.map(lambda call: slurm.read(call[0], *_only(cluster, local), *call[1:]), calls)
        cached = parse_assoc_mgr(next(texts), cluster)
        jobs, odd_jobs = parse_jobs(next(texts))
        burst = parse_burst(next(texts))
        partitions = parse_partitions(next(texts))
    odd = cached.unreadable + odd_jobs + burst.unreadable
    controller = Controller(
        cached.associations, cached.qos, cached.users_without_uid, jobs, burst.buffers, odd, partitions
    )
    if not detail:
        return controller
    nodes, odd_nodes = parse_nodes(next(texts))
    conf, odd_conf = parse_conf(next(texts))
    return replace(controller, pools=burst.pools, nodes=nodes, conf=conf, unreadable=odd + odd_nodes + odd_conf)


def read_associations(slurm: Slurm, cluster: str, *, local: bool) -> Mapping[Key, Enforced]:
    text = slurm.read("scontrol", *_only(cluster, local), "-o", "show", "assoc_mgr", "flags=assoc")
    return parse_assoc_mgr(text, cluster).associations


def _only(cluster: str, local: bool) -> tuple[str, ...]:
    """Options that select one cluster, also in a federation. -M needs slurmdbd, which the local one can do without."""
    return ("--local",) if local else ("-M", cluster)
