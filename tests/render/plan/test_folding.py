"""Like changes share an entry, and nothing that is lost or held hides in one."""

import json
import re

import pytest

from sacctsync.model.causes import stated
from sacctsync.model.change import Change, ControllerCopy, ControllerUser
from sacctsync.model.plan import Code, Held
from sacctsync.model.state import Key
from sacctsync.render.plan.entries import entries
from tests.review.states import write_snapshot

NAMES = [f"p{n:03}" for n in range(300)]


@pytest.fixture
def plan(files, offline):
    def planned(before, after, *words, code=0):
        files.accounts(before)
        write_snapshot(files)
        files.accounts(after)
        return offline("plan", "--state", "snapshot.json", *words, code=code).stdout

    return planned


def projects(body, names=NAMES):
    return "top: {share: 5}\n" + "".join(f"{name}: {{parent: top, {body.replace('NAME', name)}}}\n" for name in names)


def test_one_edit_of_300_accounts_is_one_entry(plan):
    edit = projects("maxjobs: 20"), projects("maxjobs: 10")
    assert plan(*edit).startswith(
        """\
Cluster alpha
  ~ 300 accounts                      # accounts.yaml:2, among others
      p000, p001, p002, p003, p004, p005, p006, p007, p008, p009, p010, p011 and 288 more
      maxjobs = 20 -> 10

"""
    )
    assert "\n~ 300 accounts " in plan(*edit, "--format", "markdown")
    assert [change["account"] for change in json.loads(plan(*edit, "--format", "json"))["changes"]] == NAMES
    verbose = plan(*edit, "-v")
    assert all(f"account {name} " in verbose and f"accounts.yaml:{n}\n" in verbose for n, name in enumerate(NAMES, 2))


def test_300_new_accounts_with_their_own_groups_and_descriptions(files, plan):
    files.groups({f"g-{name}": f"a{name},b{name}" for name in NAMES})
    edit = projects("", []), projects("description: about NAME, groups: [g-NAME], members: {maxjobs: 2}")
    text = plan(*edit)
    assert "description = none -> about p000, among others\n" in text
    assert "  + 300 accounts  " in text
    assert "  + 600 members of 300 accounts       # in group g-p000, among others\n" in text
    assert "      p000 (ap000, bp000), p001 (ap001, bp001), " in text
    assert len(text.splitlines()) < 30
    verbose = plan(*edit, "-v")
    assert all(f"about {name}\n" in verbose and f"b{name}" in verbose for name in NAMES)


def test_an_account_that_differs_keeps_its_entry_and_so_do_three_alike(plan):
    after = projects("maxjobs: 10").replace("p150: {parent: top, maxjobs: 10", "p150: {parent: top, maxjobs: 9")
    text = plan(projects("maxjobs: 20"), after)
    assert "~ 299 accounts" in text
    assert "~ account p150" in text
    assert plan(projects("maxjobs: 2", NAMES[:3]), projects("maxjobs: 1", NAMES[:3])).count("~ account p00") == 3


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize(("allowed", "code"), [(0, 3), (1000, 0)], ids=["held", "removed"])
def test_each_lost_account_and_member_has_a_line(plan, form, allowed, code):
    edit = projects("users: [uNAME]", NAMES[:150]), projects("", [])
    text = plan(*edit, "--prune", "--format", form, "--allow-removals", allowed, code=code)
    assert all(f"- account {name} " in text and f"- user u{name} in {name} " in text for name in NAMES[:150])


def test_held_additions_blocks_and_other_clusters_do_not_fold():
    additions = [Change("add", Key("alpha", name), {}, stated("why")) for name in NAMES]
    assert len(entries(Held(change, Code.SLIP, "cause") for change in additions)) == 300
    blocks = [
        Change("modify", Key("alpha", name, "bob"), {"grpsubmitjobs": (None, 0)}, stated("blocked")) for name in NAMES
    ]
    assert len(entries(blocks)) == 300
    on_beta = [change._replace(subject=change.subject._replace(cluster="beta")) for change in additions]
    assert [(entry.cluster, entry.title) for entry in entries(additions + on_beta)] == [
        ("alpha", "300 accounts"),
        ("beta", "300 accounts"),
    ]


def test_closed_accounts_fold_by_their_reason_and_are_all_named():
    closings = [
        Change(
            "modify", Key("alpha", name), {"grpsubmitjobs": (None, 0)}, stated("misuse" if name == "p007" else "ended")
        )
        for name in NAMES
    ]
    many, one = entries(closings)
    assert many.names.split(", ") == [name for name in NAMES if name != "p007"]
    assert (one.title, one.why) == ("account p007", "misuse")


def test_closings_on_many_lines_fold_by_their_reason(plan):
    after = projects("closed: ended").replace("p007: {parent: top, closed: ended", "p007: {parent: top, closed: misuse")
    text = plan(projects(""), after)
    assert re.findall(r"  ~ (.*?)  +# (.*)", text) == [
        ("299 accounts", "closed by accounts.yaml:2: ended, among others"),
        ("account p007", "closed by accounts.yaml:9: misuse"),
    ]
    assert all(name in text for name in NAMES)


