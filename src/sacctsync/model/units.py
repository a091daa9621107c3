"""Times and amounts in Slurm's notation."""

import re
from decimal import Decimal
from fractions import Fraction

_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,12})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,9})?) ?(?:([kmgtp])(?:i?b)?)?", re.ASCII | re.IGNORECASE)
_SPAN = re.compile(r"(\d{1,9}) ?([smhdw]) ?", re.ASCII)
_USE = re.compile(
    r"([+-]?\d{1,15}(?:\.\d{1,9})?) ?([kmgtp](?:i?b)?)?? ?(h|hrs?|hours?|mins?|minutes?)", re.ASCII | re.IGNORECASE
)
_SPAN_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_SUFFIXES = "KMGTP"


def parse_time(text: str, bare: int = 60) -> int:
    """Seconds in any of Slurm's time forms. A bare number counts units of `bare` seconds."""
    match = _TIME.fullmatch(text)
    if not match:
        unit = "minutes" if bare == 60 else "seconds"
        raise ValueError(f"{text!r} is not a time: write {unit}, HH:MM:SS, D-HH or D-HH:MM:SS")
    days, *clock = match.groups()
    parts = [int(part) for part in clock if part is not None]
    if days is None and len(parts) == 1:
        return parts[0] * bare
    units = (60, 1) if days is None and len(parts) == 2 else (3600, 60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def format_time(seconds: int) -> str:
    days, rest = divmod(seconds, 86400)
    clock = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}-{clock}" if days else clock


def parse_span(text: str) -> int:
    """Seconds in a setting such as 15m or 1h30m. A bare number is seconds."""
    parts = f"{text}s" if text.isdigit() else text.lower()
    if not parts or _SPAN.sub("", parts):
        raise ValueError(f"{text!r} is not a length of time: write it like 90s, 15m, 12h, 14d or 2w")
    seconds = sum(int(count) * _SPAN_SECONDS[unit] for count, unit in _SPAN.findall(parts))
    if seconds > 100 * 365 * 86400:
        raise ValueError(f"{text!r} is longer than a hundred years")
    return seconds


def counts_mebibytes(tres: str) -> bool:
    return tres in {"mem", "gres/gpumem"} or tres.startswith("bb/")


def parse_amount(tres: str, text: str) -> int:
    """An amount of a TRES in the unit that Slurm stores. Suffixes are powers of 1024."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not an amount of {tres}: write a whole number, or one with K, M, G, T or P")
    if text.isdigit():  # nearly all are, and a Fraction is slow to make
        return int(text)
    amount = Fraction(match[1])
    if match[2]:
        amount *= Fraction(1024) ** (_SUFFIXES.index(match[2].upper()) + (-1 if counts_mebibytes(tres) else 1))
    if amount.denominator != 1:
        raise ValueError(f"{text!r} is not a whole {'number of MiB' if counts_mebibytes(tres) else 'amount'} of {tres}")
    return int(amount)


def parse_use(tres: str, text: str) -> int:
    """TRES-minutes in an amount such as 1000h or 90min. Memory takes a size too: 500G h."""
    match = _USE.fullmatch(text)
    if not match or (match[2] and not counts_mebibytes(tres)):
        if re.fullmatch(r"[+-]?[0-9]{1,15}", text):
            raise ValueError(f"{text!r} has no unit: write {text}h or {text}min")
        raise ValueError(f"{text!r} is not an amount of use: write it like 100000h, 1.5h or 90min")
    size = Decimal(1024) ** (_SUFFIXES.index(match[2][0].upper()) - 1) if match[2] else 1
    minutes = round(Decimal(match[1]) * size * (60 if match[3][0] in "hH" else 1))
    if abs(minutes) > 10**16:
        raise ValueError(f"{text!r} is more than Slurm can count")
    return minutes


def format_amount(tres: str, amount: int) -> str:
    if not counts_mebibytes(tres) or not amount:
        return str(amount)
    power = max(power for power in range(4) if amount % 1024**power == 0)
    return f"{amount // 1024**power}{_SUFFIXES[power + 1]}"


def format_hours(seconds: float) -> str:
    hours = seconds / 3600
    return f"{hours:,.0f} h" if hours >= 100 else f"{hours:.3g} h" if hours >= 0.01 else "under 0.01 h"


_SIZE = re.compile(r"([0-9]{1,20})(?:([kmgtp])(ib|b)?)?", re.ASCII | re.IGNORECASE)
_PREFIXES = "KMGTP"


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a size")
    digits, prefix, ending = match.groups("")
    base = 1000 if ending.lower() == "b" else 1024
    size: int = int(digits) * base ** (_PREFIXES.index(prefix.upper()) + 1 if prefix else 0)
    return size


def format_size(size: int) -> str:
    """Bytes for a person to read, to one decimal."""
    power = max((power for power in range(1, 6) if size >= 1024**power), default=0)
    return f"{size / 1024**power:.1f}".removesuffix(".0") + (f" {_PREFIXES[power - 1]}iB" if power else " B")
