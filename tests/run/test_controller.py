import pytest

from tests.lab.slurm import wait_until

FREE = "free: {maxwall: 60, maxnodes: 1}\n"


def limits(lab, account):
    return {(r["MaxWallPJ"], r["MaxTRESPJ"]) for key, r in lab.enforced().items() if key[0] == account}


@pytest.mark.all_versions
def test_a_lab_that_leaves_free_loses_its_limits(site, lab):
    site.accounts(FREE + "lab: {users: [alice]}\nteam: {parent: lab, users: [bob]}")
    site.apply()
    assert limits(lab, "team") == {("60", "node=1")}
    site.accounts(FREE + "lab: {share: 10, users: [alice]}\nteam: {parent: lab, users: [bob]}")
    site.apply()
    assert limits(lab, "lab") == limits(lab, "team") == {("4320", "")}
    assert lab.show("assoc woplimits account=lab,team format=maxtres,maxwall") == ["|"] * 3 + ["|3-00:00:00"]


@pytest.mark.all_versions
def test_a_copy_left_stale_by_hand_is_a_change_in_the_plan(site, lab):
    site.accounts(FREE + "lab: {maxwall: 30, users: [alice]}")
    site.apply()
    lab.sacctmgr("modify account where name=lab cluster=alpha set parent=root")
    assert limits(lab, "lab") == {("30", "node=1")}
    site.accounts(FREE + "lab: {parent: root, maxwall: 30, users: [alice]}")
    [change] = site.plan()["changes"]
    assert (change["kind"], change["account"]) == ("controller", "lab")
    assert change["fields"] == {"maxnodes": {"from": 1, "to": None}}
    site.apply()
    assert limits(lab, "lab") == {("30", "")}


def test_a_cluster_without_a_controller_says_so(site, lab):
    site.accounts("lab: {share: 2}")
    assert "beta has no controller to ask" in site.apply("--cluster", "beta").stdout
    assert lab.accounts("beta") == {"lab": "root"}
    assert lab.accounts("alpha") == {}


@pytest.mark.all_versions
def test_the_database_is_still_served_while_the_controller_is_down(site, lab):
    site.accounts("lab: {share: 2, users: [alice]}")
    lab.stop("slurmctld", "TERM")
    assert "alpha has no controller to ask" in site.run("apply", "--yes", "--timeout", 5).stdout
    assert lab.members("lab") == ["alice"]
    lab.start("slurmctld")
    # Only the controller could tell whether the implied maxwall strands jobs.
    assert [list(change["fields"]) for change in site.plan()["changes"]] == [["maxwall"]]
    site.apply()


def test_a_write_that_the_controller_does_not_show_is_an_error(site, lab):
    site.accounts("lab: {share: 2, users: [alice]}")
    site.wrap("scontrol", '$REAL "$@" | grep -v UserName=alice; true')
    done = site.run("apply", "--yes", "--timeout", 5, code=1)
    assert "not enforced by the controller: add user alice in lab on alpha" in done.stderr
    assert "controller lacks the association user alice in lab" in site.run("plan").stdout
    site.unwrap("scontrol")
    assert site.plan()["changes"] == []


@pytest.mark.versions(since="24.11")
def test_every_plan_names_a_removal_that_the_controller_missed(site, lab):
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.apply()
    site.accounts("lab: {share: 2, users: [alice]}")
    lab.run("pkill", "-STOP", "--exact", "slurmctld")
    lab.stop("slurmdbd")
    lab.start("slurmdbd")
    lab.sacctmgr("delete user bob")
    lab.run("pkill", "-CONT", "--exact", "slurmctld")
    assert "UserName=bob" in lab.run("scontrol", "show", "assoc_mgr", "flags=assoc").stdout
    assert "controller still has the deleted association user bob in lab" in site.apply().stdout
    lab.run("scontrol", "reconfigure")
    wait_until(lambda: not site.plan()["warnings"], "the controller has read the database again")
    assert "UserName=bob" not in lab.run("scontrol", "show", "assoc_mgr", "flags=assoc").stdout


