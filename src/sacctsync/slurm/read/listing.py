"""Lists associations with their comments, in such a way that no comment can pass for an association."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from sacctsync.errors import SlurmError
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.names import ROOT
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State, Values
from sacctsync.quirks.table import Quirk
from sacctsync.syntax import tables

NAMES = "cluster,account,user,partition"

Row = list[str]  # an id, the four names, the path, and then the plain columns and the comment as one text
_WIDTH = 7


class Listing:
    def __init__(self, release: Release, show: Callable[..., str]) -> None:
        """`show` takes the columns of a `show assoc`, and further options."""
        self._show, self._has_paths = show, Quirk.LINEAGE_COLUMN.applies(release)
        self._columns, self._comment = tables.split_off_texts(ASSOCIATION_FIELDS, release.older)
        self._format = f"id,{NAMES},{'lineage' if self._has_paths else 'id%1'},{self._columns.format}"

    def rows(self) -> list[Row]:
        """In one call, unless a comment has several lines. The comments are then listed apart."""
        comments = {}
        if self._comment:
            [field] = self._comment
            rows = one_line_rows(self._show(f"{self._format},{field.column},id%2,cluster%2", "withrawqoslevel"))
            if rows is not None:
                return rows
            text = self._show(tables.texts_format("id", [field]) + ",cluster")
            comments = {(number, cluster): words for number, words, cluster in tables.fenced_rows(text, 1, trailing=1)}
        rows = list(tables.rows(self._show(self._format, "withrawqoslevel"), _WIDTH))
        for row in rows:
            row[-1] += "|" + comments.get((row[0], row[1]), "")
        return rows

    def associations(
        self, rows: Sequence[Row], parents: Mapping[tuple[str, str], str], known: State
    ) -> tuple[dict[Key, Values], dict[Key, str]]:
        """Their values, and the stored paths that are out of date. `known` has the accounts that were not listed."""
        name, plain, comment = cache(tables.name_in), cache(self._columns.values), tables.Columns(self._comment)

        @cache  # most members have the same row
        def values(parent: str, text: str) -> Values:
            *cells, words = text.split("|", self._columns.width)
            own = {"parent": name(parent)} if parent else {}
            return {**own, **plain(tuple(cells)), **(comment.values([words]) if words else {})}

        associations, paths, gone = {}, {}, set()
        for _, cluster, account, user, partition, path, text in rows:
            key = Key(name(cluster), name(account), name(user), name(partition))
            if not user and key[:2] not in parents:
                gone.add(key[:2])
            associations[key], paths[key] = values("" if user else parents.get(key[:2], ""), text), path
        if rootless := [cluster for cluster, account in gone if account == ROOT]:
            raise SlurmError(f"sacctmgr listed no accounts of the cluster {min(rootless)}")
        if gone:
            for key in [key for key in associations if key[:2] in gone]:
                del associations[key], paths[key]
        if not self._has_paths:
            return associations, {}
        return associations, _misfiled(paths, State({**known.associations, **associations}))


def one_line_rows(text: str) -> list[Row] | None:
    """Rows that start with an id and a cluster, and end with them again. None if any has more than one line.

    A comment can imitate that end, and further rows. But sacctmgr ends the last of its lines with the true id and
    cluster, so that line either starts with others or repeats those of the first.
    """
    rows, fences = [], set()
    for line in text.split("\n"):
        if line:
            row = line.split("|", _WIDTH - 1)
            if len(row) != _WIDTH or not row[-1].endswith(fence := f"|{row[0]}|{row[1]}"):
                return None
            row[-1] = row[-1][: -len(fence)]
            rows.append(row)
            fences.add(fence)
    return rows if len(fences) == len(rows) else None


def _misfiled(paths: Mapping[Key, str], state: State) -> dict[Key, str]:
    """The associations whose stored lineage is out of date, as after a rename or, on some releases, a move."""
    account_path = cache(lambda cluster, account: state.path(Key(cluster, account)))
    stored = ((key, path.lower()) for key, path in paths.items())
    return {key: path for key, path in stored if path != account_path(key.cluster, key.account) + key.below_account}
