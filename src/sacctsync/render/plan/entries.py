"""A plan as short entries for people. Like changes share one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sacctsync.impact.shares import shifts_in_brief
from sacctsync.model.causes import told
from sacctsync.model.change import Action, Change, FieldChanges
from sacctsync.model.fields import Field
from sacctsync.model.names import counted
from sacctsync.model.plan import Impact, Plan, Prune, Waiting
from sacctsync.model.state import once_per_record
from sacctsync.render.plan.folding import Fold, ShownField, folds, title_and_names
from sacctsync.render.plan.hand_edits import undone

SIGNS = {"add": "+", "modify": "~", "remove": "-"}
_ERASED_SHOWN = 6
_LEFT_SHOWN = 10


class Entry(NamedTuple):
    sign: str
    cluster: str
    title: str
    why: str
    fields: tuple[ShownField, ...] = ()
    names: str = ""  # of folded members or accounts
    cause: str = ""  # why it waits
    undoes: tuple[str, ...] = ()  # hand edits, with who made them and when


def printable(text: str) -> str:
    """Live text may hold newlines and terminal escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shown_value(table: Mapping[str, Field], name: str, value: Any) -> str:
    if name in table:
        return printable(table[name].show(value))
    if name == "rawusage" and value:
        return f"{value:,.0f}"
    return printable(str((", ".join(value) if isinstance(value, tuple) else value) or "none"))


def entries(items: Iterable[Change | Waiting], *, unfolded: bool = False, every_name: bool = False) -> list[Entry]:
    """`unfolded` leaves out nothing: no name, no reason and no value."""
    routine, singles = [], []
    shown, why = once_per_record(_fields), once_per_record(told)  # like members share theirs
    for item in items:
        change, cause = (item, "") if isinstance(item, Change) else (item.change, item.cause)
        if change is item and change.is_routine and not unfolded:
            routine.append(change)
            continue
        fields = shown(change.action, change.fields, change.table)
        singles.append(Fold([change], change.names, fields, why(change.causes), cause))
    result = []
    for fold in folds(singles, exact=unfolded):
        sign, cluster = SIGNS[fold.changes[0].action], fold.names.cluster
        title, names = map(printable, title_and_names(fold.changes, every_name=unfolded or every_name))
        undoes = tuple(map(printable, undone(fold.changes, unfolded=unfolded)))
        result.append(Entry(sign, cluster, title, fold.why, fold.fields, names, fold.cause, undoes))
    return sorted([*result, *_corrections(routine)], key=lambda entry: entry.cluster) if routine else result


def _corrections(routine: list[Change]) -> list[Entry]:
    """One line for each cluster."""
    clusters = Counter(change.names.cluster for change in routine)
    return [
        Entry("~", cluster, f"grptresmins of {counted(count, 'account')}", "routine corrections for allocations")
        for cluster, count in clusters.items()
    ]


def _fields(action: Action, fields: FieldChanges, table: Mapping[str, Field]) -> tuple[ShownField, ...]:
    shown = []
    for name, (old, new) in fields.items():
        before = None if action == "add" else shown_value(table, name, old)
        shown.append(ShownField(name, before, shown_value(table, name, new)))
    return tuple(shown)


def impact_entries(plan: Plan, *, unfolded: bool = False) -> dict[str, list[tuple[str, str]]]:
    """By cluster, each impact's sign and words. The shifts in shares get one line."""
    by_cluster: dict[str, list[Impact]] = {}
    for impact in plan.impact:
        by_cluster.setdefault(impact.key.cluster, []).append(impact)
    result = {}
    for cluster, impacts in sorted(by_cluster.items()):
        lines = [("!", impact.message) for impact in impacts if impact.code not in {"share-shift", "usage-erased"}]
        erased = [("!", impact.message) for impact in impacts if impact.code == "usage-erased"]
        lines += erased if unfolded else erased[:_ERASED_SHOWN]
        if not unfolded and len(erased) > _ERASED_SHOWN:
            lines.append(("!", f"and the smaller usage of {counted(len(erased) - _ERASED_SHOWN, 'more association')}"))
        shifts = [impact for impact in impacts if impact.code == "share-shift"]
        if unfolded or len(shifts) <= 1:
            lines += [("%", f"share of {shift.message}") for shift in shifts]
        else:
            lines.append(("%", f"{shifts_in_brief(shifts)}; -v lists all"))
        result[cluster] = [(sign, printable(words)) for sign, words in lines]
    return result


def waiting_counts(plan: Plan) -> str:
    waiting = [f"{len(items):,} {word}" for word, items in (("deferred", plan.deferred), ("held", plan.held)) if items]
    return f" {', '.join(waiting)}." if waiting else ""


def counts(plan: Plan) -> str:
    """The closing line."""
    tail = waiting_counts(plan)
    if not plan.changes:
        return "No changes." + (tail if tail or plan.unpruned or plan.warnings else " Slurm matches the files.")
    add, change, remove = plan.count("add"), plan.count("modify"), plan.count("remove")
    return f"Plan: {add:,} to add, {change:,} to change, {remove:,} to remove.{tail}"


def left_in_place(plan: Plan) -> str:
    nouns = {"users": "member", "qos": "QOS"}
    left = plan.unpruned_counts
    parts = [counted(count, nouns.get(word, word.removesuffix("s"))) for word, count in left.items()]
    return f"Left in place: {', '.join(parts)} not in the files (prune: [{', '.join(left)}])." if parts else ""


def left_lines(plan: Plan, *, unfolded: bool = False) -> list[str]:
    """What is left in place, by name. Every admin is shown, however long the list is."""
    admins = [item.change for item in plan.unpruned if item.word == Prune.ADMINS]
    rest = entries((item.change for item in plan.unpruned if item.word != Prune.ADMINS), unfolded=unfolded)
    shown = rest if unfolded else rest[:_LEFT_SHOWN]
    lines = []
    for entry in (*entries(admins), *shown):
        details = "; ".join(filter(None, [entry.names, *(f"{field.name} {field.old}" for field in entry.fields)]))
        lines.append(
            entry.title + (f" on {entry.cluster}" if entry.cluster else "") + (f": {details}" if details else "")
        )
    return lines + [f"and {len(rest) - len(shown):,} more; -v lists them all"] * (len(rest) > len(shown))


def how_to_release(plan: Plan) -> str:
    return (
        f"If these removals are right, pass --allow-removals {plan.allowance_needed}." if plan.allowance_needed else ""
    )


def change_lines(changes: Iterable[Change]) -> list[str]:
    lines = []
    for entry in entries(changes):
        details = filter(None, (entry.names, *(f"{field.name} {field.value}" for field in entry.fields)))
        where = f" on {entry.cluster}" if entry.cluster else ""
        lines.append(f"{entry.sign} {entry.title}{where}: {'; '.join(details)}".removesuffix(": "))
    return lines


def hand_edit_lines(changes: Iterable[Change]) -> list[str]:
    return [
        f"{entry.title}{f' on {entry.cluster}' if entry.cluster else ''}: {words}"
        for entry in entries(change for change in changes if change.hand_edits)
        for words in entry.undoes
    ]


def first(lines: list[str], most: int, width: int) -> list[str]:
    shown = [line if len(line) <= width else f"{line[: width - 1]}…" for line in lines[:most]]
    return [*shown, f"and {len(lines) - most:,} more"] if len(lines) > most else shown
