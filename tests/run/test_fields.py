"""Every row of the field table is set, changed and cleared on real Slurm."""

import pytest

from sacctsync.model.fields import FIELDS, On

# A field to (written, printed by sacctmgr) twice, then what sacctmgr prints once it is cleared.
COUNT = [(7, "7"), (0, "0"), ""]
WALL = [("1:00:30", "01:01:00"), ("2-12", "2-12:00:00"), ""]
TRES = [
    ({"cpu": 8, "mem": "1536M", "gres/gpu:a100": 2}, "cpu=8,gres/gpu:a100=2,mem=1.50G"),
    ("bb/lua=2048,mem=2G,gres/gpu=1K", "bb/lua=2G,gres/gpu=1024,mem=2G"),
    "",
]
TEXT = [
    ('It\'s | "x" maxjobs=1: Zürich', "it`s | `x` maxjobs=1: zürich"),
    ("set where,name=root", "set where,name=root"),
    "",
]
FACTOR = [(0.25, "0.250000"), ("1.1234567", "1.123457"), ""]
SHARED = {
    "maxwall": WALL,
    "grpwall": WALL,
    "maxnodes": COUNT,
    **dict.fromkeys(["grpjobs", "grpjobsaccrue", "grpsubmitjobs", "minpriothreshold"], COUNT),
    **dict.fromkeys(["maxtres", "maxtrespernode", "maxtresmins", "grptres", "grptresmins", "grptresrunmins"], TRES),
}
ASSOCIATION = {
    **SHARED,
    **dict.fromkeys(["maxjobs", "maxjobsaccrue", "maxsubmitjobs", "priority"], COUNT),
    "share": [(40, "40"), ("parent", "parent"), "1"],
    "qos": [(["one", "normal"], "normal,one"), ("+two,-one", "+two,-one"), ""],
    "defaultqos": [("one", "one"), ("two", "two"), ""],
    "comment": TEXT,
}
QOS = {
    **SHARED,
    **{f"max{what}per{who}": COUNT for what in ("jobs", "jobsaccrue", "submitjobs") for who in ("user", "account")},
    **{f"max{what}per{who}": TRES for what in ("tres", "tresrunmins") for who in ("user", "account")},
    "mintres": TRES,
    "priority": [(7, "7"), (9, "9"), "0"],
    "flags": [("DenyOnLimit", "DenyOnLimit"), (["nodecay", "NoReserve"], "NoReserve,NoDecay"), ""],
    "preempt": [(["one", "two"], "one,two"), ("normal", "normal"), ""],
    "preemptmode": [("requeue", "requeue"), ("suspend,gang", "gang,suspend"), "cluster"],
    "preemptexempttime": [(90, "01:30:00"), ("0:45", "00:00:45"), ""],
    "gracetime": [(90, "00:01:30"), ("1:00:00", "01:00:00"), "00:00:00"],
    "usagefactor": [(0, "0.000000"), (2.5, "2.500000"), "1.000000"],
    "usagethreshold": FACTOR,
    "limitfactor": FACTOR,
    "description": TEXT,
}
RECORD = {
    "description": TEXT,
    "organization": TEXT,
    "flags": [("UsersAreCoords", "UsersAreCoords"), ([], "None"), "None"],
}
USER = {"adminlevel": [("operator", "Operator"), ("Admin", "Administrator"), "None"]}
SINCE = {"comment": (23, 2), "maxtresrunminsperuser": (24, 5), "maxtresrunminsperaccount": (24, 5)}
COLUMNS = {"minpriothreshold": "minpriothresh"}


def test_the_samples_cover_the_table():
    for on, samples in {
        On.ASSOCIATION: ASSOCIATION,
        On.QOS: QOS,
        On.ACCOUNT_RECORD: RECORD,
        On.USER_RECORD: USER,
    }.items():
        assert FIELDS[on].keys() - samples.keys() <= {"tresdecayhalflife"}  # no 26.11 to run; see test_slurm_26_11


def present(samples, lab):
    return {name: steps for name, steps in samples.items() if lab.client >= SINCE.get(name, ())}


