"""The removal of undeclared QOS. Deleting one would edit whatever names it, so that must be nothing."""

from collections.abc import Iterator, Set

from sacctsync.config.site import Site
from sacctsync.model.change import Change, Qos
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Deferred, Item, Notice, Prune, Unpruned, stage
from sacctsync.model.state import State
from sacctsync.planning.diff.records import DEFAULT_QOS
from sacctsync.planning.diff.values import UNDECLARED


@stage
def qos_removals(site: Site, live: Live, after: State) -> Iterator[Item]:
    settings = site.settings
    names = [name for name in after.qos if name not in (*site.qos, DEFAULT_QOS) and not settings.ignore.one_qos(name)]
    users = _users_of_qos(live, after, set(names)) if names and Prune.QOS in settings.prune else {}
    for name in names if settings.qos and settings.shared_records else ():
        change = Change("remove", Qos(name), {}, UNDECLARED)
        jobs = [job.id for controller in live.controllers.values() for job in controller.jobs if name in job.qos_names]
        if Prune.QOS not in settings.prune:
            yield Unpruned(Prune.QOS, change)
        elif name in users:
            yield Notice(f"qos {name} is not in the files, but stays: {users[name]} uses it")
        elif live.outages:
            yield Deferred(change, Code.CONTROLLER_DOWN, "a partition may use it, and no controller answers")
        else:
            yield Deferred(change, Code.JOBS, f"used by {some('job', jobs)}") if jobs else change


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
