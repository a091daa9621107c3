"""Slurm's short form of a list of nodes, such as rack[1-2]n[01-16,20],login."""

import re
from itertools import product

_HOST = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")
_BRACKETS = re.compile(r"\[([\d,-]+)\]")


def hosts_in(hostlist: str) -> set[str]:
    hosts: set[str] = set()
    for pattern in _HOST.findall(hostlist):
        # Text and the insides of brackets take turns.
        parts = [_numbers(part) if index % 2 else [part] for index, part in enumerate(_BRACKETS.split(pattern))]
        hosts.update(map("".join, product(*parts)))
    return hosts


def _numbers(ranges: str) -> list[str]:
    numbers = []
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
        numbers += [str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1)]
    return numbers
