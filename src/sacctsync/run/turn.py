"""The turn to move accounts, which one run of all hosts has at a time. Opposite moves at once tie the tree in a knot.

Hosts share only Slurm's database, so a run puts a ticket there and then looks for the tickets of others. A ticket is a
resource that belongs to no cluster: no controller hears of it, and it is no part of the accounts, users or QOS.
"""

import contextlib
import os
import re
import time
from datetime import UTC, datetime
from typing import NamedTuple

from sacctsync.authors.ours import CLOCK_SKEW
from sacctsync.errors import SlurmError, SyncError
from sacctsync.model.change import Subject
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State
from sacctsync.objects.licenses.record import TICKET_SERVER
from sacctsync.run.lock import Waiter, host_id
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database

_SERVER = f"server={TICKET_SERVER}"
_ROW = re.compile(r"^(turn-(\d{1,11})-(\w+)-\w+)\|(.*)$", re.MULTILINE)


class _Ticket(NamedTuple):
    name: str
    until: int  # Unix time
    host: str
    holder: str


def moved_accounts(plan: Plan) -> set[Subject]:
    return {change.subject for change in plan.changes if change.action == "modify" and "parent" in change.fields}


def _parents(state: State) -> dict[Key, str]:
    return {key: values["parent"] for key, values in state.associations.items() if "parent" in values}


class Turn:
    """Use it only under the host's lock."""

    def __init__(self, slurm: Slurm, holder: str) -> None:
        self._slurm = slurm
        self._holder = re.sub(r"[^\w (),.:-]", "?", holder, flags=re.ASCII)  # sacctmgr cannot take quotes
        self._ticket: _Ticket | None = None

    def take_for(self, live: Live) -> bool:
        """Take the turn, unless we have it. Returns whether the tree is still the one that `live` shows."""
        if self._ticket:
            return True
        self._take()
        return _parents(database.read_state(self._slurm, live.release)) == _parents(live.state)

    def _take(self) -> None:
        waiter = Waiter("the turn to move accounts", self._slurm.timeout, pause=1)
        while True:
            rivals = self._clear_abandoned()
            if not rivals:
                self._ticket = self._add(self._slurm.timeout)
                rivals = [ticket for ticket in self._read() if ticket.name != self._ticket.name]
                if not rivals:
                    return
                self.give_back()
            lapses = datetime.fromtimestamp(rivals[0].until, UTC) + CLOCK_SKEW
            waiter.wait_for(f"{rivals[0].holder}, whose ticket lapses at {lapses:%H:%M:%S} UTC,")

    def extend(self, seconds: float) -> None:
        """Before a write that may take so long: if we have the turn, keep it until then."""
        old = self._ticket
        if old is None or time.time() + seconds < old.until:
            return
        self._ticket = self._add(seconds)
        # Whoever clears the old ticket after this reading will see the new one.
        if old.name not in {ticket.name for ticket in self._read()}:
            raise SyncError("this run stood still for so long that another took its turn to move accounts")
        self._delete(old)

    def give_back(self) -> None:
        if self._ticket:
            with contextlib.suppress(SlurmError):  # then it lapses, like that of a killed run
                self._delete(self._ticket)
            self._ticket = None

    def _clear_abandoned(self) -> list[_Ticket]:
        """Returns the other tickets. We hold this host's lock, so a run that left one from here has ended."""
        in_use = []
        for ticket in self._read():
            if ticket.host == host_id() or ticket.until + CLOCK_SKEW.total_seconds() < time.time():
                self._delete(ticket)
            else:
                in_use.append(ticket)
        return in_use

    def _add(self, seconds: float) -> _Ticket:
        until, host = int(time.time() + seconds + self._slurm.timeout) + 1, host_id()
        # Slurm tells names apart by their first 42 characters.
        ticket = _Ticket(f"turn-{until}-{host}-{os.urandom(4).hex()}", until, host, self._holder)
        details = "count=1", "type=license", f"description={ticket.holder}"
        output = self._slurm.run("sacctmgr", "--immediate", "add", "resource", f"name={ticket.name}", _SERVER, *details)
        if ticket.name not in {stored.name for stored in self._read()}:
            raise SlurmError(f"sacctmgr failed to add the ticket for moving accounts: {output.complaint}")
        return ticket

    def _delete(self, ticket: _Ticket) -> None:
        self._slurm.run("sacctmgr", "--immediate", "delete", "resource", "where", f"name={ticket.name}", _SERVER)

    def _read(self) -> list[_Ticket]:
        listed = database.show(self._slurm, "resource", "name,description", _SERVER)
        return [_Ticket(name, int(until), host, holder) for name, until, host, holder in _ROW.findall(listed)]
