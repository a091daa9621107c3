"""A case: a slurm.conf, a site's files, and a story with jobs. It is plain data, so it can be saved and rerun.

An event of the story is one of these mappings. A holder is "account", "account/user" or "account/user/partition".

    {edit: accounts.physics.closed, to: true}     sets that key of the files; `to: null` deletes it
    {hand: HOLDER, set: {grpjobs: 2}}             someone runs `sacctmgr modify`
    {add: HOLDER}                                 someone adds a member's association for a partition
    {admit: HOLDER}                               someone adds a member to a delegated account
    {admit: HOLDER, under: ACCOUNT}               the same, in a new sub-account of that one
    {comment: HOLDER, to: TEXT}                   someone overwrites the comment
    {use: HOLDER, minutes: {cpu: 600}}            the record of a job that has just ended, or with `day: -7` and
                                                  `cluster: beta` of one that ran then and there
    {lose: state}                                 the state folder is deleted

Dates in the files are whole days from today, so a saved case does not grow old.
"""

import copy
from dataclasses import MISSING, asdict, dataclass, field, fields

import yaml

WHOLE_RUN, OUTAGE, KILLED_BEFORE, KILLED_AFTER = "whole", "controller down", "killed before", "killed after"


@dataclass(frozen=True)
class Job:
    name: str
    user: str
    account: str
    partition: str = "long"
    qos: str = "normal"
    cpus: int = 1
    gpus: int = 0
    licenses: int = 0
    wckey: str = ""
    minutes: int | None = None  # None is a job without --time
    shape: str = "single"  # or "array" or "heterogeneous", which have two such parts
    held: bool = False  # waits for a dependency until after the next step's run
    stays: int = 1  # cancelled after the run that is this many steps later


@dataclass
class Step:
    """The events happen, `sacctsync apply` runs, and then the jobs are submitted."""

    events: list[dict] = field(default_factory=list)
    run: str = WHOLE_RUN
    write: int = 1  # the write at which a killed run dies; it is then run again
    jobs: list[Job] = field(default_factory=list)
    undo: bool = False  # the files go back to what they were before the first step


@dataclass
class Case:
    seed: int
    version: str
    slurm: dict
    files: dict
    steps: list[Step]

    def text(self):
        steps = [_without_defaults(step) | {"jobs": list(map(_without_defaults, step.jobs))} for step in self.steps]
        document = copy.deepcopy(asdict(self) | {"steps": steps})
        return yaml.dump(document, Dumper=_NoAnchors, sort_keys=False, default_flow_style=None, width=120)

    @classmethod
    def parse(cls, text):
        document = yaml.safe_load(text)
        steps = [Step(**step | {"jobs": [Job(**job) for job in step.get("jobs", [])]}) for step in document["steps"]]
        return cls(**document | {"steps": steps})


class _NoAnchors(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def _without_defaults(record):
    values = asdict(record)
    return {f.name: values[f.name] for f in fields(record) if f.default is MISSING or f.default != values[f.name]}


def lookup(files, path):
    """The value at a dotted path, or None."""
    for key in path.split("."):
        files = (files or {}).get(key)
    return files


def edited(files, path, value):
    """A copy of the files with one key set. None deletes it, along with the mappings that this leaves empty."""
    key, _, rest = path.partition(".")
    if rest:
        value = edited(files.get(key, {}), rest, value) or None
    if value is None:
        return {name: kept for name, kept in files.items() if name != key}
    return files | {key: value}
