from dataclasses import replace
from datetime import UTC, datetime

import pytest

from sacctsync.groups.lookup import look_up
from sacctsync.model.applied import Applied
from sacctsync.model.controller import Controller, Enforced, SlurmConf
from sacctsync.model.inheritance import Effective
from sacctsync.model.job_usage import JobUsage, Sums
from sacctsync.model.release import Release
from sacctsync.model.state import Key
from sacctsync.planning.remembering import record_after
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text
from tests.review.states import EMPTY


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Cluster:
    """A state for the tests that only plan, in which time passes, hours are used and plans are carried out."""

    def __init__(self, files):
        self.files, self.state, self.release = files, EMPTY.state, EMPTY.release
        self.now, self.first_day = moment("2027-02-15"), "2026-01-01"  # of the job records
        self.counts, self.jobs, self.failure, self.enforce = {}, (), "", ("limits", "safe")
        self._uses = []
        self.partitions = ()
        self.applied, self.keeps_record = Applied(), True
        files.settings(timezone="UTC", state_dir="state")

    def without_comments(self):
        self.release = Release((22, 5, 8), (22, 5, 8))

    def at(self, time):
        self.now = moment(time)

    def grant(self, more=None, **allocation):
        allocation = {"cpu": "1000h", "every": "quarter"} | allocation
        allocation = {key: value for key, value in allocation.items() if value is not None}
        self.files.accounts({"lab": {"share": 5, "allocation": allocation, **(more or {})}})

    def use(self, hours, day="2027-02-01", account="lab", tres="cpu", qos="normal"):
        self._uses.append((account, Sums("alice", qos, [moment(day).timestamp()], {tres: [hours * 3600]})))
        if Key("alpha", account) not in self.state.associations:  # a new association's count starts at 0
            return
        counts = self.counts.setdefault(account, {})
        counts[tres] = counts.get(tres, 0) + int(hours * 60)

    def lose_the_records(self):
        self._uses.clear()

    @property
    def site(self):
        return Inputs(config=self.files.folder / "sacctsync.yaml").site().at(self.now)

    @property
    def live(self):
        sums, effective = {}, Effective(self.state)
        for account, used in self._uses:
            sums.setdefault(account, []).append(used)
        now = int(self.now.timestamp())
        edges = [*range(int(moment(self.first_day).timestamp()), now, 86400), now]
        enforced = {
            key: Enforced(effective[key], {"grptresmins": self.counts.get(key.account, {})})
            for key in self.state.associations
        }
        qos = {name: Enforced(values, {}) for name, values in self.state.qos.items()}
        conf = SlurmConf(7 * 86400, 300, "none", self.enforce)
        return replace(
            EMPTY,
            time=self.now,
            release=self.release,
            state=self.state,
            applied=self.applied,
            tres=EMPTY.tres | {"gres/gpu", "billing"},
            controllers={
                "alpha": Controller(enforced, qos, jobs=self.jobs, partitions=self.partitions, usage_rules=conf)
            },
            job_usage={"alpha": JobUsage(edges, sums, failure=self.failure)},
        )

    def groups(self, site):
        return look_up(site.settings.groups, (), known_users=set())

    def plan(self, **live):
        site = self.site
        return plan_for(site, replace(self.live, **live), self.groups(site))

    def apply(self):
        plan = self.plan()
        if self.keeps_record:
            site = self.site.with_groups(self.groups(self.site)).at(self.now)
            wanted = make_wanted(site, self.groups(site), plan.clusters)
            self.applied = record_after(plan, site, wanted, self.live)
        self.state = plan.after
        assert self.plan().changes == ()
        return plan

    def values(self, *names, account="lab"):
        return [self.state.associations[Key("alpha", account)].get(name) for name in names]

    def snapshot(self):
        self.files.write("snapshot.json", snapshot_text(self.live, self.groups(self.site)))
        return "--state", "snapshot.json"


@pytest.fixture
def cluster(files):
    return Cluster(files)


@pytest.fixture(params=["with marks", "without marks", "without marks or record"])
def any_cluster(cluster, request):
    if request.param != "with marks":
        cluster.without_comments()
    cluster.keeps_record = "record" not in request.param
    return cluster
