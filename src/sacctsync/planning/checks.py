"""What is wrong with the files in the light of this Slurm."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sacctsync.allocations.balance import allocations_by_row, declared_allocations
from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import Declarations, Declared, declared, slots_of
from sacctsync.config.records import Qos
from sacctsync.config.site import Site
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model.fields import ASSOCIATION_FIELDS, FIELDS, QOS_FIELDS, WORD_SINCE, Field, On
from sacctsync.model.inheritance import Effective
from sacctsync.model.kinds import Text
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, nearest
from sacctsync.model.overlays import with_slots
from sacctsync.model.state import Key, State
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.table import lacks


def refuse_unfit(site: Site, wanted: Wanted, live: Live, as_asked: State) -> None:
    """`as_asked` is the live state with the additions and edits made."""
    problems = list(_problems(site, live, as_asked))
    problems = problems or list(_unusable_default_qos(site, wanted, live.state, as_asked))
    if problems := problems or list(_unusable_once_used_up(site, wanted, as_asked)):
        raise FileError(problems)


def unfit_cells(site: Site, live: Live) -> dict[str, str]:
    """The accounts for which a cell of an export names what this Slurm lacks, each with the cause."""
    found: dict[str, str] = {}
    if not site.generated.origins:
        return found
    qos = _known_qos(site, live)
    for key, fields in association_declarations(site, live.clusters):
        for name, item in fields.items():
            if item.place and item.place.column and name in ASSOCIATION_FIELDS:
                for words in _unfit(ASSOCIATION_FIELDS[name], item, live, qos):
                    found.setdefault(key.account, f"{item.place}: {name}: {words}")
    return found


def _known_qos(site: Site, live: Live) -> set[str]:
    return live.state.qos.keys() | (site.qos.keys() if site.settings.shared_records else ())


def association_declarations(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[Key, Declarations]]:
    """Every set of association fields in the files, with its account. A member's has some user's name."""
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            yield Key(cluster, name), account.fields
            for user, rows in account.rows_with_values:
                for fields in rows.values():
                    yield Key(cluster, name, user or "members"), fields


def _problems(site: Site, live: Live, as_asked: State) -> Iterator[Problem]:
    qos = _known_qos(site, live)
    distinct = {id(fields): fields for _, fields in association_declarations(site, live.clusters)}
    records = [(fields, ASSOCIATION_FIELDS) for fields in distinct.values()]
    records += [(fields, QOS_FIELDS) for fields in site.qos.values()]
    for on, models in ((On.ACCOUNT_RECORD, site.accounts), (On.USER_RECORD, site.users)):
        # Any Slurm takes free text, and few records have more.
        checked = {name for name, field in FIELDS[on].items() if not isinstance(field.kind, Text)}
        records += [(declared(it, on, []), FIELDS[on]) for it in models.values() if checked & it.model_fields_set]
    for _, part in site.dated:  # now, and not only when its date comes
        on = On.QOS if isinstance(part, Qos) else On.ASSOCIATION
        records += [(declared(item, on, []), FIELDS[on]) for item in getattr(part, "temporary", ())]
    for _, allocation in declared_allocations(site, live.clusters):  # now, and not only when it is used up
        if allocation.reduced_values:
            records.append((allocation.reduced_values, ASSOCIATION_FIELDS))
        yield from _unfit_allocation(allocation, live, qos)
    for fields, table in records:
        for name, item in fields.items():
            if item.place and name in table:
                yield from (Problem(item.place, f"{name}: {words}") for words in _unfit(table[name], item, live, qos))
    if site.settings.guards.grace and (lack := lacks(live.release, ASSOCIATION_FIELDS["comment"].since)):
        yield Problem(site.settings.guards.place("grace"), f"grace needs the association comment of {lack}")
    yield from _untracked_prices(site, live)
    for cluster in live.clusters:
        tree = site.tree(cluster)
        for name, account in tree.items():
            if account.parent not in tree and account.parent:
                place, key = account.fields["parent"].place or account.place or Place(""), Key(cluster, name)
                lineage = [link.account for link in as_asked.lineage(key)]
                if Key(cluster, account.parent) not in as_asked.associations:
                    cause = "is ignored" if site.settings.ignore.account(account.parent) else "is not generated"
                    yield Problem(place, f"{name}: its parent {account.parent!r} {cause}, and {cluster} lacks it")
                elif lineage[-1] != ROOT:
                    yield Problem(place, f"a cycle of parents through an ignored account: {' -> '.join(lineage)}")


def _unfit_allocation(allocation: Allocation, live: Live, qos: set[str]) -> Iterator[Problem]:
    for tres in allocation.slurm_tres:
        if tres not in live.tres:
            yield Problem(allocation.places[tres], f"allocation: {_untracked(tres, live)}")
    if allocation.fallback_qos and allocation.fallback_qos not in qos:
        words = f"there is no QOS {allocation.fallback_qos!r}{nearest(allocation.fallback_qos, qos)}"
        yield Problem(allocation.place or Place(""), f"allocation: fallback_qos: {words}")


def _untracked_prices(site: Site, live: Live) -> Iterator[Problem]:
    for lines in site.settings.prices.values():
        for line in lines:
            for tres in line.prices.keys() - live.tres:
                yield Problem(line.place(tres), f"prices: {_untracked(tres, live)}")


def _unfit(field: Field, item: Declared, live: Live, qos: set[str]) -> Iterator[str]:
    words: tuple[str, ...] = ()
    if isinstance(item.value, tuple):
        words = item.value
    elif isinstance(item.value, str):
        words = (item.value,)
    since = max([field.since, *(WORD_SINCE.get((field.name, word), ()) for word in words)])
    if item.value is not None and (lack := lacks(live.release, since)):
        yield f"this needs {lack}"
    if isinstance(item.value, Mapping):
        yield from (_untracked(tres, live) for tres in item.value if tres not in live.tres)
    if field.name in {"qos", "defaultqos", "preempt"}:
        names = (word.lstrip("+-") for word in words)
        yield from (f"there is no QOS {name!r}{nearest(name, qos)}" for name in names if name not in qos)


def _untracked(tres: str, live: Live) -> str:
    return f"Slurm does not track {tres} (see AccountingStorageTRES){nearest(tres, live.tres)}"


def _unusable_once_used_up(site: Site, wanted: Wanted, as_asked: State) -> Iterator[Problem]:
    """It is refused now, so that it cannot stop every run from the day on which the hours run out."""
    reduced = {}
    for key, allocation in allocations_by_row(site, wanted.clusters, as_asked).items():
        values = allocation.reduced_values
        if ("qos" in values or "defaultqos" in values) and key in as_asked.associations:
            reduced[key] = with_slots(as_asked.associations[key], slots_of(values))
    if not reduced:
        return
    used_up = replace(as_asked, associations={**as_asked.associations, **reduced})
    for problem in _unusable_default_qos(site, wanted, as_asked, used_up):
        yield Problem(problem.place, f"with the values of used_up, {problem.message}")


def _unusable_default_qos(site: Site, wanted: Wanted, before: State, as_asked: State) -> Iterator[Problem]:
    """Slurm refuses a change that leaves any association with a default QOS outside its list."""
    if not any("defaultqos" in values for values in as_asked.associations.values()):
        return
    now, then = Effective(before), Effective(as_asked)
    for key in as_asked.associations:
        default, allowed = then[key].get("defaultqos"), then[key].get("qos", ())
        if not default or default in allowed:
            continue
        if key in before.associations and (now[key].get("defaultqos"), now[key].get("qos", ())) == (default, allowed):
            continue  # not the files' doing
        sources = [wanted.sources[link].fields for link in as_asked.lineage(key) if link in wanted.sources]
        places = (
            fields[name].place for fields in sources for name in ("defaultqos", "qos", "parent") if name in fields
        )
        accounts = (site.tree(key.cluster).get(link.account) for link in as_asked.lineage(key))
        own = as_asked.associations[key].keys() & {"defaultqos", "qos"}
        subject = key if own else key.of_account
        yield Problem(
            next(filter(None, [*places, *(account.place for account in accounts if account)]), Place("accounts")),
            f"the default QOS of {subject} on {key.cluster}, {default}, is not in its QOS list ({', '.join(allowed)})",
        )
