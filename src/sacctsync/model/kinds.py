"""The kinds of value that Slurm's fields hold: how each is read from a file, read from sacctmgr, written and shown."""

import re
import string
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

from sacctsync.model import units
from sacctsync.model.names import checked_name, nearest, suggestion

Value = int | float | str | tuple[str, ...] | Mapping[str, int]

LARGEST_COUNT = 2**31 - 2  # one more is how Slurm stores a share of "parent"
_LIFTED = {"unlimited", "infinite", "-1"}
_JOINER = re.compile("(?<=[^\x00-\x7f])[\u200c\u200d\U000e0020-\U000e007f]")  # within an emoji, or a Persian word
_TRES_NAME = re.compile(r"[a-z]+(/[a-z0-9_][a-z0-9_.:@+-]*)?")
_PLAIN_TRES = ("cpu", "mem", "node", "energy", "billing", "vmem", "pages")
_ENDS_IN_TIME = re.compile(r"(h|hrs?|hours?|mins?|minutes?)$", re.IGNORECASE)
_GPU_WITHOUT_GRES = re.compile(r"(?:gres[:_.-]?)?gpus?(mem|util|:.+)?")
# Without a space after the colon, YAML reads {gres/gpu:4} as the name of a type of GPU, with no amount.
_ENDS_IN_AMOUNT = re.compile(
    r":(-1|unlimited|infinite|none|null|[0-9][0-9._e-]*+ ?([kmgtp](i?b)?)? ?(h|hrs?|hours?|mins?|minutes?)?)$",
    re.IGNORECASE,
)


def invisible_characters(text: str) -> list[str]:
    if text.isprintable():
        return []
    return [character for character in _JOINER.sub("", text) if not character.isprintable()]


def listed(raw: object) -> list[str]:
    """The items of a YAML list, or of text with commas."""
    items = raw.split(",") if isinstance(raw, str) else raw
    if not isinstance(items, list) or not all(item is None or isinstance(item, str) for item in items):
        raise ValueError("expected a list of names")
    return [item.strip() for item in items if item and item.strip()]


class Kind:
    """One word of text. Subclasses override what differs."""

    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "integer"]}
    clear = "-1"

    def parse(self, raw: object) -> Value | None:
        """A file's value. None lifts the limit."""
        if not isinstance(raw, str):
            raise ValueError("expected one value, not a list or a mapping")
        return None if raw.lower() in _LIFTED else self.from_text(raw)

    def from_text(self, text: str) -> Value:
        return checked_name(text).lower()

    def read(self, text: str) -> Value:
        """A column of sacctmgr's output that is not empty."""
        return text.lower()

    def show(self, value: Any) -> str:
        """The value as a person would write it."""
        return str(value)

    def write(self, old: Any, new: Any) -> str:
        """What follows `field=` to get from one value to the other."""
        return self.clear if new is None else self.show(new)


class Count(Kind):
    def from_text(self, text: str) -> Value:
        if not re.fullmatch(r"[0-9]{1,20}", text):
            raise ValueError(f"{text!r} is not a whole number")
        return _at_most(int(text), LARGEST_COUNT)

    def read(self, text: str) -> Value:
        return int(text)


class Share(Count):
    def parse(self, raw: object) -> Value | None:
        if not isinstance(raw, str):
            return super().parse(raw)
        return "parent" if raw.lower() in {"parent", str(LARGEST_COUNT + 1)} else self.from_text(raw)

    def read(self, text: str) -> Value:
        return "parent" if text in {"parent", str(LARGEST_COUNT + 1)} else int(text)


class Factor(Kind):
    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "number"]}

    def from_text(self, text: str) -> Value:
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", text):
            raise ValueError(f"{text!r} is not a number such as 1.5")
        return self.read(text)

    def read(self, text: str) -> Value:
        return round(float(text), 6)  # all that sacctmgr prints

    def show(self, value: Any) -> str:
        return f"{value:.6f}".rstrip("0").rstrip(".")


