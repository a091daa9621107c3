"""Which changes share one entry, and how that entry names them.

Like changes to the members of one account fold. So do like additions and edits in many accounts, and, where there
are very many, those that differ in their figures. What is removed, held or deferred never folds across accounts.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from sacctsync.model.causes import Why
from sacctsync.model.change import Change, ControllerCopy, ControllerUser, InController, Names
from sacctsync.model.names import counted, listed
from sacctsync.model.state import Key
from sacctsync.render.plan.figures import is_figure, span, trend

_LISTED_SINGLY = 3
_FIGURES_LISTED = 20
_AMONG_OTHERS = ", among others"
_LINE_NUMBER = re.compile(r"(?<=\w):\d+(?=: )")
# Who leaves deserves a closer look than who joins.
_NAMES_SHOWN = {"add": 12, "modify": 12, "remove": 40}


class ShownField(NamedTuple):
    name: str
    old: str | None  # None in an addition
    new: str

    @property
    def value(self) -> str:
        return self.new if self.old is None else f"{self.old} -> {self.new}"


class Fold(NamedTuple):
    changes: list[Change]
    names: Names  # of the first
    fields: tuple[ShownField, ...]
    why: str
    cause: str  # why they wait


def folds(singles: Iterable[Fold], *, exact: bool) -> list[Fold]:
    """In the order of their first changes. If `exact`, only what has the same reason and description folds."""
    in_account = list(map(_merged, _grouped((_within_account(single), single) for single in singles).values()))
    keys = [_across_accounts(fold, exact) for fold in in_account]
    alike = _grouped(zip(keys, in_account, strict=True))
    many = {key for key, group in alike.items() if key and len({fold.names.account for fold in group}) > _LISTED_SINGLY}
    result = []
    for key, fold in zip(keys, in_account, strict=True):
        if key in many:
            result += [_merged(alike.pop(key))] if key in alike else []
        elif len(fold.changes) > _LISTED_SINGLY:
            result.append(fold)
        else:
            result += [fold._replace(changes=[change], names=change.names) for change in fold.changes]
    return result if exact else _across_figures(result)


def _across_figures(listed: list[Fold]) -> list[Fold]:
    keys = [_apart_from_figures(fold) for fold in listed]
    alike = _grouped(zip(keys, listed, strict=True))
    result = []
    for key, fold in zip(keys, listed, strict=True):
        if key is None or len(alike[key]) <= _FIGURES_LISTED:
            result.append(fold)
        elif fold is alike[key][0]:
            result.append(_with_spans(_merged(alike[key])))
    return result


def _apart_from_figures(fold: Fold) -> Hashable:
    """What it must have in common with changes that have other figures. None if it stays on its own."""
    change = fold.changes[0]
    if _stops_jobs(change) or not _may_fold_across_accounts(fold):
        return None
    fields: list[Hashable] = []
    table = change.table
    for field in fold.fields:
        old, new = change.fields[field.name]
        if field.name in table and (is_figure(old) or is_figure(new)):
            fields.append((field.name, trend(old, new)))
        else:
            fields.append(_apart_from_description(field))
    return *_same_but_for_the_account(fold), tuple(fields)


def _with_spans(fold: Fold) -> Fold:
    table, fields = fold.changes[0].table, []
    for field in fold.fields:
        name, old, new = field
        olds, news = zip(*(change.fields[name] for change in fold.changes), strict=True)
        if name in table and old and is_figure(olds[0]):
            old = span(table[name], olds)
        if name in table and is_figure(news[0]):
            new = span(table[name], news)
        fields.append(ShownField(name, old, new))
    return fold._replace(fields=tuple(fields))


def _grouped(pairs: Iterable[tuple[Hashable, Fold]]) -> dict[Hashable, list[Fold]]:
    groups: dict[Hashable, list[Fold]] = {}
    for key, fold in pairs:
        groups.setdefault(key, []).append(fold)
    return groups


def _within_account(single: Fold) -> Hashable:
    [change] = single.changes
    kind, (cluster, account, user, partition, qos, name) = change.subject.kind, single.names
    if kind in {"user", "default_account", "controller"} or name:
        user = ""
    subject = kind, bool(single.names.user), cluster, account, user, partition, qos, name
    return change.action, subject, single.fields, single.why, single.cause


def _across_accounts(fold: Fold, exact: bool) -> Hashable:
    """What it must have in common with the changes to other accounts. None if it stays on its own."""
    if not _may_fold_across_accounts(fold):
        return None
    change = fold.changes[0]
    same = _same_but_for_the_account(fold)
    if exact or _stops_jobs(change):
        return *same, fold.fields, fold.why if exact else _LINE_NUMBER.sub("", fold.why)
    return *same, tuple(map(_apart_from_description, fold.fields))


def _same_but_for_the_account(fold: Fold) -> tuple[Hashable, ...]:
    change, names = fold.changes[0], fold.names
    return change.action, change.subject.kind, bool(names.user), names.cluster, names.partition


def _may_fold_across_accounts(fold: Fold) -> bool:
    change = fold.changes[0]
    kind = change.subject.kind
    if change.action == "remove" or fold.cause or not fold.names.account:
        return False
    if kind not in {"account", "account_record", "user", "controller"}:
        return False
    # A leaver's block is the first step of a removal.
    return kind != "user" or not _stops_jobs(change) or _closes(change)


def _apart_from_description(field: ShownField) -> Hashable:
    """Each new account has a description of its own, and no reviewer needs an entry for that."""
    return field[:2] if field.name == "description" and field.old == "none" else field


def _stops_jobs(change: Change) -> bool:
    return change.action == "modify" and change.fields.get("grpsubmitjobs", (None, None))[1] == 0


def _closes(change: Change) -> bool:
    return change.is_because(Why.CLOSED)


def _merged(group: Sequence[Fold]) -> Fold:
    first = group[0]
    if len(group) == 1:
        return first
    fields = tuple(
        field._replace(new=_first_of([fold.fields[at].new for fold in group])) for at, field in enumerate(first.fields)
    )
    changes = [change for fold in group for change in fold.changes]
    return Fold(changes, first.names, fields, _first_of([fold.why for fold in group]), first.cause)


def _first_of(texts: Sequence[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else texts[0].removesuffix(_AMONG_OTHERS) + _AMONG_OTHERS


def title_and_names(changes: Sequence[Change], *, every_name: bool) -> tuple[str, str]:
    first = changes[0]
    if len(changes) == 1:
        return str(first.subject), ""
    title, names = _title_and_names_of_several(changes, every_name=every_name)
    if isinstance(first.subject, InController):
        return f"controller's copies of {title}", names
    return title, names


def _title_and_names_of_several(changes: Sequence[Change], *, every_name: bool) -> tuple[str, str]:
    first = changes[0]
    is_closing = _stops_jobs(first) and (not first.names.user or _closes(first))
    most = len(changes) if every_name or is_closing else _NAMES_SHOWN[first.action]
    members: dict[str, list[str]] = {}
    for names in (change.names for change in changes):
        members.setdefault(names.account, []).append(names.user)
    accounts, users = counted(len(members), "account"), counted(len(changes), "user")
    if not first.names.user:
        return accounts, listed(list(members), most)
    partition = f" (partition {first.names.partition})" if first.names.partition else ""
    if len(members) > 1:
        each = [f"{account} ({listed(names, most)})" for account, names in members.items()]
        return f"{counted(len(changes), 'member')} of {accounts}{partition}", listed(each, most)
    if isinstance(first.subject, Key | ControllerCopy):
        title = f"{users} in {first.names.account}{partition}"
    elif isinstance(first.subject, ControllerUser):
        title = users
    else:
        title = first.subject.title.format(first.names._replace(user=users))
    return title, listed(members[first.names.account], most)
