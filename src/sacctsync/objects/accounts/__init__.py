"""What all clusters share of an account. Slurm adds that record with the account's first association."""

from sacctsync.model.change import AccountRecord
from sacctsync.objects.accounts import files, plan, sacctmgr
from sacctsync.objects.kind import ObjectKind

ACCOUNTS = ObjectKind(
    record=AccountRecord,
    read=sacctmgr.read,
    declared=plan.declared_values,
    edits=plan.edits,
    write=sacctmgr.write,
    imported=files.imported,
    logged_as="Accounts",
)