class Time(Kind):
    """A time stored in units of `unit` seconds, rounded up. A bare number counts `bare` seconds."""

    def __init__(self, unit: int, bare: int) -> None:
        self.unit, self.bare = unit, bare

    def from_text(self, text: str) -> Value:
        stored = -(-units.parse_time(text, self.bare) // self.unit)
        if stored * self.unit > LARGEST_COUNT:
            raise ValueError(f"{text!r} is longer than Slurm can count; write 'unlimited'")
        return stored

    def read(self, text: str) -> Value:
        return -(-units.parse_time(text, self.bare) // self.unit)

    def show(self, value: Any) -> str:
        return units.format_time(value * self.unit)

    def write(self, old: Any, new: Any) -> str:
        return str(new) if new is not None and self.unit == self.bare else super().write(old, new)


class Text(Kind):
    """Free text, which Slurm stores in lower case and with backticks for quotes."""

    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "number", "boolean"]}
    clear = ""
    _AS_STORED = str.maketrans(string.ascii_uppercase + "'\"", string.ascii_lowercase + "``")

    def parse(self, raw: object) -> Value | None:
        if not isinstance(raw, str):
            raise ValueError("expected text, not a list or a mapping")
        text = raw
        if not text.isprintable():  # any white space but the plain one makes it so
            text = re.sub(r"\s+", lambda gap: " " if gap[0].strip(" ") else gap[0], text)
        if "\\" in text:
            raise ValueError("sacctmgr cannot carry a backslash")
        if odd := invisible_characters(text):
            raise ValueError(f"sacctmgr cannot carry the invisible character U+{ord(odd[0]):04X}")
        if len(text.encode()) > 1000:
            raise ValueError("the text is longer than 1000 bytes")
        return self.read(text)

    def read(self, text: str) -> Value:
        return text.translate(self._AS_STORED).strip()


class Choice(Kind):
    """One of a few words. Each spelling maps to the one that sacctmgr prints."""

    def __init__(self, spellings: Mapping[str, str], clear: str) -> None:
        self.spellings, self.clear = spellings, clear

    def from_text(self, text: str) -> Value:
        word = text.lower()
        if word not in self.spellings:
            raise ValueError(
                f"{text!r} is not one of {', '.join(sorted(set(self.spellings.values())))}"
                + nearest(word, self.spellings)
            )
        return self.spellings[word]


class Names(Kind):
    """A set of names."""

    schema: ClassVar[Mapping[str, Any]] = {"type": ["string", "array"], "items": {"type": ["string", "integer"]}}
    clear = ""

    def parse(self, raw: object) -> Value | None:
        items = listed(raw)
        return None if items in ([], ["-1"]) else tuple(sorted({self.item(item) for item in items}))

    def item(self, text: str) -> str:
        return checked_name(text).lower()

    def read(self, text: str) -> Value:
        return tuple(sorted(filter(None, text.lower().split(","))))

    def show(self, value: Any) -> str:
        return ",".join(value)


class Choices(Names):
    """A set of fixed words."""

    def __init__(self, words: str, clear: str) -> None:
        self.choice = Choice({word: word for word in words.lower().split()}, clear)
        self.clear = clear

    def item(self, text: str) -> str:
        return str(self.choice.from_text(text))


class AccountFlags(Choices):
    """sacctmgr prints, and takes, a word of its own for the absence of the one flag."""

    def __init__(self) -> None:
        super().__init__("UsersAreCoords", clear="nousersarecoords")

    def read(self, text: str) -> Value:
        return tuple(word for word in text.lower().split(",") if word in self.choice.spellings)


