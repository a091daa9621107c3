"""The whole database as sacctmgr prints it, and a judge of whether a run did to it just what its plan said."""

import re
from typing import NamedTuple

from tests.lab.random_sites import LOOKALIKES

OWN_VALUES = "parentname,share,maxwall,maxjobs,grpsubmitjobs,qos,defaultqos,maxtres,grptres"


class Database(NamedTuple):
    ids: dict  # by (cluster, account, user, partition)
    values: dict  # likewise
    defaults: dict  # (cluster, user) to account
    levels: dict  # of every user who has a record
    roles: set  # (user, account), given or derived
    accounts: set  # records
    qos: list

    def line(self, account):
        """The account and its ancestors, on all clusters."""
        parents = {values[0] for key, values in self.values.items() if key[1:3] == (account, "")} - {""}
        return {account}.union(*map(self.line, parents - {"root"}))


def read_database(lab):
    def rows(query):
        return [row.split("|") for row in lab.show(query)]

    associations = rows(f"assoc woplimits withrawqoslevel format=cluster,account,user,partition,id,{OWN_VALUES}")
    users = rows("user withcoord format=user,adminlevel,coordinators")
    return Database(
        {tuple(row[:4]): row[4] for row in associations},
        {tuple(row[:4]): row[5:] for row in associations},
        {(cluster, user): account for cluster, user, account in rows("assoc onlydefaults format=cluster,user,account")},
        {user: level.lower() for user, level, _ in users},
        {(user, account) for user, _, accounts in users for account in accounts.split(",") if account},
        set(lab.show("account format=account")),
        lab.show("qos format=name,priority"),
    )


def row_of(change):
    return tuple(change[part] or "" for part in ("cluster", "account", "user", "partition"))


def assert_only_the_plan_was_made(before, plan, after):
    """`plan` is what `apply --format json` printed."""

    def planned(*kinds, action=None):
        return [c for c in plan["changes"] if c["kind"] in kinds and action in (None, c["action"])]

    added, edited, removed = (
        {row_of(change) for change in planned("account", "user", action=action)}
        for action in ("add", "modify", "remove")
    )
    assert after.ids.keys() == before.ids.keys() - removed | added
    kept = before.ids.keys() - removed
    assert {row: after.ids[row] for row in kept} == {row: before.ids[row] for row in kept}  # usage goes with the id
    assert {row: after.values[row] for row in kept - edited} == {row: before.values[row] for row in kept - edited}
    assert planned("qos") or after.qos == before.qos

    defaults = before.defaults | {(c["cluster"], c["user"]): c["account"] for c in planned("user") if c.get("default")}
    defaults |= {(c["cluster"], c["user"]): c["fields"]["defaultaccount"]["to"] for c in planned("default_account")}
    assert after.defaults == {who: defaults.get(who) for who in {(row[0], row[2]) for row in after.ids if row[2]}}

    # A record goes with its last association, unless a warning says that it stays.
    levels = before.levels | {c["user"]: c["fields"]["adminlevel"]["to"] for c in planned("user_record")}
    assert after.levels == {row[2]: levels.get(row[2]) or "none" for row in after.ids if row[2]}
    in_use = {row[1] for row in after.ids}
    idle = before.accounts - {row[1] for row in before.ids}
    idle |= set(re.findall(r"the unused record of account (\S+) stays", "\n".join(plan["warnings"])))
    assert after.accounts == in_use | idle

    # A role comes or goes only with its user, or with a change to its account, one above, or one that looks like them.
    touched = {c["account"] for c in planned("account_record") if "coordinators" in c["fields"]}
    touched |= {c["account"] for c in planned("account") if c["action"] != "modify" or "parent" in c["fields"]}
    for user, account in before.roles ^ after.roles:
        line = before.line(account) | after.line(account)
        lookalikes = {LOOKALIKES.get(name) for name in line}
        assert user not in after.levels or touched & (line | lookalikes), (user, account)
