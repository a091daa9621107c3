"""Makes a case from a seed, out of what features.py offers."""

import random

from tests.lab.slurm import SLURMS, numbers, within
from tests.prove import features
from tests.prove.case import KILLED_AFTER, KILLED_BEFORE, OUTAGE, WHOLE_RUN, Case, Job, Step
from tests.prove.oracle import Oracle

STEPS, JOBS_IN_A_STEP = 7, 8


def has_comments(version):
    return within(version, since="23.02")


def miscounts(version):
    """Once Slurm 26.05.5 has seen a heterogeneous job, it may count too little against limits that jobs share."""
    return within(version, since="26.05")


def draw_case(seed, release="99"):
    """With the features that this release of sacctsync has."""
    return Draw(seed, release).case()


class Draw:
    """What a feature may look at: the random source, and the case as far as it has been drawn."""

    def __init__(self, seed, release):
        self._too_new = {it for it, first in features.FIRST_RELEASES.items() if numbers(first) > numbers(release)}
        self._too_new |= {it for it, first in features.FIRST_SEEDS.items() if first > seed}
        self.seed, self.random = seed, random.Random(seed)
        self.version = sorted(SLURMS)[seed % len(SLURMS)]
        self.has_comments = has_comments(self.version)
        self.slurm, self.first_files = {}, {}
        for feature in self._usable(features.CONFIGURATIONS):
            feature(self, self.slurm)
        for feature in self._usable(features.FOUNDATIONS):
            feature(self, self.first_files)
        self.oracle = Oracle(self.slurm, self.first_files, self.has_comments)
        self.steps = []
        self.edited = []  # the paths that the story has edited
        self.struck = None  # the holder of this step's mishap
        self._jobs = 0

    @property
    def files(self):
        return self.oracle.files

    def chance(self, probability):
        return self.random.random() < probability

    def one(self, *choices):
        return self.random.choice(choices)

    def some(self, choices, least, most):
        return sorted(self.random.sample(choices, self.random.randint(least, most)))

    def account(self, fits=lambda entry: True):
        """An account that accounts.yaml names, or None if none fits."""
        names = [name for name, entry in self.files["accounts"].items() if "for_each" not in entry and fits(entry)]
        return self.one(*names) if names else None

    def members(self):
        declared = sorted(self.oracle.members - self.oracle.admitted)
        return [member for member in declared if member.split("/")[0] in self.files["accounts"]]

    def holder(self):
        """An account or a member. Those that a person has edited come up more often, so that features meet."""
        by_hand = {"/".join(holder.split("/")[:2]) for holder in [*self.oracle.by_hand, *self.oracle.added]}
        touched = [holder for holder in sorted(by_hand) if "/" not in holder or holder in self.oracle.members]
        touched = [holder for holder in touched if holder.split("/")[0] not in self.oracle.new_names]
        if touched and self.chance(0.4):
            return self.one(*touched)
        return self.account() if self.chance(0.65) else self.one(*self.members())

    def case(self):
        # With no job in the queue yet, the first step can change much at once. Later steps have one edit each, so
        # that no half-written run can be an excuse for a job's start.
        opening = self._events(features.MISHAPS, 2) + self._events(features.EDITS, self.one(3, 4, 5))
        self._add(Step(opening))
        for _ in range(STEPS - 2):
            self.struck = None
            step = Step(self._events(features.MISHAPS, self.one(0, 1, 1)) + self._events(features.EDITS, 1))
            step.run = self.one(*[WHOLE_RUN] * 6, OUTAGE, OUTAGE, KILLED_BEFORE, KILLED_AFTER)
            if step.run == OUTAGE and any("use" in event for event in step.events):
                step.run = WHOLE_RUN  # no job ends while the controller is down
            if step.run == OUTAGE and any(event.get("edit", "").startswith("licenses") for event in step.events):
                step.run = WHOLE_RUN  # a cut would wait for the controller
            if step.run in {KILLED_BEFORE, KILLED_AFTER}:
                step.write = self.one(1, 1, 1, 2)
            self._add(step)
        self.oracle.files = self.first_files
        self._add(Step(undo=True))
        return Case(self.seed, self.version, self.slurm, self.first_files, self.steps)

    def _usable(self, listed):
        return [feature for feature in listed if feature not in self._too_new]

    def _events(self, weights, count):
        events, usable = [], self._usable(weights)
        while len(events) < count:
            [feature] = self.random.choices(usable, [weights[feature] for feature in usable])
            for event in feature(self) or []:
                self.oracle.happen(event)
                events.append(event)
                if "edit" in event:
                    self.edited.append(event["edit"])
                else:
                    self.struck = next(iter(event.values()))
        return events

    def _add(self, step):
        self.oracle.apply()
        named = {word for event in step.events for word in str(next(iter(event.values()))).replace("/", ".").split(".")}
        if step.run == OUTAGE:  # whatever is stopped must stay so, whether or not the step has edited it
            stopped = filter(self.oracle.is_overlaid, [*self.oracle.accounts, *self.oracle.members])
            named |= {word.removeprefix("g-") for holder in stopped for word in holder.split("/")}
        while len(step.jobs) < JOBS_IN_A_STEP:
            job = self._job(named)
            # A closed account's jobs tell little if sbatch simply refuses them.
            if not self.oracle.is_plainly_shut(job) or self.chance(0.4):
                step.jobs.append(job)
        self.steps.append(step)

    def _job(self, named):
        """Half of the jobs go where the step's events were."""
        members = sorted(self.oracle.members | self.oracle.leavers)
        members = [member for member in members if member.split("/")[0] not in self.oracle.undeclared]
        near = [m for m in members if named & {name.removeprefix("g-") for name in self.oracle.above(m)}]
        nearer = [member for member in near if member.split("/")[1] in named]
        if self.chance(0.5):
            members = nearer or near or members
        account, user = self.one(*members).split("/")
        self._jobs += 1
        shape = self.one(*["single"] * 8, "array", "heterogeneous")
        if shape == "heterogeneous" and miscounts(self.version) and len(self.steps) < STEPS - 3:
            shape = "array"
        return Job(
            name=f"j{self._jobs}",
            user=user,
            account=account,
            partition=self.one(*self.slurm["partitions"]),
            qos=self.one("normal", *(name for name in self.files["qos"] if name != "part")),
            cpus=self.one(1, 1, 2, 4),
            gpus=self.one(0, 0, 1) if self.slurm["gpus"] else 0,
            licenses=self.one(0, 0, 1, 2) if "licenses" in self.files and shape != "heterogeneous" else 0,
            wckey=self.one("", "", "grant") if self.slurm.get("wckeys") else "",
            minutes=self.one(None, None, 10, 30, 60),
            shape=shape,
            held=self.chance(0.25),
            stays=self.one(1, 2, 2, 3),
        )