class QosList(Names):
    """QOS names, either all bare (the list itself) or all signed (changes to the parent's list)."""

    def parse(self, raw: object) -> Value | None:
        names = super().parse(raw)
        if isinstance(names, tuple):
            if len({name[0] in "+-" for name in names}) > 1:
                raise ValueError("write every QOS with + or -, or none")
            if len({name.lstrip("+-") for name in names}) < len(names):
                raise ValueError("a QOS is both added and taken away")
        return names

    def item(self, text: str) -> str:
        return text[0] + super().item(text[1:]) if text[0] in "+-" else super().item(text)


class Tres(Kind):
    """An amount for each trackable resource."""

    schema: ClassVar[Mapping[str, Any]] = {
        "type": ["string", "object", "integer"],
        "additionalProperties": {"type": ["string", "integer", "null"]},
    }

    def parse(self, raw: object) -> Value | None:
        amounts = {name: amount for name, amount in self.entries(raw).items() if amount is not None}
        return amounts or None

    def entries(self, raw: object) -> dict[str, int | None]:
        """Every entry that a file gives, with None for a lifted one."""
        if isinstance(raw, str) and raw.lower() in _LIFTED:
            return {}
        pairs = list(raw.items()) if isinstance(raw, dict) else [_split_entry(item) for item in listed(raw)]
        entries: dict[str, int | None] = {}
        for name, text in pairs:
            if text is None and _ENDS_IN_AMOUNT.search(name):
                raise ValueError(f"{name!r} has no amount; put a space after the colon")
            if not is_tres(name):
                raise ValueError(f"{name!r} is not a TRES{nearest_tres(name)}")
            if name in entries:
                raise ValueError(f"{name} is given twice")
            if isinstance(text, str):
                entries[name] = None if text.lower() in _LIFTED else _at_most(self.amount(name, text), 2**63 - 1)
            elif text is not None:
                raise ValueError(f"expected one amount of {name}")
        return dict(sorted(entries.items()))

    def amount(self, name: str, text: str) -> int:
        return units.parse_amount(name, text)

    def show_amount(self, name: str, amount: int) -> str:
        return units.format_amount(name, amount)

    def read(self, text: str) -> Value:
        return {name: self.amount(name, amount) for name, amount in sorted(map(_split_entry, text.split(",")))}

    def show(self, value: Any) -> str:
        return ",".join([f"{name}={self.show_amount(name, amount)}" for name, amount in value.items()])

    def write(self, old: Any, new: Any) -> str:
        old, new = old or {}, new or {}
        return ",".join(f"{name}={new.get(name, -1)}" for name in sorted(old | new) if old.get(name) != new.get(name))


class TresMinutes(Tres):
    """A bare amount is minutes, as in sacctmgr."""

    def amount(self, name: str, text: str) -> int:
        if _ENDS_IN_TIME.search(text) and not text.startswith("-"):
            return units.parse_use(name, text)
        return units.parse_amount(name, text)


class HalfLives(Tres):
    """Seconds for each TRES. 0 means that its usage never decays."""

    def amount(self, name: str, text: str) -> int:
        return units.parse_time(text, bare=1)

    def show_amount(self, name: str, amount: int) -> str:
        return units.format_time(amount) if amount else "0"


@lru_cache(maxsize=256)
def is_tres(name: str) -> bool:
    return bool(_TRES_NAME.fullmatch(name)) and ("/" in name or name in _PLAIN_TRES)


def nearest_tres(name: str) -> str:
    if gpu := _GPU_WITHOUT_GRES.fullmatch(name):
        return suggestion(f"gres/gpu{gpu[1] or ''}")
    return suggestion("mem") if name == "memory" else nearest(name, [*_PLAIN_TRES, "gres/gpu"])


def _split_entry(item: str) -> tuple[str, str]:
    name, equals, amount = item.partition("=")
    if not equals:
        raise ValueError(f"{item!r} is not a TRES with its amount, such as cpu=8")
    return name.strip().lower(), amount.strip()


def _at_most(number: int, largest: int) -> int:
    if number > largest:
        raise ValueError(f"{number} is more than Slurm can store ({largest})")
    return number
