"""Closings, blocks, generators and allocations meet on the same associations, in a seeded order and without Slurm."""

import os
import random
from datetime import timedelta

import pytest
import yaml

from sacctsync.adopt.files import adopt
from sacctsync.config.settings import Settings
from sacctsync.groups.for_site import groups_for
from sacctsync.model.causes import Why
from sacctsync.model.controller import Job
from sacctsync.model.live import Groups
from sacctsync.model.state import Key
from sacctsync.model.stops import is_closed
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from tests.allocations.conftest import Cluster
from tests.review.states import EMPTY

# The named seeds change a QOS under a closing, and lift the suspension of an excluded user.
SEEDS = sorted({*range(int(os.environ.get("SACCTSYNC_SEEDS", "2"))), 3, 11, 13, 29})
CALM = {
    "account": False,
    "member": False,
    "user": False,
    "group": "alice,bob",
    "allocation": None,
    "temporary": [],
    "qos": {},
    "excluded": [],
}
CHOICES = {
    "account": [False, True],
    "member": [False, True],
    "user": [False, True],
    "group": ["alice,bob", "alice", None],
    "allocation": [None, "10h", "1000h"],
    "temporary": [[], [{"until": "2030-01-01", "grpjobs": 9, "grptres": {"node": 3}}]],
    "qos": [{}, {"grpjobs": 50}, {"grpsubmitjobs": 50}, {"grpjobs": 50, "grpsubmitjobs": 50}],
    "excluded": [[], ["bob"]],
}
BOB = Key("alpha", "p-1", "bob")


class Life(Cluster):
    """The generated account p-1, in which bob has a job, so that he can never be removed."""

    def __init__(self, files, prune=("users", "accounts")):
        super().__init__(files)
        self.said, self.prune, self.jobs = dict(CALM), list(prune), (Job("7", "p-1", "bob"),)
        self.use(100, account="p-1")

    def groups(self, site):
        return groups_for(site, ("alpha",))

    def say(self, **news):
        said = self.said = self.said | news
        entry = {"for_each": {"group": "g-{id}"}, "share": 2, "grpjobs": 7, "grptres": {"cpu": 8}}
        entry |= {"comment": "hi"} if self.release == EMPTY.release else {}
        own = {"generated": True, "closed": said["account"], "temporary": said["temporary"]}
        own |= {"members": {"closed": said["member"]}}
        own |= {"allocation": {"cpu": said["allocation"], "every": "quarter"}} if said["allocation"] else {}
        self.files.accounts({"p-{id}": entry, "p-1": own})
        self.files.groups({"g-2": "alice,bob"} | ({"g-1": said["group"]} if said["group"] else {}))
        self.files.users({"bob": {"closed": said["user"]}})
        self.files.qos({"normal": dict.fromkeys(("grpjobs", "grpsubmitjobs"), -1) | said["qos"]})
        self.files.settings(timezone="UTC", prune=self.prune, exclude_users=said["excluded"])
        self.now += timedelta(minutes=5)
        return self.apply()

    def can_start(self, key):
        """As Slurm judges it: the QOS overrides each limit that it sets."""
        rows = [self.state.associations[link] for link in self.state.lineage(key)]
        by_jobs = "grpjobs" not in self.said["qos"] and any(row.get("grpjobs") == 0 for row in rows)
        return not (by_jobs or any(row.get("grptres", {}).get("node") == 0 for row in rows))


def walk(life, seed):
    rng = random.Random(seed)
    life.say()
    for _ in range(12):
        news = {name: rng.choice(CHOICES[name]) for name in rng.sample(sorted(CHOICES), 2)}
        yield life.say(**news)


def limits(life):
    return {key: {n: v for n, v in row.items() if v is not None} for key, row in life.state.associations.items()}


@pytest.mark.parametrize("prune", [(), ("users", "accounts"), ("users", "accounts", "values")], ids=str)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_step_settles_at_once_and_the_way_back_restores_everything(files, seed, prune):
    life = Life(files, prune)
    life.say()
    before = limits(life)
    for _ in walk(life, seed):
        if life.said["user"] or (life.said["group"] and life.said["account"]) or not life.said["group"]:
            assert not life.can_start(BOB)
    life.say(**CALM)
    assert limits(life) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_without_marks_the_way_back_restores_everything(files, seed):
    life = Life(files, ())
    life.without_comments()
    life.say()
    before = limits(life)
    list(walk(life, seed))
    life.say(**CALM | {"allocation": "1000h"})
    after = limits(life)
    del after[BOB.of_account]["grptresmins"]
    assert after == before


@pytest.mark.parametrize("seed", SEEDS)
def test_the_plan_after_an_import_changes_only_what_its_notes_name(files, tmp_path, seed):
    life = Life(files)
    (out := tmp_path / "out").mkdir()
    for _ in walk(life, seed):
        adoption = adopt(life.live, Groups({}), Settings())
        for name, text in adoption.files.items():
            (out / name).write_text(text)
        site = Inputs(config=out / "sacctsync.yaml", prune=True).site()
        changes = plan_for(site, life.live, Groups({})).changes
        assert "sacctsync " not in adoption.files["accounts.yaml"]
        # The files cannot say that something is passing, so its end is in the plan, and in the notes.
        for why, note in ((Why.TEMPORARY_OVER, "the temporary values of"), (Why.UNBLOCKED, "the block on")):
            if any(change.is_because(why) for change in changes):
                assert any(words.startswith(note) for words in adoption.notes)
                changes = [change for change in changes if not change.is_because(why)]
        # A closed orphan may get another stop for its allocation, which was not looked at while it was an orphan.
        assert [change for change in changes if change.fields and not is_closed(change.layers.after.resolved())] == []


def test_an_import_rebuilds_an_allocation_and_not_its_limits(files):
    life = Life(files)
    life.say(allocation="10h")
    adoption = adopt(life.live, Groups({}), Settings())
    account = yaml.safe_load(adoption.files["accounts.yaml"])["p-1"]
    assert (account["grpjobs"], account["comment"]) == (7, "hi")
    assert account["allocation"] == {"cpu": "10h", "from": "2027-01-01 00:00Z"}
    assert any(note.startswith("the allocation of account p-1 beyond") for note in adoption.notes)
