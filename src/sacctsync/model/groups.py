"""What a group source found."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Groups:
    """Every group that was asked for, under the name as asked, is in `members` or in `failures`."""

    members: Mapping[str, frozenset[str]] = field(default_factory=dict)  # spelled as the source spells them
    failures: Mapping[str, str] = field(default_factory=dict)  # the cause, to follow "group NAME: "
    warnings: tuple[str, ...] = ()
