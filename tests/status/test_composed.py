"""From scontrol's text to findings, for what the lab cannot show. The text is COMPOSED: 26.11 has not been run."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sacctsync.config.settings import Settings
from sacctsync.loading.site import load_site
from sacctsync.model.controller import Buffer, Controller, SlurmConf
from sacctsync.model.live import Groups, Live
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.render.status.formats import status_json, status_markdown, status_text
from sacctsync.slurm.read.scontrol.assoc_mgr import parse_assoc_mgr
from sacctsync.slurm.read.scontrol.nodes import parse_nodes
from sacctsync.status.compute import compute_status
from sacctsync.status.findings import CODES
from sacctsync.status.report import Capacity, HalfLife, Recovery
from tests.slurm.read.composed import assoc_mgr, association, node, qos

WEEK = 7 * 86400
CONF = SlurmConf(WEEK, 300, "none", ("associations", "limits"))
NOW = datetime(2026, 12, 1, tzinfo=UTC)
USED_UP = "cpu=10000(11999),mem=10000(11999),gres/gpu=10000(11999)"
QUOTAS = {"cpu": 10000, "gres/gpu": 10000, "mem": 10000}


def status(stored=None, records=(), *, stored_qos=None, qos=(), nodes="", setting=None, site=None, **more):
    """`stored` is the database's accounts, and `records` the controller's. Root is in both."""
    cached = parse_assoc_mgr(assoc_mgr(association("root"), *records, qos=qos), "alpha")
    found, unreadable = parse_nodes(nodes)
    version = more.pop("version", (26, 11, 0))
    controller = Controller(cached.associations, cached.qos, nodes=found, conf=CONF)
    controller = replace(controller, unreadable=cached.unreadable + unreadable, **more)
    accounts = {Key("alpha", name): {"parent": "root", **values} for name, values in (stored or {}).items()}
    state = State({Key("alpha", "root"): {}, **accounts}, qos=stored_qos or {})
    live = Live(NOW, Release(version, version), ("alpha",), ("alpha",), frozenset(), state, {"alpha": controller})
    return compute_status(Settings(max_drained_tres=setting), site, live, Groups())


def codes(found):
    return [(finding.code, finding.tres, *finding.nodes) for finding in found.findings]


@pytest.mark.parametrize("inherited", ["", "cpu=0,"], ids=["blank below", "repeated below"])
def test_each_tres_recovers_by_its_own_the_inherited_or_the_global_half_life(inherited):
    found = status(
        {
            "phys": {"tresdecayhalflife": {"cpu": 0}},
            "quantum": {"parent": "phys", "grptresmins": QUOTAS, "tresdecayhalflife": {"gres/gpu": 3600}},
        },
        [
            association("phys", extra="TresDecayHalfLife=cpu=0"),
            association("quantum", extra=f"TresDecayHalfLife={inherited}gres/gpu=3600", GrpTRESMins=USED_UP),
        ],
    )
    quantum = found.clusters[0].associations[2]
    assert quantum.half_lives == (
        HalfLife("cpu", 0, 0, "phys"),
        HalfLife("gres/gpu", 3600, 3600, "quantum"),
        HalfLife("mem", None, WEEK, "PriorityDecayHalfLife"),
    )
    assert [q.recovery for q in quantum.quotas] == [
        Recovery("never"),
        Recovery("decay", 1200),
        Recovery("decay", 159300),
    ]
    assert {code for code, _ in codes(found)} == {"quota-used-up"}
    assert re.search(r"quantum +cpu +no decay +no decay +phys", status_text(found))


@pytest.mark.parametrize("release", [(26, 11, 0), (26, 5, 5)])
def test_a_half_life_in_the_files_that_the_controller_does_not_use(files, release):
    path = files.accounts("phys: {share: 2, maxwall: -1, tresdecayhalflife: {cpu: 1-0}}")
    site = load_site(Settings(accounts=str(path)))
    shares = {"SharesRaw/Norm/Level/Factor": "2/1.00/2/0.00"}
    (finding,) = status({"phys": {"share": 2}}, [association("phys", **shares)], site=site, version=release).findings
    assert (finding.code, finding.account, finding.tres) == ("half-life-differs", "phys", "cpu")
    assert "declared as 1-00:00:00, but PriorityDecayHalfLife makes it 7-00:00:00" in finding.message


def test_nodecay_overrides_the_half_lives_of_a_qos():
    stored = {"flags": ("nodecay",), "grptresmins": {"cpu": 10}, "tresdecayhalflife": {"cpu": 60}}
    found = status(stored_qos={"grant": stored}, qos=[qos("grant", "cpu=10(12)", "TresDecayHalfLife=cpu=60")])
    assert found.clusters[0].qos[0].quotas[0].recovery == Recovery("never")
    assert codes(found) == [("quota-used-up", "cpu"), ("half-life-differs", "cpu")]


@pytest.mark.parametrize(
    ("limit", "used", "expected"),
    [(100, 89, []), (100, 90, ["quota-nearly-used"]), (100, 100, ["quota-used-up"]), (0, 0, ["quota-zero"])],
)
def test_where_a_quota_becomes_a_finding(limit, used, expected):
    found = status({"phys": {"grpwall": limit}}, [association("phys", GrpWall=f"{limit}({used}.00)")])
    assert [finding.code for finding in found.findings] == expected


def test_an_unreadable_field_is_a_finding_and_neither_zero_nor_stale():
    record = association("phys", GrpTRESMins="cpu=10[12]", extra="TresDecayHalfLife=cpu=soon")
    found = status({"phys": {"grptresmins": {"cpu": 10}}}, [record])
    assert codes(found) == [("unreadable", "")] * 2
    phys = found.clusters[0].associations[1]
    assert (phys.quotas[0].used, phys.tres_minutes, phys.half_lives[0].reported) == (None, None, None)


def test_the_controller_lacks_one_association_and_keeps_another():
    found = status({"new": {"grpwall": 5}}, [association("old"), association("old", "ana")])
    assert [(f.code, f.account) for f in found.findings] == [
        ("association-missing", "new"),
        ("association-leftover", "old"),
    ]
    assert found.findings[1].message.endswith("(and so for 1 member)")
    assert found.clusters[0].associations[1].raw_usage is None


def test_a_qos_that_the_controller_has_not_heard_of_or_has_wrong():
    found = status(stored_qos={"hi": {"grptresmins": {"cpu": 50}}, "lo": {}}, qos=[qos("hi", "cpu=99(0)")])
    assert [finding.message for finding in found.findings] == [
        "QOS hi: grptresmins is cpu=99 in the controller, but cpu=50 in the database",
        "QOS lo: the controller does not have it",
    ]


def test_limits_that_slurm_is_not_told_to_enforce():
    lax = replace(CONF, enforce=("associations",))
    assert codes(status({"phys": {}}, [association("phys")], conf=lax)) == []
    found = status({"phys": {"maxjobs": 1}}, [association("phys", MaxJobs="1(0)")], conf=lax)
    assert codes(found) == [("limits-not-enforced", "")]


@pytest.mark.parametrize(
    ("drained", "limits", "expected"),
    [
        ("gpu(IDX:0)(ecc)", "gres/gpu:2", []),
        ("gpu(IDX:0)(ecc),gpu(IDX:2)(fan)", "gres/gpu:2", [("drained-at-limit", "gres/gpu")]),
        ("gres/gpu(IDX:0,2-3)(ecc)", "GRES/GPU:2", [("drained-over-limit", "gres/gpu")]),
        ("gpu(IDX:0-1)(ecc)", "gres/gpu:4,gres/gpu:a100:1", [("drained-over-limit", "gres/gpu:a100")]),
        ("mem(CNT:1)(dimm)", "mem:0,cpu:0", [("drained-over-limit", "mem")]),
        ("mem:9000(dimm)", "mem:8G", [("max-drained-ignored", "")]),
    ],
)
def test_drained_tres_against_the_node_s_limit(drained, limits, expected):
    found = codes(status(nodes=node("n1", "IDLE+DEGRADED", drained, limits)))
    assert [(code, tres) for code, tres, _ in found if code != "tres-drained"] == expected
    assert "tres-drained" in {code for code, _, _ in found}


def test_capacity_left_and_the_limits_that_it_cannot_meet():
    nodes = node("n1", "MIXED+DEGRADED", "gpu(IDX:0)(ecc),mem:4096(dimm)") + node("n2", "DOWN") + node("n3", "FUTURE")
    limits = {"cpu": 8, "gres/gpu": 4, "mem": 2**20}  # still met, no longer met, never met
    record = association("phys", GrpTRES="cpu=8(0),gres/gpu=4(0),mem=1048576(0)")
    found = status({"phys": {"grptres": limits}}, [record], nodes=nodes)
    assert found.clusters[0].capacity == (
        Capacity("cpu", 16, 8),
        Capacity("gres/gpu", 8, 3),
        Capacity("gres/gpu:a100", 8, 3),
        Capacity("mem", 32768, 12288),
        Capacity("node", 2, 1),
    )
    assert [f.message for f in found.findings if f.code == "limit-over-capacity"] == [
        "account phys: grptres has gres/gpu=4, but only 3 of 8 are in service"
    ]


def test_capacity_is_unknown_where_the_drained_part_is():
    unreadable = status(nodes=node("n1", drained="gpu[0]"))
    assert {c.tres for c in unreadable.clusters[0].capacity if c.in_service is not None} == {"node"}
    assert codes(unreadable) == [("unreadable", "")]
    mixed = status(nodes=node("n1", drained="gpu(IDX:0)(ecc)", gres="gpu:a100:2,gpu:v100:2"))
    assert [c.tres for c in mixed.clusters[0].capacity if c.in_service is None] == ["gres/gpu:a100"]


def test_the_setting_is_compared_by_meaning_and_only_where_a_node_has_the_tres():
    nodes = [
        node("same", limits="GRES/GPU:1k,cpu:4"),
        node("plain", limits="cpu:4", gres="(null)", tres="cpu=8"),
        node("unset1"),
        node("unset2"),
        node("other", limits="cpu:4,gres/gpu:3"),
    ]
    assert codes(status(nodes="".join(nodes), setting="cpu:4,gres/gpu:1024")) == [
        ("max-drained-differs", "", "other"),
        ("max-drained-differs", "", "unset1", "unset2"),
    ]


def test_a_setting_that_slurm_would_ignore_or_does_not_have():
    found = status(nodes=node("n1"), setting="mem:8G,cpu:1", version=(26, 5, 5))
    assert codes(found) == [("max-drained-ignored", ""), ("max-drained-unsupported", "")]


def test_buffers_count_towards_ancestors_and_may_outlive_their_holder():
    stored = {"phys": {"grptres": {"bb/datawarp": 1000}}, "quantum": {"parent": "phys"}}
    records = [association("phys", GrpTRES="bb/datawarp=1000(953)"), association("quantum")]
    found = status(stored, records, buffers=(Buffer("keep", "quantum", "ana", plugin="datawarp", size=10**9),))
    assert [(f.code, f.account, f.user) for f in found.findings] == [
        ("buffer-limit-near", "phys", ""),
        ("buffer-unwanted", "quantum", "ana"),
    ]


def test_what_was_not_read_is_unknown():
    found = status({"phys": {"grpwall": 1}}, [association("phys", GrpWall="1(2.00)")], conf=None)
    cluster = json.loads(status_json(found))["clusters"][0]
    assert (cluster["capacity"], cluster["nodes"], cluster["pools"]) == (None, None, None)
    assert cluster["associations"][1]["quotas"][0]["recovery"]["by"] == "unknown"


def test_other_people_s_text_stays_text():
    found = status(nodes=node("n1", "IDLE+DRAIN", reason="a|b <img src=x> [x](y) \x1b[2J"))
    assert "\x1b" not in status_text(found) + status_markdown(found)
    assert r"drained: a\|b \<img src=x\> \[x\](y) \\x1b\[2J |" in status_markdown(found)


def test_only_a_terminal_gets_bars():
    found = status({"phys": {"grpwall": 100}}, [association("phys", GrpWall="100(50.00)")])
    assert "50% ██████░░░░░░" in status_text(found, terminal=True)
    assert re.search(r"phys +1 +0 +wall minutes +50 +100 +50%\n", status_text(found))


def test_the_manual_has_a_line_for_every_code_with_its_severity():
    manual = (Path(__file__).parents[2] / "docs/status.md").read_text()
    tables = re.findall(r"^\| (Error|Warning|Info) \|(.*?)\n\n", manual, re.MULTILINE | re.DOTALL)
    rows = [(code, head.lower()) for head, table in tables for code in re.findall(r"\n\| `([a-z-]+)` \|", table)]
    assert rows == list(CODES.items())
