"""Real Slurm still does what observed.py says. sacctsync takes no part."""

import pytest

from sacctsync.model.state import Key
from tests.lab.slurm import numbers
from tests.quirks.observed import BEHAVIOURS, SCENARIOS, on, parse, spell


def batch(lab, *commands):
    """Returns sacctmgr's complaints."""
    return lab.run("sacctmgr", "-i", stdin="".join(f"{command}\n" for command in commands), check=False).stderr


def setup(scenario):
    if scenario.made_by:
        yield from scenario.made_by
        return
    for user in scenario.idle_users:
        yield f"add account of-{user} cluster=alpha"
        yield f"add user {user} account=of-{user} cluster=alpha"
        yield f"delete account of-{user}"
    made = set()
    for key, parent in map(parse, scenario.rows):
        if key.of_account not in made:
            made.add(key.of_account)
            yield f"add account {key.account} cluster={key.cluster} parent={parent}"
        if key.user:
            partition = key.partition and f"partition={key.partition}"
            yield f"add user {key.user} account={key.account} cluster={key.cluster} {partition}"


def command(verb, target):
    key, _ = parse(target)
    if verb == "coordinate":
        return f"add coordinator account={target} name=boss"
    if verb == "delete-record":
        return f"delete account where name={target}"
    if key.user:
        return f'delete user where name={key.user} cluster=alpha account={key.account} partition="{key.partition}"'
    return f"delete account where name={target} cluster=alpha"


def contents(lab):
    rows = {spell(Key(*row.split("|"))) for row in lab.show("assoc format=cluster,account,user,partition")}
    return rows | {f"user {name}" for name in lab.show("user format=user")}


def roles(lab):
    return set(lab.show("user boss withcoord format=coordinators")[0].split(",")) - {""}


def old_paths(lab):
    """Rows whose Lineage is not their parent's with their own name after it."""
    if lab.client < (23, 11):
        return None
    rows = [row.split("|") for row in lab.show("assoc format=cluster,account,user,partition,parentname,lineage")]
    parents = {(cluster, account): parent for cluster, account, user, _, parent, _ in rows if not user}

    def path(cluster, account):
        return "/" if account == "root" else f"{path(cluster, parents[cluster, account])}{account}/"

    lineages = {Key(*row[:4]): row[5] for row in rows}
    return {spell(key): found for key, found in lineages.items() if found != path(*key[:2]) + key.below_account}


@pytest.mark.all_versions
def test_slurm_deletes_and_grants_what_was_observed(lab):
    lab.spoiled = True
    making = (step for scenario in SCENARIOS.values() for step in setup(scenario))
    said = batch(lab, "add user boss account=root cluster=alpha", *making)
    rows, reached, paths = contents(lab), set(), old_paths(lab)
    assert {spell(parse(row)[0]) for scenario in SCENARIOS.values() for row in scenario.rows} - rows == set(), said
    seen = {}
    for name, scenario in SCENARIOS.items():
        verb, target = scenario.action.split()
        said = batch(lab, command(verb, target))
        if verb == "coordinate":
            touched = roles(lab) - reached
            reached |= touched
        else:
            touched = rows - contents(lab)
            rows -= touched
        seen[name] = sorted(touched - {target}) if target in touched else f"refused: {said}"
    release = numbers(lab.run("/lab/slurmdbd", "-V").stdout)  # the name of a Debian lab lacks the third number
    expected = {name: sorted(on(release, scenario.also)) for name, scenario in SCENARIOS.items()}
    if paths is not None:
        stale = (on(release, scenario.old_paths or {}, {}) for scenario in SCENARIOS.values())
        seen["old paths"], expected["old paths"] = paths, {row: path for each in stale for row, path in each.items()}
    surprises = [f"{name}: {found}, not {expected[name]}" for name, found in seen.items() if found != expected[name]]
    assert not surprises, "\n".join(surprises)


def prints(lab, query):
    return lab.run("sacctmgr", "-nP", "show", *query.split(), check=False).returncode == 0


def comments(lab):
    batch(lab, "add account noted cluster=alpha", "modify account where name=noted cluster=alpha set comment=text")
    return prints(lab, "assoc format=comment") and lab.show("assoc account=noted format=comment") == ["text"]


def lineage_column(lab):
    return prints(lab, "assoc format=lineage")


def account_flags(lab):
    batch(lab, "add account flagged cluster=alpha", "modify account where name=flagged set flags=UsersAreCoords")
    return "UsersAreCoords" in lab.run("sacctmgr", "-nP", "show", "account", "format=flags", check=False).stdout


def moves_leave_old_paths(lab):
    tree = {"was": "root", "now": "root", "moved": "was", "child": "moved", "grandchild": "child"}
    batch(
        lab,
        *(f"add account {name} parent={parent} cluster=alpha" for name, parent in tree.items()),
        "add user ann account=moved,child,grandchild cluster=alpha",
        "modify account where name=moved cluster=alpha set parent=now",
    )
    stale = old_paths(lab) or {}
    assert not stale.keys() & {"moved", "moved:ann"}  # the holds' advice relies on it
    return bool(stale)


def keeps_default_rows(lab):
    batch(
        lab,
        "add account only cluster=alpha",
        "add user ben account=only cluster=alpha partition=main,debug",
        "modify user where name=ben cluster=alpha set defaultaccount=only",
        "delete user where name=ben cluster=alpha account=only partition=debug",
    )
    return {("main",): False, ("debug", "main"): True}[tuple(lab.show("assoc user=ben format=partition"))]


def default_qos_in_every_list(lab):
    batch(
        lab,
        "add qos upper,lower",
        "add account above cluster=alpha qos=upper",
        "add user cat account=above cluster=alpha qos=lower defaultqos=lower",
        "modify account where name=above cluster=alpha set defaultqos=upper",
    )
    return {"|": True, "|upper": False}[lab.show("assoc account=above format=user,defaultqos")[-1]]


OF_SACCTMGR = [comments, lineage_column, account_flags, default_qos_in_every_list]
PROBES = [*OF_SACCTMGR, moves_leave_old_paths, keeps_default_rows]


@pytest.mark.all_versions
def test_slurm_behaves_as_was_observed(lab):
    lab.spoiled = True
    # Without the Lineage column, old paths cannot be seen.
    probes = [probe for probe in PROBES if probe != moves_leave_old_paths or lab.client >= (23, 11)]
    releases = {probe: lab.client if probe in OF_SACCTMGR else lab.slurmdbd for probe in probes}
    expected = {probe.__name__: on(releases[probe], BEHAVIOURS[probe.__name__.upper()], False) for probe in probes}
    assert {probe.__name__: probe(lab) for probe in probes} == expected
