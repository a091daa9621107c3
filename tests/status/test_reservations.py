"""Reservations that only closed accounts can use, on real Slurm."""

import json
from datetime import UTC, datetime, timedelta

import pytest

WHO = {
    "ended": "accounts=old",
    "below": "accounts=below",
    "through_parent": "accounts=dept",
    "only_member": "users=bob",
    "too_early": "accounts=course",
    "shared": "accounts=old,open",
    "kept_out": "accounts=-old",
    "elsewhere_too": "users=alice",
}


@pytest.mark.all_versions
def test_a_reservation_for_closed_accounts_is_a_finding(site, lab):
    opens = (datetime.now(UTC) + timedelta(days=5)).date()
    site.settings(clusters=["alpha"])
    site.accounts(f"""
        dept: {{share: 5}}
        old: {{parent: dept, closed: true, users: [alice]}}
        below: {{parent: old, users: [bob]}}
        open: {{share: 5, users: [alice]}}
        course: {{share: 5, from: {opens}, users: [carol]}}
    """)
    site.apply()
    lab.spoiled = True
    for hours, (name, who) in [*enumerate(WHO.items()), (24 * 7, ("in_time", "accounts=course"))]:
        times = f"starttime=now+{hours}hour", "duration=30"
        lab.run("scontrol", "create", "reservation", f"reservationname={name}", who, "nodes=n1", *times)
    findings = json.loads(site.in_process("status", "--format", "json", code=None))["findings"]
    found = {item["message"].split()[1]: item["account"] for item in findings if item["code"] == "reservation-unusable"}
    assert found == dict.fromkeys(["ended", "below", "through_parent", "only_member"], "old") | {"too_early": "course"}