@pytest.mark.parametrize("members", ["maxjobs: 10", "maxjobs: 20, until: 2020-01-01"])
def test_one_edit_of_a_templates_members_is_one_entry(files, plan, members):
    files.settings(templates="templates.yaml")
    files.write("templates.yaml", f"before: {{members: {{maxjobs: 20}}}}\nafter: {{members: {{{members}}}}}")
    text = plan(*(projects(f"template: {name}, users: [aNAME, bNAME]") for name in ("before", "after")))
    assert re.findall(r"  ~ (.*?)  +#", text) == ["600 members of 300 accounts"]
    assert all(f"b{name}" in text for name in NAMES) == ("until" in members)


def test_the_comment_names_every_account_whose_limit_is_raised(plan):
    comment = plan(projects("maxjobs: 10"), projects("maxjobs: 20"), "--format", "markdown")
    assert "dditions and changes" not in comment
    assert "#### New roles, QOS access and raised limits (300)" in comment
    assert all(name in comment for name in NAMES)
    assert len(comment.splitlines()) < 45


def each_its_own(keys, names=NAMES):
    """`keys` makes an account's keys from its number, which starts at 1."""
    return "top: {share: 5}\n" + "".join(f"{name}: {{parent: top, {keys(n)}}}\n" for n, name in enumerate(names, 1))


def test_new_accounts_with_their_own_figures_are_one_entry_that_gives_the_span(plan):
    edit = projects("", []), each_its_own(lambda n: f"share: {n}, grptresmins: {{cpu: {n}00, node: {400 - n}}}")
    text = plan(*edit)
    assert re.findall(r"  \+ (.*?)  +#", text) == ["300 accounts"]
    assert "share       = between 1 and 300\n" in text
    assert "grptresmins = between cpu=100,node=100 and cpu=30000,node=399\n" in text
    assert "between 1 and 300\n" in plan(*edit, "--format", "markdown")
    changes = json.loads(plan(*edit, "--format", "json"))["changes"]
    assert [change["fields"]["share"]["to"] for change in changes] == list(range(1, 301))
    assert plan(*edit, "-v").count("  + account p") == 300


def edits(field, pairs, keys=None):
    keys = keys or [Key("alpha", name) for name in NAMES]
    return [
        Change("modify", key, {field: pair}, stated(f"line {pair}")) for key, pair in zip(keys, pairs, strict=False)
    ]


def shown(changes):
    return [(entry.title, *(field.value for field in entry.fields)) for entry in entries(changes)]


def test_no_cut_zero_or_lifted_limit_hides_among_raises():
    raises = [(n, n + 1) for n in range(1, 101)]
    assert shown(edits("maxjobs", [*raises, (50, 5), (50, 0), (0, 50), (50, None), (None, 50)])) == [
        ("100 accounts", "between 1 and 100 -> between 2 and 101"),
        ("account p100", "50 -> 5"),
        ("account p101", "50 -> 0"),
        ("account p102", "0 -> 50"),
        ("account p103", "50 -> none"),
        ("account p104", "none -> 50"),
    ]
    quotas = [({"cpu": old, "node": 9}, {"cpu": new, "node": 9}) for old, new in raises]
    odd = [({"cpu": 1, "node": 9}, {"cpu": 2, "node": 8}), ({"cpu": 1, "node": 9}, {"cpu": 2})]
    assert [title for title, _ in shown(edits("grptresmins", quotas + odd))] == [
        "100 accounts",
        "account p100",
        "account p101",
    ]


def test_twenty_figures_are_listed_and_so_are_any_number_of_names():
    assert len(entries(edits("maxjobs", [(None, n) for n in range(1, 21)]))) == 20
    assert len(entries(edits("maxjobs", [(None, n) for n in range(1, 22)]))) == 1
    assert len(entries(edits("parent", [("top", f"dept{n}") for n in range(300)]))) == 300


def test_figures_that_repeat_and_those_of_one_accounts_members_fold_too():
    [entry] = entries(edits("maxjobs", [(None, 1 + n % 30) for n in range(300)]))
    assert (entry.title, entry.why) == ("300 accounts", "line (None, 1), among others")
    students = [Key("alpha", "course", name) for name in NAMES]
    assert shown(edits("maxwall", [(None, n) for n in range(1, 301)], students)) == [
        ("300 users in course", "none -> between 00:01:00 and 05:00:00")
    ]


def test_like_repairs_of_a_controller_share_an_entry():
    stale, why = {"maxjobs": (5, 9)}, stated("stale")
    copies = [ControllerCopy("alpha", name, user, "") for name in NAMES for user in ("", "alice")]
    changes = [Change("modify", copy, stale, why) for copy in copies]
    changes += [Change("modify", ControllerUser("alpha", name), {"uid": (None, "known")}, why) for name in NAMES]
    assert [entry.title for entry in entries(changes)] == [
        "controller's copies of 300 accounts",
        "controller's copies of 300 members of 300 accounts",
        "controller's copies of 300 users",
    ]
