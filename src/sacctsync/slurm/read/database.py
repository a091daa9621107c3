"""Reads the accounting database, in a fixed number of calls that run side by side."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from sacctsync.errors import SlurmError
from sacctsync.model.fields import ASSOCIATION_FIELDS, Field
from sacctsync.model.names import ROOT
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State, Values
from sacctsync.objects.kind import ObjectKind, Source
from sacctsync.objects.table import kinds_in
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.client import Slurm
from sacctsync.syntax import tables

MOST_NAMES_IN_A_READ = 300  # at 200 bytes each, they fit in one argument
_NAMES = "cluster,account,user,partition"
_OWN_VALUES = ("woplimits", "wopinfo")  # without wopinfo, slurmdbd asks MariaDB about each account's parent


def show(slurm: Slurm, entity: str, columns: str, *options: str) -> str:
    return slurm.read("sacctmgr", "-nP", "show", entity, *options, f"format={columns}")


class Registration(NamedTuple):
    has_controller: bool
    has_had_one: bool  # a controller that shuts down takes its address away, but its nodes stay


def read_clusters(slurm: Slurm) -> dict[str, Registration]:
    rows = tables.rows(show(slurm, "cluster", "cluster,controlhost,nodecount"), 3)
    return {name.lower(): Registration(bool(host), bool(host) or nodes not in {"", "0"}) for name, host, nodes in rows}


def read_tres(slurm: Slurm) -> frozenset[str]:
    rows = tables.rows(show(slurm, "tres", "type,name").lower(), 2)
    return frozenset(f"{kind}/{name}" if name else kind for kind, name in rows)


def read_ids(slurm: Slurm, users: Collection[str]) -> dict[Key, str]:
    """Of at least these users' associations."""
    only = [f"user={','.join(sorted(users))}"] if len(users) <= MOST_NAMES_IN_A_READ else []
    rows = tables.rows(show(slurm, "assoc", f"{_NAMES},id", *_OWN_VALUES, *only).lower(), 5)
    return {Key(*names): number for *names, number in rows}


def read_bounds(slurm: Slurm) -> dict[Key, range]:
    """Each association's lft to rgt, on releases without lineage. Deleting it deletes all that start in that span."""
    rows = tables.rows(show(slurm, "assoc", f"{_NAMES},lft,rgt", "woplimits").lower(), 6)
    return {Key(*names): range(int(left), int(right) + 1) for *names, left, right in rows}


def read_state(slurm: Slurm, release: Release, kinds: Sequence[ObjectKind] = ()) -> State:
    """Without `kinds`, those that every State has."""
    return _read(slurm, release, kinds or kinds_in(State()), State(), None)


def read_accounts_again(slurm: Slurm, release: Release, earlier: State, accounts: Set[str]) -> State:
    """All records anew, but the associations of these accounts only."""
    others = State(
        {key: values for key, values in earlier.associations.items() if key.account not in accounts},
        {who: account for who, account in earlier.defaults.items() if account not in accounts},
        misfiled={key: path for key, path in earlier.misfiled.items() if key.account not in accounts},
    )
    return _read(slurm, release, kinds_in(earlier), others, accounts)


def _read(
    slurm: Slurm, release: Release, kinds: Sequence[ObjectKind], known: State, accounts: Set[str] | None
) -> State:
    columns, texts = tables.split_off_texts(ASSOCIATION_FIELDS, release.older)
    own = (*_OWN_VALUES, f"account={','.join(sorted(accounts))}") if accounts else _OWN_VALUES
    has_paths = Quirk.LINEAGE_COLUMN.applies(release)
    listed = f"id,{_NAMES},{'lineage' if has_paths else 'id%1'},{columns.format}"
    queries = {
        "associations": (listed, *own, "withrawqoslevel"),
        "defaults": ("cluster,user,account", "onlydefaults", *own),
    }
    if texts:
        # In a call of its own, so that no comment can pass for an association.
        queries["comments"] = (tables.texts_format("id", texts) + ",cluster", *own)
    source = Source(partial(show, slurm), release)
    with ThreadPoolExecutor(len(queries) + len(kinds)) as pool:
        asked = {what: pool.submit(show, slurm, "assoc", *query) for what, query in queries.items()}
        objects = [pool.submit(kind.read, source) for kind in kinds]
        printed = {what: answer.result() for what, answer in asked.items()}
        parents = _read_parents(slurm)

    name = cache(tables.name_in)
    comments = _comments(printed.get("comments", ""), texts)
    found, paths = _associations(printed["associations"], columns, comments, parents, name)
    associations = {**known.associations, **found}
    defaults = {(name(cluster), name(user)): name(at) for cluster, user, at in tables.rows(printed["defaults"], 3)}
    misfiled = _misfiled(paths if has_paths else {}, State(associations))
    state = State(associations, {**known.defaults, **defaults}, misfiled={**known.misfiled, **misfiled})
    for parts in objects:
        state = state.with_parts(parts.result())
    return state


def _read_parents(slurm: Slurm) -> dict[tuple[str, str], str]:
    """By cluster and account. Call it after the listing: an account that it lacks has then been deleted since."""

    def ask(*only: str) -> dict[tuple[str, str], str]:
        text = show(slurm, "assoc", "cluster,account,user,parentname", "woplimits", *only).lower()
        rows = ([cell.strip() for cell in row] for row in tables.rows(text, 4))
        return {(cluster, account): parent for cluster, account, user, parent in rows if not user}

    parents = ask('user=""')
    # Under PrivateData, that selection may find nothing.
    return parents if any(account == ROOT for _, account in parents) else ask()


def _comments(text: str, fields: list[Field]) -> dict[tuple[str, str], Values]:
    """By cluster and id, since each cluster counts its own ids."""
    columns = tables.Columns(fields)
    rows = tables.fenced_rows(text, len(fields), trailing=1)
    return {(cluster, key): columns.values(cells) for key, *cells, cluster in rows if any(cells)}


def _associations(
    text: str,
    columns: tables.Columns,
    comments: Mapping[tuple[str, str], Values],
    parents: Mapping[tuple[str, str], str],
    name: Callable[[str], str],
) -> tuple[dict[Key, Values], dict[Key, str]]:
    """Their values, and their stored paths."""

    @cache  # most members have the same row
    def values(parent: str, cells: str) -> Values:
        return ({"parent": name(parent)} if parent else {}) | {**columns.values(cells.split("|"))}

    associations, paths, gone = {}, {}, set()
    for number, cluster, account, user, partition, path, cells in tables.rows(text, 7):
        key = Key(name(cluster), name(account), name(user), name(partition))
        if not user and key[:2] not in parents:
            gone.add(key[:2])
        own, comment = values("" if user else parents.get(key[:2], ""), cells), comments.get((cluster, number))
        associations[key], paths[key] = {**own, **comment} if comment else own, path
    if rootless := [cluster for cluster, account in gone if account == ROOT]:
        raise SlurmError(f"sacctmgr listed no accounts of the cluster {min(rootless)}")
    if gone:
        for key in [key for key in associations if key[:2] in gone]:
            del associations[key], paths[key]
    return associations, paths


def _misfiled(paths: Mapping[Key, str], state: State) -> dict[Key, str]:
    """The associations whose stored lineage is out of date, as after a rename or, on some releases, a move."""
    account_path = cache(lambda cluster, account: state.path(Key(cluster, account)))
    stored = ((key, path.lower()) for key, path in paths.items())
    return {key: path for key, path in stored if path != account_path(key.cluster, key.account) + key.below_account}
