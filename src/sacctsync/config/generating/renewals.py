"""Several rows for one account, as after a renewal. Each is a grant, and the one in force says the rest."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from math import inf
from typing import NamedTuple

from sacctsync.config import records
from sacctsync.config.dates import When
from sacctsync.config.document import Map, Seq
from sacctsync.config.generating.filling import Use
from sacctsync.config.generating.generator import ROW, Generator
from sacctsync.config.generating.sources import Item
from sacctsync.config.templates import has_amounts, without
from sacctsync.config.timing import Now
from sacctsync.model.money import is_granted

_DATES = ("from", "until")


class Term(NamedTuple):
    """Rows that differ in their members alone, with the account that they would make by themselves."""

    items: Sequence[Item]
    node: Map
    record: records.Account

    @property
    def span(self) -> tuple[When | None, When | None]:
        """The dates that the row gives its allocation, or else those of the account."""
        allocations = filter(None, (layer.allocation for layer in (self.record, *self.record.overrides.values())))
        grants = [grant for allocation in allocations for grant in (allocation, *allocation.grants)]
        first = last = None
        for dated in (*(grant for grant in grants if _has_cells(grant.written)), self.record):
            first, last = first or dated.span[0], last or dated.span[1]
        return first, last

    def start(self, zone: tzinfo | None) -> float:
        first, _ = self.span
        return first.start(zone).timestamp() if first else -inf

    def end(self, zone: tzinfo | None) -> float:
        _, last = self.span
        return last.end(zone).timestamp() if last else inf


def alike(generator: Generator, items: Sequence[Item]) -> list[Sequence[Item]]:
    """The items in groups that differ in their members alone. Only an export can have more than one."""
    if len(items) == 1 or generator.kind != ROW:
        return [items]
    columns = {use.placeholder for use in generator.uses if use.key and not use.names_members}
    groups: dict[tuple[str, ...], list[Item]] = {}
    for item in items:
        groups.setdefault(tuple(item.row[column].text.lower() for column in columns), []).append(item)
    return [*groups.values()]


def uses_beside_grants(generator: Generator, term: Term) -> list[Use]:
    """Those in which rows that start together must agree, since neither could be said to be the one in force."""
    has_allocation = any(layer.allocation for layer in (term.record, *term.record.overrides.values()))
    return [
        use
        for use in generator.uses
        if "allocation" not in use.keys and use.keys != ("from",) and not (has_allocation and use.keys == ("until",))
    ]


def in_force(terms: Sequence[Term], now: Now) -> list[Term]:
    """The one that has started last comes first. If none is in force, the last that was, or else the first to be."""
    time = now.time.timestamp()
    ordered = sorted(terms, key=lambda term: term.start(now.zone), reverse=True)
    started = [term for term in ordered if term.start(now.zone) <= time]
    if not started:
        return ordered[-1:]
    return [term for term in started if time < term.end(now.zone)] or [max(started, key=lambda it: it.end(now.zone))]


def turns(terms: Sequence[Term], zone: tzinfo | None) -> Iterator[datetime]:
    """The moments at which other rows come into force."""
    for term in terms:
        first, last = term.span
        if first:
            yield first.start(zone)
        if last:
            yield last.end(zone)


def renewed(node: Map, present: Term, terms: Sequence[Term], zone: tzinfo | None) -> Map:
    """The account of the `present` row, with the grants of all, and open for as long as one row follows another."""
    result = _with_all_grants(node, [term.node for term in terms])
    for cluster in present.record.overrides:
        result[cluster] = _with_all_grants(node[cluster], [_override(term.node, cluster) for term in terms])
    for key, source in zip(_DATES, _unbroken(present, terms, zone), strict=True):
        result = without(result, key)
        if source.node.get(key):
            result.set(key, source.node[key], source.node.places[key])
    return result


def _unbroken(present: Term, terms: Sequence[Term], zone: tzinfo | None) -> tuple[Term, Term]:
    """The first to start and the last to end, of the rows that join this one without a gap."""
    first = last = present
    for term in sorted(terms, key=lambda it: it.start(zone)):
        if term.start(zone) <= last.end(zone) < term.end(zone):
            last = term
    for term in sorted(terms, key=lambda it: it.end(zone), reverse=True):
        if term.start(zone) < first.start(zone) <= term.end(zone):
            first = term
    return first, last


def _override(account: Map, cluster: str) -> Map:
    """With the account's dates where it has none of its own."""
    own = account.get(cluster)
    return _dated(own if isinstance(own, Map) else Map(account.place), account)


def _with_all_grants(layer: Map, of_rows: Sequence[Map]) -> Map:
    result, own = without(layer), layer.get("allocation")
    if not isinstance(own, Map):
        return result
    grants, extras = Seq(), Seq()
    for row in of_rows:
        written = row.get("allocation") or Map(row.place)
        for grant in _grants_of(written):
            # A grant that is the same for every row, and has its own start, is given once.
            is_of_the_row = _has_cells(grant) or not grant.get("from")
            _add_once(grants, _dated(grant, row) if is_of_the_row else grant)
        for extra in written.get("extra") or ():
            _add_once(extras, extra)
    allocation = without(own, *filter(is_granted, own), *records.Grant.keys())
    allocation.set("grants", grants, own.place)
    allocation.set("extra", extras, own.place)
    result["allocation"] = allocation
    return result


def _grants_of(allocation: Map) -> Iterator[Map]:
    listed = [grant for grant in allocation.get("grants") or () if isinstance(grant, Map)]
    if has_amounts(allocation):
        yield without(allocation, *(records.Allocation.keys() - records.Grant.keys()))
        yield from listed
    else:
        yield from (_dated(grant, allocation) for grant in listed)


def _dated(node: Map, defaults: Map) -> Map:
    result = without(node)
    for key in _DATES:
        if not node.get(key) and defaults.get(key):
            result.set(key, defaults[key], defaults.places[key])
    return result


def _add_once(items: Seq, item: Map) -> None:
    if item not in items:
        items.append(item)
        items.places.append(item.place)


def _has_cells(node: Map) -> bool:
    return any(place.column for key, place in node.places.items() if key not in {"grants", "extra"})
