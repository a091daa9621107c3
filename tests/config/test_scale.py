"""Work that must grow no faster than the site. It is counted, not timed."""

import sys

import pytest

from sacctsync.config import tree
from sacctsync.model.names import nearest
from sacctsync.render.show import tree_lines
from sacctsync.run.inputs import Inputs
from tests.review.states import write_snapshot


class Walked(dict):
    """Counts how often it is gone through from end to end."""

    walks = 0

    def __iter__(self):
        self.walks += 1
        return super().__iter__()

    def keys(self):
        self.walks += 1
        return super().keys()


def calls(work):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event == "call"

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


def missing_groups(files, names):
    files.groups(dict.fromkeys(names, "alice"))
    files.accounts({name: {"groups": [f"{name}x"]} for name in names})


def undeclared_parents(files, names):
    files.accounts(dict.fromkeys(names) | {f"below-{name}": {"parent": f"{name}x"} for name in names})


def undeclared_defaults(files, names):
    files.accounts(dict.fromkeys(names))
    files.users({name: {"defaultaccount": f"{name}x"} for name in names})


def unknown_qos(files, names):
    files.qos(dict.fromkeys(names))
    files.accounts({name: {"qos": [f"{name}x"]} for name in names})


@pytest.mark.parametrize("spoil", [missing_groups, undeclared_parents, undeclared_defaults, unknown_qos])
def test_many_errors_of_one_kind_cost_the_same_each(files, offline, spoil):
    files.accounts("lab:")
    write_snapshot(files)

    def plan():
        done = offline("plan", "--state", "snapshot.json", code=3 if spoil is missing_groups else 1)
        assert "did you mean 'pi_0007'?" in done.stdout + done.stderr

    work = []
    for size in (110, 110, 440):  # the first run also imports
        spoil(files, [f"pi_{n:04}" for n in range(size)])
        work.append(calls(plan))
    assert work[2] < 5 * work[1]


def test_a_suggestion_does_not_go_through_many_names():
    known = Walked.fromkeys(f"physics{n}" for n in range(1000))
    assert nearest("phsyics17", known) == "; did you mean 'physics17'?"
    assert (nearest("biology", known), known.walks) == ("", 0)


def test_the_accounts_are_not_gone_through_for_each_one(files):
    files.accounts({f"a{n}": None for n in range(200)})
    site = Inputs(config=files.folder / "sacctsync.yaml").site()
    resolved = Walked(site.tree("alpha"))
    assert len(list(tree_lines(resolved))) == 202
    orphans = Walked({name: record.model_copy(update={"parent": "gone"}) for name, record in site.accounts.items()})
    _, problems = tree.resolve(orphans, site.places["accounts"], "alpha", site.settings, site.now, lambda _: False)
    assert len(problems) == 200
    assert max(resolved.walks, orphans.walks) < 5


def test_removing_accounts_with_like_names_costs_the_same_each(files, offline):
    files.settings(prune=["users", "accounts"])

    def plan():
        said = offline("plan", "--state", "snapshot.json", "--format", "commands").stdout
        assert f"{size // 10} to remove" in said

    work = []
    for size in (200, 200, 800):  # the first run also imports
        names = [f"pi_{n:05}" for n in range(size)]
        files.accounts(dict.fromkeys(names))
        write_snapshot(files)
        files.accounts(dict.fromkeys(names[size // 10 :]))
        work.append(calls(plan))
    assert work[2] < 4.4 * work[1]
