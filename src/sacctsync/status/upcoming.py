"""What the dates in the files will do soon."""

from collections.abc import Iterator
from datetime import timedelta

from sacctsync.config.site import Site
from sacctsync.config.timing import Subject
from sacctsync.model.live import Live
from sacctsync.model.state import Key
from sacctsync.status.report import UPCOMING_DAYS, Upcoming
from sacctsync.status.scope import Selection


def upcoming(site: Site, live: Live, selection: Selection | None) -> Iterator[Upcoming]:
    for time, subject, event, place in site.due:
        if live.time < time <= live.time + timedelta(days=UPCOMING_DAYS) and _is_shown(subject, site, live, selection):
            yield Upcoming(time, *subject[:4], f"{subject} {event}", str(place))


def _is_shown(subject: Subject, site: Site, live: Live, selection: Selection | None) -> bool:
    if subject.qos:
        return selection is None or subject.qos in selection.qos
    clusters = [name for name in live.clusters if subject.cluster in ("", name) and subject.account in site.tree(name)]
    return any(selection is None or Key(name, subject.account, subject.user) in selection.members for name in clusters)
