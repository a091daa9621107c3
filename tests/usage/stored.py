"""A snapshot with use in it, for the tests that need no Slurm."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sacctsync.model.job_usage import JobUsage, Sums
from sacctsync.model.live import Groups
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text
from tests.review.states import EMPTY

HOSTILE = '=1+1 </title><script>document.title="run"</script><img src=x> ü'
FIRST, NOW = datetime(2025, 10, 1, tzinfo=UTC), datetime(2026, 3, 1, tzinfo=UTC)
DAYS = [(FIRST + timedelta(count)).timestamp() for count in range((NOW - FIRST).days)]


def daily(user, cpu, qos="normal", **more):
    """So many hours on every day from 1 October to the snapshot, on 1 March: 92 in one quarter and 59 in the next."""
    hours = {"cpu": cpu} | {name.replace("_", "/"): amount for name, amount in more.items()}
    return Sums(user, qos, DAYS, {tres: [amount * 3600] * len(DAYS) for tres, amount in hours.items()})


def write_site(files, **usage):
    files.settings(timezone="UTC")
    files.qos("urgent: {usagefactor: 2}")
    files.accounts("""
        physics:
          share: 5
          users: [alice, bob]
          allocation: {cpu: 10000h, gres/gpu: 100h, every: quarter, from: 2025-10-01, carry_over: 25%}
        quantum: {parent: physics, users: [carol]}
        biology: {share: 5, allocation: {cpu: 1000h, every: quarter}}
        art: {share: 5}
        idle: {share: 5}
        later: {share: 5, allocation: {cpu: 5h, from: 2026-06-01}}
    """)
    _write_snapshot(files, usage)


def write_priced_site(files, quantum="", **usage):
    """The same use. CPUs cost more from 11 February on."""
    prices = [{"from": "2025-10-01", "cpu": "0.02", "gres/gpu": "0.80"}, {"from": "2026-02-11", "cpu": "0.025"}]
    files.settings(timezone="UTC", currency="EUR", prices={"external": prices})
    files.qos("urgent: {usagefactor: 2}")
    files.accounts(f"""
        physics:
          prices: external
          users: [alice, bob]
          members: {{allocation: {{cpu: 1000h, every: quarter}}}}
          allocation:
            grants: [{{money: 1000, from: 2026-01-01}}, {{money: 50, from: 2026-02-20}}]
        quantum: {{parent: physics, users: [carol], {quantum}}}
        biology: {{prices: external}}
        art: {{share: 5}}
        idle: {{prices: external}}
    """)
    _write_snapshot(files, usage)


def _write_snapshot(files, usage):
    empty, groups = replace(EMPTY, tres=EMPTY.tres | {"gres/gpu"}), Groups()
    planned = plan_for(Inputs(config=files.folder / "sacctsync.yaml").site(), empty, groups).after
    sums = {
        "physics": [daily("alice", 60, gres_gpu=2), daily("bob", 10, "urgent")],
        "quantum": [daily("carol", 20)],
        "biology": [daily(HOSTILE, 10), daily("a_member_with_a_very_long_name_" * 3, 4)],
        "art": [daily("erin", 1, mem=2048)],
    }
    state = replace(planned, accounts={**planned.accounts, "biology": {"description": HOSTILE}})
    job_usage = {"alpha": JobUsage([*DAYS, NOW.timestamp()], sums, **usage)}
    files.write("snapshot.json", snapshot_text(replace(empty, state=state, job_usage=job_usage), groups))
