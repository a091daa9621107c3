"""Marks the generated accounts, and those that are no longer generated."""

from collections.abc import Mapping

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Part
from sacctsync.model.state import Key, Values
from sacctsync.planning.diff.orphans import Orphans
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.overlay import Layer, overlay
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.table import Quirk


def with_generated_marks(earlier: Part, site: Site, wanted: Wanted, live: Live, orphans: Orphans) -> Part:
    """`earlier` takes every mark from the wanted accounts. The closing of an orphan is put back by a later stage."""
    if not Quirk.COMMENTS.applies(live.release):
        return earlier
    have, made = live.state.associations, site.generated.origins
    ours = [key for key in wanted.sources if not key.user and (key.account in made or _is_marked(have, key))]
    if not ours and not orphans.closings:
        return earlier
    planned, layers = carry_out(live.state, earlier.changes).associations, {}
    for key in ours:
        if key.account not in made:
            layers[key] = Layer(planned[key], "no longer generated")
        else:
            why = f"now {wanted.sources[key].why}" if key in have else wanted.sources[key].why
            layers[key] = Layer(marks.add(planned[key], Purpose.GENERATED), "" if _is_marked(have, key) else why)
    for key in orphans.closings:
        mark = marks.find(have[key], Purpose.ORPHANED)
        own = marks.without(planned[key], Purpose.BLOCK, Purpose.CLOSED, Purpose.ORPHANED)
        why = "no longer generated" if not mark and marks.find(have[key], Purpose.CLOSED) else ""
        layers[key] = Layer(marks.add(own, Purpose.ORPHANED, since=mark.since if mark else live.time), why)
    return overlay(earlier, live.state, layers)


def _is_marked(have: Mapping[Key, Values], key: Key) -> bool:
    return key in have and bool(marks.find(have[key], Purpose.GENERATED))
