"""Sends changes to sacctmgr, one process at a time. Only reading back tells whether they were made."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from sacctsync.errors import SlurmError
from sacctsync.model.change import Change, DefaultAccount, Subject, changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.controller import read_other_names, unresolved, wait_for_updates
from sacctsync.slurm.write import deletion
from sacctsync.slurm.write.creation import Load
from sacctsync.slurm.write.edits import set_default
from sacctsync.slurm.write.order import building_steps
from sacctsync.slurm.write.pacing import Pause, paced
from sacctsync.syntax.commands import Command, as_input, grouped, respelled

# What one call may hold, so that one time limit suits them all.
_COMMANDS_PER_CALL = 100
_NAMES_PER_CALL = 2000
# A load cannot be split without loss, and its time grows with the square of the associations in the database.
_ROWS_PER_TIME_LIMIT = 10_000

_REFUSAL = re.compile(
    r"JobID = (\S+) +C = (\S+) +A = (.+?)(?: +U = (.+?))?(?: +P = (\S+))?(?: +Q = \S+)? *$", re.MULTILINE
)

Progress = Callable[[int, int], None]  # steps done, and steps in all


@dataclass
class Writer:
    slurm: Slurm
    progress: Progress
    spellings: Mapping[str, str]
    complaints: list[str] = field(default_factory=list)
    refused: dict[Key, tuple[str, ...]] = field(default_factory=dict)
    _sent_with: dict[Subject, Literal["add", "load"]] = field(default_factory=dict)

    def build(self, changes: Sequence[Change], live: Live, plan: Plan) -> None:
        steps: list[Load | Command] = []
        for step in building_steps(changes, live, plan):
            steps += self._creation(step, live) if isinstance(step, Load) else [step]
        self._run(paced(steps, live), rows=len(plan.after.associations))

    def has_another_way(self, changes: Sequence[Change]) -> bool:
        """From 23.11 on, `add user` skips a user whose uid the account has under another name. A load does not."""
        return any(change.action == "add" and self._sent_with.get(change.subject) == "add" for change in changes)

    def remove(self, changes: Sequence[Change], live: Live, plan: Plan) -> None:
        keys = [change.subject for change in changes_to(Key, changes)]
        if moves := changes_to(DefaultAccount, changes):
            self.build(moves, live, plan)
            keys = self._with_planned_default(keys, plan)
        if going := self._harmless([key for key in keys if key.user], live):
            ids = database.read_ids(self.slurm, {key.user for key in going})
            self._run([*deletion.member_deletions(going, live, plan.after, ids), *self._hand_over(going, live, plan)])
        if accounts := [key for key in keys if not key.user]:
            # Each level is checked against a fresh read: a deletion below may have failed, or someone added a child.
            untried = set(accounts)
            while leaves := deletion.safe_to_delete(
                untried, now := database.read_state(self.slurm, live.release), live.release
            ):
                self._run(deletion.account_deletions(sorted(self._harmless(leaves, live))))
                untried -= set(leaves)
            self._run(deletion.record_deletions(accounts, plan.after, now, live.release))
        self._run(deletion.object_deletions(changes))

    def _with_planned_default(self, keys: Sequence[Key], plan: Plan) -> list[Key]:
        """That also shows that the user still has an association to keep."""
        now, planned = database.read_defaults(self.slurm, {key.user for key in keys}), plan.after.defaults
        return [key for key in keys if now.get((key.cluster, key.user), "") == planned.get((key.cluster, key.user))]

    def _creation(self, load: Load, live: Live) -> Iterable[Load | Command]:
        keys = [change.subject for change in load.changes]
        adds = self._sent_with.keys().isdisjoint(keys) and self._prefers_add(load, live)
        self._sent_with.update(dict.fromkeys(keys, "add" if adds else "load"))
        return load.commands() if adds else [load]

    def _prefers_add(self, load: Load, live: Live) -> bool:
        """`add user` gives a default account under AllowNoDefAcct, and the controller misses it without a uid."""
        if live.slurmdbd.allows_no_default or not load.is_dearer_than_commands(live):
            return False
        return not unresolved(self.slurm, [self.spellings.get(user, user) for user in load.first_defaults])

    def _hand_over(self, going: Iterable[Key], live: Live, plan: Plan) -> Iterator[Command]:
        """A controller files a default account under the oldest user with that uid, and it goes with that user."""
        with_uid = (
            (key.cluster, key.user)
            for key in going
            if key.cluster in live.controllers and key.user not in live.controllers[key.cluster].users_without_uid
        )
        for cluster, leavers in grouped(with_uid):
            with suppress(SlurmError):  # reading back tells of a controller that has stopped answering
                for user in read_other_names(self.slurm, cluster, set(leavers), local=cluster == live.local_cluster):
                    if account := plan.after.defaults.get((cluster, user)):
                        yield from set_default([user], cluster, account)

    def _harmless(self, keys: Sequence[Key], live: Live) -> set[Key]:
        if Quirk.PATHS.applies(live.release) or not keys:
            return set(keys)
        caught = deletion.caught_in_bounds(keys, database.read_bounds(self.slurm))
        self.complaints += [
            f"its lft and rgt columns are damaged, so deleting {key} would delete {other} too"
            for key, other in sorted(caught.items())
        ]
        return set(keys) - caught.keys()

    def _run(self, steps: Iterable[Load | Command | Pause], rows: int = 0) -> None:
        calls = list(_calls(steps))
        for done, call in enumerate(calls):
            self.progress(done, len(calls))
            if isinstance(call, Pause):
                with suppress(SlurmError):  # reading back tells of a controller that has stopped answering
                    wait_for_updates(self.slurm, call.cluster, local=call.is_local)
                continue
            if isinstance(call, Load):
                timeout_factor = max(1, rows / _ROWS_PER_TIME_LIMIT) ** 2
                output = self.slurm.run(
                    "sacctmgr", "-i", "load", "file=/dev/stdin", stdin=call.file(), timeout_factor=timeout_factor
                )
            else:
                lines = (as_input(respelled(command, self.spellings)) for command in call)
                output = self.slurm.run("sacctmgr", "-i", stdin="".join(lines))
            if said := re.sub(r".*Done adding cluster.*", "", output.stderr).strip():
                self.complaints.append(output._replace(stderr=said).complaint)
            for job, *names in _REFUSAL.findall(f"{output.stdout}\n{output.stderr}"):
                key = Key(*(name.lower() for name in names))
                self.refused[key] = (*self.refused.get(key, ()), job)


def _calls(steps: Iterable[Load | Command | Pause]) -> Iterator[Load | Pause | list[Command]]:
    batch: list[Command] = []
    names = 0
    for step in steps:
        if batch and (isinstance(step, Load | Pause) or len(batch) >= _COMMANDS_PER_CALL or names >= _NAMES_PER_CALL):
            yield batch
            batch, names = [], 0
        if isinstance(step, Load | Pause):
            yield step
        else:
            batch.append(step)
            names += sum(word.count(",") for word in step) + 1
    if batch:
        yield batch


def as_commands(plan: Plan, live: Live) -> Iterator[Command]:
    """The whole plan as commands for a person, who does not get the checks between them."""
    going = [change.subject for change in changes_to(Key, plan.changes, "remove")]
    steps = building_steps(plan.changes, live, plan)
    commands = [command for step in steps for command in (step.commands() if isinstance(step, Load) else [step])]
    rest = [key for key in going if key._replace(partition="") not in plan.replaced]
    commands += deletion.member_deletions(rest, live, plan.after)
    yield from (respelled(command, plan.spellings) for command in (*commands, *deletion.stand_in_deletions(commands)))
    accounts = [key for key in going if not key.user]
    for _, level in grouped((-live.state.depth(key), key) for key in accounts):
        yield from deletion.account_deletions(level)
    yield from deletion.record_deletions(accounts, plan.after, plan.after, live.release)
    yield from deletion.object_deletions(plan.changes)
