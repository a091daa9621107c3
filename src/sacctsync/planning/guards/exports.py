"""Guards the members of accounts that are generated from an export, which can be cut short and still be read."""

from sacctsync.model.plan import Cause, Code
from sacctsync.model.state import Key
from sacctsync.planning.guards.case import Case, Holds


def unfinished_export(case: Case) -> Holds:
    generated = case.site.generated
    return {
        key: Cause(Code.SOURCE_UNREADABLE, generated.unfinished[maker])
        for key in (case.removals if generated.unfinished else ())
        if (maker := generated.maker_of(key.account)) in generated.unfinished and key.user not in case.excluded
    }


def grace_of(case: Case, key: Key) -> int:
    """Where each member has a row, a cut at the end of a line makes leavers. They wait as long as an account would."""
    guards, generated = case.site.settings.guards, case.site.generated
    if generated.maker_of(key.account) in generated.with_member_rows and key.user not in case.excluded:
        return max(guards.grace, guards.generated_grace)
    return guards.grace
