"""A real Slurm for tests. It is asked and judged through its own commands, never through our readers."""

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

SCRIPT = Path(__file__).with_name("slurm-lab")
SUITES = {"22.05": "bookworm", "24.11": "trixie", "26.05": "forky"}
# Prefixes of installed Slurms, which take the place of Debian's. CLIENT+SERVER takes slurmdbd from the second.
INSTALLED = [prefix for prefix in os.environ.get("SACCTSYNC_SLURM", "").split(",") if prefix]
# Under this configuration, Slurm's own limit can enforce even a small allocation.
SAFE = "AccountingStorageEnforce=associations,limits,qos,safe\nPartitionName=DEFAULT DefaultTime=30\n"


def numbers(text):
    return tuple(map(int, re.findall(r"\d+", text)))


def _installed_version(prefixes):
    printed = (subprocess.check_output([f"{path}/sbin/slurmctld", "-V"], text=True) for path in prefixes.split("+"))
    return "+".join(re.search(r"\d+\.\d+\.\d+", text)[0] for text in printed)


# By version, such as "26.05", "23.11.11" or "22.05.8+23.11.11": what slurm-lab calls it.
SLURMS = {_installed_version(prefixes): prefixes for prefixes in INSTALLED} or SUITES
NEWEST = max(SLURMS)


def within(version, since="0", before="99"):
    """Whether both the client and slurmdbd of this lab are in the range."""
    return all(numbers(since) <= numbers(part) < numbers(before) for part in version.split("+"))


def why_no_lab():
    if os.geteuid() != 0:
        return "the Slurm lab needs root"
    if not INSTALLED and not shutil.which("apt-get"):
        return "the Slurm lab is built from Debian's packages, and there is no apt-get"
    if subprocess.run(["unshare", "--pid", "--mount", "--net", "--fork", "true"], check=False).returncode:
        return "the Slurm lab needs namespaces, which this machine refuses"
    return None


