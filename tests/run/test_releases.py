"""Which release a run goes by, and what it does differently there."""

import pytest

from tests.run.planned import planned, release, rows, snapshot

PLAIN = "lab: {share: 2, users: [alice, bob]}"
PARTITIONS = "lab: {share: 2, users: {alice: {partitions: [main, debug]}, bob: }}"
LOOKALIKES = """
    lab_1: {share: 2, users: [alice, carol]}
    lab11: {share: 2, users: [carol]}
    does: {share: 2, users: [j_doe, j.doe]}
    home: {share: 3, users: [j_doe]}
"""
LOOKALIKES_LEFT = LOOKALIKES.replace("[alice, carol]", "[alice]").replace("[j_doe, j.doe]", "[j.doe]")
LOOKALIKE_LEAVERS = {("remove", "lab_1/carol"), ("remove", "does/j_doe")}

deleting_by_prefix = pytest.mark.versions(since="23.11", before="24.05.4")


def says_version(site, client=None, slurmdbd=None):
    site.wrap(
        "sacctmgr",
        f"""
        [ "$1" = --version -a -n "{client or ""}" ] && exec echo slurm {client}
        [ "$2" = config -a -n "{slurmdbd or ""}" ] || exec $REAL "$@"
        $REAL "$@" | sed 's/^SLURMDBD_VERSION.*/SLURMDBD_VERSION = {slurmdbd}/'
        """,
    )


@pytest.mark.all_versions
def test_a_member_who_gets_partitions_keeps_their_roles_and_default(site, lab):
    site.settings(prune=["users"])
    site.users("alice: {adminlevel: operator}")
    other = "\nother: {share: 9, users: [bob]}\nled: {share: 2, coordinators: [alice]}"
    site.accounts(PLAIN + other)
    site.apply()
    lab.sacctmgr("modify user where name=bob cluster=alpha set defaultaccount=lab")
    site.accounts("lab: {share: 2, users: [alice, bob], members: {partitions: [main, debug]}}" + other)
    site.apply()
    assert lab.show("assoc user=alice,bob format=account,user,partition") == [
        *(f"lab|{user}|{partition}" for user in ("alice", "bob") for partition in ("debug", "main")),
        "other|bob|",
    ]
    assert lab.show("user alice withcoord format=adminlevel,coordinators") == ["Operator|led"]
    assert (lab.default_account("alice"), lab.default_account("bob")) == ("lab", "lab")
    assert lab.try_submit("alice", "--test-only -t 1 -p debug").returncode == 0


@deleting_by_prefix
def test_leavers_who_would_take_others_along_are_blocked_and_held(site, lab):
    site.settings(prune=["users"])
    site.accounts(LOOKALIKES + "    lab: {share: 2, users: {bob: {partitions: ['*', debug]}}}")
    site.apply()
    before = lab.show("assoc format=cluster,account,user,partition,id")
    site.accounts(LOOKALIKES_LEFT + "    lab: {share: 2, users: {bob: {partitions: [debug]}}}")
    site.apply("--allow-removals", 9, code=3)
    assert rows(site.plan(code=3)["held"]) == {*LOOKALIKE_LEAVERS, ("remove", "lab/bob")}
    assert lab.show("assoc format=cluster,account,user,partition,id") == before
    blocked = [row for row in lab.show("assoc format=account,user,partition,grpsubmitjobs") if row.endswith("|0")]
    assert blocked == ["does|j_doe||0", "lab_1|carol||0", "lab|bob||0"]
    assert lab.try_submit("bob", "--test-only -t 1 -p debug").returncode == 0


@deleting_by_prefix
def test_partitions_wait_for_the_plain_associations_jobs(site, lab):
    site.settings(prune=["users"])
    site.accounts(PLAIN)
    site.apply()
    job = lab.submit("alice", "--hold -t 1")
    site.accounts(PARTITIONS)
    site.apply()
    assert lab.show("assoc user=alice format=account,partition,grpsubmitjobs") == ["lab||"]
    lab.cancel(job)
    site.apply()
    assert lab.show("assoc user=alice format=account,partition,grpsubmitjobs") == ["lab|debug|", "lab|main|"]


@pytest.mark.parametrize(
    ("slurmdbd", "sacctmgr", "is_safe"),
    [
        ("23.02.8", None, True),
        ("23.11.4", None, False),
        ("23.11.11", "22.05.8", False),
        ("24.05.3", None, False),
        ("24.05.4", "23.11.11", True),
        ("26.05.5", None, True),
        ("27.05.1", "26.05.5", False),
    ],
)
def test_lookalike_leavers_are_held_by_slurmdbds_release(files, slurmdbd, sacctmgr, is_safe):
    files.accounts(LOOKALIKES)
    snapshot(files, **release(slurmdbd, sacctmgr))
    files.accounts(LOOKALIKES_LEFT)
    plan = planned(files, "--prune", code=0 if is_safe else 3)
    removed = {row for row in rows(plan["changes"]) if row[0] == "remove"}
    assert (removed, rows(plan["held"])) == ((LOOKALIKE_LEAVERS, set()) if is_safe else (set(), LOOKALIKE_LEAVERS))


