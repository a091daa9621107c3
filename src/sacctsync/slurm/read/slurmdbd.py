"""Reads which Slurm this is, and the few settings of slurmdbd that change a plan."""

import os
import pwd
import re
from contextlib import suppress

from sacctsync.errors import SlurmError
from sacctsync.model.live import SlurmdbdConf
from sacctsync.model.release import Release, Version
from sacctsync.quirks.table import why_unsupported
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.scontrol.conf import settings_of


def read_slurmdbd(slurm: Slurm) -> tuple[Release, SlurmdbdConf]:
    client = parse_version("sacctmgr", slurm.read("sacctmgr", "--version"))
    output = slurm.run("sacctmgr", "show", "config")
    if "SLURMDBD_VERSION" not in (settings := settings_of(output.stdout)):  # without slurmdbd it still exits 0
        raise SlurmError(f"sacctmgr failed to show slurmdbd's version: {output._replace(stdout='').complaint}")
    service_users = {settings.get(key, "").partition("(")[0] for key in ("SlurmUser", "SlurmUserId")}
    with suppress(KeyError):
        service_users.add(pwd.getpwuid(os.geteuid()).pw_name)
    return Release(parse_version("slurmdbd", settings["SLURMDBD_VERSION"]), client), SlurmdbdConf(
        preserves_case="preservecaseuser" in settings.get("Parameters", "").lower(),
        allows_no_default=settings.get("AllowNoDefAcct", "").lower() == "yes",
        service_users=tuple(sorted(name.lower() for name in service_users if name)),
    )


def parse_version(program: str, text: str) -> Version:
    if not (match := re.search(r"(\d+)\.(\d+)\.(\d+)", text)):
        raise SlurmError(f"cannot read the version of {program} from {text.strip()!r}")
    version = tuple(map(int, match.groups()))
    if refusal := why_unsupported(program, version):
        raise SlurmError(refusal)
    return version
