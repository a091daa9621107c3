"""The units and the alert rules, judged by systemd's and Prometheus's own tools."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "src/sacctsync/shipped"


def silent(*argv):
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_systemd_accepts_the_units(tmp_path):
    installed = str(Path(sys.executable).with_name("sacctsync"))
    for unit in [*ROOT.glob("systemd/*.service"), *ROOT.glob("systemd/*.timer")]:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/sacctsync/bin/sacctsync", installed))
    assert len(units := list(tmp_path.iterdir())) == 3
    assert silent("systemd-analyze", "verify", *units) == ""


@pytest.mark.parametrize("unit", ["sacctsync.service", "sacctsync-once.service"])
def test_a_unit_is_exposed_no_more_than_2_5(unit):
    report = silent("systemd-analyze", "security", "--offline=true", ROOT / "systemd" / unit)
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 2.5


def test_sysusers_creates_the_user(tmp_path):
    (tmp_path / "etc").mkdir()
    subprocess.run(["systemd-sysusers", f"--root={tmp_path}", ROOT / "systemd/sacctsync.sysusers"], check=True)
    assert (tmp_path / "etc/passwd").read_text().startswith("sacctsync:")


def test_the_alerts_fire_for_cause_only():
    assert "SUCCESS" in silent("promtool", "check", "rules", SHIPPED / "prometheus/alerts.yaml")
    assert "SUCCESS" in silent("promtool", "test", "rules", Path(__file__).with_name("alert_cases.yaml"))


def test_the_alerts_and_the_reference_name_the_metrics_that_exist():
    source = (ROOT / "src/sacctsync/monitoring/metrics.py").read_text()
    exported = {f"sacctsync_{name}" for name in re.findall(r'_gauges?\("(\w+)"', source)} | {"sacctsync_changes_total"}
    assert set(re.findall(r"sacctsync_\w+", (SHIPPED / "prometheus/alerts.yaml").read_text())) < exported
    assert set(re.findall(r"sacctsync_\w+", (ROOT / "docs/daemon.md").read_text())) == exported
