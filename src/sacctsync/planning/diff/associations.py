"""What differs between the wanted associations and the live ones, before any guard has its say."""

from collections.abc import Iterator
from dataclasses import replace

from sacctsync.config.declared import Declared
from sacctsync.config.site import Site
from sacctsync.config.tree import INHERITED_BY_RULE
from sacctsync.model import marks
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.plan import Change, FieldChanges, Unpruned
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.diff.values import clearing, differences, reason
from sacctsync.planning.wanted import Source, Wanted, why_not_admitted

_NO_FIELDS: FieldChanges = {}
INTERRUPTED = "left by an interrupted run"
UNDECLARED = "not in the files"


def additions_and_edits(site: Site, wanted: Wanted, live: State, left: list[Unpruned]) -> Iterator[Change]:
    clear_rest = "values" in site.settings.prune
    resolved = Effective(wanted_tree(wanted, live))
    compared: dict[tuple[int, int], tuple[FieldChanges, str, FieldChanges]] = {}  # like members are compared once
    for key, source in wanted.sources.items():
        have = live.associations.get(key)
        alike = (id(have), id(source))
        if alike not in compared:
            if have is None:
                compared[alike] = _creation(source)
            else:
                # Root's own QOS list is every account's, so nothing undeclared is cleared there.
                inherited = {} if key.user else resolved[key]
                compared[alike] = _edit(have, source, inherited, clear_rest and key != (key.cluster, ROOT, "", ""))
        fields, why, undeclared = compared[alike]
        if undeclared and (key.user or key.account != ROOT):
            left.append(
                Unpruned("values", Change("modify", "user" if key.user else "account", key, undeclared, UNDECLARED))
            )
        if have is None or fields:
            yield Change("add" if have is None else "modify", "user" if key.user else "account", key, fields, why)
    yield from _returns(wanted, live)


def _returns(wanted: Wanted, live: State) -> Iterator[Change]:
    """Puts back what is not ours, where a run was cut off while it had lent it other values."""
    clusters = {cluster for cluster, *_ in wanted.sources}
    for key, have in live.associations.items():
        if (
            (own := marks.without(have, Purpose.DETOUR)) is not have
            and key not in wanted.sources
            and key.cluster in clusters
        ):
            fields = differences(have, own, ASSOCIATION_FIELDS)
            if "parent" in fields and (key.cluster, own.get("parent"), "", "") not in live.associations:
                del fields["parent"]
            yield Change("modify", "user" if key.user else "account", key, fields, INTERRUPTED)


def wanted_tree(wanted: Wanted, live: State) -> State:
    """The accounts alone, as the files want them, with the live ones that the files leave out."""
    accounts = {key: values for key, values in live.associations.items() if not key.user}
    for key, source in wanted.sources.items():
        if not key.user:
            accounts[key] = {**accounts.get(key, {}), **source.values}
    return replace(live, associations=accounts)


def _creation(source: Source) -> tuple[FieldChanges, str, FieldChanges]:
    names = [name for name in ("parent", *ASSOCIATION_FIELDS) if source.values.get(name) is not None]
    parent = source.fields.get("parent")
    why = parent.note if parent and not parent.place and source.why.startswith("declared") else source.why
    return {name: (None, source.values[name]) for name in names}, why, _NO_FIELDS


def _edit(have: Values, source: Source, resolved: Values, clear_rest: bool) -> tuple[FieldChanges, str, FieldChanges]:
    own = marks.without(have, Purpose.DETOUR)
    unblocked = marks.without(own, Purpose.BLOCK)
    unmarked = marks.without(unblocked, Purpose.NEWCOMER)
    target = {**({} if clear_rest else unmarked), **source.values}
    for name in INHERITED_BY_RULE:
        if target.get(name) is None and name in source.values and own.get(name) == resolved.get(name):
            target[name] = own.get(name)
    fields = differences(have, target, ASSOCIATION_FIELDS)
    if own is not have:
        why = INTERRUPTED
    elif unblocked is not have:
        why = f"wanted again, so unblocked: {source.why}"
    else:
        over = {"comment": Declared(None, None, "the hold is over")} if unmarked is not have else {}
        why = reason(fields, {**source.fields, **over})
    undeclared = () if clear_rest else unmarked.keys() - source.values.keys()
    return fields, why, clearing(unmarked, undeclared, ASSOCIATION_FIELDS)


def unwanted(site: Site, wanted: Wanted, live: Live, left: list[Unpruned], warnings: list[str]) -> Iterator[Change]:
    """The removals that the settings ask for. The rest is added to `left`."""
    settings, ignore = site.settings, site.settings.ignore
    excluded = set(settings.exclude_users)
    trees = {cluster: site.tree(cluster) for cluster in live.clusters}
    for key, values in live.state.associations.items():
        if key in wanted.sources or key.cluster not in trees or is_ignored(site, key):
            if key.user in excluded and key.cluster in trees:
                warnings.append(f"{key.user} is excluded, but keeps the ignored {key} on {key.cluster}")
            elif "comment" in values and marks.blocked_since(values) and key.cluster in trees and is_ignored(site, key):
                cure = "clear its grpsubmitjobs and comment by hand, or declare it for one run"
                warnings.append(f"{key} on {key.cluster} is ignored, so it stays blocked: {cure}")
            continue
        account = trees[key.cluster].get(key.account)
        if key.user and marks.find(values, Purpose.STAND_IN):
            word, why = "", INTERRUPTED
        elif key.account == ROOT and not (account and account.owns_members):
            word, why = "never", ""
        elif account is None:
            word, why = "accounts", f"account {key.account} is not in the files" if key.user else "not in the files"
            why += f" for {key.cluster}" if key.account in site.accounts else ""
        elif key.user in excluded:
            word, why = "", "in exclude_users"
        elif key.of_account in wanted.unreadable:
            continue
        else:
            word, why = "users", _why_not_a_member(site, wanted, key)
        removal = Change("remove", "user" if key.user else "account", key, _NO_FIELDS, why)
        if not word or word in settings.prune:
            yield removal
            continue
        if word == "users" or (word == "accounts" and not key.user):
            left.append(Unpruned(word, removal))
        if key.user in excluded:
            warnings.append(
                f"{key.user} is excluded, but stays in {key.account} on {key.cluster}: the files do not own it"
            )
        elif marks.blocked_since(values):
            warnings.append(f"{key} on {key.cluster} stays blocked: it is not wanted, and prune lacks {word}")
    warnings += [
        f"account {name} is left alone: its key is skipped in the accounts file"
        for name in sorted(site.skipped & live.state.accounts.keys())
        if not ignore.account(name)
    ]


def is_ignored(site: Site, key: Key) -> bool:
    ignore = site.settings.ignore
    # An account named x-ray is in the file but not read; that must not count as its removal.
    return bool(
        ignore.account(key.account)
        or key.account in site.skipped
        or (key.user and ignore.user(key.user))
        or (key.partition and not is_addressable(key.partition))
    )


def stays_a_member(site: Site, wanted: Wanted, key: Key) -> bool:
    """Whether the user is wanted in the account, if not with this partition."""
    account = site.tree(key.cluster).get(key.account)
    return account is not None and key._replace(partition=next(iter(account.rows_of(key.user)))) in wanted.sources


def _why_not_a_member(site: Site, wanted: Wanted, key: Key) -> str:
    groups = site.tree(key.cluster)[key.account].groups
    if stays_a_member(site, wanted, key):
        return "the files give this member other partitions"
    if cause := why_not_admitted(site.settings, wanted.admitted, key.user):
        return cause
    return f"not in group {' or '.join(groups)}" if groups else "not listed under users"
