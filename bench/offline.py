"""Times what needs no Slurm: a plan from a composed snapshot at two sizes, and --help.

python -m bench.offline
"""

import multiprocessing
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from bench.sites import BigSite, measure, report
from sacctsync.model.controller import Controller, Enforced
from sacctsync.model.live import Groups, Live
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.store.snapshot import snapshot_text
from tests.lab.site import COMMAND, Site


def compose(folder, associations):
    """A site in which everyone has some usage, and 1% of the members have changed since the snapshot."""
    big, site = BigSite(associations), Site(folder)
    inherited, nothing = {"maxwall": 4320, "maxnodes": 16}, {}
    own = {Key("alpha", "root"): {"qos": ("normal",)}}
    own |= {Key("alpha", name): {"parent": "root", "share": 100, **inherited} for name in big.departments}
    own |= {Key("alpha", name): {"parent": parent, "share": 10} for name, parent in big.parents.items()}
    limits = {key: inherited | {"share": values["share"]} if "share" in values else {} for key, values in own.items()}
    members = [Key("alpha", name, user) for name, users in big.members.items() for user in users]
    limits |= dict.fromkeys(members, inherited)
    state = State(
        own | dict.fromkeys(members, nothing),
        {("alpha", key.user): key.account for key in members},
        {key.account: nothing for key in own},
        {key.user: nothing for key in members},
    )
    copies = {key: Enforced(values, nothing, number * 1.5, 0.01) for number, (key, values) in enumerate(limits.items())}
    live = Live(
        datetime.now(UTC),
        Release((26, 5, 5), (26, 5, 5)),
        ("alpha",),
        ("alpha",),
        frozenset({"node"}),
        state,
        {"alpha": Controller(copies)},
    )
    big.turn_over("x")
    big.write(site)
    groups = Groups({name: frozenset(users) for name, users in big.members.items()})
    (folder / "snapshot.json").write_text(snapshot_text(live, groups))


def plan(associations):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own: a child's peak memory starts at its parent's.
        composer = multiprocessing.Process(target=compose, args=(Path(folder), associations))
        composer.start()
        composer.join()
        runs = [measure([*COMMAND, "plan", "--state", "snapshot.json"], cwd=folder) for _ in range(3)]
    return map(min, zip(*runs, strict=True))


def main():
    (small_time, small_memory), (time, memory) = plan(50_000), plan(500_000)
    report("Offline plan, 500,000", time, "at 50,000", small_time, ("at most", 12))
    report("Offline plan, 500,000", memory, "at 50,000", small_memory, ("at most", 12), "MiB")
    report("Offline plan, 500,000", memory, "the ceiling", 1024, ("at most", 1), "MiB")
    commands = [Path(sys.executable).with_name("sacctsync"), "--help"], [sys.executable, "-c", "import click"]
    pairs = [[measure(command)[0] * 1000 for command in commands] for _ in range(30)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    report("--help", ours, "import click", theirs, ("at most", 2), "ms")


if __name__ == "__main__":
    main()
