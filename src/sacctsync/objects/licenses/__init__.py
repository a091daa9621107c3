"""Licences, which sacctmgr calls resources. All clusters share one, and each is allowed a part of it."""

from sacctsync.model.plan import Prune
from sacctsync.objects.kind import File, ObjectKind
from sacctsync.objects.licenses import files, log, plan, sacctmgr, use
from sacctsync.objects.licenses.record import License

LICENSES = ObjectKind(
    record=License,
    file=File("licenses", files.LicenseEntry, "license", prune=Prune.LICENSES, problems=files.problems),
    is_needed=lambda settings: settings.licenses is not None,
    read=sacctmgr.read,
    job_column="Licenses",
    declared=plan.declared_values,
    edits=plan.edits,
    follow_ups=plan.removals,
    write=sacctmgr.write,
    delete=sacctmgr.delete,
    imported=files.imported,
    logged=log.edits,
    impact=use.impact,
)
