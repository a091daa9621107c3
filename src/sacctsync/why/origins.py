"""What the files and the marks say about a limit: who set it, and when a date will lift it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice

from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import Declarations, Declared, values_of
from sacctsync.config.site import Site
from sacctsync.config.timing import reason_of
from sacctsync.impact.limits import Holder, Limit, measures
from sacctsync.model.fields import LIMITS
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import CLOSINGS, FOR_ALLOCATIONS, Kind, Slot
from sacctsync.model.state import Key, Values
from sacctsync.model.stops import OF_EVERY_JOB, is_closed
from sacctsync.planning.unmarked import with_allocation
from sacctsync.why.answer import Clearing, Origin
from sacctsync.why.in_force import InForce
from sacctsync.why.words import holder_name, moment, number

_STOPS = {("grpjobs", ""), ("grptres", "node"), ("grpsubmitjobs", "")}  # at 0, each stops all below its holder
_MOST_DATES = 20  # each one resolves the files again


class Origins:
    def __init__(self, site: Site | None, limits: InForce) -> None:
        self._limits, live = limits, limits.view.live
        self._decoded = live.decoded
        self.site = site and site.at(live.time, live.timezone)
        self.now = self.local(live.time)

    def local(self, time: datetime) -> datetime:
        return time.astimezone(self.site.now.zone if self.site else None)

    def of(self, limit: Limit, key: Key, factor: float = 1) -> Origin:
        """`key` is the association that the limit binds, and `factor` its QOS's limitfactor."""
        if isinstance(limit.holder, str):
            return self._of_value(limit, _amount(self._stored(limit.holder), limit))
        if self.closes(limit):
            return self.closing(limit.holder)
        if self.is_block(limit):
            return Origin("sacctsync", "blocked by sacctsync until its removal")
        if self.is_steered(limit):
            place = allocation.place if (allocation := self.allocation(limit.holder)) else None
            return Origin("allocation", f"the allocation at {place}" if place else "its allocation", place)
        if "records" in self._limits.view.hidden:
            return Origin("unknown")
        enforced = _amount(self._limits.of(limit.holder if LIMITS[limit.field].per == "group" else key), limit)
        if enforced != (stored := _amount(self._stored(limit.holder), limit)):
            return Origin("controller", f"only in the controller: the database has {_shown(limit, stored)}")
        origin = self._of_value(limit, stored)
        if factor != 1 and LIMITS[limit.field].scaled:
            scaled = f"{_shown(limit, stored)} times the QOS's limitfactor of {factor:g}"
            return origin._replace(text=", ".join(filter(None, [origin.text, scaled])))
        return origin

    def _of_value(self, limit: Limit, stored: int | None) -> Origin:
        if self.site is None:
            return Origin("unknown")
        item = self._declared(self.site, limit.holder).get(limit.field)
        wanted = _declared_amount(item, limit)
        if item and wanted == stored:
            return Origin("file", str(item), item.place) if item.place else Origin("rule", f"rule: {item}")
        if item and item.place and (wanted is not None or not limit.tres):
            says = f"{item.place} has {_shown(limit, wanted)}"
            return Origin("hand", f"set by hand, or the files are not applied yet: {says}", item.place)
        if isinstance(limit.holder, Key) and self._decoded.has(limit.holder.of_account, Kind.ORPHANED):
            return Origin("sacctsync", "from when the account was generated")
        return Origin("hand", "set by hand")

    def _stored(self, holder: Holder) -> Values:
        state = self._limits.state
        return state.qos.get(holder, {}) if isinstance(holder, str) else state.associations.get(holder, {})

    def _declared(self, site: Site, holder: Holder) -> Declarations:
        if isinstance(holder, str):
            return site.qos.get(holder, {})
        if not (account := site.tree(holder.cluster).get(holder.account)):
            return {}
        return account.rows_of(holder.user).get(holder.partition, {}) if holder.user else account.fields

    def closes(self, limit: Limit) -> bool:
        return _is_stop(limit) and is_closed(self._limits.of(limit.holder)) and not self.is_block(limit)

    def is_block(self, limit: Limit) -> bool:
        holder = limit.holder
        if isinstance(holder, str) or self._decoded.has(holder, *CLOSINGS, Kind.ORPHANED):
            return False
        return self._decoded[holder].owner(Slot(limit.field, limit.tres)) == Kind.BLOCKED

    def closing(self, holder: Key) -> Origin:
        if self.site and (item := self._closed(self.site, holder)):
            return Origin("file", f"{item.value} ({item.place})", item.place)
        if self.site and not holder.user and (name := self.site.successors(holder.cluster).get(holder.account)):
            place = self.site.accounts[name].place("renamed_from")
            return Origin("file", f"it is now {name} ({place})", place)
        if self._decoded.has(holder, Kind.ORPHANED):
            return Origin("sacctsync", "the group or the row that it was generated from has gone")
        if time := self._decoded.since(holder, Kind.CLOSED) or self._decoded.since(holder, Kind.SUSPENDED):
            since = f"sacctsync closed it on {moment(self.local(time))}"
            return Origin("sacctsync", since + (", and the next apply reopens it" if self._is_wanted(holder) else ""))
        return Origin("hand" if self.site else "unknown", "its limits allow no job")

    def _is_wanted(self, holder: Key) -> bool:
        return self.site is not None and not holder.user and holder.account in self.site.tree(holder.cluster)

    def _closed(self, site: Site, holder: Key) -> Declared | None:
        if (user := site.users.get(holder.user)) and user.closed:
            return Declared(reason_of(user.closed), user.place("closed"))
        item = self._declared(site, holder).get("closed")
        return item if item and item.value else None

    def opening(self, holder: Key) -> Clearing | None:
        if not (self.site and self._closed(self.site, holder)):
            return None
        time = next((time for time, site in self._later(holder) if not self._closed(site, holder)), None)
        return Clearing("date", f"it opens on {moment(time)}", time) if time else None

    def allocation(self, holder: Holder) -> Allocation | None:
        if self.site is None or isinstance(holder, str):
            return None
        if account := self.site.tree(holder.cluster).get(holder.account):
            return account.allocation_of(holder.user) if holder.user else account.allocation
        return None

    def used_up(self, limit: Limit) -> list[str]:
        """The TRES for which an allocation has set this limit, as far as its mark tells."""
        if isinstance(limit.holder, str) or limit.field in {"grptresmins", "maxtresmins"}:
            return []
        overlay = self._decoded.overlay(limit.holder, Kind.ALLOCATION)
        posted = overlay.posting.left if overlay and overlay.posting else {}
        spent = [tres for tres, left in posted.items() if left is not None and left < 1]
        return [tres for tres in spent if tres in {limit.tres, MONEY, *OF_EVERY_JOB}] or spent

    def is_steered(self, limit: Limit) -> bool:
        """Whether sacctsync has set the limit for an allocation. The marks tell, or on Slurm 22.05 the files."""
        holder, live = limit.holder, self._limits.view.live
        if isinstance(holder, str):
            return False
        layered, allocation = self._decoded[holder], self.allocation(holder)
        if self.site and allocation and not live.has_comments:
            layered = with_allocation(holder, layered, allocation, values_of(self._declared(self.site, holder)), live)
        return layered.owner(Slot(limit.field, limit.tres)) in FOR_ALLOCATIONS

    def raising(self, limit: Limit, needed: float) -> Clearing | None:
        """The first date on which the files give the limit enough room."""
        present = self._declared(self.site, limit.holder).get(limit.field) if self.site else None
        if _declared_amount(present, limit) != limit.amount:
            return None
        for time, site in self._later(limit.holder):
            item = self._declared(site, limit.holder).get(limit.field)
            amount = _declared_amount(item, limit)
            if amount is None or (amount <= needed if LIMITS[limit.field].is_floor else amount >= needed):
                change = "lift it" if amount is None else f"make it {number(limit, amount)}"
                return Clearing("date", f"the files {change} on {moment(time)}", time)
        return None

    def _later(self, holder: Holder) -> Iterator[tuple[datetime, Site]]:
        """The files at each of the holder's coming dates."""
        if not (site := self.site):
            return
        name = holder_name(holder) if isinstance(holder, str) else holder.account
        times = {due.time for due in site.due if due.time > self.now and f" {name} " in f" {due.subject} "}
        for time in islice(sorted(times), _MOST_DATES):
            yield self.local(time), site.at(time)


def _is_stop(limit: Limit) -> bool:
    return not limit.amount and (limit.field, limit.tres) in _STOPS and isinstance(limit.holder, Key)


def _amount(values: Mapping[str, object], limit: Limit) -> int | None:
    return measures(values, (limit.field,)).get((limit.field, limit.tres))


def _declared_amount(item: Declared | None, limit: Limit) -> int | None:
    return _amount({limit.field: item.value}, limit) if item else None


def _shown(limit: Limit, amount: int | None) -> str:
    return "no limit" if amount is None else number(limit, amount)
