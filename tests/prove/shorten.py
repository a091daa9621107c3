"""Cuts a failing case down. Each try is a whole run on a new lab, so the large cuts come first."""

from dataclasses import replace

from tests.prove.case import WHOLE_RUN, Step
from tests.prove.play import play


def shorten(case, failure, tries):
    """The shortest case found that still has a disagreement of the same kind."""
    case = replace(case, steps=case.steps[: failure.step])
    tried = set()
    for _ in range(tries):
        shorter = next((cut for cut in _cuts(case, failure) if cut[0] not in tried and cut[1] != case), None)
        if shorter is None:
            break
        tried.add(shorter[0])
        if any(found.kind == failure.kind for found in play(shorter[1]).disagreements):
            case = shorter[1]
    return case


def _cuts(case, failure):
    """Each with a name, so that none is tried twice."""
    job = next((job for step in case.steps for job in step.jobs if job.name == failure.job), None)
    yield "other jobs", _with_jobs(case, lambda other: other == job)
    if job:
        yield "other accounts' jobs", _with_jobs(case, lambda other: other.account == job.account)
    yield "idle steps", _without_idle_steps(case)
    yield "whole runs", replace(case, steps=[replace(step, run=WHOLE_RUN) for step in case.steps])
    yield "idle steps again", _without_idle_steps(case)
    events = [event for step in case.steps for event in step.events]
    words = set(_words(job.account if job else failure.detail))
    yield "other accounts' events", _without_events(case, [e for e in events if not words & set(_words(str(e)))])
    for event in reversed(events):
        yield str(event), _without_events(case, [event])
    yield "idle steps at last", _without_idle_steps(case)


def _words(text):
    return text.translate(str.maketrans("./'", "   ")).split()


def _with_jobs(case, is_kept):
    return replace(case, steps=[replace(step, jobs=list(filter(is_kept, step.jobs))) for step in case.steps])


def _without_events(case, events):
    steps = [replace(step, events=[event for event in step.events if event not in events]) for step in case.steps]
    return replace(case, steps=steps)


def _without_idle_steps(case):
    return replace(case, steps=[step for step in case.steps[:-1] if step != Step()] + case.steps[-1:])
