"""sacctsync network on profiles that real jobs wrote."""

import json
import shutil
from datetime import UTC, datetime

import pytest

# 32 MiB over loopback, the lab's only interface, in a step that the batch step overlaps.
SEND = r"""
cat >/tmp/send-$$.pl <<'PERL'
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
if (!fork) { my $peer = IO::Socket::INET->new("127.0.0.1:" . $server->sockport); print $peer "x" x 2**25; exit }
my ($peer, $data) = scalar $server->accept;
1 while sysread $peer, $data, 2**20;
sleep 2;
PERL
sleep 2
srun sh -c "sleep 2; perl /tmp/send-$$.pl"
rm /tmp/send-$$.pl
"""


def network(site, *words, code=0):
    return json.loads(site.bare("network", "--format", "json", *words, code=code).stdout)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.h5")}


def kernel_counts(lab):
    counters = (f"/sys/class/net/lo/statistics/rx_{unit}" for unit in ("packets", "bytes"))
    return [int(count) for count in lab.run("cat", *counters).stdout.split()]


@pytest.mark.all_versions
def test_traffic_of_real_jobs(site, lab):
    lab.sacctmgr("add account busy,quiet", "add user alice account=busy", "add user bob,carol account=quiet")
    before = kernel_counts(lab)
    sender = lab.submit("alice", "--profile=network --acctg-freq=network=1", SEND)
    others = [
        lab.submit("alice", script="true"),
        lab.submit("bob", "--profile=task --acctg-freq=task=1", "sleep 1"),
        lab.submit("carol", script="true"),
    ]
    lab.submit("carol", "--hold")
    lab.wait_for_job(lab.submit("carol"), "RUNNING")
    for job in (sender, *others):
        lab.wait_for_job(job, "COMPLETED")
    packets, size = (now - then for now, then in zip(kernel_counts(lab), before, strict=True))
    ended = datetime.now(UTC)
    profiles = contents(lab.data / "lab/profile")
    assert len(profiles) == 3

    report = network(site)
    busy, quiet = report["accounts"]
    assert [busy[key] for key in ("cluster", "account", "jobs", "profiled_jobs")] == ["alpha", "busy", 2, 1]
    for way in ("in", "out"):
        assert 32 <= busy[f"mib_{way}"] <= size / 2**20 < 48  # Slurm's own messages use loopback too
        assert 2**25 / 65536 <= busy[f"packets_{way}"] <= packets
    assert [quiet[key] for key in ("account", "jobs", "profiled_jobs", "mib_in")] == ["quiet", 2, 0, None]
    assert (report["running_jobs"], report["unreadable"], report["warnings"]) == (1, [], [])
    assert "the node's, not the job's" in site.bare("network", "--cluster", "alpha").stdout
    assert not any(row["mib_in"] for row in network(site, "--since", ended.isoformat())["accounts"])
    assert contents(lab.data / "lab/profile") == profiles

    # In a folder that can be listed, only jobs with files cost a call. A damaged profile is named, and kept.
    copy = shutil.copytree(lab.data / "lab/profile", site.folder / "profiles")
    site.wrap("sh5util", f'echo "$@" >>{site.folder}/calls; exec $REAL "$@"')
    assert network(site, "--profile-dir", copy)["accounts"] == [busy, quiet]
    assert f"--jobs={others[0]} " not in (site.folder / "calls").read_text()
    next(copy.glob("bob/*.h5")).write_text("damaged")
    damaged = contents(copy)
    report = network(site, "--profile-dir", copy, code=1)
    assert report["accounts"] == [busy, quiet]
    assert [cause.partition(":")[0] for cause in report["unreadable"]] == [f"job {others[1]} of bob on alpha"]
    assert contents(copy) == damaged


def test_no_jobs_no_controller_and_no_folder(site):
    assert site.bare("network").stdout.startswith("No job has ended since ")
    assert "beta" in site.bare("network", "--cluster", "beta", code=1).stderr
    assert "not a folder" in site.bare("network", "--profile-dir", "missing", code=1).stderr
