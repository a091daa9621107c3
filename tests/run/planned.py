"""Plans and findings as JSON, from Slurm or from an edited snapshot."""

import json

from tests.review.states import write_snapshot


def snapshot(files, controller=None, **parts):
    """Write a snapshot that matches the files, but for these top-level parts and these of alpha's controller."""
    write_snapshot(files)
    document = json.loads((files.folder / "snapshot.json").read_text()) | parts
    document["controllers"]["alpha"] |= controller or {}
    files.write("snapshot.json", json.dumps(document))


def release(slurmdbd, sacctmgr=None):
    versions = {"slurm_version": slurmdbd, "sacctmgr_version": sacctmgr or slurmdbd}
    return {key: [int(part) for part in text.split(".")] for key, text in versions.items()}


def planned(files, *words, code=0):
    return files.plan("--state", "snapshot.json", *words, code=code)


def rows(changes, *more):
    """Such as {("remove", "lab/alice/debug", "jobs")}, with "code" as one more key."""
    names = ("account", "user", "partition", "qos")
    return {
        (change["action"], "/".join(filter(None, map(change.get, names))), *map(change.get, more)) for change in changes
    }


def findings(site, code, *words):
    found = json.loads(site.run("status", "--format", "json", *words).stdout)["findings"]
    return [finding for finding in found if finding["code"] == code]
