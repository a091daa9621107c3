"""Makes an allocation from what the files say, and finds what is wrong with that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from math import inf

from sacctsync.config import records
from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import Declarations, declared
from sacctsync.config.grant import MONTHS, Dates, Extra, Grant
from sacctsync.errors import Place, Problem
from sacctsync.model.fields import On
from sacctsync.model.money import is_granted

_Faults = Iterator[tuple[Place, str]]
_OF_ONE_GRANT = ("every", "carry_over", "reason")


def resolve_allocation(
    record: records.Allocation,
    place: Place,
    layers: Sequence[records.Dated],
    zone: tzinfo | None,
    problems: list[Problem],
) -> Allocation | None:
    """`layers` are what has the allocation, such as an account and its override. Their dates are the defaults."""
    written: list[records.Grant] = [*record.grants]
    if record.has_amounts or not written:
        written.insert(0, record)
    else:
        layers = [*layers, record]
    grants, faults = [], list[tuple[Place, str]]()
    for item in written:
        grants.append(_grant(item, layers, zone, is_alone=not record.grants))
        faults += _faults(grants[-1], item, record)
    if written[0] is not record:
        faults += [(record.place(key), f"{key} belongs to a grant") for key in _OF_ONE_GRANT if key in record.written]
    if not faults and record.extra:
        grants = _with_extras(grants, record.extra, zone)
        faults += _extra_faults(grants, written, record.extra, zone)
    if faults:
        problems += [Problem(where, f"allocation: {message}") for where, message in faults]
        return None
    allocation = Allocation(tuple(grants), record.warn, record.used_up == "stop", record.pooled, "", place)
    if not isinstance(instead := record.used_up, str):
        values = declared(instead.set, On.ASSOCIATION, problems)
        return replace(allocation, reduced_values=values, fallback_qos=instead.fallback_qos)
    return allocation


def _grant(item: records.Grant, layers: Sequence[records.Dated], zone: tzinfo | None, *, is_alone: bool) -> Grant:
    first, last = item.span
    lasts = not (item.every or last)
    for layer in reversed(layers):
        its_first, its_last = layer.span
        first, last = first or its_first, last or its_last
    amounts = item.amounts
    if is_alone and inf in amounts.values():  # no other grant can bind what this one leaves unlimited
        amounts = {tres: amount for tres, amount in amounts.items() if amount != inf}
    dates = Dates(MONTHS[item.every] if item.every else 0, first, last, zone)
    return Grant(amounts, dates, item.carry_over, (), item.reason, lasts, item.written.place, item.written.places)


def _faults(grant: Grant, item: records.Grant, record: records.Allocation) -> _Faults:
    dates = grant.dates
    for tres, amount in grant.amounts.items():
        if amount < 0:
            yield item.place(tres), f"{tres} is negative, which only an extra may be"
    if "energy" in grant.amounts:
        yield item.place("energy"), "Slurm does not count energy by the minute, so it cannot be granted"
    if not item.has_amounts:
        yield item.place(), "it grants nothing; add an amount such as cpu: 1000h"
    if not (dates.months or dates.first):
        yield item.place(), "say from when use counts: add 'from', or 'every: year'"
    if grant.carry_over and not dates.months:
        yield item.place("carry_over"), "carry_over needs a next period: add 'every'"
    # One of several may well lie outside its account's dates, such as a template's grant for an earlier year.
    has_to_hold = not record.grants or all(item.span)
    if has_to_hold and dates.start and dates.end and dates.end <= dates.start:
        yield item.place("until" if item.span[1] else "from"), f"until, {dates.last}, is before from, {dates.first}"


def _with_extras(grants: Sequence[Grant], extras: Sequence[records.Extra], zone: tzinfo | None) -> list[Grant]:
    shares: list[list[Extra]] = [[] for _ in grants]
    for extra in extras:
        if not extra.date:
            continue
        time, amounts = extra.date.start(zone), dict[int, dict[str, float]]()
        for tres, amount in extra.amounts.items():
            amounts.setdefault(_taker(grants, tres, time), {})[tres] = amount
        for position, share in amounts.items():
            shares[position].append(Extra(time, share, extra.reason, extra.place("date")))
    return [grant._replace(extras=tuple(share)) for grant, share in zip(grants, shares, strict=True)]


def _taker(grants: Sequence[Grant], tres: str, time: datetime) -> int:
    """The position of the grant that an extra adds to: the one that would be charged first on its date."""
    having = [position for position, grant in enumerate(grants) if tres in grant.amounts]
    turns = [(grants[at].turn(period), at) for at in having if (period := grants[at].dates.period(time))]
    if turns:
        return min(turns)[1]
    return having[0] if having else 0


def _extra_faults(
    grants: Sequence[Grant], written: Sequence[records.Grant], extras: Sequence[records.Extra], zone: tzinfo | None
) -> _Faults:
    for extra in extras:
        if all(_is_before_its_own_start(extra, item, zone) for item in written):
            yield extra.place("date"), f"the extra of {extra.date} is outside every period"
        if not any(map(is_granted, extra.written)):
            yield extra.place(), "an extra needs an amount such as cpu: 500h"
        for tres in extra.amounts:
            if not any(tres in item.written for item in written):
                yield extra.place(tres), f"the extra has {tres}, which the allocation does not grant"
            elif extra.date and _is_overtaken(grants, tres, extra.date.start(zone)):
                yield extra.place(tres), f"the extras take away more {tres} than the period has"


def _is_overtaken(grants: Sequence[Grant], tres: str, time: datetime) -> bool:
    grant = grants[_taker(grants, tres, time)]
    period = grant.dates.period(time)
    return period is not None and tres in grant.amounts and grant.granted(tres, period) < 0


def _is_before_its_own_start(extra: records.Extra, item: records.Grant, zone: tzinfo | None) -> bool:
    """A typo. Any other extra outside the periods only gets a warning, since ends and exported dates move."""
    first, written = item.span[0], item.place("from")
    if not (first and extra.date) or written.column or written.file != extra.place("date").file:
        return False
    return extra.date.start(zone) < first.start(zone)


def rival_limits(allocation: Allocation, layers: Sequence[records.Closable], fields: Declarations) -> Iterator[Problem]:
    """An allocation owns the grptresmins of its TRES, so the account must not declare one, not even for a while."""
    temporary = next((layer.temporary for layer in reversed(layers) if "temporary" in layer.model_fields_set), [])
    quotas = [(fields["grptresmins"].value, fields["grptresmins"].place)] if "grptresmins" in fields else []
    quotas += [(getattr(item, "grptresmins", None), item.place("grptresmins")) for item in temporary]
    for amounts, place in quotas:
        for tres in sorted(set(allocation.tres) & (amounts or {}).keys()):
            message = f"grptresmins: the allocation at {allocation.place} covers {tres}; remove it here"
            yield Problem(place or allocation.place or Place(""), message)
