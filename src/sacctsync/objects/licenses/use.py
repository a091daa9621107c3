"""What uses a licence, and what a cut does to that. Slurm itself checks neither."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sacctsync.model.change import Change
from sacctsync.model.controller import Controller, Use
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Deferred, Held, Impact, ImpactCode, Item
from sacctsync.model.state import Key
from sacctsync.objects.licenses.record import License

_REQUEST = re.compile(r"([^,;|]+?)(?:[:*=](\d+))?(?:[,;|]|$)")


def timed(change: Change[License], allowed: Mapping[str, int], live: Live) -> Item:
    """The change, or why it has to wait. `allowed` is what it leaves the clusters."""
    record = change.subject
    for cluster, before in (record.values_in(live.state) or {}).get("allowed", {}).items():
        is_taken_away = cluster not in allowed
        if not is_taken_away and allowed[cluster] >= before:
            continue
        if cluster in live.outages:
            cause = f"jobs or reservations may use it, and the controller of {cluster} does not answer"
            return Deferred(change, Code.CONTROLLER_DOWN, cause)
        controller = live.controllers.get(cluster, Controller())
        for reservation in controller.reservations:
            if (reserved := _asked_in(reservation.licenses, record)) > allowed.get(cluster, 0):
                cause = f"reservation {reservation.name} of {cluster} has {reserved}, and Slurm would drop it"
                return Held(change, Code.RESERVATION, cause)
        if is_taken_away and (jobs := [use.job for use in _uses(controller, record)]):
            return Deferred(change, Code.JOBS, f"used on {cluster} by {some('job', jobs)}")
    return change


def impact(changes: Sequence[Change[License]], live: Live) -> Iterator[Impact]:
    for change in changes:
        old, new = (allowed or {} for allowed in change.fields.get("allowed", (None, None)))
        for cluster, controller in live.controllers.items():
            if cluster in new and new[cluster] < old.get(cluster, 0):
                yield from _of_a_cut(change.subject, cluster, controller, old[cluster], new[cluster])


def _of_a_cut(record: License, cluster: str, controller: Controller, before: int, allowed: int) -> Iterator[Impact]:
    uses = _uses(controller, record)
    used = sum(amount for use, amount in uses.items() if not use.is_pending)

    def found(code: ImpactCode, words: str, jobs: Sequence[str]) -> Impact:
        message, tres = f"{record} is cut to {allowed}, {words}", f"license/{record.name}"
        return Impact(code, Key(cluster, ""), message, "", "allowed", tres, allowed, used, tuple(jobs))

    # A job that names alternatives with | may get another.
    if stranded := [
        use.job for use, n in uses.items() if use.is_pending and allowed < n <= before and "|" not in use.text
    ]:
        yield found("job-stranded", f"so {some('job', stranded)} can never start", stranded)
    if used > allowed:
        running = [use.job for use in uses if not use.is_pending]
        yield found("running-over-limit", f"below the {used} in use: present jobs go on, and new ones wait", running)


def _uses(controller: Controller, record: License) -> dict[Use, int]:
    amounts = {use: _asked_in(use.text, record) for use in controller.uses.get(License.part, ())}
    return {use: amount for use, amount in amounts.items() if amount}


def _asked_in(request: str, record: License) -> int:
    """How many a request such as matlab@flex:2,ansys@flex asks for."""
    return sum(int(count or 1) for name, count in _REQUEST.findall(request) if name == record.name)
