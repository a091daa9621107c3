"""What each Slurm release can do, and how it misbehaves. The first release of each field is in model/fields.py."""

from enum import Enum
from typing import Literal, NamedTuple

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.release import Release, Version, format_version

OLDEST: Version = (22, 5)
NEWEST_RUN: Version = (26, 5)

_EVER: Version = (0,)
_STILL: Version = (999,)


class Span(NamedTuple):
    since: Version
    until: Version  # the first release without it
    # A word needs sacctmgr to know it too, and a check is sacctmgr's own.
    # A controller is taken to be as old as sacctmgr.
    # A danger is also assumed of a release that has not been run.
    nature: Literal["word", "check", "controller", "behaviour", "danger"]
    evidence: str


class Quirk(Enum):
    # fmt: off
    COMMENTS = Span(ASSOCIATION_FIELDS["comment"].since, _STILL, "word",
        "Associations have a comment, which can hold our marks. Run on 22.05.8 and 23.02.8.")
    LINEAGE_COLUMN = Span((23, 11), _STILL, "word",
        "sacctmgr prints each association's path. Run on 23.02.8 and 23.11.11.")
    DRAINED_TRES = Span((26, 11), _STILL, "behaviour",
        "Part of a node can be drained, up to MaxDrainedTres. Read, not run.")

    PATHS = Span((23, 11), _STILL, "danger",
        "What goes with an account or a user, and what a coordinator reaches, is found by comparing paths with SQL's "
        "LIKE, where _ is any character. Before, it was found by the lft and rgt columns. Read in as_mysql_assoc.c, "
        "as_mysql_acct.c and as_mysql_user.c; run on every release since.")
    MEMBERS_DELETED_BY_PREFIX = Span((23, 11), (24, 5, 4), "danger",
        "Deleting a member's association deletes every one whose path is LIKE its own, or starts so. Read in "
        "as_mysql_remove_assocs, which commit a8956f5876 mends; run on 23.11.11, 24.05.3 and 24.05.8.")
    MOVES_LEAVE_OLD_PATHS = Span((23, 11), (25, 5, 1), "danger",
        "A move renews the paths of the account, its members and its children, and none further down. Read in "
        "_modify_child_assocs, which commit 62c516540c mends; run on every release since 23.11.")
    KEEPS_DEFAULT_ROWS = Span((23, 11), (25, 11, 6), "danger",
        "No association in a user's default account is deleted while they have another on the cluster, even in that "
        "account. Read in _check_is_def_acct_before_remove; run on 23.02.8, 23.11.11, 25.05.8 and 25.11.7.")
    DEFAULT_QOS_IN_EVERY_LIST = Span(_EVER, (23, 11), "check",
        "An account's default QOS is refused unless each member's list has it, even one with a default of its own. "
        "Read in sacctmgr_check_default_qos, which commit 05585ec2cf removes; run on all nine releases.")
    UPDATES_OUT_OF_ORDER = Span(_EVER, (23, 2), "controller",
        "Updates from slurmdbd that wait for a slow one are applied in any order. Read in "
        "_slurm_rpc_accounting_update_msg, which commit de66c8100e mends; run on 22.05.8 and 23.02.8.")

    PRIVATE_DATA_UNTOLD = Span((26, 5), _STILL, "behaviour",
        "`sacctmgr show config` prints slurm.conf's PrivateData in the place of slurmdbd.conf's. Read in slurmdbd's "
        "read_config.c of 25.11.7 and 26.05.0; run on 24.11.5 and 26.05.5.")
    SYSFS_COUNTS_TWICE = Span((23, 2), _STILL, "behaviour",
        "The sysfs plugin's totals are twice the kernel's counters, since slurmstepd hands it the list of interfaces "
        "twice. Read in slurmstepd.c and acct_gather.c; run on all nine releases.")
    # fmt: on

    def applies(self, release: Release) -> bool:
        since, until, nature, _ = self.value
        if nature == "danger" and is_untried(release):
            return True
        return since <= (release.older if nature in {"word", "check", "controller"} else release.slurmdbd) < until


def is_untried(release: Release) -> bool:
    return release.slurmdbd[:2] > NEWEST_RUN


def why_unsupported(program: str, version: Version) -> str:
    if version >= OLDEST:
        return ""
    return f"{program} is from Slurm {format_version(version)}, and sacctsync needs {format_version(OLDEST)} or later"


def lacks(release: Release, since: Version) -> str:
    """Why this Slurm cannot take a field or a word that came with `since`, or "" if it can."""
    if since <= release.older:
        return ""
    subject = "this" if release.sacctmgr == release.slurmdbd else "sacctmgr"
    return f"Slurm {format_version(since)} or later, and {subject} is {format_version(release.older)}"


def untried_warning(release: Release) -> list[str]:
    words = (
        f"slurmdbd {format_version(release.slurmdbd)} is newer than any that sacctsync was tested on "
        f"({format_version(NEWEST_RUN)}), so its deletions are assumed to be as dangerous as the worst known"
    )
    return [words] if is_untried(release) else []
