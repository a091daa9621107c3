"""Tells each contact of each thing once. What was sent is kept in the state folder, and the rest is tried again."""

import json
from pathlib import Path
from typing import NamedTuple

from sacctsync.allocations.balance import balances
from sacctsync.allocations.letters import Letter, letters
from sacctsync.config.mail_settings import Mail
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.live import Live
from sacctsync.monitoring.smtp import send
from sacctsync.store.files import create_for_owner, read_stored, replace_private, try_lock

FORMAT = 1
_KEPT_LONGER = 90 * 86400  # seconds, in case the dates are extended
# A server that is set up wrongly refuses for good too, as in "relay access denied", so no message is given up.
_REST_AFTER_REFUSAL = 86400  # seconds


class _Told(NamedTuple):
    level: float
    expires: float | None


class _Refusal(NamedTuple):
    time: float
    is_permanent: bool


def mail_contacts(mail: Mail, state_dir: Path, site: Site, live: Live) -> int:
    """Returns how many messages are still to be sent."""
    site = site.at(live.time)
    due = {
        _name(recipient, letter): (recipient, letter)
        for letter in letters(site, live.clusters, balances(site, live))
        for recipient in letter.to
    }
    if not due:
        return 0
    path, lock = state_dir / "mail.json", state_dir / "mail.lock"
    create_for_owner(lock)
    with lock.open("rb") as stream:
        if not try_lock(stream):  # another run is sending the same messages
            return 0
        now = live.time.timestamp()
        oldest = now - _KEPT_LONGER
        told, refusals = _read(path)
        told = {name: it for name, it in told.items() if name in due or (it.expires or oldest) >= oldest}
        unsent = [name for name, (_, letter) in due.items() if name not in told or letter.level > told[name].level]
        refusals = {name: refusals[name] for name in unsent if name in refusals}
        if not (to_try := _to_try(unsent, refusals, now)):
            return len(unsent)
        _write(path, told, refusals)  # what cannot be recorded is not sent, or every run would send it
        delivery = send(mail, [due[name] for name in to_try])
        for recipient, letter in delivery.sent:
            told[_name(recipient, letter)] = _Told(letter.level, letter.expires.timestamp() if letter.expires else None)
            logger().info("mail was sent", to=recipient, subject=letter.subject)
        for posting, is_permanent in delivery.refused:
            refusals[_name(*posting)] = _Refusal(now, is_permanent)
        _write(path, told, refusals)
    for problem in delivery.problems:
        logger().warning("mail was not sent", server=str(mail.server), problem=problem)
    return len(unsent) - len(delivery.sent)


def _to_try(unsent: list[str], refusals: dict[str, _Refusal], now: float) -> list[str]:
    """What was refused goes last, so that it cannot use up the time of the rest."""
    resting = {name for name, it in refusals.items() if it.is_permanent and now < it.time + _REST_AFTER_REFUSAL}
    again = sorted(refusals.keys() - resting, key=lambda name: (refusals[name].time, name))
    return [name for name in unsent if name not in refusals] + again


def _name(recipient: str, letter: Letter) -> str:
    return f"{letter.topic} {recipient.lower()}"


def _read(path: Path) -> tuple[dict[str, _Told], dict[str, _Refusal]]:
    """A damaged file costs one repeat of each message."""
    if not path.exists():
        return {}, {}
    try:
        record = read_stored(path, "record of mail", FORMAT)
        sent, refused = record["sent"].items(), record.get("refused", {}).items()
        return (
            {name: _Told(float(level), None if end is None else float(end)) for name, (level, end) in sent},
            {name: _Refusal(float(time), bool(is_permanent)) for name, (time, is_permanent) in refused},
        )
    except (SyncError, LookupError, TypeError, ValueError, AttributeError) as error:
        logger().warning(f"{path} cannot be used, so messages may be repeated once", problem=str(error))
        return {}, {}


def _write(path: Path, told: dict[str, _Told], refusals: dict[str, _Refusal]) -> None:
    replace_private(path, json.dumps({"format": FORMAT, "kind": "record of mail", "sent": told, "refused": refusals}))
