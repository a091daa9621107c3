"""A plan for programs."""

from typing import Any

from sacctsync.model.change import ACTIONS, Change, HandEdit
from sacctsync.model.plan import Impact, Plan, Waiting
from sacctsync.model.state import Key

FORMAT = 1


def plan_document(plan: Plan) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "kind": "plan",
        "clusters": plan.clusters,
        "summary": {action: plan.count(action) for action in ACTIONS},
        "changes": [_in_plan(change, plan) for change in plan.changes],
        "deferred": [waiting_document(item) for item in plan.deferred],
        "held": [waiting_document(item) for item in plan.held],
        "impact": [_impact_document(impact) for impact in plan.impact],
        "warnings": list(map(str, plan.warnings)),
        "left_in_place": plan.unpruned_counts,
        "left": [change_document(item.change) | {"prune": item.word} for item in plan.unpruned],
        "allow_removals_needed": plan.allowance_needed,
    }


def change_document(change: Change) -> dict[str, Any]:
    names = change.names
    return {
        "cluster": names.cluster or None,
        "action": change.action,
        "kind": change.subject.kind,
        **{label: getattr(names, label) or None for label in ("account", "user", "partition", "qos")},
        **({"name": names.name} if names.name else {}),
        "fields": {name: {"from": old, "to": new} for name, (old, new) in change.fields.items()},
        "why": change.why,
        **({"undoes": list(map(_hand_edit_document, change.hand_edits))} if change.hand_edits else {}),
    }


def _hand_edit_document(edit: HandEdit) -> dict[str, Any]:
    return {"who": edit.who, "time": edit.time, "deed": edit.deed, "fields": edit.fields, "unless": edit.unless or None}


def _in_plan(change: Change, plan: Plan) -> dict[str, Any]:
    document, key = change_document(change), change.subject
    if change.action == "add" and isinstance(key, Key) and key.user:
        document["default"] = plan.after.defaults.get((key.cluster, key.user)) == key.account
    return document


def waiting_document(item: Waiting) -> dict[str, Any]:
    since = item.since.isoformat() if item.since else None
    return change_document(item.change) | {"code": item.code, "cause": item.cause, "blocked_since": since}


def _impact_document(impact: Impact) -> dict[str, Any]:
    old, new = (share._asdict() if share else None for share in impact.shares)
    return {
        "code": impact.code,
        "message": impact.message,
        **{name: value or None for name, value in impact.key._asdict().items()},
        "qos": impact.qos or None,
        "field": impact.field or None,
        "tres": impact.tres or None,
        "limit": impact.limit,
        "used": impact.used,
        "jobs": impact.jobs,
        "share": {"from": old, "to": new} if old or new else None,
    }
