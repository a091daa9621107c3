"""What real Slurm was seen to do when sacctmgr was run by hand. Change an outcome only after a run that shows it.

A row is written `parent/account:user@partition`, with `beta ` before it on the second cluster. An outcome is keyed by
the first release that has it, and holds until the next key. No name is in two scenarios, so one lab holds them all.
"""

from typing import NamedTuple

from sacctsync.model.state import Key
from tests.lab.slurm import numbers

RELEASES = ("22.05.8", "23.02.8", "23.11.11", "24.05.3", "24.05.8", "24.11.5", "25.05.8", "25.11.7", "26.05.5")


def on(release, outcomes, before_the_first=()):
    reached = [since for since in outcomes if numbers(since) <= release]
    return outcomes[max(reached, key=numbers)] if reached else before_the_first


def parse(row):
    """The association's key, and its account's parent."""
    cluster, _, rest = row.rpartition(" ")
    path, _, member = rest.partition(":")
    *_, parent, account = f"root/{path}".split("/")
    user, _, partition = member.partition("@")
    return Key(cluster or "alpha", account, user, partition), parent


def spell(key):
    """As a row, without the parent."""
    cluster = "" if key.cluster == "alpha" else f"{key.cluster} "
    return cluster + key.account + (key.user and f":{key.user}") + (key.partition and f"@{key.partition}")


class Scenario(NamedTuple):
    rows: list  # a user's first is in their default account
    action: str  # "delete ROW", "delete-record ACCOUNT" or "coordinate ACCOUNT"
    also: dict  # the other rows and `user NAME` records that went, or the other accounts that the role reached
    idle_users: tuple = ()  # records without an association
    made_by: tuple = ()  # the commands that lead to `rows`, where adding them is not the way
    old_paths: dict | None = None  # rows whose Lineage those commands left out of date
    feared: dict | None = None  # what the prediction adds, to be on the safe side


