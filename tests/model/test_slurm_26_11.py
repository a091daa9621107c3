"""Slurm 26.11 has no package to run. The rows and commands here are composed from its source and its tests."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Groups, Live
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.store.snapshot import snapshot_text
from sacctsync.syntax.tables import Columns

HALF_LIFE = Columns([ASSOCIATION_FIELDS["tresdecayhalflife"]])
EMPTY = Live(
    datetime(2026, 12, 1, tzinfo=UTC),
    Release((26, 11, 0), (26, 11, 0)),
    ("c1",),
    ("c1",),
    frozenset({"cpu", "mem", "node"}),
    State(),
)


def test_half_lives_are_set_changed_and_cleared_in_seconds(files, offline):
    def commands(printed, written):
        lab = {"parent": "root", "share": 2, "maxwall": 4320, **HALF_LIFE.values([printed])}
        state = State({Key("c1", "root"): {}, Key("c1", "lab"): lab}, qos={"grant": HALF_LIFE.values([printed])})
        files.write("state.json", snapshot_text(replace(EMPTY, state=state), Groups()))
        files.accounts(f"lab: {{share: 2, TresDecayHalfLife: {written}}}")
        files.qos(f"grant: {{tresdecayhalflife: {written}}}")
        lines = offline("plan", "--state", "state.json", "--format", "commands").stdout.splitlines()
        return [line.rpartition(" set ")[2] for line in lines if not line.startswith("#")]

    assert commands("", "{cpu: 7-0, mem: 0, node: 90}") == ["tresdecayhalflife=cpu=604800,mem=0,node=90"] * 2
    assert commands("cpu=604800,mem=0", "{cpu: 7-00:00:00, mem: 0}") == []
    assert commands("cpu=604800,mem=0", "cpu=60:00") == ["tresdecayhalflife=cpu=3600,mem=-1"] * 2
    assert commands("cpu=604800,mem=0", "-1") == ["tresdecayhalflife=cpu=-1,mem=-1"] * 2
    [change, _] = json.loads(offline("plan", "--state", "state.json", "--format", "json").stdout)["changes"]
    assert change["fields"] == {"tresdecayhalflife": {"from": {"cpu": 604800, "mem": 0}, "to": None}}
