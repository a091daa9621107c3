import os
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from sacctsync.config.cron import parse_cron
from sacctsync.config.service_settings import Schedule
from sacctsync.daemon.clock import CrontabTrigger, due_after_step


@pytest.fixture(autouse=True)
def _in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def firings(cron, start, count):
    trigger, now, previous, moments = CrontabTrigger(parse_cron(cron)), datetime.fromisoformat(start), None, []
    for _ in range(count):
        previous = trigger.get_next_fire_time(previous, now.astimezone())
        moments.append(previous.astimezone())
    return moments


@pytest.mark.parametrize(
    ("cron", "expected"),
    [  # from Thursday 1 January 2026, noon
        ("0 2 * * 1-5", "Fri 02 Jan, Mon 05 Jan, Tue 06 Jan"),
        ("0 2 * * 0", "Sun 04 Jan, Sun 11 Jan, Sun 18 Jan"),
        ("0 2 * * 7", "Sun 04 Jan, Sun 11 Jan, Sun 18 Jan"),
        ("0 2 * * SUN-thu", "Sun 04 Jan, Mon 05 Jan, Tue 06 Jan"),
        ("0 2 * * sat-sun", "Sat 03 Jan, Sun 04 Jan, Sat 10 Jan"),
        ("0 2 * * fri-sun/2", "Fri 02 Jan, Sun 04 Jan, Fri 09 Jan"),
        ("0 2 * * sun-sun,6-0", "Sat 03 Jan, Sun 04 Jan, Sat 10 Jan"),
        ("0 3 6 * mon", "Mon 05 Jan, Tue 06 Jan, Mon 12 Jan"),
        ("0 3 */2 * mon", "Mon 05 Jan, Mon 19 Jan, Mon 09 Feb"),
        ("0 0 1,10-20/10 mar *", "Sun 01 Mar, Tue 10 Mar, Fri 20 Mar"),
        ("0 0 29 2 *", "Tue 29 Feb, Sun 29 Feb, Fri 29 Feb"),
        ("@daily", "Fri 02 Jan, Sat 03 Jan, Sun 04 Jan"),
    ],
)
def test_days_are_those_of_crontab(cron, expected):
    assert ", ".join(f"{moment:%a %d %b}" for moment in firings(cron, "2026-01-01 12:00", 3)) == expected


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2026-03-28 12:00", "29 03:30 CEST, 30 02:30 CEST, 31 02:30 CEST"),
        ("30 2 * * *", "2026-10-24 12:00", "25 02:30 CEST, 26 02:30 CET, 27 02:30 CET"),
        ("*/30 2 * * *", "2026-03-28 12:00", "29 03:00 CEST, 29 03:30 CEST, 30 02:00 CEST"),
        ("*/30 2 * * *", "2026-10-24 12:00", "25 02:00 CEST, 25 02:30 CEST, 26 02:00 CET"),
        ("30 * * * *", "2026-03-29 01:00", "29 01:30 CET, 29 03:30 CEST, 29 04:30 CEST"),
        ("30 * * * *", "2026-10-25 01:45", "25 02:30 CEST, 25 02:30 CET, 25 03:30 CET"),
    ],
)
def test_a_change_of_the_clocks_neither_drops_nor_doubles_a_run(cron, start, expected):
    assert ", ".join(f"{moment:%d %H:%M %Z}" for moment in firings(cron, start, 3)) == expected


@pytest.mark.parametrize(
    ("schedule", "due", "hours", "expected"),
    [  # the host's clock is stepped on 10 January at 12:05
        ({"every": "15m"}, "10 12:10", -2, "10 10:10"),
        ({"every": "15m"}, "10 12:10", 2, "10 14:10"),
        ({"every": "15m"}, "10 14:20", 2, "10 14:20"),  # a run came before the step was noticed
        ({"cron": "*/15 * * * *"}, "10 12:15", -2, "10 10:15"),
        ({"cron": "0 12 * * *"}, "11 12:00", -2, "11 12:00"),
        ({"cron": "0 12 * * *"}, "11 12:00", -100, "06 12:00"),
        ({"cron": "0 13 * * *"}, "10 13:00", 2, "10 13:00"),  # overdue, so it runs at once
    ],
)
def test_a_step_of_the_hosts_clock(schedule, due, hours, expected):
    def moment(text):
        return datetime.fromisoformat(f"2026-01-{text}").astimezone()

    step = timedelta(hours=hours)
    assert due_after_step(Schedule(**schedule), moment(due), step, moment("10 12:05") + step) == moment(expected)


def test_the_daemon_runs_on_after_its_clock_steps_back(files, start):
    files.accounts("physics: [")
    files.settings(schedule={"every": "1s"})
    paths = [str(Path(__file__).with_name("stepped_clock")), os.environ.get("PYTHONPATH")]
    files.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    daemon = start(files)
    daemon.run(2)
    files.write("stepped", "")
    daemon.run(len(daemon.logged("run ended")) + 4)
    assert daemon.metrics()["next_run_timestamp_seconds"] < time.time() - 7000


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("schedule: {cron: '61 * * * *'}", "bad minute in '61 * * * *': values must be in range"),
        ("schedule: {cron: '0 2 * *'}", "is not a cron schedule"),
        ("schedule: {cron: '@reboot'}", "is not a cron schedule"),
        ("schedule: {cron: '*/0 * * * *'}", "bad minute in '*/0 * * * *'"),
        ("schedule: {cron: '0 5-2 * * *'}", "bad hour in '0 5-2 * * *'"),
        ("schedule: {cron: '0 0 L * *'}", "'l' is not a number"),
        ("schedule: {cron: '0 0 30 feb *'}", "bad day-of-month in '0 0 30 feb *'"),
        ("schedule: {cron: '@daily', every: 5m}", "either every or cron"),
        ("schedule: {every: 0}", "from 1s"),
        ("metrics: {listen: 9817}", "is not an address"),
        ("metrics: {listen: 'localhost:99999'}", "is not an address"),
        ("metrics: {listen: '127.0.0.256:80'}", "does not appear to be an IPv4"),
        ("webhook: {url: 'file:///topsecret'}", "expected a URL like https://"),
        ("webhook: {url: 'https://127.0.0.1/topsecret', url_file: f}", "exactly one of"),
        ("git: {url: 'https://me:top/secret@127.0.0.1/r'}", "host or port is malformed"),
        ("git: {url: r, ref: --help}", "is not the name of a branch"),
        ("git: {url: r, path: ../..}", "is not a folder inside"),
    ],
)
def test_validate_names_the_line_of_a_bad_setting(files, offline, setting, words):
    files.accounts("physics:\n")
    files.write("sacctsync.yaml", f"prune: [users]\n{setting}\n")
    (line,) = offline("validate", code=1).stderr.splitlines()
    assert line.startswith("sacctsync.yaml:2: ")
    assert words in line
    assert "secret" not in line


def test_validate_does_not_import_the_scheduler(files):
    files.accounts("physics:\n")
    files.settings(schedule={"cron": "0 2 * * 1-5"})
    imported = files.run("validate", env={**files.env, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "sacctsync.config.cron" in imported
    assert "apscheduler" not in imported
