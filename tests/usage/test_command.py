import csv
import json
import sys

import pytest

from sacctsync.model.job_usage import Gap
from tests.usage.stored import DAYS, HOSTILE, write_site


@pytest.fixture
def usage(files, offline):
    write_site(files)
    return lambda *words, code=0: offline("usage", "--state", "snapshot.json", *words, code=code)


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_overview_has_every_account_with_an_allocation_or_any_use(usage):
    assert rows(usage().stdout) == [
        "Usage at 2026-03-01 00:00:00+00:00",
        "",
        "Cluster alpha, 2026-01-01 to 2026-03-31",
        "Account TRES Granted Carried Used Left Use Note",
        "biology cpu 1,000 h 826 h 174 h 82% runs out about 2026-03-13",
        "physics cpu 10,000 h 800 h 5,900 h 4,900 h 54%",
        "gres/gpu 100 h 118 h -18 h 118% used up",
        "",
        "Cluster alpha, 2026-03-01 to 2026-03-31",
        "Account TRES Used Note",
        "later cpu 0 h its allocation starts on 2026-06-01",
    ]
    february = rows(usage("--at", "2026-02-10").stdout)
    assert "art cpu 28 h" in february
    assert not any(row.startswith("idle") for row in february)


def test_a_named_account_has_its_parts_and_on_a_terminal_a_bar_and_a_chart(usage, monkeypatch):
    text = usage("Physics").stdout
    assert {"alice 3,540 h 60% 118 h 100%", "bob 1,180 h 20% 0 h", "quantum 1,180 h 20% 0 h"} <= set(rows(text))
    assert "█" not in text
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = usage("physics").stdout
    assert "54% ██████░░░░░░" in text
    assert f"cpu {'█' * 59}" in rows(text)


def test_json_is_in_minutes(usage):
    document = json.loads(usage("biology", "--format", "json").stdout)
    [entry] = document["accounts"]
    assert (document["format"], document["kind"]) == (1, "usage")
    assert (entry["from"], entry["until"]) == ("2026-01-01T00:00:00+00:00", "2026-04-01T00:00:00+00:00")
    amounts = {"granted": 60000, "carried": 0, "used": 49560, "left": 10440, "runs_out": "2026-03-13"}
    grant = {"from": entry["from"], "until": entry["until"], "reason": None, "granted": 60000, "used": 49560}
    assert entry["tres"] == {"cpu": amounts | {"grants": [grant | {"left": 10440}]}}
    assert entry["users"][0] == {"user": HOSTILE, "tres": {"cpu": {"used": 35400}}}


def test_csv_is_in_hours_and_its_text_stays_text(usage):
    table = list(csv.DictReader(usage("biology", "physics", "--format", "csv").stdout.splitlines()))
    assert (table[0]["description"], table[1]["user"]) == (f"'{HOSTILE}", f"'{HOSTILE}")
    assert [table[0][name] for name in ("from", "until", "used", "left")] == [
        "2026-01-01",
        "2026-03-31",
        "826.0",
        "174.0",
    ]
    assert next(row["left"] for row in table if row["tres"] == "gres/gpu") == "-18.0"


def test_an_earlier_period_any_span_and_another_tres(usage):
    assert "cpu 10,000 h 9,200 h 800 h 92%" in rows(usage("physics", "--at", "2025-12-31 23:59").stdout)
    text = usage("art", "--since", "2025-12-30", "--until", "2026-01-02", "--tres", "mem").stdout
    assert rows(text)[2:6] == ["art on alpha, 2025-12-30 to 2026-01-02", "TRES Used", "cpu 4 h", "mem 8 GiB h"]


@pytest.mark.parametrize("output_format", ["text", "csv", "json", "html"])
def test_what_is_unknown_is_said_in_every_format(usage, files, output_format):
    write_site(files, gaps=(Gap(DAYS[3], DAYS[4], "it was purged"),))
    done = usage("physics", "biology", "--format", output_format, code=1)
    assert done.stderr == "error: the use of account physics is unknown: it was purged\n"
    assert ("unknown" if output_format == "text" else "it was purged") in done.stdout
    assert ("49560" if output_format == "json" else "826") in done.stdout


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["phisics"], 1, "there is no account 'phisics' on alpha; did you mean 'physics'?"),
        (["--tres", "gres/gpus"], 1, "Slurm does not track 'gres/gpus'; did you mean 'gres/gpu'?"),
        (["--since", "soon"], 64, "--since"),
        (["--since", "2026-02-01", "--until", "2026-01-31"], 64, "is not after --since"),
        (["--until", "2026-02-01"], 64, "--until needs --since"),
        (["--at", "2026-02-01", "--since", "2026-01-01"], 64, "give only one"),
        (["--since", "2020-01-01"], 1, "the job records were read only from 2025-10-01 on"),
    ],
)
def test_bad_input(usage, words, code, message):
    assert message in usage(*words, code=code).stderr


def test_a_snapshot_without_usage_opens_and_one_with_damaged_usage_does_not(usage, files):
    document = json.loads((files.folder / "snapshot.json").read_text())
    document["job_usage"]["alpha"]["sums"]["art"][0][2].pop()
    files.write("snapshot.json", json.dumps(document))
    assert "is a damaged snapshot" in usage(code=1).stderr
    del document["job_usage"]
    files.write("snapshot.json", json.dumps(document))
    assert "the job records were not read" in usage(code=1).stderr
