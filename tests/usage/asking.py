"""Asks a site on real Slurm for its usage."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.lab.job_rows import JobRows

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def ago(days, hour=0):
    """That hour of the day so many days before today."""
    return TODAY - timedelta(days=days, hours=-hour)


def day(days):
    return str(ago(days).date())


class Asking:
    """physics has alice and bob, and below it quantum has carol. Its allocation began 20 days ago."""

    def __init__(self, site):
        self.site, self.lab, self.rows = site, site.lab, JobRows(site.lab)
        self.cache = site.folder / "state/usage-alpha.cache"
        commands = [
            "add account physics,biology",
            "add account quantum parent=physics",
            "add user alice,bob account=physics",
            "add user carol account=quantum",
        ]
        self.lab.run("sacctmgr", "-i", stdin="".join(f"{command} cluster=alpha\n" for command in commands), check=False)
        site.settings(timezone="UTC")
        self.allocate()

    def allocate(self, **keys):
        allocation = {"cpu": "1000h", "from": day(20), **keys}
        self.site.accounts({name: {"share": 2, "allocation": dict(allocation)} for name in ("physics", "biology")})

    def report(self, *words, code=0):
        return json.loads(self.site.in_process("usage", "--format", "json", *words, code=code))

    def account(self, *words, name="physics", code=0):
        [entry] = self.report(name, *words, code=code)["accounts"]
        return entry

    def hours(self, *words, name="physics", tres="cpu"):
        return self.account(*words, name=name)["tres"][tres]["used"] / 60

    def members(self, *words, name="physics"):
        return {part["user"]: part["tres"]["cpu"]["used"] / 60 for part in self.account(*words, name=name)["users"]}

    def why_unknown(self, *words):
        entry = self.account(*words, code=1)
        assert entry["tres"]["cpu"]["used"] is None
        assert entry["tres"]["cpu"]["left"] is None
        return entry["unknown"]

    def earliest_asked(self):
        """How far back the next reading asks sacct."""
        self.site.wrap("sacct", f'echo "$@" >>{self.site.folder}/calls; exec $REAL "$@"')
        calls = self.site.write("calls", "")
        self.hours()
        self.site.unwrap("sacct")
        return datetime.fromtimestamp(min(map(int, re.findall(r"--starttime=uts(\d+)", calls.read_text()))), UTC)
