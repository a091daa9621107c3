"""What all clusters share of a user. That record comes with their first association, and goes with the last."""

from sacctsync.config import records
from sacctsync.model.change import UserRecord
from sacctsync.objects.kind import File, ObjectKind
from sacctsync.objects.users import files, plan, sacctmgr

USERS = ObjectKind(
    record=UserRecord,
    file=File("users", records.User, "user", heading=files.HEADING, problems=files.problems),
    read=sacctmgr.read,
    declared=lambda planning: planning.wanted.users,
    edits=plan.edits,
    write=sacctmgr.write,
    imported=files.imported,
    logged_as="Users",
)
