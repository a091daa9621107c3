"""Reads and writes WCKeys."""

from collections.abc import Iterator, Sequence

from sacctsync.errors import SlurmError
from sacctsync.model.causes import Why
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.names import is_addressable, is_name
from sacctsync.model.state import Records, State, Values
from sacctsync.objects.kind import Source
from sacctsync.objects.wckeys.record import DEFAULT, Wckey, keyrings
from sacctsync.syntax import tables
from sacctsync.syntax.commands import Command, for_names, grouped, select

_PLAIN: Values = {}
_THE_DEFAULT: Values = {DEFAULT.name: "yes"}


def read(source: Source) -> dict[str, Records]:
    """Slurm lists keys only to operators. For anyone else they stay unread."""
    keys = _listed(source)
    if keys is None:
        return {}
    records = {key.key: _PLAIN for key in keys}
    for cluster in sorted(filter(is_name, {key.cluster for key in keys})):
        records |= {key.key: _THE_DEFAULT for key in _defaults(source, cluster)}
    return {Wckey.part: records}


def read_for_user(source: Source, cluster: str, user: str) -> dict[str, Records]:
    """People can see their own default, even if they cannot list their keys."""
    records = {key.key: _PLAIN for key in _listed(source, f"cluster={cluster}", f"user={user}") or ()}
    records |= {key.key: _THE_DEFAULT for key in _defaults(source, cluster, f"name={user}")}
    return {Wckey.part: records}


def _listed(source: Source, *conditions: str) -> list[Wckey] | None:
    try:
        text = source.show("wckey", "cluster,user,wckey", *conditions)
    except SlurmError as error:
        if "permission denied" in str(error).lower():
            return None
        raise
    return [Wckey(*row) for row in rows_with_key(text, 3) if is_real(row[-1])]


def _defaults(source: Source, cluster: str, *conditions: str) -> list[Wckey]:
    text = source.show("user", "user,defaultwckey", f"cluster={cluster}", *conditions)
    return [Wckey(cluster, user, name) for user, name in rows_with_key(text, 2) if is_real(name)]


def rows_with_key(text: str, width: int) -> Iterator[list[str]]:
    """The key comes last. Jobs can make keys of any text, so a line that is no row must not stop the run."""
    for line in text.split("\n"):
        cells = line.split("|", width - 1)
        if len(cells) == width and all(cells[:-1]):
            yield [*map(tables.name_in, cells[:-1]), cells[-1].lower()]


def is_real(name: str) -> bool:
    """Under TrackWCKey, Slurm keeps *NAME for the jobs that got NAME by default, and * and "" for those with none."""
    return bool(name) and not name.startswith("*")


def write(changes: Sequence[Change[Wckey]], live: Live, _after: State) -> Iterator[Command]:
    """Adding a key can move the default, or leave the controller without one. So the default is always set."""
    if not changes:
        return
    added = [change.subject for change in changes if change.action == "add"]
    for (cluster, name), users in grouped(((key.cluster, key.name), key.user) for key in added):
        yield from for_names(("add", "user"), users, select("cluster", cluster), select("wckey", name))

    holders = {(change.subject.cluster, change.subject.user) for change in changes}
    defaults = {holder: keyring.default for holder, keyring in keyrings(live.state).items() if holder in holders}
    for change in changes:
        if DEFAULT.name in change.fields:
            defaults[change.subject.cluster, change.subject.user] = change.subject.name
    for (cluster, name), users in grouped(((cluster, name), user) for (cluster, user), name in defaults.items()):
        if is_addressable(name):
            where = select("cluster", cluster)
            yield from for_names(("modify", "user", "where"), users, where, "set", select("defaultwckey", name))


def delete(changes: Sequence[Change[Wckey]]) -> Iterator[Command]:
    keys = [change.subject for change in changes if not change.is_because(Why.WITH_USER)]
    for (cluster, name), users in grouped(((key.cluster, key.name), key.user) for key in keys):
        yield from for_names(("delete", "user", "where"), users, select("cluster", cluster), select("wckey", name))
