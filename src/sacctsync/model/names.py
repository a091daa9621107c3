"""Which names sacctmgr's syntax can carry, and help with mistyped ones."""

import difflib
import re
import string
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache

ROOT = "root"
DEFAULT_QOS = "normal"
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.@+$-]{0,199}"
_NAME = re.compile(NAME_PATTERN)
_LONGEST_NAME = 200
_TYPED_CHARACTERS = string.ascii_lowercase + string.digits + "_.@+$-/:"
_MOST_TO_COMPARE = 100


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_addressable(text: str) -> bool:
    """Whether a command can select this live name. Slurm accepts inner spaces, which files may not introduce."""
    return text == text.strip() and is_name(text.replace(" ", "_"))


def checked_name(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError("expected one name")
    if not _NAME.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a name that sacctmgr can carry: use up to 200 ASCII letters, digits and _ . @ + $ -, "
            "starting with a letter, a digit or _"
        )
    return text


@lru_cache(maxsize=16)
def one_slip_from(name: str) -> frozenset[str]:
    """Every other name that has one character more, less or different, or two neighbours swapped."""
    if not 2 < len(name) <= _LONGEST_NAME:  # any very short name is one slip from any other
        return frozenset()
    found = set()
    for head, tail in ((name[:at], name[at:]) for at in range(len(name) + 1)):
        found |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        found |= {head + character + rest for rest in (tail, tail[1:]) for character in _TYPED_CHARACTERS}
    return frozenset(found - {name})


def nearest(name: str, known: Iterable[str], *, other_than: str = "") -> str:
    """The end of a message that suggests the closest known name, if one is close.

    Given a set or a mapping, its time does not grow with their size, so it can be called for each of many errors.
    """
    names = known if isinstance(known, Set | Mapping) else set(known)
    matches = [slip for slip in one_slip_from(name) if slip in names and slip != other_than]
    if not matches and len(names) <= _MOST_TO_COMPARE and len(name) <= _LONGEST_NAME:
        matches = difflib.get_close_matches(name, set(names) - {other_than}, n=1, cutoff=0.75)
    return suggestion(min(matches)) if matches else ""


def suggestion(name: str) -> str:
    return f"; did you mean {name!r}?"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun == 'QOS' else 's'}"


def some(noun: str, names: Sequence[str], most: int = 5) -> str:
    """Such as "job 7", or "jobs 7, 8, 9, 10, 11 and 3 more"."""
    return f"{noun}{'' if len(names) == 1 else 's'} {listed(names, most)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