def wait_until(condition, what, seconds=60):
    """The condition's first true result."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting until {what}"
        time.sleep(0.1 if waited < 3 else 0.4)  # asking takes the cores from other tests
    return result


class Lab:
    def __init__(self, version, home, conf="", dbd_conf=""):
        self.version, self.suite = version, SLURMS[version]
        self.client, self.slurmdbd = (numbers(version.split("+")[end]) for end in (0, -1))
        self.env = {**os.environ, "SLURM_LAB_HOME": str(home), "SLURM_LAB_CONF": conf, "SLURM_LAB_DBD_CONF": dbd_conf}
        self.data = Path(home) / self.suite.replace("/", "_")
        self.bin = self.data / "bin"
        self.spoiled = True  # only a restart brings it back to its first state

    def up(self):
        subprocess.run([SCRIPT, "up", self.suite], env=self.env, check=True, stdout=subprocess.DEVNULL)
        self.spoiled = False

    def down(self):
        subprocess.run([SCRIPT, "down", self.suite], env=self.env, check=True)
        self.spoiled = True

    def run(self, *argv, check=True, stdin="", seconds=120):
        """Run a command inside the lab."""
        command = [SCRIPT, "run", self.suite, "timeout", "-s", "KILL", str(seconds), *map(str, argv)]
        done = subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True, check=False)
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def sacctmgr(self, *commands):
        """Make changes by hand. Each command is split as a shell would."""
        for command in commands:
            self.run("sacctmgr", "-i", *shlex.split(command))

    def show(self, query):
        """The rows of `sacctmgr show QUERY`, sorted."""
        return sorted(self.run("sacctmgr", "-nP", "show", *shlex.split(query)).stdout.splitlines())

    def members(self, account, cluster="alpha"):
        return [user for user in self.show(f"assoc cluster={cluster} account={account} format=user") if user]

    def accounts(self, cluster="alpha"):
        """Account to parent, without root."""
        rows = (row.split("|") for row in self.show(f"assoc cluster={cluster} format=account,parentname"))
        return {account: parent for account, parent in rows if parent}

    def default_account(self, user, cluster="alpha"):
        accounts = set(self.show(f"assoc onlydefaults cluster={cluster} user={user} format=account"))
        assert len(accounts) <= 1
        return accounts.pop() if accounts else None

    def enforced(self):
        """The controller's associations: (account, user, partition) to its KEY=value pairs."""
        lines = self.run("scontrol", "-o", "show", "assoc_mgr", "flags=assoc").stdout.splitlines()
        records = [dict(re.findall(r"([\w/]+)=(\S*)", line)) for line in lines if line.startswith("ClusterName=")]
        return {(r["Account"], r["UserName"].partition("(")[0], r["Partition"]): r for r in records}

    def try_submit(self, user, options="", script="sleep 600"):
        self.spoiled = True
        command = f"cd /tmp && sbatch --parsable -o /dev/null -w n1 {options}"
        return self.run("su", user, "-c", command, stdin=f"#!/bin/sh\n{script}\n", check=False)

    def submit(self, user, options="", script="sleep 600"):
        """Submit a batch job and return its id."""
        done = self.try_submit(user, options, script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def wait_for_job(self, job, *states, cluster="alpha"):
        """Wait until the database has the job in one of these states."""
        query = ("sacct", "-nPX", "-M", cluster, "-j", job, "-o", "state")
        wait_until(lambda: self.run(*query).stdout.startswith(states), f"job {job} is {' or '.join(states)}")

    def cancel(self, job):
        self.run("scancel", job)
        self.wait_for_job(job, "CANCELLED")
        wait_until(lambda: job not in self.run("squeue", "-ho", "%i").stdout.split(), f"job {job} has left the queue")

    def pid(self, daemon):
        """The id that this lab's daemon has outside the lab, or "" if it has ended."""
        query = ["pgrep", "--parent", (self.data / "pid").read_text().strip(), "--oldest", "--exact", daemon]
        return subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()

    def stop(self, daemon, signal="KILL"):
        """End the lab's mariadbd, slurmdbd or slurmctld."""
        self.spoiled = True
        pid = (self.data / f"lab/{daemon}.pid").read_text().strip()
        self.run("kill", f"-{signal}", pid)
        wait_until(lambda: self.run("kill", "-0", pid, check=False).returncode, f"{daemon} has ended")

    def start(self, daemon):
        self.run("bash", "/lab/start", daemon)

    def start_beta(self):
        """Gives the cluster beta a controller and a node of its own, with alpha's settings. Reach it with -M beta."""
        self.spoiled = True
        conf = (self.data / "etc/slurm/slurm.conf").read_text().replace("ClusterName=alpha", "ClusterName=beta")
        conf = re.sub(r"\b700(?=\d\b)", "710", conf)  # the ports of further nodes
        conf = conf.replace("=/lab/", "=/lab/beta/") + "SlurmctldPort=6900\nSlurmdPort=6901\n"
        for folder in ("state", "spool"):
            (self.data / "lab/beta" / folder).mkdir(parents=True)
        (self.data / "etc/slurm/beta.conf").write_text(conf + "SlurmdPidFile=/lab/beta/slurmd.pid\n")
        self.run("env", "SLURM_CONF=/etc/slurm/beta.conf", "bash", "-c", "bash /lab/start slurmctld && slurmd -N n1")
        wait_until(lambda: self.show("cluster beta format=controlport") == ["6900"], "beta's controller has registered")

    def reset(self):
        """Back to two empty clusters: by deletion where that is enough, since it is quicker than a restart."""
        if self.spoiled or not self._emptied():
            self.up()

    def _emptied(self):
        dump = "assoc woplimits format=cluster,account,user,fairshare,qos,defaultqos,maxwall,maxtres,maxjobs,grptres"
        users = set(self.show("user format=user")) - {"root"}
        commands = [f'delete user name="{",".join(users)}"'] if users else []
        for cluster in ("alpha", "beta"):
            tree = self.accounts(cluster)
            while tree:
                leaves = set(tree) - set(tree.values())
                commands.append(f'delete account name="{",".join(leaves)}" cluster={cluster}')
                tree = {account: parent for account, parent in tree.items() if account not in leaves}
        for entity, kept in (("account", "root"), ("qos", "normal")):
            if names := set(self.show(f"{entity} format={'name' if entity == 'qos' else entity}")) - {kept}:
                commands.append(f'delete {entity} name="{",".join(names)}"')
        self.run("sacctmgr", "-i", stdin="".join(f"{command}\n" for command in commands), check=False)
        rest = ("root||1|normal|||||", "root|root|1||||||")
        return (
            self.show(dump) == [f"{cluster}|{row}" for cluster in ("alpha", "beta") for row in sorted(rest)]
            and self.show("account format=account") + self.show("user format=user") == ["root", "root"]
            and self.show("qos format=name,priority,flags,maxwall") == ["normal|0||"]
        )
