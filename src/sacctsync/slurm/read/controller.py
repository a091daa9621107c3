"""Asks a cluster's controller, in a fixed number of calls."""

import re
from collections.abc import Collection, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sacctsync.model.controller import Controller, SlurmConf
from sacctsync.model.live import Live
from sacctsync.slurm.client import ASSOC_MGR, LOCAL, Slurm
from sacctsync.slurm.read.jobs import SQUEUE_WORDS, parse_jobs
from sacctsync.slurm.read.scontrol.assoc_mgr import parse_assoc_mgr, parse_blank_wckeys, parse_uids
from sacctsync.slurm.read.scontrol.burst import parse_burst
from sacctsync.slurm.read.scontrol.conf import (
    counts_memory,
    parse_conf,
    parse_partitions,
    parse_reservations,
    takes_ids_from_clients,
)
from sacctsync.slurm.read.scontrol.nodes import parse_nodes
from sacctsync.slurm.read.scontrol.qos_parts import parse_qos_parts


def read_controller(slurm: Slurm, cluster: str, *, local: bool, detail: bool) -> Controller:
    """What the controller enforces and runs; with `detail`, also its nodes, pools and settings.

    Raises SlurmError if it does not answer.
    """
    calls = [
        ("scontrol", *ASSOC_MGR),
        ("squeue", *SQUEUE_WORDS),
        ("scontrol", "-v", "show", "burst"),
        ("scontrol", "--all", "-o", "show", "partition"),
        ("scontrol", "-o", "show", "reservation"),
        ("scontrol", "show", "config"),
    ]
    if detail:
        calls.append(("scontrol", "--all", "show", "node"))
    with ThreadPoolExecutor(len(calls)) as pool:
        texts = pool.map(lambda call: slurm.read(call[0], *_only(cluster, local), *call[1:]), calls)
        cached = parse_assoc_mgr(assoc_mgr := next(texts), cluster)
        jobs, odd_jobs = parse_jobs(next(texts), cached.users_by_uid)
        burst = parse_burst(next(texts))
        partitions, reservations, config = parse_partitions(next(texts)), parse_reservations(next(texts)), next(texts)
    odd = cached.unreadable + odd_jobs + burst.unreadable
    conf, odd_conf = parse_conf(config)
    needs_uids = not takes_ids_from_clients(config)
    controller = Controller(
        associations=cached.associations,
        qos=cached.qos,
        users_without_uid=cached.users_without_uid if needs_uids else frozenset(),
        needs_uids=needs_uids,
        jobs=jobs,
        partitions_by_id=cached.partitions_by_id,
        buffers=burst.buffers,
        unreadable=odd,
        partitions=partitions,
        reservations=reservations,
        enforces_limits="limits" in conf.enforce,
        counts_memory=counts_memory(config),
        usage_rules=conf,
        users_with_blank_wckey=_blank_wckeys(slurm, cluster, conf, local=local),
    )
    if not detail:
        return controller
    nodes, odd_nodes = parse_nodes(next(texts))
    parts, odd = parse_qos_parts(assoc_mgr, cached.users_by_uid), odd + odd_nodes + odd_conf
    return replace(controller, pools=burst.pools, nodes=nodes, conf=conf, qos_parts=parts, unreadable=odd)


def read_associations_again(
    slurm: Slurm, cluster: str, controller: Controller, *, local: bool, accounts: Set[str] | None = None
) -> Controller:
    """Of these accounts, or of all."""
    only = [f"accounts={','.join(sorted(accounts))}"] if accounts else []
    text = slurm.read("scontrol", *_only(cluster, local), "-o", "show", "assoc_mgr", "flags=assoc", *only)
    cached = parse_assoc_mgr(text, cluster)
    kept = {key: copy for key, copy in controller.associations.items() if accounts and key.account not in accounts}
    unseen = {key.user for key in kept} - {key.user for key in cached.associations}
    without_uid = cached.users_without_uid | (controller.users_without_uid & unseen)
    return replace(
        controller,
        associations={**kept, **cached.associations},
        users_without_uid=without_uid if controller.needs_uids else frozenset(),
        users_with_new_uid=controller.users_with_new_uid & without_uid,
        users_with_blank_wckey=_blank_wckeys(slurm, cluster, controller.usage_rules, local=local),
    )


def _blank_wckeys(slurm: Slurm, cluster: str, conf: SlurmConf, *, local: bool) -> tuple[str, ...]:
    if "wckeys" not in conf.enforce:
        return ()
    return parse_blank_wckeys(slurm.read("scontrol", *_only(cluster, local), "-o", "show", "assoc_mgr", "flags=users"))


def read_other_names(slurm: Slurm, cluster: str, users: Set[str], *, local: bool) -> list[str]:
    """The users who have the uid of one of these, as after a Unix account was renamed."""
    uids = parse_uids(slurm.read("scontrol", *_only(cluster, local), "-o", "show", "assoc_mgr", "flags=users"))
    theirs = {uids[user] for user in users if user in uids}
    return sorted(user for user, uid in uids.items() if uid in theirs and user not in users)


def wait_for_updates(slurm: Slurm, cluster: str, *, local: bool) -> None:
    """assoc_mgr answers only when the update in hand has let go of its lock."""
    slurm.read("scontrol", *_only(cluster, local), "show", "assoc_mgr", "flags=assoc", "accounts=root", "users=root")


def _only(cluster: str, local: bool) -> tuple[str, ...]:
    return (LOCAL,) if local else ("-M", cluster)


_NO_ONE = "no:one"  # passwd cannot hold this name
_NAMES_PER_CALL = 2000
_NAMES_BYTES = 100_000  # of the 128 KiB that one argument can have
_CALLS_AT_ONCE = 4


def with_new_uids(slurm: Slurm, live: Live, wanted_users: Set[str]) -> Live:
    controllers = dict(live.controllers)
    for cluster, controller in live.controllers.items():
        spelled = {live.state.spellings.get(user, user) for user in controller.users_without_uid & wanted_users}
        resolving = frozenset(name.lower() for name in _resolving(slurm, spelled))
        controllers[cluster] = replace(controller, users_with_new_uid=resolving)
    return replace(live, controllers=controllers)


def unresolved(slurm: Slurm, names: Collection[str]) -> frozenset[str]:
    return frozenset(name.lower() for name in set(names) - _resolving(slurm, names))


def _resolving(slurm: Slurm, names: Collection[str]) -> set[str]:
    """The names that have a uid. squeue looks them up as Slurm does, and complains of each that it cannot find."""

    def ask(some: list[str]) -> set[str]:
        asked = {_NO_ONE, *some}
        said = slurm.run("squeue", f"--user={','.join(sorted(asked))}", "--version").stderr
        unknown = set(re.findall(r"Invalid user: (.+)", said))
        return asked - unknown if _NO_ONE in unknown else set()

    ordered = sorted(names)
    size = min(_NAMES_PER_CALL, _NAMES_BYTES // max((len(name.encode()) + 1 for name in names), default=1) or 1)
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        return set().union(*pool.map(ask, batches))
