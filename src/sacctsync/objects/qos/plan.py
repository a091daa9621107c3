"""The changes to QOS."""

from collections.abc import Iterator, Set

from sacctsync.model.change import Change, Qos
from sacctsync.model.live import Live
from sacctsync.model.names import DEFAULT_QOS, some
from sacctsync.model.plan import Code, Deferred, Item, Notice, Prune, Unpruned
from sacctsync.model.state import State
from sacctsync.objects.comparing import addition, edit, removal
from sacctsync.objects.kind import Planning


def edits(planning: Planning) -> Iterator[Item]:
    site, present = planning.site, planning.planned.qos
    for name, fields in site.qos.items():
        if name not in present:
            yield addition(Qos(name), fields, site.places["qos"][name])
            continue
        for item in edit(planning, Qos(name), present[name], fields):
            yield item
            if isinstance(item, Change) and flips_relative(item):
                words = "a running controller does not follow a change of Relative; run scontrol reconfigure afterwards"
                yield Notice(f"qos {name}: {words}", site.places["qos"][name])


def flips_relative(change: Change[Qos]) -> bool:
    old, new = change.fields.get("flags", (None, None))
    return ("relative" in (old or ())) != ("relative" in (new or ()))


def removals(planning: Planning) -> Iterator[Item]:
    """Deleting a QOS would edit whatever names it, so that must be nothing."""
    site, live, after, settings = planning.site, planning.live, planning.planned, planning.site.settings
    if not settings.qos:
        return
    names = [name for name in after.qos if name not in (*site.qos, DEFAULT_QOS) and not settings.ignore.one_qos(name)]
    if Prune.QOS not in settings.prune or not names:
        yield from (Unpruned(Prune.QOS, removal(Qos(name))) for name in names)
        return
    users = _users_of_qos(live, after, set(names))
    for name in names:
        change = removal(Qos(name))
        jobs = [job.id for controller in live.controllers.values() for job in controller.jobs if name in job.qos_names]
        if name in users:
            yield Notice(f"qos {name} is not in the files, but stays: {users[name]} uses it")
        elif live.outages:
            yield Deferred(change, Code.CONTROLLER_DOWN, "a partition may use it, and no controller answers")
        elif jobs:
            yield Deferred(change, Code.JOBS, f"used by {some('job', jobs)}")
        else:
            yield change


def _users_of_qos(live: Live, after: State, undeclared: Set[str]) -> dict[str, str]:
    """For each QOS that something names, one such thing."""
    users: dict[str, str] = {}
    for key, values in after.associations.items():
        for name in (*values.get("qos", ()), values.get("defaultqos")):
            if name:
                users.setdefault(name.lstrip("+-"), f"{key} on {key.cluster}")
    for cluster, controller in live.controllers.items():
        for partition in controller.partitions:  # slurmctld does not start if one of these is missing
            users |= dict.fromkeys((partition.qos, *partition.listed_qos), f"partition {partition.name} of {cluster}")
        for reservation in controller.reservations:  # without its last QOS, a reservation is open to everyone
            users |= dict.fromkeys(reservation.qos, f"reservation {reservation.name} of {cluster}")
    for other in after.qos.keys() - (undeclared - users.keys()):
        users |= dict.fromkeys(after.qos[other].get("preempt", ()), f"qos {other}")
    return users
