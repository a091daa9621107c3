"""What slurmdbd keeps of job records, and how much of them it shows to the user who asks."""

import re
from datetime import datetime, timedelta
from math import inf
from typing import NamedTuple

from sacctsync.errors import SlurmError
from sacctsync.model import units
from sacctsync.model.release import Release
from sacctsync.quirks.table import Quirk
from sacctsync.slurm import rights
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.scontrol.conf import settings_of


class RecordRules(NamedTuple):
    purge_after: str = ""  # PurgeJobAfter, such as "3 months"
    # The rest binds only a user who is no operator.
    user: str = ""
    longest_query: float = inf  # MaxQueryTimeRange, in seconds
    may_hide_records: bool = False  # also where this Slurm does not tell
    may_hide_queue: bool = False
    hides_accounts: bool = False
    trusts_coordinators: bool = True

    def purged_before(self, time: float) -> float:
        """By that time, slurmdbd may have purged the jobs before this one. It rounds down to a whole unit."""
        if not self.purge_after:
            return 0
        number, unit = self.purge_after.split()
        count, local = int(number), datetime.fromtimestamp(time).replace(minute=0, second=0, microsecond=0)  # noqa: DTZ006
        if unit == "hours":
            return local.timestamp() - count * 3600
        if unit == "days":
            return (local.replace(hour=0) - timedelta(days=count)).timestamp()
        year, month = divmod(local.year * 12 + local.month - 1 - count, 12)
        return local.replace(year=max(year, 1970), month=month + 1, day=1, hour=0).timestamp()


def read_rules(slurm: Slurm, release: Release) -> RecordRules:
    config = slurm.read("sacctmgr", "show", "config")
    settings = settings_of(config)
    if "PurgeJobAfter" not in settings:  # without slurmdbd it still exits 0
        raise SlurmError("sacctmgr failed to show slurmdbd's settings")
    purge = re.match(r"\d+ (hours|days|months)", settings["PurgeJobAfter"])
    rules = RecordRules(purge[0] if purge else "")
    if not (user := rights.ordinary_user(slurm)):
        return rules
    longest = settings.get("MaxQueryTimeRange", "")
    is_private = "jobs" in rights.private_data(config)
    return rules._replace(
        user=user,
        longest_query=units.parse_time(longest) or inf if longest[:1].isdigit() else inf,
        may_hide_records=is_private or Quirk.PRIVATE_DATA_UNTOLD.applies(release),
        may_hide_queue=is_private,
        hides_accounts=rights.hides_records(slurm),
        trusts_coordinators=settings.get("DisableCoordDBD", "").lower() != "yes",
    )
