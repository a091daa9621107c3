"""Reads only what explains one job or one user: their associations, the accounts above, and the running jobs."""

import re
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from sacctsync.errors import SlurmError
from sacctsync.model import kinds
from sacctsync.model.controller import Controller, Enforced, Job
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS, QUOTAS, Field
from sacctsync.model.inheritance import Effective
from sacctsync.model.job_ids import is_part_of
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, nearest
from sacctsync.model.state import Key, State, Values
from sacctsync.model.view import Hidden, View
from sacctsync.objects.kind import Source
from sacctsync.objects.table import gates
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.jobs import SQUEUE_WORDS, parse_jobs
from sacctsync.slurm.read.live import read_slurmdbd
from sacctsync.slurm.read.scontrol.assoc_mgr import parse_assoc_mgr, parse_blank_wckeys
from sacctsync.slurm.read.scontrol.conf import (
    counts_memory,
    parse_conf,
    parse_partitions,
    settings_of,
    takes_ids_from_clients,
)
from sacctsync.slurm.read.scontrol.qos_parts import parse_qos_parts
from sacctsync.slurm.rights import hides_records, ordinary_user, private_data
from sacctsync.syntax import tables

_PARENT = re.compile(r"^ClusterName=\S* Account=(.+?) UserName= .*? ParentAccount=(.+?)\(\d+\) ", re.MULTILINE)
_OWN_VALUES = ("woplimits", "withrawqoslevel")
_NAMES_PER_CALL = 500


def read_job_view(slurm: Slurm, cluster: str, job_id: str) -> View:
    """`cluster` is "" for the local one. The view has no job if the queue lacks it."""
    with ThreadPoolExecutor(8) as pool:
        reader = _Reader(slurm, cluster, pool)
        rows = reader.queue(f"--jobs={job_id}", nothing="Invalid job id")
        # squeue also finds a task by a number of its own, and prints every part of a heterogeneous job.
        jobs = tuple(job for job in rows if is_part_of(job_id, job.id)) or rows
        user = next((job.user for job in jobs if job.pending), "")
        return reader.view(user, jobs) if user else reader.bare_view(jobs)


def read_user_view(slurm: Slurm, cluster: str, user: str) -> View:
    with ThreadPoolExecutor(8) as pool:
        reader = _Reader(slurm, cluster, pool)
        try:
            reader.config.result()
        except SlurmError as error:
            if not cluster:
                raise
            return reader.view_without_controller(user, str(error))
        return reader.view(user, None)


def read_end(slurm: Slurm, cluster: str, job_id: str) -> tuple[str, str] | None:
    """The state and the end of a job that has left the queue, as the database has them."""
    words = ("-nPX", f"--clusters={cluster}", f"--jobs={job_id}", "--format=state,end")
    ends = [(state.lower(), end) for state, end in tables.rows(slurm.read("sacct", *words), 2)]
    return max(ends, key=lambda row: row[1], default=None)


