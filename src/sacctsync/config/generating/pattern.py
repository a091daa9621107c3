"""Text with placeholders, such as `proj-{id}`. It is filled once, so what fills it is never read as a placeholder."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache

_TOKEN = re.compile(r"(\{\{|\}\}|\{[^{}]+\})")
_GAP = re.compile(r"[\s_-]+")


def placeholder_name(text: str) -> str:
    """The same for the header `Grant ID` and the placeholder `{grant_id}`."""
    return _GAP.sub("_", text.strip().lower())


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self.names: list[str] = []
        self._literals = [""]  # before, between and after the placeholders
        for position, part in enumerate(_TOKEN.split(text)):
            if position % 2 and part not in {"{{", "}}"}:
                self.names.append(placeholder_name(part[1:-1]))
                self._literals.append("")
            else:
                self._literals[-1] += part[0] if position % 2 else part
        self.is_one_placeholder = self._literals == ["", ""]
        self._steps = list(zip(self.names, self._literals[1:], strict=True))

    @property
    def fixed_length(self) -> int:
        return sum(map(len, self._literals))

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.names)) < len(self.names) or not all(self._literals[1:-1])

    def fill(self, value_of: Callable[[str], str]) -> str | None:
        """None if a placeholder is empty."""
        text = self._literals[0]
        for name, literal in self._steps:
            if not (value := value_of(name)):
                return None
            text += value + literal
        return text

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """Each placeholder but the last takes as little as it can, and is not tried again, so matching stays quick."""
        first, *later = map(re.escape, self._literals)
        inner = "".join(f"(?>(.+?){literal})" for literal in later[:-1])
        return re.compile(f"(?i){first}{inner}" + (f"(.+){later[-1]}" if later else ""))

    def match(self, text: str) -> dict[str, str] | None:
        found = self.regex.fullmatch(text)
        return found and dict(zip(self.names, found.groups(), strict=True))


@lru_cache(maxsize=4096)
def pattern_of(text: str) -> Pattern:
    return Pattern(text)
