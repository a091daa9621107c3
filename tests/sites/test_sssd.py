"""Groups from OpenLDAP through a real sssd, which lists nothing, caches all, and hides an outage."""

import pytest

from tests.lab.slurm import wait_until
from tests.lab.sssd_site import entries, lose_the_cache_and_then_the_directory

pytestmark = pytest.mark.versions(since="24.11", before="25")  # the head node's release


def listed(head, group):
    """Whom the name service gives as the group's members."""
    line = head.run("getent", "group", group, check=False).stdout.strip()
    return sorted(filter(None, line.rpartition(":")[2].split(",")))


def test_nested_members_join_and_leave_as_the_cache_expires(site, lab, head, directory):
    nested = {"theory": "carol strings", "strings": "dave branes", "branes": "erin"}
    directory.load(entries({"physics": "alice bob theory", **nested}))
    assert "physics" not in head.run("getent", "group").stdout
    # sssd follows two levels down, so it does not list erin. Her own groups show that she belongs.
    assert listed(head, "physics") == ["alice", "bob", "carol", "dave"]
    lab.sacctmgr("add account physics", "add user erin account=physics")
    site.accounts("physics: {groups: [physics]}\n")
    assert "Warning" not in site.apply().stdout
    assert lab.members("physics") == ["alice", "bob", "carol", "dave", "erin"]

    directory.load(entries({"physics": "alice theory", **nested, "strings": "branes"}, without=["dave"]))
    assert site.plan()["changes"] == []
    head.expire_cache()
    site.apply()
    assert lab.members("physics") == ["alice", "carol", "erin"]


def test_no_one_is_removed_or_closed_because_of_an_outage(site, lab, head, directory):
    directory.load(entries({"physics": "alice bob theory", "theory": "carol dave"}))
    site.settings(prune=["users", "accounts"])
    site.accounts('physics: {groups: [physics]}\n"p_{user}": {for_each: {user_in: physics}}\n')
    site.apply()
    everything = "assoc format=cluster,account,user,id,grpjobs,grpsubmitjobs,comment"
    before = lab.show(everything)
    assert (lab.members("physics"), lab.members("p_dave")) == (["alice", "bob", "carol", "dave"], ["dave"])

    def changes_nothing(code):
        done = site.run("apply", "--yes", code=None)
        assert lab.show(everything) == before
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    directory.stop()
    head.expire_cache()
    changes_nothing(0)  # sssd goes on giving what it had

    head.run("systemctl", "stop", "sssd")
    assert "not found in the name service" in changes_nothing(3)

    head.empty_cache()
    assert "not found in the name service" in changes_nothing(3)

    # A login caches a group with that one member. Here carol and dave are unknown, and bob seems to have no group.
    directory.start()
    lose_the_cache_and_then_the_directory(head, directory, "initgroups alice", "passwd bob")
    assert listed(head, "physics") == ["alice"]
    assert "sssd" in changes_nothing(3)

    # Only the inner group is whole.
    directory.start()
    lose_the_cache_and_then_the_directory(head, directory, "initgroups carol", "group theory", "passwd bob")
    assert listed(head, "physics") == ["carol", "dave"]
    assert "sssd" in changes_nothing(3)

    # For five minutes after an outage, the cache in shared memory repeats the answers from it.
    head.run("id", "bob")
    directory.start()
    head.bring_sssd_online("erin")
    assert listed(head, "physics") == ["carol", "dave"]
    assert "physics" not in head.run("id", "bob").stdout
    changes_nothing(0)
    assert site.plan()["changes"] == []


def test_while_the_directory_hangs_only_local_groups_lose_members(site, lab, head, directory):
    directory.load(entries({"physics": "alice bob"}))
    head.change_sssd("ldap_search_timeout = 1")
    head.run("sh", "-c", "echo 'guests:x:800:alice' >>/etc/group")
    lab.sacctmgr("add account physics,guests", "add user alice,bob account=physics,guests")
    site.accounts("physics: {groups: [physics]}\nguests: {groups: [guests]}\n")
    head.run("getent", "initgroups", "alice")
    directory.freeze()
    site.apply(code=3)
    assert (lab.members("physics"), lab.members("guests")) == (["alice", "bob"], ["alice"])


def test_a_directory_on_another_port_must_be_named_before_anyone_leaves(site, lab, head, directory):
    directory.load(entries({"physics": "alice"}))
    head.join(directory, uri=directory.uri)
    head.change_sssd("use_fully_qualified_names = true")
    lab.run("useradd", "--badname", "alice@example")
    lab.sacctmgr("add account physics", "add user bob account=physics")
    site.accounts("physics: {groups: [physics@example]}\n")
    assert "ldap_ports" in site.run("apply", "--yes", code=3).stdout
    assert lab.members("physics") == ["bob"]

    site.settings(groups={"source": "nss", "ldap_ports": []})
    assert [change["user"] for change in site.plan()["changes"] if change["action"] == "remove"] == ["bob"]

    site.settings(groups={"source": "nss", "ldap_ports": [directory.port]})
    site.apply()
    assert lab.members("physics") == ["alice@example"]


def test_for_each_is_held_until_sssd_lists_its_groups(site, lab, head, directory):
    directory.load(entries({"lab-a": "alice", "lab-b": "bob"}))
    lab.sacctmgr("add account a", "add user alice account=a")
    site.accounts('"{name}": {for_each: {group: "lab-{name}"}}\n')
    assert "enumerate" in site.run("apply", "--yes", code=3).stdout
    assert (lab.members("a"), lab.members("b")) == (["alice"], [])

    # sssd would repeat for two minutes a list that it gave before it had read the directory.
    head.change_sssd("enumerate = true\n[nss]\nenum_cache_timeout = 1")
    wait_until(lambda: "lab-b" in head.run("getent", "group").stdout, "sssd lists its groups")
    site.apply()
    assert (lab.members("a"), lab.members("b")) == (["alice"], ["bob"])

    # In an outage it lists what its cache has, which here is one group of the two.
    head.join(directory)
    lose_the_cache_and_then_the_directory(head, directory, "group lab-a")
    head.change_sssd("enumerate = true")
    assert [line[:5] for line in head.run("getent", "group").stdout.split() if line.startswith("lab-")] == ["lab-a"]
    site.settings(prune=["users", "accounts"])
    assert site.plan(code=3)["changes"] == []
