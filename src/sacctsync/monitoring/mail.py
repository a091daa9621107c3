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


class _Told(NamedTuple):
    level: float
    expires: float | None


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
        oldest = live.time.timestamp() - _KEPT_LONGER
        told = {name: it for name, it in _read(path).items() if name in due or (it.expires or oldest) >= oldest}
        news = [posting for name, posting in due.items() if name not in told or posting[1].level > told[name].level]
        if not news:
            return 0
        _write(path, told)  # what cannot be recorded is not sent, or every run would send it
        sent, problems = send(mail, news)
        for recipient, letter in sent:
            told[_name(recipient, letter)] = _Told(letter.level, letter.expires.timestamp() if letter.expires else None)
            logger().info("mail was sent", to=recipient, subject=letter.subject)
        _write(path, told)
    for problem in problems:
        logger().warning("mail was not sent", server=str(mail.server), problem=problem)
    return len(news) - len(sent)


def _name(recipient: str, letter: Letter) -> str:
    return f"{letter.topic} {recipient.lower()}"


def _read(path: Path) -> dict[str, _Told]:
    """A damaged file costs one repeat of each message."""
    if not path.exists():
        return {}
    try:
        sent = read_stored(path, "record of mail", FORMAT)["sent"]
        return {name: _Told(float(level), None if end is None else float(end)) for name, (level, end) in sent.items()}
    except (SyncError, LookupError, TypeError, ValueError, AttributeError) as error:
        logger().warning(f"{path} cannot be used, so messages may be repeated once", problem=str(error))
        return {}


def _write(path: Path, told: dict[str, _Told]) -> None:
    replace_private(path, json.dumps({"format": FORMAT, "kind": "record of mail", "sent": told}))
