"""The QOS file."""

from collections.abc import Iterator

from sacctsync.config.declared import qos_problems
from sacctsync.config.site import Site
from sacctsync.config.writing import is_key, written
from sacctsync.errors import Problem
from sacctsync.model.change import Qos
from sacctsync.objects.comparing import without_slurms_defaults
from sacctsync.objects.kind import Entry, Importing


def problems(site: Site) -> list[Problem]:
    of_fields: list[Problem] = []
    between_fields = list(qos_problems(site.read_qos(of_fields)))
    return of_fields + between_fields


def imported(importing: Importing) -> Iterator[Entry]:
    for name, values in sorted(importing.state.qos.items()):
        if is_key(name) and not importing.settings.ignore.one_qos(name):
            own = without_slurms_defaults(name, values)
            yield Entry("qos", name, written(f"qos {name}", own, Qos.table, importing.notes))
