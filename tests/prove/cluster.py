"""A lab under a case's slurm.conf, driven and read through Slurm's own commands."""

import re
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

from tests.lab import job_rows
from tests.lab.slurm import Lab, wait_until

GPUS = 40
UP = {"idle", "mix", "mix-", "plnd"}
FAST_SCHEDULING = "sched_interval=1,batch_sched_delay=0,sched_min_interval=100000,bf_interval=1,default_queue_depth=999"
ASSOCIATION_FIELDS = "id,parentname,share,qos,defaultqos,grpjobs,grpsubmitjobs,grptres,grptresmins,grptresrunmins"
ASSOCIATION_FIELDS += ",grpwall,maxjobs,maxsubmitjobs,maxtres,maxtresmins,maxwall"
QOS_FIELDS = "id,flags,usagefactor,grpjobs,grpsubmitjobs,grptres,grptresmins,maxjobsperuser,maxtres,maxwall"


class Part(NamedTuple):
    """A line of squeue: a job, one task of an array, or one component of a heterogeneous job."""

    name: str
    id: str
    state: str
    reason: str
    minutes_left: float

    @property
    def is_running(self):
        return self.state == "RUNNING"


def slurm_conf(slurm):
    gres = f" Gres=gpu:{GPUS}" if slurm["gpus"] else ""
    enforced = ["associations", "limits", "qos", *(word for word in ("safe", "wckeys") if slurm.get(word))]
    lines = [
        f"AccountingStorageEnforce={','.join(enforced)}",
        f"PriorityType=priority/{'multifactor' if slurm['multifactor'] else 'basic'}",
        f"PriorityDecayHalfLife={slurm['half_life']}",
        f"PriorityUsageResetPeriod={slurm['reset']}",
        f"PrivateData={'accounts,jobs,usage,users' if slurm['private'] else 'none'}",
        f"SchedulerParameters={FAST_SCHEDULING}{',assoc_limit_stop' if slurm['assoc_limit_stop'] else ''}",
        "JobAcctGatherType=jobacct_gather/none",
        "SlurmdPidFile=/lab/slurmd-%n.pid",
        "SlurmdSpoolDir=/lab/spool/%n",
        # The parts of a heterogeneous job need a node each.
        f"NodeName=n1 NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=128 RealMemory=8000{gres}",
        f"NodeName=n2 NodeAddr=127.0.0.1 Port=7002 CPUs=128 RealMemory=8000{gres}",
    ]
    for name, partition in slurm["partitions"].items():
        words = [f"{key}={value}" for key, value in partition.items() if key != "weights"]
        if weights := partition.get("weights"):
            words.append(f'TRESBillingWeights="CPU={weights["cpu"]},GRES/gpu={weights["gres/gpu"]}"')
        lines.append(f"PartitionName={name} Nodes=n[1-2] {' '.join(words)}")
    return lines


def _selection(holder):
    account, user, partition = [*holder.split("/"), "", ""][:3]
    if not user:
        return f"account where name={account} cluster=alpha"
    return f"user where name={user} account={account} cluster=alpha 'partition=\"{partition}\"'"


def _holder(account, user, partition=""):
    return "/".join(filter(None, (account, user, partition)))


def _sbatch(job):
    options = f"-J {job.name} -A {job.account} -p {job.partition} -q {job.qos} -c {job.cpus}"
    if job.gpus:
        options += f" --gres=gpu:{job.gpus}"
    if job.licenses:
        options += f" -L matlab@slurmdb:{job.licenses}"
    if job.wckey:
        options += f" --wckey={job.wckey}"
    if job.minutes:
        options += f" -t {job.minutes}"
    if job.held:
        options += " --dependency=afterany:$gate"
    options = {"single": options, "array": f"{options} -a 0-1", "heterogeneous": f"{options} : {options}"}[job.shape]
    as_user = f"setpriv --reuid {job.user} --regid {job.user} --clear-groups"
    return f"{as_user} sbatch --parsable -o /dev/null {options} /lab/job"


def _minutes(text):
    """Of squeue's [[days-]hours:]minutes:seconds."""
    if not text[:1].isdigit():
        return float("inf")
    days, hours, minutes, seconds = [0, 0, *map(int, re.split("[-:]", text))][-4:]
    return days * 1440 + hours * 60 + minutes + seconds / 60


