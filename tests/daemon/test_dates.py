"""The daemon runs when a date falls due, whatever its schedule."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.slurm import wait_until


@pytest.mark.all_versions
def test_a_course_opens_and_closes_and_a_boost_comes_and_goes(site, lab, start):
    def soon(seconds):
        return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat(timespec="seconds")

    def seen():
        submitted = [lab.try_submit(user, options) for user, options in (("bob", "-t 5"), ("alice", "-t 60"))]
        return [done.returncode == 0 for done in submitted]

    def files(first, last):
        dates = {"from": soon(first), "until": soon(last)}
        boosted = {"maxwall": 10, "users": ["alice"], "temporary": [{**dates, "maxwall": 60}]}
        site.accounts({"cs101": {**dates, "users": ["bob"]}, "lab": boosted})

    site.settings(schedule={"every": "1d"})
    site.qos("normal: {flags: [DenyOnLimit]}")
    files(3600, 7200)
    daemon = start(site)
    daemon.run(1)
    assert seen() == [False, False]
    files(4, 12)
    daemon.reload()
    wait_until(lambda: seen() == [True, True], "both have begun")
    wait_until(lambda: seen() == [False, False], "both have ended")
    assert daemon.stop() == 0
    assert site.plan()["changes"] == []
