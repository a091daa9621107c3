"""Why a change is made. Code asks for a cause's kind, and only people read its sentence."""

from enum import Enum
from typing import NamedTuple

from sacctsync.errors import Place


class Why(Enum):
    STATED = "{detail}"  # a place in the files, a rule, or the words of a stored change
    UNDECLARED = "not in the files"
    PRUNED_VALUE = "not in the files, and prune has values"
    LINE_DELETED = "its line has left the files"
    WITH_USER = "goes with its user"  # Slurm deletes it unasked
    INTERRUPTED = "left by an interrupted run"
    COMMENT_LOST = "its comment was overwritten, so what sacctsync keeps there is put back"
    CLOSED = "closed{by}: {detail}"
    REOPENED = "reopened{by}"
    BLOCKED = "blocked: {detail}"
    UNBLOCKED = "wanted again, so unblocked: {detail}"
    HOLD_OVER = "the hold is over"
    NOW_GENERATED = "now {detail}"
    NO_LONGER_GENERATED = "no longer generated"
    DELEGATED = "delegated to its coordinators"
    UNDELEGATED = "no longer delegated"
    DECLARED = "marked as coming from the files, since its account is delegated"
    LEAVING = "marked to leave with its member"
    UNMARKED = "its mark for a delegated account is no longer needed"
    TEMPORARY_OVER = "its temporary value has ended"
    ALLOCATION = "the allocation{at} {detail}"
    ALLOCATION_GONE = "its allocation has left the files"
    HOURS_AGAIN = "its allocation is no longer used up"
    ROUTINE = "a routine correction for its allocation"  # no news to anyone
    FREE_QOS = "its jobs are to start in accounts whose allocation is used up"
    DEAR_QOS = "a job of the dearest QOS must fit into what its allocation has left"
    PAST_THE_CAP = "the cap that allocations put on the jobs of a dearer QOS is not meant for its jobs"
    NOT_NEEDED = "no allocation needs that any more"


class Cause(NamedTuple):
    why: Why
    detail: str = ""
    place: Place | None = None

    def __str__(self) -> str:
        if self.why is Why.STATED:
            return self.detail
        words: str = self.why.value
        if self.place is None:
            return words.format(detail=self.detail, by="", at="")
        place = str(self.place)
        return words.format(detail=self.detail, by=f" by {place}", at=f" at {place}")


Causes = tuple[Cause, ...]


def told(causes: Causes) -> str:
    return "; ".join(dict.fromkeys(map(str, causes)))


def because(why: Why, detail: str = "", place: Place | None = None) -> Causes:
    return (Cause(why, detail, place),)


def stated(detail: object) -> Causes:
    return because(Why.STATED, str(detail))