class Cluster:
    def __init__(self, version, home, slurm):
        self.slurm = slurm
        self.lab = Lab(version, home, dbd_conf="PrivateData=accounts,jobs,usage,users" if slurm["private"] else "")
        self._conf = self.lab.data / "etc/slurm/slurm.conf"
        self._row_ids = count(1_000_000, 1_000_000)  # on 22.05, real jobs take the ids that follow the highest

    def start(self):
        """A partition's QOS must exist before the controller starts, so the lab's first controller is replaced."""
        self.lab.up()
        if any("QOS" in partition for partition in self.slurm["partitions"].values()):
            self.lab.sacctmgr("add qos part")
        self.lab.stop("slurmctld")
        lines = slurm_conf(self.slurm)
        replaced = {line.partition("=")[0] for line in lines}
        kept = [line for line in self._conf.read_text().splitlines() if line.partition("=")[0] not in replaced]
        self._conf.write_text("\n".join([*kept, *lines, ""]))
        if self.slurm["gpus"]:
            self._conf.with_name("gres.conf").write_text(f"Name=gpu File=/lab/gpu[1-{GPUS}]\n")
        (self.lab.data / "lab/job").write_text("#!/bin/sh\nexec sleep 3000\n")
        self._shell(f"""
            slurmd=$(cat /run/slurmd.pid)
            kill -KILL $slurmd
            while kill -0 $slurmd; do sleep 0.05; done
            rm -rf /lab/state/* /lab/spool/*
            touch /lab/gpu{{1..{GPUS}}}
            bash /lab/start slurmctld
            for node in n1 n2; do mkdir /lab/spool/$node; slurmd -N $node; done
        """)
        self._wait_for_the_nodes()
        if self.slurm.get("beta"):
            self.lab.start_beta()

    def _shell(self, script):
        return self.lab.run("bash", stdin=f"cd /tmp\n{script}\n").stdout

    def _wait_for_the_nodes(self):
        wait_until(lambda: set(self.lab.run("sinfo", "-ho", "%t").stdout.split()) <= UP, "the nodes are up")

    def stop_controller(self):
        self.lab.stop("slurmctld", "TERM")
        # Each command tries to reach the controller for this long.
        self._conf.write_text(self._conf.read_text() + "MessageTimeout=3\n")

    def start_controller(self):
        self._conf.write_text(self._conf.read_text().removesuffix("MessageTimeout=3\n"))
        self.lab.start("slurmctld")
        self._wait_for_the_nodes()
        wait_until(lambda: self.lab.show("cluster alpha format=controlport") != ["0"], "the controller has registered")

    def happen(self, event):
        match event:
            case {"hand": holder, "set": values}:
                for name, value in values.items():
                    text = ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else value
                    self._sacctmgr(f"modify {_selection(holder)} set {name}={text}")
            case {"comment": holder, "to": text}:
                self._sacctmgr(f"modify {_selection(holder)} set 'comment={text}'")
            case {"add": holder}:
                account, user, partition = holder.split("/")
                self.lab.sacctmgr(f"add user {user} cluster=alpha account={account} partition={partition}")
            case {"admit": holder}:
                account, user = holder.split("/")
                if "under" in event:
                    self.lab.sacctmgr(f"add account {account} cluster=alpha parent={event['under']}")
                self.lab.sacctmgr(f"add user {user} cluster=alpha account={account}")
            case {"use": holder, "minutes": used}:
                account, user = holder.split("/")
                end = datetime.now(UTC) + timedelta(days=event.get("day", 0), seconds=-1)
                amounts = {tres.replace("/", "_"): amount for tres, amount in used.items()}
                rows = job_rows.JobRows(self.lab, event.get("cluster", "alpha"), first_id=next(self._row_ids))
                rows.add(job_rows.job(end - timedelta(minutes=1), end, user, account, **amounts))

    def _sacctmgr(self, command):
        said = self._shell(f"sacctmgr -i {command} 2>&1 || echo FAILED")
        assert "FAILED" not in said or "Nothing modified" in said, f"{command}: {said}"

    def submit(self, jobs):
        """Lets the last step's held jobs go. Returns by name each new job's id, or sbatch's words if it was refused.

        Held jobs depend on a job that never starts. `scontrol release` by root would exempt them from some limits.
        """
        script = ["scancel -n gate", "gate=$(sbatch --parsable --hold -J gate -p short -t 1 /lab/job) || exit"]
        script += [f"echo {job.name} $({_sbatch(job)} 2>&1)" for job in jobs]
        return dict(line.split(" ", 1) for line in self._shell("\n".join(script)).splitlines())

    def cancel(self, names):
        if names:
            self._shell("\n".join(f"scancel -n {name}" for name in names))
            wait_until(lambda: not self.lab.run("squeue", "-hn", ",".join(names)).stdout, "cancelled jobs have gone")

    def queue(self):
        lines = self.lab.run("squeue", "-hra", "-t", "all", "-o", "%j|%i|%T|%r|%L").stdout.splitlines()
        rows = (line.split("|") for line in lines)
        return [Part(*row[:4], _minutes(row[4])) for row in rows]

    def gives_reason(self, job_id, reason):
        """Whether squeue shows this reason within a few rounds of both schedulers."""
        last = self._cycles() + 4
        while self._cycles() < last:
            if any((part.id, part.reason) == (job_id, reason) for part in self.queue()):
                return True
        return False

    def _cycles(self):
        return int(re.search(r"Total cycles:\s*(\d+)", self.lab.run("sdiag").stdout)[1])

    def wait_for_the_scheduler(self):
        """Until it has been through the whole queue, so that the reason of each waiting job is new."""
        first = self._cycles()
        while self._cycles() < first + 2:
            time.sleep(0.4)

    def values(self, has_comments):
        """By holder, every value that a case can change."""
        fields = ASSOCIATION_FIELDS + (",comment" if has_comments else "")
        found = {}
        for row in self.lab.show(
            f"assoc woplimits withrawqoslevel cluster=alpha format=account,user,partition,{fields}"
        ):
            cells = row.split("|")
            found[_holder(*cells[:3])] = dict(zip(fields.split(","), cells[3:], strict=True))
        for row in self.lab.show(f"qos format=name,{QOS_FIELDS}"):
            name, *cells = row.split("|")
            found[f"qos {name}"] = dict(zip(QOS_FIELDS.split(","), cells, strict=True))
        return found

    def usage(self):
        """Each member's RawUsage. Only the multifactor plugin keeps any."""
        if not self.slurm["multifactor"]:
            return {}
        lines = self.lab.run("sshare", "-anPm", "-o", "account,user,partition,rawusage").stdout.splitlines()
        rows = (line.strip().split("|") for line in lines)
        return {_holder(*row[:3]): int(row[3]) for row in rows if row[1]}

    def quotas(self):
        """By (account, TRES), the minutes that the controller still allows under a GrpTRESMins."""
        found = {}
        for (account, user, _), record in self.lab.enforced().items():
            for tres, limit, used in re.findall(r"([\w/]+)=(\d+)\((\d+)\)", record["GrpTRESMins"]):
                found[_holder(account, user), tres] = int(limit) - int(used)
        return found
