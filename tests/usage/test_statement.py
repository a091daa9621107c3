"""Statements, from a snapshot and from real Slurm's records."""

import csv
import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import floor
from random import Random
from zoneinfo import ZoneInfo

import pytest

from sacctsync.model.job_usage import Gap, Runaway
from sacctsync.store.snapshot import read_snapshot, snapshot_text
from tests.lab.job_rows import job
from tests.usage.stored import DAYS, HOSTILE, write_priced_site


@pytest.fixture
def statement(files, offline):
    write_priced_site(files)
    return lambda *words, code=0: offline("statement", "--state", "snapshot.json", *words, code=code)


def by_account(done):
    return {entry["account"]: entry for entry in json.loads(done.stdout)["accounts"]}


def test_the_text_has_the_lines_of_each_price_and_the_credit(statement):
    assert [" ".join(line.split()) for line in statement("physics").stdout.splitlines()] == [
        "Statement for 2026-02-01 to 2026-02-28, in EUR",
        "",
        "physics",
        "Account Resource QOS Member Hours Price Cost",
        "physics cpu normal alice 600.0000 h 0.02 12.00",
        "physics cpu normal alice 1,080.0000 h 0.025 27.00",
        "physics cpu urgent bob 200.0000 h 0.02 4.00",
        "physics cpu urgent bob 360.0000 h 0.025 9.00",
        "physics gres/gpu normal alice 56.0000 h 0.80 44.80",
        "quantum cpu normal carol 200.0000 h 0.02 4.00",
        "quantum cpu normal carol 360.0000 h 0.025 9.00",
        "Total 109.80",
        "",
        "Credit before 888.40",
        "Granted, less what expired 50.00",
        "This statement -109.80",
        "Credit after 828.60",
    ]


def test_a_customer_below_another_is_charged_once_and_still_draws_on_the_credit_above(statement, files):
    write_priced_site(files, quantum="prices: external")
    found = by_account(statement("--format", "json"))
    totals = {name: entry["total"] for name, entry in found.items()}
    assert totals == {"biology": "9.10", "idle": "0.00", "physics": "96.80", "quantum": "13.00"}
    assert found["physics"]["credit"] == {"before": "888.40", "granted": "50.00", "below": "13.00", "after": "828.60"}
    assert by_account(statement("physics", "--format", "json"))["physics"] == found["physics"]
    january = by_account(statement("--month", "2026-01", "--format", "json"))["physics"]["credit"]
    assert (january["before"], january["granted"], january["after"]) == ("0.00", "1000.00", "888.40")


@pytest.mark.parametrize(("pooled", "after"), [("true", "981.80"), ("false", "1981.80")])
def test_two_clusters_make_one_statement_and_a_pool_has_one_credit(statement, files, pooled, after):
    files.accounts(f"biology: {{prices: external, allocation: {{money: 1000, from: 2026-02-01, pooled: {pooled}}}}}")
    live, groups = read_snapshot(files.folder / "snapshot.json")
    on_beta = {key._replace(cluster="beta"): values for key, values in live.state.associations.items()}
    state, both = replace(live.state, associations={**live.state.associations, **on_beta}), ("alpha", "beta")
    usage = dict.fromkeys(both, live.job_usage["alpha"])
    live = replace(live, clusters=both, known_clusters=both, state=state, job_usage=usage)
    files.write("snapshot.json", snapshot_text(live, groups))
    [biology] = by_account(statement("--format", "json")).values()
    assert (biology["total"], biology["credit"]["after"]) == ("18.20", after)
    assert {line["cluster"] for line in biology["lines"]} == set(both)


def test_use_under_an_earlier_name_belongs_to_the_present_one(statement, files, offline):
    files.accounts("life: {renamed_from: biology, prices: external}")
    assert {name: it["total"] for name, it in by_account(statement("--format", "json")).items()} == {"life": "9.10"}
    by = ("--at", "2026-02-01", "--by", "account", "--format", "csv")
    assert "life,392.0,0.0" in offline("usage", "--state", "snapshot.json", *by).stdout.splitlines()


def test_the_csv_adds_up_and_its_text_stays_text(statement):
    table = list(csv.DictReader(statement("--format", "csv").stdout.splitlines()))
    assert sum(Decimal(row["cost"]) for row in table) == Decimal("118.90")
    assert [row["credit_after"] for row in table if row["credit_after"]] == ["828.60"]
    assert (table[0]["description"], table[0]["user"]) == (f"'{HOSTILE}", f"'{HOSTILE}")


