"""SQL's LIKE over many texts, without comparing each pattern with each text."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")

_LAST = chr(0x10FFFF)


class LikeIndex(Generic[T]):
    """Without `wildcards`, a _ is only itself."""

    def __init__(self, entries: Iterable[tuple[str, T]], *, wildcards: bool = True) -> None:
        self._owners: dict[str, list[T]] = {}
        for text, owner in entries:
            self._owners.setdefault(text, []).append(owner)
        self._texts, self._wildcards = sorted(self._owners), wildcards

    def equal(self, text: str) -> list[T]:
        return self._owners.get(text, [])

    def starting(self, pattern: str) -> Iterator[T]:
        """The owners of the texts that are LIKE 'pattern%'. A % in the pattern ends it, which can only match more."""
        first, *rest = pattern.partition("%")[0].split("_") if self._wildcards else [pattern]
        starts = [first]
        for piece in rest:
            starts = [longer + piece for start in starts for longer in self._one_longer(start)]
        for start in starts:
            for text in self._texts[bisect_left(self._texts, start) : bisect_left(self._texts, start + _LAST)]:
                yield from self._owners[text]

    def _one_longer(self, start: str) -> Iterator[str]:
        """`start` with each character that follows it in some text."""
        position = bisect_left(self._texts, start + "\0")
        while position < len(self._texts) and self._texts[position].startswith(start):
            longer = self._texts[position][: len(start) + 1]
            yield longer
            position = bisect_left(self._texts, longer + _LAST, position + 1)
