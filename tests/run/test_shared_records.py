import pytest


def test_a_default_qos_outside_the_list_is_an_error_before_any_write(site, lab):
    site.qos("hi:")
    site.accounts("top:\n  defaultqos: normal\nlab:\n  parent: top\n  qos: [hi]")
    message = "accounts.yaml:5: the default QOS of account lab on alpha, normal, is not in its QOS list (hi)\n"
    assert site.run("apply", "--yes", code=1).stderr == message
    assert lab.show("qos format=name") == ["normal"]


@pytest.mark.all_versions
def test_qos_are_made_in_any_order_and_can_swap_who_preempts(site, lab):
    site.accounts("lab: {share: 2, qos: [a, z], defaultqos: z, users: [alice]}")
    site.qos("a: {preempt: [z]}\nz:")
    site.apply()
    site.qos("a: {preempt: [normal]}\nz: {preempt: [a], flags: DenyOnLimit}")
    site.apply()
    assert lab.show("qos name=a,z format=name,preempt,flags") == ["a|normal|", "z|a|DenyOnLimit"]
    site.qos("a:\nz: {flags: []}")
    site.apply()
    assert lab.show("qos name=z format=flags") == [""]
    assert lab.show("assoc user=alice format=qos,defaultqos") == ["a,z|z"]


@pytest.mark.all_versions
def test_a_pruned_qos_goes_only_when_nothing_uses_it(site, lab):
    lab.spoiled = True
    lab.sacctmgr("add qos old,elsewhere,busy,site-x,part,allowed", "add account far cluster=beta qos=elsewhere")
    lab.run("scontrol", "update", "partitionname=debug", "qos=part", "allowqos=allowed")
    site.accounts("lab: {share: 2, qos: [normal, old, busy], users: [alice]}")
    site.apply()
    job = lab.submit("alice", "--hold -t 1 -q busy")
    site.accounts("lab: {share: 2, qos: [new], users: [alice]}")
    site.qos("new:")
    site.settings(prune=["qos"], ignore={"qos": ["site-*"]})
    printed = site.apply().stdout
    assert lab.show("qos format=name") == ["allowed", "busy", "elsewhere", "new", "normal", "part", "site-x"]
    assert f"used by job {job}" in printed
    assert "qos elsewhere is not in the files, but stays: account far on beta uses it" in printed
    assert "partition debug of alpha uses it" in printed


@pytest.mark.all_versions
def test_coordinators_settle_although_slurm_shows_inherited_ones(site, lab):
    def apply(top, low, parent="top"):
        site.accounts(f"""
            top: {{share: 2, coordinators: {top}, users: [alice, bob]}}
            low: {{parent: {parent}, coordinators: {low}}}
        """)
        site.apply()
        return lab.show("user name=alice,bob withcoord format=user,coordinators")

    assert apply("[alice]", "[alice, bob]") == ["alice|low,top", "bob|low"]
    assert apply("[bob]", "[alice]") == ["alice|low", "bob|low,top"]
    assert apply("[bob]", "[alice]", parent="root") == ["alice|low", "bob|top"]
    assert apply("[]", "[ghost]", parent="root") == ["alice|", "bob|"]
    assert "ghost is in no account" in site.plan()["warnings"][0]


def test_declared_default_accounts_hold_per_cluster(site, lab):
    site.settings(clusters=["alpha", "beta"])
    site.accounts("a: {share: 9, users: [alice, bob]}\nb: {share: 5, users: [alice]}\nc: {share: 2, users: [alice]}")
    site.users("alice: {defaultaccount: b, beta: {defaultaccount: c}}\nbob: {defaultaccount: b}")
    assert "bob is not in b, so it cannot be their default account" in site.apply().stdout
    assert [lab.default_account("alice", cluster) for cluster in ("alpha", "beta")] == ["b", "c"]
    lab.sacctmgr("modify user where name=alice cluster=alpha set defaultaccount=a")
    site.apply()
    assert lab.default_account("alice") == "b"


def test_without_shared_records_only_missing_ones_are_made(site, lab):
    lab.sacctmgr("add qos hi priority=1", "add account old cluster=alpha")
    site.settings(shared_records=False, prune=["accounts", "qos", "values"])
    site.accounts("lab: {share: 2, description: mine, coordinators: [alice], users: [alice], qos: [hi]}")
    site.users("alice: {adminlevel: operator}")
    site.qos("hi: {priority: 9}\nnew:")
    site.apply()
    assert (lab.accounts(), lab.members("lab")) == ({"lab": "root"}, ["alice"])
    assert lab.show("account name=lab,old withcoord format=descr,coordinators") == ["lab|", "old|"]
    assert lab.show("user alice format=adminlevel") == ["None"]
    assert lab.show("qos format=name,priority") == ["hi|1", "normal|0"]


@pytest.mark.all_versions
def test_odd_live_data_breaks_no_read_and_the_plan_settles(site, lab):
    lab.sacctmgr(
        "add account lab cluster=alpha 'description=a|b\nroot|c' 'organization=x|\n|y'",
        "add account 'name=old lab' cluster=alpha",
        "add user 'name=odd one' 'account=lab,old lab' cluster=alpha",
        "add account orphan cluster=alpha",
        "delete account where name=orphan cluster=alpha",
        "add qos odd 'description=q|\nnormal|5'",
        "add user alice account=lab cluster=alpha",
    )
    if lab.client >= (23, 2):
        lab.sacctmgr("modify user where name=alice account=lab cluster=alpha set 'comment=x|\n9|alpha|fake||'")
    lab.spoiled = True
    lab.run("mariadb", "slurm_acct_db", "-e", "update alpha_assoc_table set is_def=0 where user='alice'")
    site.accounts("lab: {share: 2, description: plain, users: [alice]}")
    assert "a|b\\nroot|c -> plain" in site.apply("--prune").stdout
    assert (lab.accounts(), lab.members("lab"), lab.default_account("alice")) == ({"lab": "root"}, ["alice"], "lab")


@pytest.mark.all_versions
def test_an_account_gains_a_default_qos_that_a_member_does_not_have(site, lab):
    members = "users: {bob: {qos: [own], defaultqos: own}, carol: {qos: [+own, -normal], defaultqos: own}}"
    site.qos("own:")
    site.accounts(f"lab: {{share: 2, {members}}}")
    site.apply()
    site.accounts(f"lab: {{share: 2, defaultqos: normal, {members}}}")
    site.apply()
    assert lab.show("assoc account=lab format=user,qos,defaultqos") == [
        "bob|own|own",
        "carol|own|own",
        "|normal|normal",
    ]


def test_a_qos_edit_writes_to_nothing_ignored_and_warns_of_a_missing_default(site, lab):
    site.qos("gold:\nsilver:")
    site.accounts("lab: {share: 2}")
    site.apply()
    lab.sacctmgr("add account ext-a parent=lab cluster=alpha", "add user svc account=lab cluster=alpha qos=+gold")
    site.settings(ignore={"accounts": ["ext-*"], "users": ["svc"]})
    site.accounts("lab: {share: 2, qos: [gold, silver], users: [alice]}")
    commands = site.run("plan", "--format", "commands").stdout
    assert [name for name in ("ext-a", "svc") if name in commands] == []
    assert "accounts.yaml:1: a job in lab that names no QOS is refused; set defaultqos" in site.apply().stdout
    assert "Invalid qos" in lab.try_submit("alice", "-t 1").stderr