@pytest.mark.parametrize(
    ("usage", "cause"),
    [
        ({"gaps": (Gap(DAYS[-3], DAYS[-2], "it was purged"),)}, "it was purged"),
        ({"gaps": (Gap(DAYS[-40], DAYS[-39], "it was purged"),)}, "the credit of account physics is unknown"),
        ({"runaways": (Runaway("7", "quantum", "carol", DAYS[-3]),)}, "no end for job 7"),
    ],
)
def test_unknown_use_makes_no_statement(statement, files, usage, cause):
    write_priced_site(files, **usage)
    done = statement(code=1)
    assert (done.stdout, cause in done.stderr) == ("", True)
    statement("--month", "2025-12")


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["phisics"], 1, "did you mean 'physics'?"),
        (["art"], 1, "no prices"),
        (["--month", "2026-04"], 1, "there is no statement yet"),
        (["--month", "2026-13"], 64, "--month"),
        (["--month", "2026-01-05"], 64, "is not a month"),
        (["--month", "2026-01", "--since", "2026-01-01"], 64, "not both"),
        (["--since", "2026-02-03 12:00"], 1, "only the sum of a whole day is left"),
    ],
)
def test_bad_input(statement, words, code, message):
    assert message in statement(*words, code=code).stderr


ZONE = ZoneInfo("Pacific/Auckland")
FACTORS = {"normal": 1, "urgent": Fraction(5, 2), "cheap": Fraction(1, 10)}
PRICES = [{"cpu": "0.0137", "gres/gpu": "0.815", "mem": "0.0021"}, {"cpu": "0.025", "gres/gpu": "0.9", "mem": "0.003"}]


def cents_from_sacct(lab, spans):
    """By account, TRES, QOS, user and price, in fractions and with nothing of sacctsync."""
    costs = Counter()
    for (start, end), prices in zip(spans, PRICES, strict=True):
        window = (f"--starttime=uts{start.timestamp():.0f}", f"--endtime=uts{end.timestamp():.0f}")
        columns = "--format=Account,QOS,User,ElapsedRaw,AllocTRES"
        for row in lab.run("sacct", "-aXnP", "--truncate", "--noconvert", *window, columns).stdout.splitlines():
            account, qos, user, seconds, allocated = row.split("|")
            for tres, amount in (item.split("=") for item in allocated.split(",")):
                count = Fraction(int(amount.removesuffix("M")), 1024 if tres == "mem" else 1)
                hours = count * int(seconds) * FACTORS[qos] / 3600
                costs[account, tres, qos, user, prices[tres]] += 100 * hours * Fraction(prices[tres])
    return {line: floor(cents + Fraction(1, 2)) for line, cents in costs.items() if cents}


def test_a_statement_agrees_to_the_cent_with_sacct_and_stays_the_same(asking, site, lab):
    end = datetime.now(ZONE).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    start = (end - timedelta(days=1)).replace(day=1)
    repriced, random = start.replace(day=12), Random(20)
    for name in ("urgent", "cheap"):
        lab.sacctmgr(f"add qos {name} usagefactor={float(FACTORS[name])}")
        asking.rows.date_last_change(start - timedelta(days=9))
    lines = [{"from": str(day.date()), **prices} for day, prices in zip((start, repriced), PRICES, strict=True)]
    site.settings(timezone=ZONE.key, currency="NZD", prices={"external": lines})
    site.accounts({"physics": {"prices": "external", "allocation": {"money": 9000, "from": str(start.date())}}})

    def drawn(began):
        who = random.choice([("alice", "physics"), ("bob", "physics"), ("carol", "quantum")])
        tres = {"cpu": random.randint(1, 64), "mem": random.randint(1, 90_000), "gres_gpu": random.randint(1, 3)}
        ended = min(began + timedelta(seconds=random.randint(1, 200_000)), datetime.now(UTC))
        return job(began, ended, *who, random.choice(list(FACTORS)), **tres)

    starts = [start + timedelta(seconds=random.randrange(28 * 86400)) for _ in range(60)]
    asking.rows.add(*map(drawn, starts + [bound - timedelta(minutes=7) for bound in (start, repriced, end)]))
    first = site.in_process("statement", "--month", f"{start:%Y-%m}", "--format", "json")

    expected = cents_from_sacct(lab, [(start, repriced), (repriced, end)])
    [physics] = json.loads(first)["accounts"]
    names = ("account", "tres", "qos", "user", "price")
    assert {tuple(map(line.get, names)): Decimal(line["cost"]) * 100 for line in physics["lines"]} == expected
    assert len(physics["lines"]) == len(expected) > 40
    assert Decimal(physics["total"]) * 100 == sum(expected.values())
    assert Decimal(physics["credit"]["after"]) == 9000 - Decimal(physics["total"])

    # Now from the cache, and after a new factor and a new price.
    lab.sacctmgr("modify qos urgent set usagefactor=7")
    lines.append({"from": str(end.date()), "cpu": "5"})
    site.settings(timezone=ZONE.key, currency="NZD", prices={"external": lines})
    assert site.in_process("statement", "--format", "json") == first
    assert json.loads(site.in_process("statement", "--month", f"{end:%Y-%m}", "--format", "json"))["provisional"]
