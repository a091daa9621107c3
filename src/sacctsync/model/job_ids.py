"""Job ids as people type them and as squeue prints them: 812, 812_3, 812_[1-5,9%2] or 812+1."""

import re

_TYPED = re.compile(r"(\d{1,10})(?:([_+]\d{1,10})|_\[[\d,:%.-]*\]?)?(?:\.(?:\d+|batch|extern))?", re.ASCII)
_TASKS = re.compile(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?")
_LARGEST = 2**32 - 3


def parse_job_id(text: str) -> str:
    """A range of tasks stands for its array, and a step for its job."""
    if not (match := _TYPED.fullmatch(text.strip())) or not 0 < int(match[1]) <= _LARGEST:
        raise ValueError(f"{text!r} is not a job id such as 812 or 812_3")
    return f"{int(match[1])}{match[2] or ''}"


def is_part_of(asked: str, printed: str) -> bool:
    """Whether squeue's row is the job that was asked for, or a part of it, or holds that task."""
    if printed == asked or printed.startswith((f"{asked}_", f"{asked}+")):
        return True
    array, _, task = asked.partition("_")
    if not task or not printed.startswith(f"{array}_["):
        return False
    spans = _TASKS.findall(printed.partition("[")[2].partition("%")[0])
    return any(int(task) in range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in spans)