SCENARIOS = {
    "a plain row beside partitions": Scenario(
        ["home1:ann", "chem:ann", "chem:ann@main", "chem:ann@debug"],
        "delete chem:ann",
        {"23.11": ["chem:ann@main", "chem:ann@debug"], "24.05.4": []},
    ),
    "a partition beside the plain row and a longer name": Scenario(
        ["home2:ben", "geo:ben", "geo:ben@gpu", "geo:ben@gpu2"], "delete geo:ben@gpu", {}
    ),
    "a partition with an underscore": Scenario(
        ["home3:cat", "math:cat@big_1", "math:cat@big11"],
        "delete math:cat@big_1",
        {"23.11": ["math:cat@big11"], "24.05.4": []},
    ),
    "a member beside a longer name": Scenario(["home4:dan", "law:dan", "law:dana"], "delete law:dan", {}),
    "a member with an underscore, who stays elsewhere": Scenario(
        ["home5:j_doe", "art:j_doe", "art:j.doe", "beta far5:jxdoe"],
        "delete art:j_doe",
        {"23.11": ["art:j.doe", "user j.doe"], "24.05.4": []},
    ),
    "a member of an account with an underscore": Scenario(
        ["home6:eve", "lab_1:eve", "lab11:eve", "lab11:fay", "beta lab21:eve"],
        "delete lab_1:eve",
        {"23.11": ["lab11:eve"], "24.05.4": []},
    ),
    "the last row of a user with an underscore": Scenario(
        ["left7:k_doe", "near7:k.doe", "near7:k@doe", "near7:k_does", "beta far7:kxdoe"],
        "delete left7:k_doe",
        {"22.05": ["user k_doe"], "23.11": ["user k_doe", "near7:k.doe", "near7:k@doe", "beta far7:kxdoe"]},
    ),
    "the last row of a user with a dot": Scenario(
        ["left8:m.doe", "left8:m_doe", "left8:mxdoe"], "delete left8:m.doe", {"22.05": ["user m.doe"]}
    ),
    "the last row of a user whose path an account spells": Scenario(
        ["left9:gus", "0-gus:hal"],
        "delete left9:gus",
        {"22.05": ["user gus"], "23.11": ["user gus", "0-gus", "0-gus:hal"]},
    ),
    "the last row on one cluster of two": Scenario(
        ["left10:n_doe", "near10:n.doe", "beta far10:n_doe"], "delete left10:n_doe", {}
    ),
    "a name that sacctmgr cuts": Scenario(
        ["left11:ivy+x"], "delete left11:ivy+x", {"22.05": ["user ivy"]}, idle_users=("ivy",)
    ),
    "an account with an underscore": Scenario(
        ["home12:jon", "grp_1", "grp11:jon", "beta grp21"],
        "delete grp_1",
        {"23.11": ["grp11", "grp11:jon"], "24.05.4": [], "25.11.4": ["grp11", "grp11:jon"]},
        feared={"24.05.4": ["grp11", "grp11:jon"], "25.11.4": []},
    ),
    "an account whose name spells a path": Scenario(
        ["bio_wet", "bio", "bio/wet"],
        "delete bio_wet",
        {"23.11": ["wet"], "24.05.4": [], "25.11.4": ["wet"]},
        feared={"24.05.4": ["wet"], "25.11.4": []},
    ),
    "an account beside a longer name, a partition and a path elsewhere": Scenario(
        ["fast", "faster", "use14:kim@fast"], "delete fast", {}
    ),
    "a record named like a partition": Scenario(
        ["home15:lea", "long", "use15:lea@long"], "delete-record long", {"23.11": ["use15:lea@long"]}
    ),
    "a record with an underscore": Scenario(
        ["box_1", "top16", "top16/box11", "beta box", "beta box/1"],
        "delete-record box_1",
        {"23.11": ["box11", "beta 1"]},
    ),
    "a role above other accounts": Scenario(
        ["dept", "dept/team", "team/desk", "depts"], "coordinate dept", {"22.05": ["team", "desk"]}
    ),
    "a role on an account with an underscore": Scenario(
        ["unit_1", "unit11", "unit11/sub18", "beta unit21"],
        "coordinate unit_1",
        {"23.11": ["unit11", "sub18", "unit21"]},
    ),
    "a role on an account whose name spells a path": Scenario(
        ["eco_dry", "eco", "eco/dry"], "coordinate eco_dry", {"23.11": ["dry"]}
    ),
    "a role on an account named like a partition": Scenario(["short", "use20:max@short"], "coordinate short", {}),
    "the former ancestor of a moved tree": Scenario(
        ["home21:ned", "was", "now", "now/moved", "moved/kid:ned"],
        "delete was",
        {"23.11": ["kid:ned"], "24.05.4": []},
        feared={"24.05.4": ["kid:ned"], "25.05.1": []},
        made_by=(
            "add account home21,was,now cluster=alpha",
            "add account moved parent=was cluster=alpha",
            "add account kid parent=moved cluster=alpha",
            "add user ned account=home21 cluster=alpha",
            "add user ned account=kid cluster=alpha",
            "modify account where name=moved cluster=alpha set parent=now",
        ),
        old_paths={"23.11": {"kid:ned": "/was/moved/kid/0-ned/"}, "25.05.1": {}},
    ),
    "a user who took over the name of a renamed one": Scenario(
        ["home22:oli", "ren:oli", "ren:oli-old"],
        "delete ren:oli",
        {"23.11": ["ren:oli-old", "user oli-old"], "24.11.2": []},
        made_by=(
            "add account home22,ren cluster=alpha",
            "add user oli account=ren cluster=alpha",
            "modify user where name=oli set newname=oli-old",
            "add user oli account=home22 cluster=alpha",
            "add user oli account=ren cluster=alpha",
        ),
        old_paths={"23.11": {"ren:oli-old": "/ren/0-oli/"}, "24.11.2": {}},
    ),
    "the last row of a renamed user": Scenario(
        ["left23:p-left", "left23:p.doe"],
        "delete left23:p-left",
        {"22.05": ["user p-left"], "23.11": ["user p-left", "left23:p.doe", "user p.doe"], "24.05.4": ["user p-left"]},
        made_by=(
            "add account left23 cluster=alpha",
            "add user p_doe,p.doe account=left23 cluster=alpha",
            "modify user where name=p_doe set newname=p-left",
        ),
        old_paths={"23.11": {"left23:p-left": "/left23/0-p_doe/"}, "24.11.2": {}},
    ),
}

# For rows of the version table, whether the probe of that name in test_real_slurm.py found the behaviour.
BEHAVIOURS = {
    "COMMENTS": {"23.02": True},
    "LINEAGE_COLUMN": {"23.11": True},
    "ACCOUNT_FLAGS": {"24.05": True},
    "MOVES_LEAVE_OLD_PATHS": {"23.11": True, "25.05.1": False},
    "KEEPS_DEFAULT_ROWS": {"23.11": True, "25.11.6": False},
    "DEFAULT_QOS_IN_EVERY_LIST": {"22.05": True, "23.11": False},
}
