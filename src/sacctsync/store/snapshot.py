"""The snapshot file: the live state and the groups, for plans and statuses where there is no Slurm."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sacctsync.config.dates import parse_zone
from sacctsync.errors import SyncError
from sacctsync.model.applied import Applied
from sacctsync.model.controller import Controller, Enforced
from sacctsync.model.fields import ASSOCIATION_FIELDS, Field
from sacctsync.model.kinds import Text
from sacctsync.model.live import Export, Groups, Live, SlurmdbdConf
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State, Values, once_per_record
from sacctsync.objects.table import KINDS
from sacctsync.store.applied import applied_document, applied_from, values_from
from sacctsync.store.files import read_stored
from sacctsync.store.snapshot_usage import usage_document, usage_from

FORMAT = 1


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def snapshot_text(live: Live, groups: Groups) -> str:
    """Rows name their values by position in one list, since most members have the same."""
    positions: dict[str, int] = {}

    @once_per_record
    def at(values: Values) -> int:
        return positions.setdefault(json.dumps(values, sort_keys=True), len(positions))

    def enforced(copy: Enforced) -> list[Any]:
        return [at(copy.limits), at(copy.usage), copy.raw_usage, copy.normalized_share, *copy.unknown]

    state = live.state
    document = {
        "format": FORMAT,
        "kind": "snapshot",
        "time": live.time.isoformat(),
        "timezone": live.timezone,
        "slurm_version": live.release.slurmdbd,
        "sacctmgr_version": live.release.sacctmgr,
        "slurmdbd": asdict(live.slurmdbd),
        "clusters": live.clusters,
        "known_clusters": live.known_clusters,
        "local_cluster": live.local_cluster,
        "tres": sorted(live.tres),
        "groups": {name: sorted(users) for name, users in sorted(groups.members.items())},
        "group_failures": groups.failures,
        "group_warnings": groups.warnings,
        "group_search_failure": groups.search_failure,
        "groups_unlisted": groups.unlisted,
        "exports": {name: _adapter(Export).dump_python(export, mode="json") for name, export in groups.exports.items()},
        "associations": [[*key, at(values)] for key, values in state.associations.items()],
        "defaults": [[*who, account] for who, account in state.defaults.items()],
        "accounts": state.accounts,
        "users": {name: at(values) for name, values in state.users.items()},
        "coordinators": {account: sorted(users) for account, users in state.coordinators.items()},
        "qos": state.qos,
        "others": {part: {key: at(values) for key, values in it.items()} for part, it in state.others.items()},
        "misfiled": [[*key, path] for key, path in state.misfiled.items()],
        "spellings": state.spellings,
        "controllers": {
            cluster: _adapter(Controller).dump_python(replace(controller, associations={}, qos={}), mode="json")
            | {
                "associations": [[*key[1:], *enforced(copy)] for key, copy in controller.associations.items()],
                "qos": {name: enforced(copy) for name, copy in controller.qos.items()},
                "users_without_uid": sorted(controller.users_without_uid),
            }
            for cluster, controller in live.controllers.items()
        },
        "outages": live.outages,
        "without_controller": live.without_controller,
        "applied": applied_document(live.applied),
        "job_usage": {cluster: usage_document(usage) for cluster, usage in live.job_usage.items()},
    }
    document["values"] = [json.loads(text) for text in positions]
    lines = (f"{json.dumps(name)}: {json.dumps(part, separators=(',', ':'))}" for name, part in document.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def read_snapshot(path: Path) -> tuple[Live, Groups]:
    document = read_stored(path, "snapshot", FORMAT)
    try:
        return _live(document), Groups(
            {name: frozenset(map(sys.intern, users)) for name, users in document["groups"].items()},
            dict(document["group_failures"]),
            tuple(document["group_warnings"]),
            str(document.get("group_search_failure", "")),
            {name: _export(stored) for name, stored in document.get("exports", {}).items()},
            tuple(document.get("groups_unlisted", ())),
        )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise SyncError(f"{path} is a damaged snapshot ({type(error).__name__}: {error}); take a new one") from error


def _export(stored: object) -> Export:
    export: Export = _adapter(Export).validate_python(stored)
    if any(len(cells) != len(export.columns) for _, cells in export.rows):
        raise ValueError(f"a row of {export.file} has the wrong number of cells")
    if export.places and any(len(export.places.get(row, ())) <= len(export.columns) for row, _ in export.rows):
        raise ValueError(f"a row of {export.file} has the wrong number of places")
    return export


def _check(records: Iterable[Values], table: Mapping[str, Field]) -> None:
    for values in records:
        for name in values.keys() & table.keys():
            kind, value = table[name].kind, values[name]
            if isinstance(kind, Text) and isinstance(value, str):
                continue  # slurmrestd can store text that sacctmgr would have changed
            if kind.read(kind.show(value)) != value:
                raise ValueError(f"{name} is {value!r}")


def _live(document: dict[str, Any]) -> Live:
    table, name = [values_from(values) for values in document.pop("values")], sys.intern

    def enforced(limits: int, usage: int, raw_usage: float, share: float, *unknown: str) -> Enforced:
        return Enforced(table[limits], table[usage], raw_usage, share, unknown)

    state = State(
        {Key(name(c), name(a), name(u), name(p)): table[at] for c, a, u, p, at in document["associations"]},
        {(name(cluster), name(user)): name(account) for cluster, user, account in document.pop("defaults")},
        {name(account): values_from(values) for account, values in document.pop("accounts").items()},
        {name(user): table[at] for user, at in document.pop("users").items()},
        {account: frozenset(users) for account, users in document["coordinators"].items()},
        {qos: values_from(values) for qos, values in document["qos"].items()},
        {Key(*names): path for *names, path in document["misfiled"]},
        dict(document.get("spellings", {})),
        {part: {key: table[at] for key, at in it.items()} for part, it in document.get("others", {}).items()},
    )
    for kind in KINDS:
        _check(state.records(kind.record.part).values(), kind.record.table)
    _check((table[at] for at in {row[-1] for row in document.pop("associations")}), ASSOCIATION_FIELDS)
    controllers = {}
    for cluster, stored in document["controllers"].items():
        rows, qos = stored.pop("associations"), stored.pop("qos")
        controllers[cluster] = replace(
            _adapter(Controller).validate_python(stored),
            associations={Key(cluster, name(a), name(u), name(p)): enforced(*rest) for a, u, p, *rest in rows},
            qos={qos_name: enforced(*rest) for qos_name, rest in qos.items()},
        )
    return Live(
        datetime.fromisoformat(document["time"]),
        Release(
            *(
                tuple(map(int, document.get(key, document["slurm_version"])))
                for key in ("slurm_version", "sacctmgr_version")
            )
        ),
        tuple(document["clusters"]),
        tuple(document["known_clusters"]),
        frozenset(document["tres"]),
        state,
        controllers,
        dict(document["outages"]),
        tuple(document["without_controller"]),
        document["local_cluster"],
        _adapter(SlurmdbdConf).validate_python(document.get("slurmdbd", {})),
        parse_zone(document["timezone"]).key if document.get("timezone") else "",
        job_usage={cluster: usage_from(stored) for cluster, stored in document.get("job_usage", {}).items()},
        applied=applied_from(document["applied"]) if "applied" in document else Applied(),
    )
