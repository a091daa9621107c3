"""Which names sacctmgr's syntax can carry, and help with mistyped ones."""

import difflib
import re
from collections.abc import Iterable, Sequence

ROOT = "root"
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.@+$-]{0,199}"
_NAME = re.compile(NAME_PATTERN)


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_addressable(text: str) -> bool:
    """Whether a command can select this live name. Slurm accepts inner spaces, which files may not introduce."""
    return text == text.strip() and is_name(text.replace(" ", "_"))


def checked_name(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError("expected one name")
    if not is_name(text):
        raise ValueError(
            f"{text!r} is not a name that sacctmgr can carry: use up to 200 ASCII letters, digits and _ . @ + $ -, "
            "starting with a letter, a digit or _"
        )
    return text


def nearest(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """The end of a message that suggests the closest known name, if one is close."""
    matches = difflib.get_close_matches(name, sorted(known), n=1, cutoff=cutoff)
    return f"; did you mean {matches[0]!r}?" if matches else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(noun: str, names: Sequence[str], most: int = 5) -> str:
    """Such as "job 7", or "jobs 7, 8, 9, 10, 11 and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"{noun}{'' if len(names) == 1 else 's'} {', '.join(names[:most])}{more}"
