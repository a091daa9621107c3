"""Plays one case on a lab of its own, and collects the disagreements."""

import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.prove import checks
from tests.prove.case import KILLED_AFTER, KILLED_BEFORE, OUTAGE
from tests.prove.checks import Disagreement
from tests.prove.cluster import Cluster
from tests.prove.command import Command
from tests.prove.draw import has_comments, miscounts
from tests.prove.oracle import Oracle

PATIENCE = 5  # rounds of the scheduler after which a job that should have started counts as waiting


@dataclass
class Result:
    disagreements: list[Disagreement] = field(default_factory=list)
    verdicts: dict[str, str] = field(default_factory=dict)  # by job: "started", "waited", "refused", "open", "excused"
    counts: Counter = field(default_factory=Counter)

    @property
    def decided(self):
        return sum(verdict not in {"open", "excused"} for verdict in self.verdicts.values())


def play(case, keep=None):
    """`keep` is a folder for the files, sacctsync's output and the controller's log."""
    with tempfile.TemporaryDirectory(prefix="sacctsync-prove-", dir="/var/tmp") as home:
        cluster = Cluster(case.version, home, case.slurm)
        command = Command(Path(home) / "site", cluster.lab.bin)
        try:
            cluster.start()
            return _Play(case, cluster, command).result()
        finally:
            if keep:
                shutil.copytree(command.folder, keep, dirs_exist_ok=True)
                for log in cluster.lab.data.glob("lab/slurm*.log"):
                    shutil.copy(log, keep)
            cluster.lab.down()