def test_where_deletion_goes_by_prefix_the_plain_association_goes_before_the_partitions_come(files, offline):
    files.accounts(PLAIN)
    snapshot(files, **release("23.11.4"))
    files.accounts(PARTITIONS)
    lines = offline("plan", "--state", "snapshot.json", "--prune", "--format", "commands").stdout.splitlines()
    words = [line.split() for line in lines if not line.startswith("#")]
    assert [(line[2], next(word for word in line if "account=" in word)) for line in words] == [
        ("add", "account=root"),
        ("modify", "defaultaccount=root"),
        ("delete", "account=lab"),
        ("add", "account=lab"),
        ("add", "account=lab"),
        ("modify", "defaultaccount=lab"),
        ("delete", "account=root"),
    ]


def test_there_a_member_with_a_job_keeps_an_open_association_meanwhile(files):
    files.accounts(PLAIN)
    snapshot(files, {"jobs": [{"id": "7", "account": "lab", "user": "alice"}]}, **release("23.11.4"))
    files.accounts(PARTITIONS)
    plan = planned(files, "--prune")
    assert plan["changes"] == []
    assert rows(plan["deferred"]) == {("remove", "lab/alice"), ("add", "lab/alice/main"), ("add", "lab/alice/debug")}


@pytest.mark.versions(since="23.11")
def test_an_older_client_removes_what_a_matching_one_would(site, lab):
    site.accounts("lab_1: {share: 2}\nlab11: {share: 2, users: [alice, bob]}\nold: {share: 2, users: [carol]}")
    site.apply()
    site.accounts("lab11: {share: 2, users: [alice]}")
    says_version(site, client="22.05.8")
    assert "too old to print slurmdbd's paths" in site.apply("--prune", code=3).stdout
    assert rows(site.plan("--prune", code=3)["held"], "code") == {("remove", "lab_1", "bystander")}
    assert (sorted(lab.accounts()), lab.members("lab11")) == (["lab11", "lab_1"], ["alice"])


def test_an_old_slurm_is_refused_by_name_and_an_untried_one_is_one_warning(site, lab):
    site.accounts(PLAIN)
    for program, old in {"sacctmgr": {"client": "21.08.8"}, "slurmdbd": {"slurmdbd": "21.08.8"}}.items():
        says_version(site, **old)
        refusal = f"{program} is from Slurm 21.08.8, and sacctsync needs 22.05 or later"
        assert refusal in site.run("apply", "--yes", code=1).stderr
    assert lab.accounts() == {}
    says_version(site, slurmdbd="27.05.1")
    done = site.apply()
    assert (done.stdout + done.stderr).count("slurmdbd 27.05.1 is newer than any that sacctsync was tested on") == 1
    assert lab.members("lab") == ["alice", "bob"]


@pytest.mark.parametrize(
    ("field", "last_without", "first"),
    [
        ("preemptmode: priority", "24.11.5", "25.05.0"),
        ("maxtresrunminsperuser: {cpu: 5}", "23.11.11", "24.05.0"),
        ("maxtresrunminsperaccount: {cpu: 5}", "23.11.11", "24.05.0"),
    ],
)
def test_a_field_needs_both_slurmdbd_and_sacctmgr_to_know_it(files, offline, field, last_without, first):
    files.accounts("lab:")
    for versions, code in {(first, first): 0, (first, last_without): 1, (last_without, last_without): 1}.items():
        files.qos("normal:")
        snapshot(files, **release(*versions))
        files.qos(f"normal: {{{field}}}")
        done = offline("plan", "--state", "snapshot.json", code=code)
        assert (f"needs Slurm {first[:5]} or later" in done.stderr) == bool(code)


@pytest.mark.all_versions
def test_the_oldest_release_has_within_and_limitfactor(site, lab):
    site.accounts("lab:")
    site.qos("inner: {preemptmode: [within], limitfactor: 2}")
    site.apply()
    assert lab.show("qos inner format=preemptmode,limitfactor") == ["within|2.000000"]


@pytest.mark.versions(since="25.05")
def test_import_reads_its_own_preemptmode_priority(site, lab):
    lab.sacctmgr("add qos ranked", "modify qos ranked set preemptmode=requeue,priority")
    assert "The plan is empty" in site.bare("import", "--out", "new").stdout
    assert "priority" in (site.folder / "new/qos.yaml").read_text()


@pytest.mark.versions(since="24.05")
def test_import_writes_account_flags(site, lab):
    lab.sacctmgr("add account lab cluster=alpha", "modify account lab set flags=UsersAreCoords")
    assert "The plan is empty" in site.bare("import", "--out", "new").stdout
    assert "flags: [usersarecoords]" in (site.folder / "new/accounts.yaml").read_text()
