"""Creates associations, with one `sacctmgr load` or with the equal `add` commands."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from sacctsync.model import kinds
from sacctsync.model.change import Change, FieldChanges
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key
from sacctsync.syntax.commands import Command, assignments, for_names, grouped, select

# Measured on 26.05: a load first matches every user with every association, and costs as much as one `add` for each
# so many associations in the database. docs/performance.md has the figures.
_ROWS_PER_ADD = 1500
_ADDS_ANYWHERE = 2


def set_later(addition: Change) -> FieldChanges:
    """What a load does not set. An overlay's values go with its mark, or a run that is cut off would own neither."""
    fields, marked = addition.written, set()
    if addition.layers and "comment" in fields:
        overlays = addition.layers.after.without([Kind.ALLOCATION]).overlays  # its limit does no harm by itself
        marked = {slot.field for overlay in overlays.values() for slot in overlay.sets}
    return {name: pair for name, pair in fields.items() if name in marked or not _fits_load_file(name, pair[1])}


def _fits_load_file(name: str, value: object) -> bool:
    """The file has no escape for a colon. QOS fields wait for their parents', which may be edited in the same run."""
    kind = ASSOCIATION_FIELDS[name].kind if name in ASSOCIATION_FIELDS else None
    typed_gres = isinstance(value, Mapping) and any(":" in tres for tres in value)
    return not (typed_gres or isinstance(kind, kinds.Text) or name in {"qos", "defaultqos"})


@dataclass(frozen=True)
class Load:
    cluster: str
    changes: Sequence[Change[Key]]  # additions, parents first
    first_defaults: Mapping[str, str]  # for users without a record; a file must not reach another cluster's default
    spellings: Mapping[str, str]

    def is_dearer_than_commands(self, live: Live) -> bool:
        affordable = max(_ADDS_ANYWHERE, len(live.state.associations) // _ROWS_PER_ADD)
        return next(islice(self.commands(), affordable, None), None) is None

    def file(self) -> str:
        lines = [f"Cluster - '{self.cluster}'"]
        parent = None
        for change in self.changes:
            _, account, user, partition = change.subject
            above = account if user else change.fields["parent"][1]
            if above != parent:
                parent = above
                lines.append(f"Parent - '{parent}'")
            words = [f"User - '{self.spellings.get(user, user)}'" if user else f"Account - '{account}'"]
            if partition:
                words.append(f"Partition='{partition}'")
            if user in self.first_defaults:
                words.append(f"DefaultAccount='{self.first_defaults[user]}'")
            lines.append(":".join([*words, *_settings(change)]))
        return "\n".join(lines) + "\n"

    def commands(self) -> Iterator[Command]:
        cluster = select("cluster", self.cluster)
        for change in self.changes:
            if not change.subject.user:
                name, parent = select("name", change.subject.account), select("parent", change.fields["parent"][1])
                yield ("add", "account", name, cluster, parent, *_settings(change))
        # A user's first account becomes the default.
        members = []
        for change in self.changes:
            _, account, user, partition = change.subject
            if user:
                comes_later = self.first_defaults.get(user) != account
                members.append(((comes_later, account, partition, _settings(change)), user))
        for (_, account, partition, settings), users in grouped(members):
            where = [select("partition", partition)] if partition else []
            yield from for_names(("add", "user"), users, cluster, select("account", account), *where, *settings)


def _settings(addition: Change) -> Command:
    later = set_later(addition)
    return assignments({name: pair for name, pair in addition.written.items() if name not in later}, ASSOCIATION_FIELDS)
