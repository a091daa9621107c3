"""plan --format markdown, judged by a Markdown parser, and validate --format github."""

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sacctsync.model.causes import stated
from sacctsync.model.change import AccountRecord, Change
from sacctsync.model.controller import Job
from sacctsync.model.plan import Code, Impact, Notice, Plan, Waiting
from sacctsync.model.state import Key, State
from sacctsync.render.plan.markdown import plan_markdown
from tests.review.states import write_snapshot


def outside_code(markdown):
    return [(token.type, token.content) for token in MarkdownIt().parse(markdown) if token.type != "fence"]


def plan_with(text):
    change = Change("modify", Key(text, text), {"comment": (text, text)}, stated(text))
    members = [Change("remove", Key(text, text, f"{text}{n}"), {}, stated(text)) for n in range(9)]
    waiting, impact = (Waiting(members[0], Code.JOBS, text),), (Impact("job-stranded", change.subject, f"job {text}"),)
    gain = Change("modify", AccountRecord(text), {"coordinators": ((), (text,))}, stated(text))
    accounts = [Change("add", Key(text, f"{text}{n}"), {}, stated(text)) for n in range(9)]
    return Plan(
        (text,),
        State(),
        changes=(gain, change, *members, *accounts),
        deferred=waiting,
        held=waiting,
        warnings=(Notice(text),),
        impact=impact,
    )


@given(st.lists(st.sampled_from(["```", "\n", "\r", " ", "</details>", "@all", "/close", "x" * 99, "\u2028"])))
@example(["x" * 104, " ``` "] * 5)
def test_no_name_or_value_leaves_its_code_block(parts):
    odd, plain = (plan_markdown(plan_with(text), State()) for text in ("a" + "".join(parts), "a"))
    assert outside_code(odd) == outside_code(plain)


def test_counts_come_first_then_removals_and_impact_and_the_rest_is_folded(files, offline):
    files.settings(prune=["users"])
    files.accounts("physics: {share: 10, users: [alice, bob]}")
    write_snapshot(files, jobs=(Job("7", "physics", "alice", qos="normal", pending=True, minutes=120),))
    files.accounts("physics: {share: 10, maxwall: 60, users: [alice, carol]}")
    comment = offline("plan", "--state", "snapshot.json", "--format", "markdown").stdout
    assert comment.startswith("### Plan: 1 to add, 1 to change, 1 to remove.\n")
    shown, _, folded = comment.partition("<details>")
    assert shown.index("\n- user bob in physics") < shown.index("\n! job 7 of user alice will not start")
    assert "carol" not in shown
    assert "\n+ user carol in physics" in folded


def test_closings_and_suspensions_stand_beside_removals(files, offline):
    files.settings(prune=["users"])
    files.accounts("physics: {users: [alice, bob]}\nchemistry: {users: [carol]}\noptics: {share: 1}")
    write_snapshot(files)
    files.accounts("physics: {users: [alice]}\nchemistry: {users: [carol], closed: true}\noptics: {maxjobs: 5}")
    files.users("alice: {closed: true}")
    shown, _, folded = offline("plan", "--state", "snapshot.json", "--format", "markdown").stdout.partition("<details>")
    removals, closings = shown.split("#### ")[1:3]
    assert "\n- user bob in physics" in removals
    assert closings.startswith("Closings and blocks (2)")
    assert "\n~ account chemistry" in closings
    assert "\n~ user alice in physics" in closings
    assert ("~ account optics" in folded, "~ account chemistry" in folded) == (True, False), folded


def test_a_huge_plan_fits_in_a_comment_and_says_what_is_missing():
    many = [
        Change(
            action,
            Key("alpha", f"{action}-é{n}"),
            {"parent": (None, f"p{n}")} if action == "add" else {},
            stated("é" * 40),
        )
        for action in ("add", "remove")
        for n in range(5000)
    ]
    impact = (Impact("job-stranded", Key("alpha", "a"), "job 7 will not start"),)
    comment = plan_markdown(
        Plan(("alpha",), State(), changes=tuple(many), warnings=(Notice("w" * 100_000),), impact=impact), State()
    )
    assert 55_000 < len(comment.encode()) < 65_536
    assert "job 7 will not start" in comment
    assert comment.count("more lines did not fit") == 2
    assert f"**{5000 - comment.count('- account remove-'):,} more lines" in comment
    assert comment.endswith("</details>")
    assert len(comment.partition("#### Impact")[0].encode()) > 44_000


def test_errors_and_warnings_mark_their_lines(files, offline, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(files.folder))
    path = files.write("a,b:c/accounts.yaml", "physics:\n  share: 5%\n  parent: nowhere\n")
    monkeypatch.chdir(path.parent)
    assert offline("validate", "--format", "github", code=1).stdout.splitlines() == [
        "::error file=a%2Cb%3Ac/accounts.yaml,line=2::share: '5%25' is not a whole number",
        "::error file=a%2Cb%3Ac/accounts.yaml,line=3::physics: its parent 'nowhere' is not declared",
    ]
    path.write_text("free: {maxjobs: 1}\nlab:\n  maxjobs: unlimited\n")
    first = offline("validate", "-f", path, "--format", "github").stdout.splitlines()[0]
    assert first.startswith("::warning file=a%2Cb%3Ac/accounts.yaml,line=3::maxjobs is lifted")
    path.unlink()
    assert offline("validate", "--format", "github", code=1).stdout.startswith("::error file=a%2Cb%3Ac/accounts.yaml::")
