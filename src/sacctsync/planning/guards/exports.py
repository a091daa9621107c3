"""Guards the members of accounts that are generated from an export, which can be cut short and still be read."""

from sacctsync.model.plan import Code, Obstacle
from sacctsync.model.state import Key
from sacctsync.planning.guards.case import Case, Holds


def in_a_faulty_row(case: Case) -> Holds:
    """Someone may seem to have left only because the account of their row cannot be told."""
    held = Holds()
    for key in case.removals:
        if not key.user or key.user in case.excluded:
            continue
        if cause := case.site.generated.doubt_about_leaver(key.account, key.user):
            held[key] = Obstacle(Code.SOURCE_UNREADABLE, cause)
    return held


def grace_of(case: Case, key: Key) -> int:
    """Each member may have a row, so a cut at the end of a line can make leavers. They wait as an account would."""
    guards, maker = case.site.settings.guards, case.site.generated.maker_of(key.account)
    if maker and maker.takes_members_from_rows and key.user not in case.excluded:
        return max(guards.grace, guards.generated_grace)
    return guards.grace
