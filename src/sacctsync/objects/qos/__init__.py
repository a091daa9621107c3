"""QOS. They can have overlays, so the resolver has the last word on their edits."""

from sacctsync.config import records
from sacctsync.model.change import Qos
from sacctsync.model.plan import Prune
from sacctsync.objects.kind import File, ObjectKind
from sacctsync.objects.qos import files, plan, sacctmgr

QOS = ObjectKind(
    record=Qos,
    file=File("qos", records.Qos, "QOS", prune=Prune.QOS, problems=files.problems),
    comes_first=True,
    read=sacctmgr.read,
    declared=lambda planning: planning.wanted.qos,
    edits=plan.edits,
    follow_ups=plan.removals,
    write=sacctmgr.write,
    delete=sacctmgr.delete,
    imported=files.imported,
    logged_as="QOS",
)
