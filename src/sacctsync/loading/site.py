"""Loads all the files of a site, and reports everything that is wrong with them at once."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sacctsync.config.base import M, Reading, check
from sacctsync.config.document import Map
from sacctsync.config.folders import read_records
from sacctsync.config.generating.entries import generator_problems, read_entries
from sacctsync.config.generating.expansion import Generated
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site, refuse_wrong_trees
from sacctsync.config.timing import Now
from sacctsync.errors import Problem
from sacctsync.loading.settings import ACCOUNTS_FILE
from sacctsync.model import kinds
from sacctsync.model.names import ROOT, checked_name, is_name, nearest
from sacctsync.objects.table import FILES


def load_site(settings: Settings, earlier_problems: Iterable[Problem] = ()) -> Site:
    reading = Reading(ignore_keys=frozenset(key.lower() for key in settings.ignore_keys))
    reading.date_order = settings.date_order
    reading.price_lists = frozenset(settings.prices)
    reading.repository = settings.fetched if settings.git else None
    problems = reading.problems
    problems += earlier_problems
    before = len(problems)
    nodes = {"accounts": read_records(settings.accounts or [Path(ACCOUNTS_FILE)], reading, required="account")}
    templates = read_records([settings.templates], reading)
    all_read = len(problems) == before
    for word, file in FILES.items():
        path = getattr(settings, word)
        nodes[word] = read_records([path], reading, required=file.noun if path and file.prune in settings.prune else "")
    reading.listed_clusters = frozenset(settings.clusters).union(*map(_listed_clusters, (nodes["accounts"], templates)))
    reading.clusters = frozenset(settings.clusters).union(
        key
        for node in (*nodes["accounts"].values(), *templates.values())
        if isinstance(node, Map)
        for key, value in node.items()
        if isinstance(value, Map)
    )
    entries = read_entries(nodes["accounts"], templates, reading)
    checked: dict[str, Any] = {word: _check_all(file.model, nodes[word], reading) for word, file in FILES.items()}
    site = Site(
        settings,
        entries.plain,
        checked.pop("users"),
        checked.pop("qos"),
        {kind: node.places for kind, node in nodes.items()},
        entries.skipped,
        Now(datetime.now(UTC), settings.timezone),
        entries,
        Generated(),
        checked,
        _users_doubt(settings.users, reading),
    )
    site = site.generating(None) if entries.generators else site
    problems += [
        *site.generated.problems,
        *generator_problems(entries, settings, site.now),
        *_conflicts(site),
        *(problem for file in FILES.values() for problem in file.problems(site)),
        *(_undeclared_defaults(site) if all_read else ()),
    ]
    refuse_wrong_trees(site, problems)
    return site


def _users_doubt(users: Path | None, reading: Reading) -> str:
    """A failed save leaves a blank file. That is no error, since an import writes one if it has nothing to say."""
    for path in reading.blank_files:
        if users and path.is_relative_to(users):
            return f"{path} is empty; restore it, or write {{}} in the users file if that is meant"
    return ""


def _listed_clusters(accounts: Map) -> set[str]:
    found: set[str] = set()
    for node in accounts.values():
        if isinstance(node, Map) and node.get("clusters"):
            with suppress(ValueError):  # the account's own check reports it
                found.update(map(str.lower, kinds.listed(node["clusters"])))
    return found


def _check_all(model: type[M], nodes: Map, reading: Reading) -> dict[str, M]:
    checked = {}
    for name, node in nodes.items():
        if reading.skips(name):
            continue
        try:
            checked_name(nodes.spelling(name))
        except ValueError as error:
            reading.problems.append(Problem(nodes.places[name], str(error)))
        checked[name] = check(model, node, nodes.places[name], reading)
    return checked


def _conflicts(site: Site) -> Iterable[Problem]:
    """What is wrong between the settings and another file."""
    settings = site.settings
    for word in ("accounts", *FILES):
        for name in filter(settings.ignore.matcher(word), site.entries_in(word)):
            if is_name(name):
                cause = "root is never changed" if name == ROOT else f"ignore.{word} matches it"
                yield Problem(site.places[word][name], f"{name} is declared, but {cause}")
    if settings.prices and "currency" not in settings.written:
        yield Problem(settings.place("prices"), "prices: say in which currency, such as currency: EUR")
    for word, file in FILES.items():
        if file.prune in settings.prune and not getattr(settings, word):
            words = f"prune has {file.prune}, but no {word!r} file is set: it would remove every {file.noun}"
            yield Problem(settings.place("prune"), words)


def _undeclared_defaults(site: Site) -> Iterable[Problem]:
    known, ignore = {*site.accounts, ROOT, site.settings.rules.free}, site.settings.ignore

    def could_be_generated(account: str) -> bool:
        return any(generator.could_make(account) for generator in site.entries.generators)

    for user in site.users.values():
        for layer in (user, *user.overrides.values()):
            account = layer.defaultaccount
            if not (account in known or not account or ignore.account(account) or could_be_generated(account)):
                message = f"defaultaccount: {account!r} is not declared{nearest(account, known)}"
                yield Problem(layer.place("defaultaccount"), message)
