"""What a reviewed generator may do without a further review: follow its groups."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sacctsync.config.generating.generator import ROW
from sacctsync.config.records import Account
from sacctsync.config.site import Site
from sacctsync.model.change import AccountRecord, Change, UnknownAccounts
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key


def generator_declarations(site: Site) -> Iterator[tuple[str, Any]]:
    """All that decides what a generator makes of a new group, and what becomes of an account whose group has gone."""
    rules, grace = site.settings.rules, site.settings.guards.generated_grace
    for generator in site.entries.generators:
        unread = generator.kind == ROW and generator in site.generated.failures
        settings = [rules.free, rules.share, rules.maxwall, rules.parent, grace]
        listed = [sorted(site.entries.reading.users_files[file].names) for file in _users_files(generator.sample)]
        parts = [generator.kind, generator.source, generator.layers, listed, unread, settings]
        if generator.where:
            parts.append(generator.where)
        yield f"generator {generator}", parts
    for name, layers in site.entries.overrides.items():
        yield f"override {name}", layers
    for name in filter(site.generated.is_from_a_group, site.generated.origins):
        yield f"from a group {name}", True


def _users_files(record: Account) -> list[Path]:
    return [layer.users_file.path for layer in (record, *record.overrides.values()) if layer.users_file]


class GeneratorReview:
    def __init__(self, then: Mapping[str, str], now: Mapping[str, str], site: Site, live: Live) -> None:
        self._then, self._now, self._site, self._live = then, now, site, live
        self._all_reviewed = all(self._same(name) for name in (*then, *now) if name.startswith("generator "))

    def passes(self, change: Change) -> bool:
        """The caller has checked that the settings are the reviewed ones."""
        if isinstance(change.subject, UnknownAccounts):  # it holds something back, and does nothing
            return True
        if isinstance(change.subject, Key) and change.subject.account not in self._site.accounts:
            return self._has_gone(change.subject.of_account)
        is_built = isinstance(change.subject, Key | AccountRecord) and change.action != "remove"
        return is_built and self._is_new(change.names.account)

    def _same(self, declaration: str) -> bool:
        return self._then.get(declaration) == self._now.get(declaration)

    def _was_wanted(self, key: Key) -> bool:
        return f"members {key.cluster} {key.account}" in self._then

    def _is_new(self, name: str) -> bool:
        """Made from a group that the review did not see. It must not take over an account that was made by hand."""
        origin, have = self._site.generated.origins.get(name), self._live.state.associations
        keys = [Key(cluster, name) for cluster in self._live.clusters]
        return (
            origin is not None
            and origin.generator.kind != ROW
            and self._same(f"generator {origin.generator}")
            and self._same(f"override {name}")
            and self._same("prices")
            and set(_users_files(self._site.accounts[name])) <= set(_users_files(origin.generator.sample))
            and not any(map(self._was_wanted, keys))
            and all(self._live.decoded.has(key, Kind.GENERATED) for key in keys if key in have)
        )

    def _has_gone(self, key: Key) -> bool:
        """Its group has gone since the review, or it was an orphan already."""
        makers = [generator for generator in self._site.entries.generators if generator.could_make(key.account)]
        return (
            bool(makers)
            and self._live.decoded.has(key, Kind.GENERATED)
            and self._all_reviewed
            and (f"from a group {key.account}" in self._then or not self._was_wanted(key))
        )
