"""Finds the values that many accounts repeat, and moves them into templates."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import combinations, count
from typing import Any, NamedTuple

from sacctsync.config.writing import Block
from sacctsync.model.names import ROOT

# A reader looks for an account's purpose, its people and whether it is closed in the account itself.
_OWN_KEYS = frozenset({"description", "coordinators", "groups", "users", "closed"})
_FEWEST_ACCOUNTS = 3
_FEWEST_LINES_SAVED = 5
# These bound the search on a site where no two accounts are alike.
_KINDS_TRIED = 100
_KINDS_PAIRED = 15

KeyPath = tuple[str, ...]  # such as ("beta", "members", "maxjobs")
Flat = dict[KeyPath, Any]


class _Kind(NamedTuple):
    """What accounts have in common if one template serves them equally well."""

    slots: frozenset[tuple[KeyPath, str]]
    values: frozenset[tuple[KeyPath, str]]  # only those that other accounts have too

    def lines_saved_by(self, template: "_Kind") -> int:
        """An account can replace a template's value, but cannot unset it."""
        same = len(self.values & template.values)
        # A template that gives only a small part of an account agrees with it by chance.
        is_alike = 3 * same >= 2 * len(template.values) and 2 * same >= len(self.slots)
        return same - 1 if is_alike and template.slots <= self.slots else 0


def with_templates(accounts: Mapping[str, Block | None]) -> tuple[dict[str, Block | None], dict[str, Block]]:
    """The same accounts, shortened, and the templates that they now name."""
    flats = {name: dict(_flattened(body)) for name, body in accounts.items() if body and name != ROOT}
    shortened, templates = dict(accounts), dict[str, Block]()
    for names in _families(flats):
        shared = _of_most([flats[name] for name in names])
        own = {name: {p: v for p, v in flats[name].items() if p not in shared or shared[p] != v} for name in names}
        saved = sum(len(flats[name]) - len(own[name]) - 1 for name in names) - len(shared) - 1
        if len(names) >= _FEWEST_ACCOUNTS and saved >= _FEWEST_LINES_SAVED:
            title = _title(names, shared, templates)
            templates[title] = _nested(shared)
            shortened |= {name: _nested({("template",): title, **own[name]}) for name in names}
    return shortened, templates


def _flattened(block: Mapping[str, Any], above: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """`members` and cluster overrides merge with a template's field by field, so each field counts by itself."""
    for key, value in block.items():
        is_override = not above and isinstance(value, Block) and key not in _OWN_KEYS
        if is_override or key == "members":
            yield from _flattened(value, (*above, key))
        else:
            yield (*above, key), value


def _nested(flat: Flat) -> Block:
    block = Block()
    for (*above, last), value in flat.items():
        inner = block
        for key in above:
            inner = inner.setdefault(key, {} if key == "members" else Block())
        inner[last] = value
    return block


def _slot(path: KeyPath, text: str) -> tuple[KeyPath, str]:
    """An account's partitions would be added to its template's, so other partitions count as another key."""
    return path, text if path[-1] == "partitions" else ""


def _texts(flat: Flat) -> list[tuple[KeyPath, str]]:
    return [(path, repr(value)) for path, value in flat.items() if path[-1] not in _OWN_KEYS]


def _families(flats: Mapping[str, Flat]) -> list[list[str]]:
    """The accounts that should share a template, largest family first."""
    texts = {name: _texts(flat) for name, flat in flats.items()}
    seen = Counter(pair for pairs in texts.values() for pair in pairs)
    kinds = {
        name: _Kind(frozenset(_slot(*p) for p in pairs), frozenset(p for p in pairs if seen[p] >= _FEWEST_ACCOUNTS))
        for name, pairs in texts.items()
    }
    chosen = _best_templates(Counter(kinds.values()))
    families: dict[_Kind, list[str]] = {}
    for name, kind in kinds.items():
        if kind in chosen:
            families.setdefault(chosen[kind], []).append(name)
    return sorted(families.values(), key=len, reverse=True)


def _best_templates(accounts: Counter[_Kind]) -> dict[_Kind, _Kind]:
    """Each kind's template. It takes the one that saves the most lines, again and again, while that is worth it."""
    savings = {
        template: {kind: lines for kind in accounts if (lines := kind.lines_saved_by(template)) > 0}
        for template in _candidates(accounts)
    }
    chosen, saved = dict[_Kind, _Kind](), Counter[_Kind]()

    def better_served(template: _Kind) -> dict[_Kind, int]:
        return {kind: lines - saved[kind] for kind, lines in savings[template].items() if lines > saved[kind]}

    def worth(template: _Kind) -> int:
        gains = better_served(template)
        if sum(accounts[kind] for kind in gains) < _FEWEST_ACCOUNTS:
            return 0
        return sum(accounts[kind] * lines for kind, lines in gains.items()) - len(template.values) - 1

    while savings and worth(best := max(savings, key=worth)) >= _FEWEST_LINES_SAVED:
        gains = better_served(best)
        saved.update(gains)
        chosen |= dict.fromkeys(gains, best)
    return chosen


def _candidates(accounts: Counter[_Kind]) -> list[_Kind]:
    """The most frequent sets of values, and what two of those have in common, if enough accounts have them whole."""
    frequency = Counter[frozenset[tuple[KeyPath, str]]]()
    for kind, number in accounts.items():
        frequency[kind.values] += number
    frequent = [values for values, _ in frequency.most_common(_KINDS_TRIED)]
    overlaps = [one & other for one, other in combinations(frequent[:_KINDS_PAIRED], 2)]
    return [
        _Kind(frozenset(_slot(*p) for p in values), values)
        for values in dict.fromkeys([*frequent, *overlaps])
        if sum(number for whole, number in frequency.items() if values <= whole) >= _FEWEST_ACCOUNTS
    ]


def _of_most(family: Sequence[Flat]) -> Flat:
    """The values that more than half have, for keys that all have."""
    texts = [_texts(flat) for flat in family]
    slots = Counter(_slot(*pair) for pairs in texts for pair in pairs)
    seen = Counter(pair for pairs in texts for pair in pairs)
    shared = {
        path: flat[path]
        for flat, pairs in zip(family, texts, strict=True)
        for path, text in pairs
        if slots[_slot(path, text)] == len(family) and 2 * seen[path, text] > len(family)
    }
    return {path: shared[path] for path in family[0] if path in shared}


def _title(names: Sequence[str], shared: Flat, taken: Container[str]) -> str:
    """After the word that most of the accounts start with, or else after their parent."""
    [(word, number)] = Counter(re.split(r"[^a-z]", name)[0] for name in names).most_common(1)
    stem = word if len(word) > 1 and 2 * number > len(names) else shared.get(("parent",), ROOT)
    stem = "usual" if stem == ROOT else stem
    return next(title for n in count(1) if (title := stem if n == 1 else f"{stem}_{n}") not in taken)
