"""The licenses file."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from sacctsync.config.base import Model, Name
from sacctsync.config.declared import Declarations, Declared, values_of
from sacctsync.config.records import fields_model
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.config.writing import UNWRITABLE, is_key, written
from sacctsync.errors import Place, Problem
from sacctsync.model.names import is_name
from sacctsync.objects.kind import Entry, Importing
from sacctsync.objects.licenses.record import DEFAULT_SERVER, FIELDS, TICKET_SERVER, License, why_not_allowed

if TYPE_CHECKING:
    _Fields = Model
else:
    _Fields = fields_model("_LicenseFields", FIELDS)


class LicenseEntry(_Fields):
    """A licence. Where two servers have one name, write NAME@SERVER as the entry's name."""

    server: Name = Field(default=DEFAULT_SERVER, description="Jobs ask for NAME@SERVER")


class Wanted(NamedTuple):
    license: License
    fields: Declarations
    place: Place


def wanted_licenses(site: Site) -> Iterator[Wanted]:
    for name, entry in site.entries_in("licenses").items():
        given = [key for key in FIELDS if key in entry.model_fields_set]
        fields = {key: Declared(_or_none(getattr(entry, key)), entry.place(key)) for key in given}
        yield Wanted(License(name if "@" in name else f"{name}@{entry.server}"), fields, site.places["licenses"][name])


def _or_none(value: Any) -> Any:
    return None if value == {} else value


def is_ignored(settings: Settings, record: License) -> bool:
    """By either name that its entry could have."""
    return any(map(settings.ignore.matcher("licenses"), (record.name, record.bare_name)))


def problems(site: Site) -> Iterator[Problem]:
    entries, places = site.entries_in("licenses"), dict[License, Place]()
    for (name, entry), (record, fields, place) in zip(entries.items(), wanted_licenses(site), strict=True):
        if "server" in entry.model_fields_set and entry.server != record.server:
            yield Problem(entry.place("server"), f"server: the name {record.name} has another")
        if not is_name(record.server) or record.server == TICKET_SERVER:
            yield Problem(place, f"{record.name}: a license cannot have the server {record.server!r}")
        if record in places:
            yield Problem(place, f"{record.name} is also declared at {places[record]}")
        places[record] = place
        # The entry's own name is checked as in every file.
        if is_ignored(site.settings, record) and not site.settings.ignore.matcher("licenses")(name):
            yield Problem(place, f"{record.name} is declared, but ignore.licenses matches it")
        values = values_of(fields)
        if values.get("count") is None:
            yield Problem(place, f"{record.name} needs a count")
        elif cause := why_not_allowed(values):
            yield Problem(entry.place("allowed"), f"allowed: {cause}")


def imported(importing: Importing) -> Iterator[Entry]:
    stored = {License(name): values for name, values in sorted(importing.state.records(License.part).items())}
    servers = Counter(record.bare_name for record in stored)
    for record, values in stored.items():
        if not (is_key(record.name) and is_name(record.server)):
            importing.notes.append(f"{record}: its name {UNWRITABLE}")
        elif not is_ignored(importing.settings, record):
            keys = written(str(record), record.own_values(values), FIELDS, importing.notes)
            if cause := why_not_allowed(values):
                importing.notes.append(f"{record}: {cause}, which {UNWRITABLE}")
                del keys["allowed"]
            if servers[record.bare_name] > 1:
                yield Entry("licenses", record.name, keys)
            else:
                yield Entry("licenses", record.bare_name, {"server": record.server, **keys})
