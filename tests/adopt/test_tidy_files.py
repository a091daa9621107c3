"""The files are short, and still say exactly what Slurm has."""

import random
from dataclasses import replace

import pytest
import yaml

from sacctsync.adopt.files import adopt
from sacctsync.config.settings import Settings
from sacctsync.model.live import Groups
from sacctsync.model.state import Key, State
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from tests.review.states import EMPTY

CLUSTERS = ("alpha", "beta")
VALUES = {
    "share": [0, 5, "parent"],
    "maxjobs": [2, 20],
    "maxnodes": [1, 4],
    "maxtres": [{"cpu": 8}, {"mem": 1024}],
    "grptres": [{"cpu": 8, "node": 2}, {"cpu": 8}],
    "priority": [0, 3],
    "qos": [("+hi",), ("hi", "normal")],
    "defaultqos": ["normal"],
    "comment": ["pi", "for {id}", "back\\slash"],
}


def live_with(rows):
    roots = {Key(cluster, "root"): {"qos": ("normal",)} for cluster in CLUSTERS}
    state = State(
        roots | rows,
        {(key.cluster, key.user): key.account for key in rows if key.user},
        {key.account: {} for key in roots | rows},
        {key.user: {} for key in rows if key.user},
        qos={"normal": {}, "hi": {}},
    )
    return replace(EMPTY, clusters=CLUSTERS, known_clusters=CLUSTERS, state=state)


@pytest.fixture
def imported(files):
    """Imports a state, proves that the plan is empty, and returns the adoption."""

    def run(rows, **members):
        live, groups = live_with(rows), Groups({name: frozenset(users.split()) for name, users in members.items()})
        adoption = adopt(live, groups, Settings())
        for name, text in adoption.files.items():
            files.write(name, text)
        site = Inputs(config=files.folder / "sacctsync.yaml", prune=True).site()
        plan = plan_for(site, replace(live, clusters=site.settings.clusters), groups)
        assert (plan.changes, plan.waiting) == ((), ()), adoption.files
        return adoption

    return run


def account(name, members, **values):
    rows = {Key("alpha", name, user): own for user, own in members.items()}
    return {Key("alpha", name): {"parent": "root", **values}, **rows}


def accounts_of(adoption):
    return yaml.safe_load(adoption.files["accounts.yaml"])


def test_members_hold_what_most_have_and_only_the_exceptions_are_listed(imported):
    members = {user: {"maxjobs": 2, "share": "parent"} for user in "abc"} | {"pi": {}, "z": {"maxjobs": 9, "share": 4}}
    assert accounts_of(imported(account("lab", members), hpc="a b c pi z"))["lab"] == {
        "groups": ["hpc"],
        "members": {"share": "parent", "maxjobs": 2},
        "users": {"pi": {"share": 1, "maxjobs": "unlimited"}, "z": {"share": 4, "maxjobs": 9}},
    }


def test_no_account_names_its_cluster_where_all_agree(imported):
    adoption = imported(account("lab", {"a": {}}) | account("team", {}))
    assert "clusters" not in adoption.files["accounts.yaml"]
    assert "clusters: [alpha]" in adoption.files["sacctsync.yaml"]
    assert [note for note in adoption.notes if note.startswith("cluster beta, with no accounts")]


@pytest.mark.parametrize(
    ("users", "group", "words"),
    [
        ("a b c d", "a b c d E", "add e"),
        ("a b c d", "a b c e", "add e, and drop d"),
        ("a b c d e", "a b c", "drop d and e"),
        ("a b c d", "a b c d e f g", None),
        ("a b", "a c", None),
        ("a b", "a b", None),
    ],
)
def test_a_group_that_nearly_matches_is_told_of(imported, users, group, words):
    adoption = imported(account("lab", {user: {} for user in users.split()}), hpc=group, other="a x y z")
    assert adoption.near_misses == ([f"account lab: group hpc would {words}"] if words else [])


PROJECT = {"parent": "science", "share": 10, "maxjobs": 40}


def projects(names, values=PROJECT, member=None):
    rows = account("science", {})
    for name in names:
        rows |= account(name, {f"{name}{n}": member or {} for n in "ab"}, **values)
    return rows


def templates_of(adoption):
    return yaml.safe_load(adoption.files.get("templates.yaml", "{}"))