def written(samples, step):
    return {name: {name: steps[step][0]} if step < 2 else {} for name, steps in samples.items()}


def printed(steps, step):
    return steps[step][1] if step < 2 else steps[2]


@pytest.mark.all_versions
def test_association_fields(site, lab, people):
    samples = present(ASSOCIATION, lab)
    site.settings(prune=["values"], rules={"maxwall": "unlimited"})
    site.qos("one:\ntwo:")
    for step in range(3):
        # One account for each field, so that a value that lands in another column is seen.
        accounts = {
            name: {"parent": "top", **own, "members": own, "users": {"alice": None, "bob": {"partitions": ["debug"]}}}
            for name, own in written(samples, step).items()
        }
        site.accounts({"top": {"share": 2, "qos": ["normal", "one", "two"]}, **accounts})
        site.apply()
        for name, steps in samples.items():
            rows = lab.show(f"assoc woplimits withrawqoslevel account={name} format={COLUMNS.get(name, name)}")
            assert rows == [printed(steps, step)] * 3, (name, step)
        others = lab.show("assoc woplimits account=comment,priority,maxwall format=maxjobs,grpjobs,maxtres")
        assert set(others) == {"||"}
    assert people.logged() == []  # a row of the log that is misread would pass for a hand edit


@pytest.mark.all_versions
def test_qos_and_record_fields(site, lab, people):
    samples = present(QOS, lab)
    record = {name: steps for name, steps in RECORD.items() if name != "flags" or lab.client >= (24, 5)}
    site.settings(prune=["values"])
    for step in range(3):
        site.qos({"one": None, "two": None, **written(samples, step)})
        site.accounts({name: {"share": 2, "users": ["alice"], **own} for name, own in written(record, step).items()})
        site.users({"alice": written(USER, step)["adminlevel"]})
        site.apply()
        for entity, table in (("qos", samples), ("account", record), ("user", USER)):
            for name, steps in table.items():
                [row] = lab.show(
                    f"{entity} name={'alice' if entity == 'user' else name} format={COLUMNS.get(name, name)}"
                )
                assert sorted(row.split(",")) == sorted(printed(steps, step).split(",")), (name, step)
        assert lab.show("assoc account=description,organization format=maxjobs") == [""] * 4
    assert people.logged() == []


def test_a_deleted_line_is_undone_and_a_value_set_by_hand_stays_until_it_is_lifted(site, lab):
    site.accounts("lab: {share: 2, maxjobs: 5, grptres: {cpu: 8, mem: 1G}}")
    site.apply()
    lab.sacctmgr("modify account lab set grpjobs=3")
    site.accounts("lab: {share: 2, grptres: {cpu: 8}}")
    assert "Left in place: 1 value" in site.apply().stdout
    assert lab.show("assoc account=lab format=maxjobs,grpjobs,grptres") == ["|3|cpu=8"]
    site.accounts("lab: {share: 2, grpjobs: unlimited, grptres: -1}")
    site.apply()
    assert lab.show("assoc account=lab format=grpjobs,grptres") == ["|"]


@pytest.mark.all_versions
def test_what_this_slurm_lacks_is_an_error_before_any_write(site, lab):
    site.accounts("""
        lab:
          tresdecayhalflife: {cpu: 7-0}
          grptres: {gres/gpu:h100: 1}
          qos: [nromal]
          members: {comment: hello}
    """)
    errors = site.run("apply", "--yes", code=1).stderr.splitlines()
    subject = "this" if lab.client == lab.slurmdbd else "sacctmgr"
    needs = f"this needs Slurm 26.11 or later, and {subject} is {lab.version.split('+')[0]}"
    assert errors[0].startswith(f"accounts.yaml:2: tresdecayhalflife: {needs}")
    assert errors[1].startswith("accounts.yaml:3: grptres: Slurm does not track gres/gpu:h100")
    assert errors[2] == "accounts.yaml:4: qos: there is no QOS 'nromal'; did you mean 'normal'?"
    assert [error.partition(" or later")[0] for error in errors[3:]] == (
        ["accounts.yaml:5: comment: this needs Slurm 23.02"] if lab.client < (23, 2) else []
    )
    assert lab.accounts() == {}