class _Reader:
    """Each call starts as soon as what it asks for is known."""

    def __init__(self, slurm: Slurm, cluster: str, pool: ThreadPoolExecutor) -> None:
        self._slurm, self._named, self._pool = slurm, cluster, pool
        self._only = ("-M", cluster) if cluster else ("--local",)
        self._time = datetime.now(UTC).replace(microsecond=0)
        self.config = self._scontrol("show", "config")
        self._slurmdbd = pool.submit(read_slurmdbd, slurm)
        self._is_ordinary = pool.submit(ordinary_user, slurm)

    @property
    def _cluster(self) -> str:
        return self._named or settings_of(self.config.result()).get("ClusterName", "").lower()

    def _scontrol(self, *words: str) -> Future[str]:
        return self._pool.submit(self._slurm.read, "scontrol", *self._only, *words)

    def _assoc_mgr(self, *conditions: str) -> Future[str]:
        return self._scontrol("-o", "show", "assoc_mgr", *conditions)

    def queue(self, *conditions: str, nothing: str = "") -> tuple[Job, ...]:
        """`nothing` is the complaint by which squeue says that there is no such job."""
        output = self._slurm.run("squeue", *self._only, *SQUEUE_WORDS, *conditions)
        if nothing and nothing in output.stderr:
            return ()
        if output.code:
            raise SlurmError(f"squeue failed: {output.complaint}")
        return parse_jobs(output.stdout, {})[0]

    def _other_jobs(self) -> tuple[Job, ...]:
        """Those that can be in a job's way. Waiting ones can only under assoc_limit_stop."""
        if parse_conf(self.config.result())[0].stops_at_limit:
            return self.queue("--states=running,suspended,pending")
        return self.queue("--states=running,suspended")

    def bare_view(self, jobs: tuple[Job, ...]) -> View:
        return View(self._cluster, self._live(State()), jobs, self._hidden(self.config.result()))

    def view(self, user: str, jobs: tuple[Job, ...] | None) -> View:
        """Without `jobs`, it is about the user and all of their waiting jobs."""
        cluster = self._cluster
        cached_text = self._assoc_mgr("flags=assoc,users", f"users={user}")  # this has every account too
        partition_text = self._scontrol("--all", "-o", "show", "partition")
        others = self._pool.submit(self._other_jobs)
        own = self._pool.submit(self.queue, f"--user={user}", nothing="Invalid user") if jobs is None else None
        qos, members = self._pool.submit(self._qos), self._pool.submit(self._associations, f"user={user}")

        cached = parse_assoc_mgr(cached_text.result(), cluster)
        parents = {name.lower(): parent.lower() for name, parent in _PARENT.findall(cached_text.result())}
        state, is_cut = self._state(user, members.result(), parents, with_default=jobs is None)
        mine = [
            key for key in state.associations if key.user and (not jobs or key.account in {j.account for j in jobs})
        ]
        asked = tuple(job for job in own.result() if job.pending) if own else jobs or ()
        partitions = parse_partitions(partition_text.result())
        effective = Effective(state)
        names = {name for key in mine for name in effective[key].get("qos", ())} if own else set()
        names.update(*(job.qos_names for job in asked), (partition.qos for partition in partitions))
        qos_text = self._assoc_mgr("flags=qos", f"qos={','.join(sorted(names - {''}) or ['normal'])}")
        spenders = self._spenders(state, mine, cached.associations) if asked else {}

        config = self.config.result()
        conf = parse_conf(config)[0]
        controller = Controller(
            associations={**spenders, **cached.associations},
            qos=parse_assoc_mgr(f"Association Records\n{qos_text.result()}", cluster).qos,
            users_without_uid=frozenset() if takes_ids_from_clients(config) else cached.users_without_uid,
            jobs=others.result(),
            partitions_by_id=cached.partitions_by_id,
            partitions=partitions,
            enforces_limits="limits" in conf.enforce,
            counts_memory=counts_memory(config),
            usage_rules=conf,
            users_with_blank_wckey=parse_blank_wckeys(cached_text.result()),
            conf=conf,
            qos_parts=parse_qos_parts(qos_text.result(), cached.users_by_uid),
        )
        if jobs is None:
            source = Source(self._show, self._slurmdbd.result()[0])
            for gate in gates(controller):
                state = state.with_parts(gate.read(source, cluster, user))
        live = replace(self._live(replace(state, qos=qos.result())), controllers={cluster: controller})
        return View(cluster, live, asked, self._hidden(config, is_cut))

    def view_without_controller(self, user: str, outage: str) -> View:
        if self._named not in (known := database.read_clusters(self._slurm)):
            raise SlurmError(f"Slurm knows no cluster {self._named!r}{nearest(self._named, known)}")
        state, is_cut = self._state(user, self._associations(f"user={user}"), {}, with_default=True)
        live = replace(self._live(replace(state, qos=self._qos())), outages={self._named: outage})
        return View(self._named, live, (), self._hidden("", is_cut))

    def _live(self, state: State) -> Live:
        clusters = (self._cluster,)
        return Live(self._time, self._slurmdbd.result()[0], clusters, clusters, frozenset(), state)

    def _hidden(self, config: str, records: bool = False) -> frozenset[Hidden]:
        private = private_data(config) if self._is_ordinary.result() else set()
        found: dict[Hidden, bool] = {"jobs": "jobs" in private, "usage": "usage" in private, "records": records}
        return frozenset(name for name, is_hidden in found.items() if is_hidden)

    def _state(
        self, user: str, members: Mapping[Key, Values], parents: Mapping[str, str], *, with_default: bool
    ) -> tuple[State, bool]:
        """Every account with its parent, and those above the user with their values. Also, whether those are hidden."""
        cluster = self._cluster
        tree: dict[Key, Values] = {Key(cluster, name): {"parent": parent} for name, parent in parents.items()}
        above = {link.account for key in members for link in State(tree).lineage(key)} | {ROOT}
        defaults = self._pool.submit(self._defaults, user) if with_default else None
        is_known = parents and len(above) <= _NAMES_PER_CALL
        accounts = self._associations('user=""', *([f"account={','.join(sorted(above))}"] if is_known else []))
        is_cut = Key(cluster, ROOT) not in accounts
        if not is_cut and not members and self._is_ordinary.result():  # 22.05 shows accounts while it hides users
            is_cut = hides_records(self._slurm)
        if is_cut:  # only Slurm can then work out what the user inherits
            members = self._associations(f"user={user}", inherited=True)
        return State({**tree, **accounts, **members}, defaults.result() if defaults else {}), is_cut

    def _spenders(self, state: State, keys: Iterable[Key], copies: Mapping[Key, Enforced]) -> Mapping[Key, Enforced]:
        """Everyone who shares a quota with these associations."""
        above = {link for key in keys for link in state.lineage(key.of_account)}
        holders = {link for link in above if link in copies and copies[link].limits.keys() & QUOTAS}
        if not holders:
            return {}
        below = sorted({key.account for key in state.associations if not holders.isdisjoint(state.lineage(key))})
        conditions = [f"accounts={','.join(below)}"] if len(below) <= _NAMES_PER_CALL else []
        return parse_assoc_mgr(self._assoc_mgr("flags=assoc", *conditions).result(), self._cluster).associations

    def _show(self, entity: str, columns: str, *conditions: str) -> str:
        try:
            return database.show(self._slurm, entity, columns, *conditions)
        except SlurmError as error:
            if "permission denied" in str(error).lower():  # what a user without a record may be told
                return ""
            raise

    def _columns(self, fields: Mapping[str, Field]) -> tables.Columns:
        version = self._slurmdbd.result()[0].older
        return tables.Columns(f for f in fields.values() if f.since <= version and not isinstance(f.kind, kinds.Text))

    def _qos(self) -> dict[str, Values]:
        columns = self._columns(QOS_FIELDS)
        rows = tables.rows(self._show("qos", f"name,{columns.format}"), 2)
        return {name.lower(): columns.values(cells.split("|")) for name, cells in rows}

    def _defaults(self, user: str) -> dict[tuple[str, str], str]:
        text = self._show("assoc", "account", f"cluster={self._cluster}", f"user={user}", "onlydefaults", "woplimits")
        return {(self._cluster, user): text.splitlines()[0].lower()} if text else {}

    def _associations(self, *conditions: str, inherited: bool = False) -> dict[Key, Values]:
        conditions = (f"cluster={self._cluster}", *conditions)
        columns = self._columns(ASSOCIATION_FIELDS)
        shown = f"id,account,user,partition,parentname,{columns.format}"
        rows = {}
        for number, *names, parent, cells in tables.rows(
            self._show("assoc", shown, *conditions, *(() if inherited else _OWN_VALUES)), 6
        ):
            values = {**columns.values(cells.split("|")), **({"parent": parent.lower()} if parent else {})}
            rows[number] = Key(self._cluster, *map(str.lower, names)), values
        comments = self._comments([number for number, (_, values) in rows.items() if _may_be_marked(values)])
        return {key: values | comments.get(number, {}) for number, (key, values) in rows.items()}

    def _comments(self, ids: Collection[str]) -> dict[str, dict[str, str]]:
        if not ids or ASSOCIATION_FIELDS["comment"].since > self._slurmdbd.result()[0].older:
            return {}
        conditions = [f"cluster={self._cluster}", *([f"id={','.join(ids)}"] if len(ids) <= _NAMES_PER_CALL else [])]
        text = self._show("assoc", tables.fenced_format("id", "comment"), *conditions, "woplimits", "wopinfo")
        return {number: {"comment": comment} for number, comment in tables.fenced_rows(text, 1) if comment}


def _may_be_marked(values: Values) -> bool:
    """Whether it has a limit of the kind that sacctsync sets by itself, and explains in the comment."""
    amounts = (*values.get("grptres", {}).values(), *values.get("grptresrunmins", {}).values())
    return 0 in (values.get("grpsubmitjobs"), values.get("grpjobs"), *amounts) or "grptresmins" in values