def usable_qos(lab, user, account):
    """What the controller accepts, with the default first. assoc_mgr prints neither."""
    job = lab.submit(user, f"--hold -t 1 -A {account}")
    default = lab.run("squeue", "-hj", job, "-o", "%q").stdout.strip()
    others = [qos for qos in ("normal", "one", "two", "extra") if qos != default]
    return [default] + [
        q for q in others if not lab.try_submit(user, f"--test-only -t 1 -A {account} -q {q}").returncode
    ]


@pytest.mark.all_versions
def test_qos_lists_and_defaults_reach_everyone_below_an_edit_or_a_move(site, lab):
    def apply_and_check(top, parent, listed):
        site.accounts(f"""
            top: {{share: 2, {top}}}
            other: {{share: 2, qos: [one], defaultqos: one}}
            mid: {{parent: {parent}, users: {{alice: , bob: {{qos: [+extra]}}}}}}
            low: {{parent: mid, users: [alice]}}
            plus: {{parent: mid, qos: [+extra], users: [alice]}}
        """)
        site.apply()
        assert usable_qos(lab, "alice", "mid") == usable_qos(lab, "alice", "low") == listed
        assert usable_qos(lab, "bob", "mid") == usable_qos(lab, "alice", "plus") == [*listed, "extra"]

    site.qos("one:\ntwo:\nextra:")
    site.settings(prune=["values"])
    apply_and_check("qos: [normal, one]", "top", ["normal", "one"])
    apply_and_check("qos: [normal, two], defaultqos: two", "top", ["two", "normal"])
    apply_and_check("qos: [normal, two], defaultqos: two", "other", ["one"])
    apply_and_check("qos: [normal, two], defaultqos: two", "top", ["two", "normal"])
    apply_and_check("", "top", ["normal"])


@pytest.mark.all_versions
def test_qos_lists_arrive_in_order_behind_slow_lookups_of_new_users(site, lab):
    lab.spoiled = True
    with (lab.data / "etc/passwd").open("a") as passwd:
        passwd.writelines(f"u{uid}:x:{uid}:{uid}::/:/bin/false\n" for uid in range(100_000, 160_000))
    site.qos("one:\nextra:")
    site.accounts(f"""
        crowd: {{share: 2, users: {[f"u{uid}" for uid in range(159_950, 160_000)]}}}
        top: {{share: 2, qos: [normal, one]}}
        mid: {{parent: top, users: {{bob: {{qos: [+extra]}}}}}}
        plus: {{parent: mid, qos: [+extra], users: [alice]}}
    """)
    site.apply()
    assert usable_qos(lab, "bob", "mid") == usable_qos(lab, "alice", "plus") == ["normal", "one", "extra"]


@pytest.mark.all_versions
def test_another_clusters_controller_is_asked_and_repaired_too(site, lab):
    lab.start_beta()
    site.settings(clusters=["alpha", "beta"], prune=["users"])
    site.accounts(FREE + "lab: {users: [alice, bob]}")
    site.apply()
    job = lab.submit("bob", "-M beta --hold -t 1").partition(";")[0]
    site.accounts(FREE + "lab: {share: 10, users: [alice]}")
    assert "no controller" not in site.apply().stdout
    [waiting] = site.plan()["deferred"]
    assert (waiting["cluster"], waiting["cause"], lab.members("lab")) == ("beta", f"has job {job}", ["alice"])
    enforced = lab.run("scontrol", "-M", "beta", "-o", "show", "assoc_mgr", "accounts=lab", "flags=assoc").stdout
    assert enforced.count("MaxWallPJ=4320 MaxTRESPJ= ") == 3


@pytest.mark.versions(since="23.11")
def test_the_percentages_of_a_new_relative_qos_are_enforced_at_once(site, lab):
    site.accounts("lab:")
    site.qos("{half: {flags: [Relative, DenyOnLimit], grptres: cpu=50}, plain: }")
    site.apply()
    enforced = lab.run("scontrol", "show", "assoc_mgr", "flags=qos", "qos=half").stdout
    assert "GrpTRES=cpu=16(" in enforced  # of the lab's 32
    site.qos("{half: {flags: [Relative, DenyOnLimit], grptres: cpu=50}, plain: {flags: [Relative]}}")
    [warning] = site.plan()["warnings"]
    assert "qos plain: a running controller does not follow" in warning
    site.apply()
