"""The users file."""

from collections.abc import Iterator

from sacctsync.config.site import Site
from sacctsync.config.writing import written
from sacctsync.errors import Problem
from sacctsync.model.change import UserRecord
from sacctsync.model.names import is_name
from sacctsync.objects.kind import Entry, Importing

HEADING = "Admin levels, and default accounts other than the one with the highest share."


def problems(site: Site) -> Iterator[Problem]:
    ignore = site.settings.ignore
    former: dict[str, str] = {}
    for name, user in site.users.items():
        if (old := user.renamed_from) and (
            old in site.users or ignore.user(old) or former.setdefault(old, name) != name
        ):
            cause = "is ignored" if ignore.user(old) else f"is claimed by {former.get(old, 'an entry of its own')} too"
            yield Problem(user.place("renamed_from"), f"renamed_from: {old} {cause}")


def imported(importing: Importing) -> Iterator[Entry]:
    for user, values in sorted(importing.state.users.items()):
        if values and is_name(user) and not importing.settings.ignore.user(user):
            yield Entry("users", user, written(f"user {user}", values, UserRecord.table, importing.notes))
