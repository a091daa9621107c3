"""A status for programs."""

import json
from dataclasses import fields
from datetime import date
from typing import Any

from sacctsync.status.report import Status


def status_json(status: Status) -> str:
    return json.dumps({"format": 1, **_plain(status)}, default=_plain, indent=2)


def _plain(thing: Any) -> Any:
    if isinstance(thing, date):
        return thing.isoformat()
    return {field.name: getattr(thing, field.name) for field in fields(thing)}
