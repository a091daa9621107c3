"""Reads each user's and each account's use of a QOS, from the end of its line in `scontrol -o show assoc_mgr`."""

import re
from collections.abc import Iterator, Mapping

from sacctsync.model.controller import QosPart
from sacctsync.model.fields import LIMITS

_QOS = re.compile(r"^QOS=(.+?)\(\d+\) .* Account Limits=(.*) User Limits=(.*)", re.MULTILINE)
_PART = re.compile(r" ([^={}]+)=\{(.*?)\}")
_USER = re.compile(r"(?:(.*)\()?(\d+)\)?")  # name(uid), or on older releases the uid alone
_HAS_JOBS = re.compile(r"MaxSubmitJobsP[AU]=\w+\([1-9]")
_AMOUNT = re.compile(r"(?:([^=,]+)=)?(\d+|n)\((\d+)\)")
# Slurm prints maxjobsperuser as MaxJobsPU.
_FIELDS = {name.replace("peruser", "pu").replace("peraccount", "pa"): name for name in LIMITS}


def parse_qos_parts(text: str, users_by_uid: Mapping[str, str]) -> tuple[QosPart, ...]:
    return tuple(_parts(text.rpartition("QOS Records\n")[2], users_by_uid))


def _parts(text: str, users_by_uid: Mapping[str, str]) -> Iterator[QosPart]:
    for qos, accounts, users in _QOS.findall(text):
        for account, words in _PART.findall(accounts):
            if _HAS_JOBS.search(words):
                yield QosPart(qos.lower(), account.lower(), "", *_amounts(words))
        for user, words in _PART.findall(users):
            if _HAS_JOBS.search(words) and (match := _USER.fullmatch(user)):
                name = users_by_uid.get(match[2]) or match[1] or match[2]
                yield QosPart(qos.lower(), "", name.lower(), *_amounts(words))


def _amounts(words: str) -> tuple[dict[str, dict[str, int]], dict[str, dict[str, int]]]:
    limits: dict[str, dict[str, int]] = {}
    usage: dict[str, dict[str, int]] = {}
    for word in words.lower().split():
        key, _, value = word.partition("=")
        if key in _FIELDS:
            for tres, limit, used in _AMOUNT.findall(value):
                if limit != "n":
                    limits.setdefault(_FIELDS[key], {})[tres] = int(limit)
                if int(used):
                    usage.setdefault(_FIELDS[key], {})[tres] = int(used)
    return limits, usage