class _Play:
    def __init__(self, case, cluster, command):
        self.case, self.cluster, self.command = case, cluster, command
        self.oracle = Oracle(case.slurm, case.files, has_comments(case.version))
        self.found = Result()
        self.step = 0
        self.jobs, self.ids, self.ends = {}, {}, {}  # by name, for the jobs in the queue; `ends` is a step's number
        self.running = []
        self.named = set()  # by the last run
        self.comments = {}
        self._is_miscounted = False
        self.usage, self.usage_time = {}, time.monotonic()
        self._counted_jobs, self._counted_at = [], time.monotonic()

    def result(self):
        self.command.write(self.case.files)
        self._apply()
        first_values = self.cluster.values(self.oracle.has_comments)
        for step in self.case.steps:
            self.step += 1
            self._play(step)
            if step.undo:
                now = self.cluster.values(self.oracle.has_comments)
                self._report(checks.values_are_back(self.oracle, first_values, now, self.comments))
                self._check_that_nothing_is_left_to_do()
        return self.found

    def _report(self, disagreements):
        """Each once, and none for a job whose holder the last run has named."""
        known = {(known.check, known.job or known.detail) for known in self.found.disagreements}
        for disagreement in disagreements:
            key = (disagreement.check, disagreement.job or disagreement.detail)
            if key not in known and (disagreement.check == 1 or not self._is_excused(disagreement.job)):
                known.add(key)
                self.found.disagreements.append(disagreement._replace(step=self.step))

    def _is_excused(self, name):
        return name in self.jobs and bool(self.named & self.oracle.holders(self.jobs[name]))

    def _play(self, step):
        for event in step.events:
            if "edit" not in event:
                self._happen(event)
        # An allocation's balance moves without an edit, and what that strands is not the plan's doing.
        queued = {part.name for part in self.cluster.queue() if part.state == "PENDING"} & set(self.jobs)
        could_start = {name for name in queued if not self.oracle.obstacles(self.jobs[name], [])}
        could_start -= set(filter(self._is_excused, could_start))
        for event in step.events:
            if "edit" in event:
                self.oracle.happen(event)
        if step.undo:
            # So many edits at once have a half-written state in which any queued job may start.
            self._cancel(queued)
            queued, self.oracle.files = set(), self.case.files
        self.command.write(self.oracle.files)
        plan = self._run(step)
        self.oracle.apply()
        if step.run != OUTAGE:
            obstacles = {name: self.oracle.obstacles(self.jobs[name], []) for name in queued}
            self._report(checks.impact_foretold(plan, self.ids, could_start, obstacles))
            self.found.counts["stranded by a run"] += sum(
                checks.is_sure(obstacles[name]) for name in could_start & queued
            )
        self._check_usage()
        self._report(checks.running_jobs_go_on(self.running, self.cluster.queue()))
        self._cancel({name for name, end in self.ends.items() if end <= self.step})
        self._judge(self._submit(step.jobs), held={job.name for job in step.jobs if job.held})

    def _happen(self, event):
        self.oracle.happen(event)
        self.cluster.happen(event)
        if "lose" in event:
            self.command.lose_state()
        if "comment" in event:
            self.comments[event["comment"]] = event["to"]

    def _run(self, step):
        """Returns the plan as it was before anything was written."""
        if step.run == OUTAGE:
            self.cluster.stop_controller()
            plan = self._apply()
            self.cluster.start_controller()
            self.found.counts["outages"] += 1
            return plan
        if step.run in {KILLED_BEFORE, KILLED_AFTER}:
            plan = self.command.run("plan").document
            self.found.counts["killed runs"] += self.command.apply_and_kill(step.run, step.write)
            self.cluster.wait_for_the_scheduler()
            self._apply()
            return plan
        return self._apply()

    def _apply(self):
        answer = self.command.run("apply", "--yes")
        self.named = checks.named_by(answer)
        if answer.code not in {0, 3}:
            self._report([Disagreement(2, "a run failed", answer.stderr.strip()[-600:])])
        self.found.counts["runs"] += 1
        self.found.counts.update(
            f"held as {code}" for code in {hold["code"] for hold in answer.document.get("held", [])}
        )
        return answer.document

    def _check_that_nothing_is_left_to_do(self):
        answer = self.command.run("plan")
        # A joiner whom the undoing took out again may have lost their last job since the run.
        changes = [change for change in answer.document.get("changes", []) if change["action"] != "remove"]
        if changes or answer.code not in {0, 3}:
            self._report([Disagreement(4, "the last plan is not empty", f"{changes}{answer.stderr}")])

    def _check_usage(self):
        before, since = self.usage, self.usage_time
        self.usage, self.usage_time = self.cluster.usage(), time.monotonic()
        seconds = self.usage_time - since
        self._report(checks.usage_is_kept(self.oracle, before, self.usage, seconds))

    def _cancel(self, names):
        self.cluster.cancel(sorted(names))
        self.running = [part for part in self.running if part.name not in names]
        for name in names:
            del self.jobs[name], self.ids[name], self.ends[name]

    def _submit(self, jobs):
        """Returns the refused ones, with sbatch's words."""
        refused, answers = {}, self.cluster.submit(jobs)
        for job in jobs:
            self.oracle.submit(job)
            self.found.counts[f"{job.shape} jobs"] += 1
            self.found.counts["jobs without --time"] += not job.minutes
            self._is_miscounted |= job.shape == "heterogeneous" and miscounts(self.case.version)
            words = answers[job.name]
            if "error" in words and not words.split()[-1].isdigit():
                refused[job] = words
            else:
                self.jobs[job.name], self.ids[job.name] = job, words.split()[-1]
                self.ends[job.name] = self.step + job.stays + job.held
        # 26.05 can keep the first part of a heterogeneous job that it has refused.
        self.cluster.cancel([job.name for job in refused if job.shape == "heterogeneous"])
        return refused

    def _judge(self, refused, held):
        queue, running, waiting = self._settled_queue(held)
        self.command.note(f"The queue after step {self.step}:", *(f"{part} {self.jobs[part.name]}" for part in queue))
        self._report(checks.running_jobs_go_on(self.running, queue))
        if not self.case.slurm["safe"] and self.case.slurm["multifactor"]:
            self._report(checks.no_quota_will_end_a_job(self.oracle, self.jobs, running, self.cluster.quotas()))
        self._judge_starts(running)
        self._report(self._stranded(waiting, running))
        for part in waiting:
            self._note(self.jobs[part.name], "waited", self._obstacles(part, running))
        self._judge_refusals(refused)
        self._ask_why(waiting, running)
        # The backfill scheduler may come late. What it has started since is still judged by this step's files.
        queue = self.cluster.queue()
        self._report(checks.running_jobs_go_on(self.running, queue))
        self._judge_starts([part for part in queue if part.name in self.jobs and part.is_running])

    def _settled_queue(self, held):
        """The case's jobs, and those of them that run and that wait, once no more are about to start."""
        rounds = 0  # since the queue was last changed
        while True:
            self.cluster.wait_for_the_scheduler()
            rounds += 1
            queue = [part for part in self.cluster.queue() if part.name in self.jobs]
            running = [part for part in queue if part.is_running]
            waiting = [part for part in queue if not part.is_running and part.name not in held]
            self._count_real_use(running)
            if rounds > 1 and self._withdraw(waiting, running):
                rounds = 0
                continue
            is_unsettled = any("+" in part.id or part.reason in {"None", "Dependency"} for part in waiting)
            if rounds == PATIENCE or not (is_unsettled or any(self._stranded(waiting, running))):
                return queue, running, waiting

    def _judge_starts(self, running):
        earlier = {part.id for part in self.running}
        started = self._jobs_of(part for part in running if part.id not in earlier)
        self._check_starts(started)
        self.running = running
        for job in started:
            self._note(job, "started", self.oracle.obstacles(job, []))

    def _check_starts(self, started):
        if self._is_miscounted:
            for job in started:
                self._report(checks.starts_were_allowed(self.oracle, [job], []))
        else:
            self._report(checks.starts_were_allowed(self.oracle, started, self._jobs_of(self.running)))

    def _withdraw(self, waiting, running):
        """Slurm keeps whole nodes for a waiting heterogeneous job, so one that may wait is judged and cancelled."""
        obstacles = {part: self._obstacles(part, running) for part in waiting if "+" in part.id}
        withdrawn = asked = [part for part in obstacles if obstacles[part] or self._is_excused(part.name)]
        if not withdrawn and self.case.slurm["assoc_limit_stop"]:
            withdrawn = [part for part in obstacles if checks.is_behind_a_limit(part, waiting)]
            asked = waiting if withdrawn else []  # `why` must name it to those that it holds up
        for part in withdrawn:
            self._note(self.jobs[part.name], "waited", obstacles[part])
        self._ask_why(asked, running)
        self._cancel({part.name for part in withdrawn})
        return bool(withdrawn)

    def _obstacles(self, part, running):
        return checks.obstacles_of_a_start(self.oracle, self.jobs[part.name], self._jobs_of(running))

    def _jobs_of(self, parts):
        return [self.jobs[part.name] for part in parts]

    def _count_real_use(self, running):
        """As if each job that ran at the last look or runs now had run all the time between."""
        now = time.monotonic()
        for job in (Counter(self._counted_jobs) | Counter(self._jobs_of(running))).elements():
            self.oracle.ran(job, (now - self._counted_at) / 60)
        self._counted_jobs, self._counted_at = self._jobs_of(running), now

    def _stranded(self, waiting, running):
        for part in waiting:
            job = self.jobs[part.name]
            obstacles, is_behind = checks.may_wait(self.oracle, job, self._jobs_of(running), self._jobs_of(waiting))
            if not obstacles and not is_behind and not self._is_excused(job.name):
                yield Disagreement(2, f"waits in {part.reason} for no cause", f"{job.name} ({part.state})", job.name)

    def _judge_refusals(self, refused):
        for job, words in refused.items():
            obstacles = checks.obstacles_of_a_start(self.oracle, job, self._jobs_of(self.running))
            self._note(job, "refused", obstacles)
            if not obstacles and self.found.verdicts[job.name] != "excused":
                self._report([Disagreement(2, "refused for no cause", f"{job.name}: {words}", job.name)])

    def _note(self, job, outcome, obstacles):
        """A job counts once: for the last outcome that the oracle was sure of."""
        is_decided = not obstacles if outcome == "started" else checks.is_sure(obstacles)
        if self.named & self.oracle.holders(job):
            self.found.verdicts.setdefault(job.name, "excused")
        elif is_decided:
            self.found.verdicts[job.name] = outcome
        else:
            self.found.verdicts.setdefault(job.name, "open")

    def _ask_why(self, waiting, running):
        for user in sorted({job.user for job in self._jobs_of(waiting)}):
            parts = [part for part in waiting if self.jobs[part.name].user == user]
            # A reason may show for a second only, and squeue then never gives it to us. A wrong one comes again.
            for is_last in (False, False, True):
                explained = self._explanations(user, parts)
                if is_last or all(job is None or checks.has_its_reason(part, job) for part, job in explained):
                    break
            for part, job in explained:
                self._report(checks.why_is_right(part, self._obstacles(part, running), job))
                self.found.counts["explained by why"] += 1

    def _explanations(self, user, parts):
        """Each part whose reason has not changed meanwhile, with its job in the JSON of `why`."""
        answer = self.command.run("why", "--user", user)
        if answer.code:
            self._report([Disagreement(3, "why failed", answer.stderr.strip()[-600:])])
            return []
        unchanged = {(part.id, part.reason) for part in self.cluster.queue()}
        found = [(it, checks.find_job(answer.document, it.id)) for it in parts if (it.id, it.reason) in unchanged]
        return [(self._as_why_saw_it(part, job), job) for part, job in found]

    def _as_why_saw_it(self, part, explained):
        """The two schedulers can each give a job a reason of their own, in turns. Either is the controller's."""
        if explained is None or checks.has_its_reason(part, explained):
            return part
        seen = part._replace(reason=str(explained["reason"]))
        if not self.cluster.gives_reason(seen.id, seen.reason):
            return part
        self.command.note(f"{part} also has the reason {seen.reason}")
        self.found.counts["reasons in turns"] += 1
        return seen
