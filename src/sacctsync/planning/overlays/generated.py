"""Notes which accounts a for_each entry has made, and since when one has not been made any more."""

from sacctsync.model.causes import Why, because, stated
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def generated(situation: Situation) -> Wishes:
    sources, made = situation.wanted.sources, situation.site.generated.origins
    back = {key for key in situation.before.associations_with(Kind.ORPHANED) if key in sources}
    # Most have the note already. One that is back gets it again, for the reason that comes with it.
    noted = set(situation.before.associations_with(Kind.GENERATED)) - back
    for key in (Key(cluster, name) for cluster in situation.wanted.clusters for name in made):
        if key in noted or key not in sources:
            continue
        if key in situation.live.state.associations:
            yield Lay(key, Kind.GENERATED, causes=because(Why.NOW_GENERATED, sources[key].why))
        else:
            yield Lay(key, Kind.GENERATED, causes=stated(sources[key].why))
    yield from (Lift(key, Kind.ORPHANED) for key in back)
    # Files with no for_each entry at all, as from an import, have no use for the note and no quarrel with it.
    if situation.site.entries.generators:
        for key in noted | back:
            if key.account not in made and key in sources:
                yield Lift(key, Kind.GENERATED, because(Why.NO_LONGER_GENERATED))
    yield from (Lift(key, Kind.ORPHANED) for key in situation.orphans.renamed)
    for key in situation.orphans.in_grace:
        is_closed_now = key in situation.orphans.closings and not situation.before.has(key, Kind.CLOSED)
        yield Lay(key, Kind.ORPHANED, causes=() if is_closed_now else because(Why.NO_LONGER_GENERATED))
