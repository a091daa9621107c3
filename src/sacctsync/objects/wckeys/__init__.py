"""WCKeys: each is one user's, on one cluster. The users file and the accounts give them."""

from sacctsync.objects.kind import Gate, ObjectKind
from sacctsync.objects.wckeys import files, log, plan, sacctmgr
from sacctsync.objects.wckeys.record import ENFORCED_BY, Wckey, refusals

WCKEYS = ObjectKind(
    record=Wckey,
    is_shared=False,
    read=sacctmgr.read,
    job_column="WCKey",
    declared=plan.declared_values,
    follow_ups=plan.changes,
    write=sacctmgr.write,
    delete=sacctmgr.delete,
    imported=files.imported,
    for_review=files.for_review,
    logged=log.edits,
    gate=Gate(ENFORCED_BY, sacctmgr.read_for_user, refusals),
)
