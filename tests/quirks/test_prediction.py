"""The prediction and the version table agree with what was observed, also on the releases that CI cannot run."""

import pytest

from sacctsync.model.fields import FIELDS, On
from sacctsync.model.release import Release
from sacctsync.model.state import State
from sacctsync.quirks.prediction import AddCoordinator, DeleteAccountRecord, DeleteAssociation, side_effects
from sacctsync.quirks.table import NEWEST_RUN, OLDEST, Quirk, lacks
from tests.lab.slurm import numbers
from tests.quirks.observed import BEHAVIOURS, RELEASES, SCENARIOS, on, parse, spell


def predicted(scenario, release):
    rows = [parse(row) for row in scenario.rows]
    members = [key for key, _ in rows if key.user]
    state = State(
        {key.of_account: {"parent": parent} for key, parent in reversed(rows)} | {key: {} for key in members},
        defaults={(key.cluster, key.user): key.account for key in reversed(members)},
        users={user: {} for user in (*scenario.idle_users, *(key.user for key in members))},
        misfiled={parse(row)[0]: path for row, path in on(release.slurmdbd, scenario.old_paths or {}, {}).items()},
    )
    verb, target = scenario.action.split()
    request = {
        "delete": DeleteAssociation(parse(target)[0]),
        "delete-record": DeleteAccountRecord(target),
        "coordinate": AddCoordinator(target),
    }[verb]
    effects = side_effects(state, release, [request])[request]
    return {*map(spell, effects.associations), *(f"user {user}" for user in effects.users), *effects.accounts} - {
        target
    }


@pytest.mark.parametrize("release", RELEASES)
def test_the_prediction_is_what_was_observed(release):
    slurmdbd = numbers(release)
    expected = {name: {*on(slurmdbd, s.also), *on(slurmdbd, s.feared or {})} for name, s in SCENARIOS.items()}
    for sacctmgr in (slurmdbd, numbers(RELEASES[0])):
        assert {name: predicted(s, Release(slurmdbd, sacctmgr)) for name, s in SCENARIOS.items()} == expected


def test_of_an_untried_release_the_worst_is_predicted():
    untried = (NEWEST_RUN[0] + 1, 5, 0)
    for name, scenario in SCENARIOS.items():
        if not scenario.old_paths:  # those are read from Slurm, not predicted
            worst = {row for rows in scenario.also.values() for row in rows}
            assert predicted(scenario, Release(untried, untried)) >= worst, name


@pytest.mark.parametrize("release", RELEASES)
def test_the_version_table_is_what_was_observed(release):
    both = Release(numbers(release), numbers(release))
    expected = {name: on(both.slurmdbd, outcomes, False) for name, outcomes in BEHAVIOURS.items()}
    ours = {quirk.name: quirk.applies(both) for quirk in Quirk}
    ours["ACCOUNT_FLAGS"] = not lacks(both, FIELDS[On.ACCOUNT_RECORD]["flags"].since)
    assert {name: ours[name] for name in BEHAVIOURS} == expected


def test_the_supported_releases_are_those_that_were_observed():
    assert (numbers(RELEASES[0])[:2], numbers(RELEASES[-1])[:2]) == (OLDEST, NEWEST_RUN)
