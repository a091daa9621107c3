"""The site that the benchmarks use, at any size, and ways to time things."""

import os
import random
import subprocess
import time

MEMBERS = 40
LABS_PER_DEPARTMENT = 25


class BigSite:
    """Departments of labs with 40 members each. Every person is in two labs."""

    def __init__(self, associations):
        count = round(associations / (MEMBERS + 1))
        self.parents = {f"lab{n}": f"dept{n // LABS_PER_DEPARTMENT}" for n in range(count)}
        self.departments = sorted(set(self.parents.values()))
        people = count * MEMBERS // 2
        self.members = {f"lab{n}": [f"user{(n * MEMBERS + m) % people}" for m in range(MEMBERS)] for n in range(count)}
        self.limits = {}
        self.size = len(self.departments) + count * (MEMBERS + 1)

    def write(self, site):
        accounts = {name: {"share": 100, "maxnodes": 16} for name in self.departments}
        accounts |= {name: {"parent": parent, "share": 10, "groups": [name]} for name, parent in self.parents.items()}
        site.accounts({name: keys | self.limits.get(name, {}) for name, keys in accounts.items()})
        site.groups({name: ",".join(users) for name, users in self.members.items()})
        site.settings(prune=["users"], guards={"max_removals": self.size})

    def load_file(self):
        lines = ["Cluster - 'alpha'", "Parent - 'root'"]
        lines += [f"Account - '{name}':Fairshare=100:MaxWall=4320:MaxTRES=node=16" for name in self.departments]
        for name, parent in self.parents.items():
            lines += [f"Parent - '{parent}'", f"Account - '{name}':Fairshare=10", f"Parent - '{name}'"]
            lines += [f"User - '{user}'" for user in self.members[name]]
        return "\n".join(lines) + "\n"

    def turn_over(self, tag):
        """Change 1% of the members: half of the changes are leavers, half joiners. Returns (lab, leaver, joiner)."""
        chance, turned = random.Random(tag), []
        for name in chance.sample(list(self.members), len(self.members) * MEMBERS // 200):
            leaver, joiner = self.members[name].pop(chance.randrange(MEMBERS)), f"new-{tag}-{name}"
            self.members[name].append(joiner)
            turned.append((name, leaver, joiner))
        return turned


def measure(command, **options):
    """The seconds and the peak MiB of a command, which must succeed."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"exit code {child.returncode}: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def report(work, ours, other, theirs, goal, unit="s"):
    """One line for each goal. A goal such as ("at most", 2) is on ours/theirs, ("faster", 5) on theirs/ours."""
    kind, limit = goal
    ratio = theirs / ours if kind == "faster" else ours / theirs
    met = ratio >= limit if kind == "faster" else ratio <= limit
    wanted = f"at least {limit} times faster" if kind == "faster" else f"at most {limit}"
    verdict = "met" if met else "MISSED"
    print(
        f"{work}: {ours:.2f} {unit}; {other}: {theirs:.2f} {unit}; ratio {ratio:.2f} ({wanted}: {verdict})", flush=True
    )


def report_floor(calls, seconds, other, theirs):
    """Under a goal's line: what Slurm alone takes of it."""
    print(f"  Slurm's part, {calls}: {seconds:.2f} s, which is {seconds / theirs:.2f} of {other}", flush=True)