def test_an_account_that_differs_sets_its_own_value_and_one_that_lacks_a_value_is_written_out(imported):
    rows = projects([f"proj-{n}" for n in range(6)], member={"maxjobs": 2})
    rows[Key("alpha", "proj-1")] = PROJECT | {"share": 50, "priority": 3}
    rows[Key("alpha", "proj-2")] = {"parent": "science", "share": 10}
    adoption = imported(rows)
    assert templates_of(adoption) == {"proj": PROJECT | {"members": {"maxjobs": 2}}}
    accounts = accounts_of(adoption)
    assert accounts["proj-0"] == {"template": "proj", "users": ["proj-0a", "proj-0b"]}
    assert accounts["proj-1"] == {"template": "proj", "share": 50, "priority": 3, "users": ["proj-1a", "proj-1b"]}
    assert "template" not in accounts["proj-2"]


def test_each_kind_of_account_gets_a_template_with_a_name_of_its_own(imported):
    large = PROJECT | {"maxjobs": 400}
    rows = projects(f"lab{n}" for n in range(30)) | projects((f"lab-big{n}" for n in range(20)), large)
    rows |= projects(["ants", "bees", "cats", "dogs"], {"parent": "science", "share": 2, "priority": 1, "grpjobs": 5})
    templates = templates_of(imported(rows))
    assert list(templates) == ["lab", "lab_2", "science"]
    assert (templates["lab"], templates["lab_2"]) == (PROJECT, large)


def test_a_value_that_most_accounts_would_replace_stays_out_of_the_template(imported):
    rows = {}
    for number in range(24):
        rows |= projects([f"lab{number}"], PROJECT | {"share": 2 + number % 8, "priority": 1})
    assert templates_of(imported(rows)) == {"lab": {"parent": "science", "maxjobs": 40, "priority": 1}}


def test_other_partitions_are_not_added_to_a_templates(imported):
    rows = projects([])
    for number, partitions in enumerate([["debug", "main"]] * 6 + [["gpu", "main"]]):
        rows[Key("alpha", f"lab{number}")] = PROJECT
        for user in "ab":
            rows |= {Key("alpha", f"lab{number}", user, name): {"maxjobs": n} for n, name in enumerate(partitions, 1)}
    adoption = imported(rows)
    assert list(templates_of(adoption)["lab"]["members"]["partitions"]) == ["debug", "main"]
    assert "template" not in accounts_of(adoption)["lab6"]


def test_values_that_agree_by_chance_make_no_template(imported):
    source, rows = random.Random(0), {}
    fields = "share", "priority", "maxjobs", "grpjobs", "maxsubmitjobs", "grpsubmitjobs", "maxnodes"
    for number in range(200):
        rows |= account(f"p{number}", {}, **{name: source.randint(2, 7) for name in fields})
    assert templates_of(imported(rows)) == {}


def test_a_little_repetition_makes_no_template(imported):
    adoption = imported(projects(["ants", "bees", "cats"]))
    assert "templates.yaml" not in adoption.files
    assert "template" not in "".join(adoption.files.values())


def random_rows(source):
    """Accounts of a few kinds, and members like their neighbours, each with a stray value now and then."""

    def varied(values, chance):
        changed = {name: source.choice([*VALUES[name], None]) for name in VALUES if source.random() < chance}
        return {name: value for name, value in (values | changed).items() if value is not None}

    def partitions():
        return {name: varied({}, 0.1) for name in source.choice([[""], [""], ["debug"], ["", "debug"]])}

    kinds = [([varied({}, 0.5), varied({}, 0.5)], varied({}, 0.4), partitions()) for _ in range(2)]
    rows = {}
    for number in range(14):
        values, member, usual = source.choice(kinds)
        for cluster in source.choice([CLUSTERS, CLUSTERS, CLUSTERS[:1]]):
            own = values[0] | (values[1] if cluster == "beta" else {})
            rows[Key(cluster, f"p{number}")] = {"parent": "root", **varied(own, 0.05)}
            for user in source.sample("abcdefg", source.randint(0, 7)):
                for partition, narrow in (usual if source.random() < 0.8 else partitions()).items():
                    rows[Key(cluster, f"p{number}", user, partition)] = varied(member | narrow, 0.04)
    return rows


@pytest.mark.parametrize("seed", range(25))
def test_any_site_imports_to_an_empty_plan(imported, files, seed):
    rows = random_rows(random.Random(seed))
    imported(rows, everyone="a b c d e f g")
    # An empty plan alone would allow files that leave values out.
    site = Inputs(config=files.folder / "sacctsync.yaml").site()
    built = plan_for(site, live_with({}), Groups({"everyone": frozenset("abcdefg")})).after.associations
    writable = {key: {name: value for name, value in rows[key].items() if value != "back\\slash"} for key in rows}
    assert {key: values for key, values in built.items() if key.account != "root"} == writable
