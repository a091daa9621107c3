"""Guards the members of accounts that are generated from an export, which can be cut short and still be read."""

from sacctsync.model.state import Key
from sacctsync.planning.guards.case import Case


def grace_of(case: Case, key: Key) -> int:
    """Each member may have a row, so a cut at the end of a line can make leavers. They wait as an account would."""
    guards, maker = case.site.settings.guards, case.site.generated.maker_of(key.account)
    if maker and maker.takes_members_from_rows and key.user not in case.excluded:
        return max(guards.grace, guards.generated_grace)
    return guards.grace
