"""Closes and reopens associations. A closed one starts no job, and keeps its id, its usage and its limits."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Code, Held, Notice, Part, Prune, Unpruned
from sacctsync.model.state import Key, State, Values
from sacctsync.planning import stopping
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.overlay import Layer, overlay
from sacctsync.planning.wanted import Closing, Wanted
from sacctsync.quirks.table import Quirk

_MARKS = (Purpose.CLOSED, Purpose.SUSPENDED)
_DELETED_LINE = Closing(False, None, Purpose.CLOSED)


def with_closings(earlier: Part, wanted: Wanted, live: Live, orphans: Mapping[Key, Closing]) -> Part:
    """For the wanted associations, from which `earlier` takes every mark, and for accounts no longer generated."""
    marked = (key for key, values in live.state.associations.items() if "comment" in values and _closing_mark(values))
    closings = {key: _DELETED_LINE for key in marked if key in wanted.sources} | dict(wanted.closed)
    return _with_layers(earlier, {**closings, **orphans}, wanted, live)


def with_suspensions(earlier: Part, site: Site, wanted: Wanted, live: Live) -> Part:
    """For the associations that the files do not want, but that stay. Only their user's suspension changes them."""
    closings, notices, removed = {}, [], {change.subject for change in earlier.changes if change.action == "remove"}
    for key in [key for key in live.state.associations if key not in wanted.sources]:
        values = live.state.associations[key]
        closing = wanted.suspended.get(key.user) or (marks.find(values, Purpose.SUSPENDED) and _DELETED_LINE)
        if not closing or key in removed or key.cluster not in wanted.clusters:
            continue
        if is_ignored(site, key):
            notices += [Notice(f"{key.user} is closed, but the ignored {key} on {key.cluster} is not")] * bool(
                closing.reason
            )
        elif bool(closing.reason) != bool(marks.find(values, Purpose.SUSPENDED)):
            closings[key] = closing
    return _with_layers(earlier, closings, wanted, live) + Part(warnings=tuple(notices))


def shut_members(state: State, keys: Iterable[Key]) -> set[Key]:
    """Those that are closed, or in a closed account. `keys` holds every association that may be closed itself."""
    closed = {key for key in keys if stopping.is_closed(state.associations.get(key, {}))}
    every = [key for key in state.associations if not key.user] if any(not key.user for key in closed) else []
    accounts = {key[:2] for key in every if not closed.isdisjoint(state.lineage(key))}
    return closed | {key for key in (state.associations if accounts else ()) if key[:2] in accounts}


def _closing_mark(values: Values) -> marks.Mark | None:
    return marks.find(values, Purpose.CLOSED) or marks.find(values, Purpose.SUSPENDED)


def _with_layers(earlier: Part, closings: Mapping[Key, Closing], wanted: Wanted, live: Live) -> Part:
    if not closings:
        return earlier
    state, can_mark = carry_out(live.state, earlier.changes), Quirk.COMMENTS.applies(live.release)
    reach = stopping.qos_within_reach({key for key, closing in closings.items() if closing.reason}, state, live)
    layers, held = {}, []
    for key, closing in closings.items():
        own, have = state.associations[key], live.state.associations.get(key, {})
        mark, declared = _closing_mark(have), wanted.state.associations.get(key, {})
        was_closed = bool(mark) if can_mark else stopping.is_closed(have)
        if not closing.reason:
            if was_closed:
                opened = marks.without(own, Purpose.SUSPENDED) if can_mark else _without_zeros(own, declared)
                layers[key] = Layer(opened, f"reopened by {closing.place}" if closing.place else "reopened")
            continue
        why = f"closed by {closing.place}: {closing.reason}" if closing.place else f"closed: {closing.reason}"
        stop = stopping.no_starting(own, state, reach[key])
        limits = {**stopping.NO_SUBMITTING, **(stop or {"grpjobs": 0})}
        asked = Change("modify", key, {"closed": (None, "true")}, why)
        if cause := stopping.why_unstoppable(key, stop, reach[key], live):
            held.append(Held(asked, Code.UNSTOPPABLE, f"its jobs can still start: {cause}"))
        if can_mark:
            values = marks.add(own, closing.purpose, limits, mark.since if mark else live.time)
            is_news = not mark or any(have.get(name) != value for name, value in limits.items())
            layers[key] = Layer(values, why if is_news else "")
        elif lost := _overwritten(own, limits, declared):
            cause = f"this Slurm has no comment in which to keep its {lost} meanwhile; declare that value first"
            held.append(Held(asked, Code.NO_MARK, cause))
        else:
            layers[key] = Layer({**own, **limits}, "" if was_closed else why)
    result = overlay(earlier, live.state, layers) + Part(held=tuple(held))
    return result if can_mark else replace(result, left=tuple(_left_besides_closings(result.left, layers.keys())))


def _overwritten(own: Values, limits: Values, declared: Values) -> str:
    """An undeclared value that the closing would replace."""
    amounts = {name: own.get(name, {}).get("node") if name == "grptres" else own.get(name) for name in limits}
    return next((name for name, amount in amounts.items() if amount and name not in declared), "")


def _without_zeros(own: Values, declared: Values) -> Values:
    """Reopens where there is no mark. The declared values are back already."""
    tres = {name: amount for name, amount in own.get("grptres", {}).items() if (name, amount) != ("node", 0)}
    opened = {"grpsubmitjobs": own.get("grpsubmitjobs") or None, "grpjobs": own.get("grpjobs") or None}
    return {
        **own,
        **{name: value for name, value in {**opened, "grptres": tres or None}.items() if name not in declared},
    }


def _left_besides_closings(left: Iterable[Unpruned], ours: Set[Key]) -> Iterator[Unpruned]:
    """Without a mark, the limits that close an association look like anyone's."""
    for item in left:
        if item.word != Prune.VALUES or item.change.subject not in ours:
            yield item
        elif fields := {name: pair for name, pair in item.change.fields.items() if pair[0] not in (0, {"node": 0})}:
            yield item._replace(change=item.change._replace(fields=fields))
