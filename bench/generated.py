"""Times an offline plan of generated accounts against the same accounts written out.

python -m bench.generated [ACCOUNTS]

Each account has five members, and the snapshot matches the files.
"""

import sys
import tempfile
from pathlib import Path

from bench.sites import measure, report
from tests.lab.site import COMMAND, Site
from tests.review.states import write_snapshot

MEMBERS = 5
ROUNDS = 3
COMMON = {"parent": "projects", "share": 10, "members": {"maxjobs": 20}}


def from_groups(members):
    """The generator, the accounts that it makes, and the files that both need."""
    generator = {"proj-{id}": {"for_each": {"group": "hpc-{id}"}, "template": "project"}}
    written = {f"proj-{n}": {"groups": [f"hpc-{n}"]} for n in members}
    return generator, written, {"group": "".join(f"hpc-{n}:x:{n}:{','.join(users)}\n" for n, users in members.items())}


def from_rows(members):
    keys = {"description": "{title}", "users": "{members}", "grptresmins": {"cpu": "{minutes}"}}
    generator = {"proj-{id}": {"for_each": {"row": "grants.csv"}, "template": "project", **keys}}
    written = {
        f"proj-{n}": {"description": f"Project {n}", "users": users, "grptresmins": {"cpu": 6000 + n}}
        for n, users in members.items()
    }
    rows = "".join(f"{n},Project {n},{';'.join(users)},{6000 + n}\n" for n, users in members.items())
    return generator, written, {"grants.csv": f"id,title,members,minutes\n{rows}"}


def matching_site(folder, accounts, other_files):
    """Its snapshot matches its files, as on most runs."""
    folder.mkdir()
    site = Site(folder)
    site.settings(templates="templates.yaml", prune=["users", "accounts"])
    site.write("templates.yaml", {"project": COMMON})
    site.accounts({"projects": {"share": 100}, **accounts})
    for name, text in other_files.items():
        site.write(name, text)
    write_snapshot(site)
    return folder


def main(count):
    members = {n: [f"user{(n * MEMBERS + m) % (count * MEMBERS // 2)}" for m in range(MEMBERS)] for n in range(count)}
    for source, compose in (("groups", from_groups), ("rows", from_rows)):
        generator, written, other_files = compose(members)
        # A new `members` for each, or the YAML would hold aliases, which are quicker to read.
        written = {name: {**COMMON, "members": {**COMMON["members"]}, **own} for name, own in written.items()}
        with tempfile.TemporaryDirectory() as top:
            sites = {"generated": generator, "written": written}
            folders = [matching_site(Path(top, name), accounts, other_files) for name, accounts in sites.items()]
            command = [*COMMAND, "plan", "--state", "snapshot.json", "--exit-code"]
            pairs = [[measure(command, cwd=folder)[0] for folder in folders] for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*pairs, strict=True))
        report(f"Offline plan, {count:,} accounts from {source}", ours, "written out", theirs, ("at most", 1.2))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
