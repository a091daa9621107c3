"""The setting `prices`: lists of what an hour of each TRES costs, from a day on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, create_model

from sacctsync.config.base import Date, Model, Reading, described, from_text
from sacctsync.config.dates import When
from sacctsync.model import kinds

_PRICE = re.compile(r"[0-9]{1,9}(\.[0-9]{1,12})?")


def _currency(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{3}", text):
        raise ValueError(f"{text!r} is not the code of a currency, such as EUR or USD")
    return text.upper()


def _whole_day(when: When) -> When:
    if when.clock:
        raise ValueError("a price holds for whole days, so leave out the time")
    return when


Currency = Annotated[str, from_text(_currency), described({"type": ["string"]})]

if TYPE_CHECKING:
    _From = Model
else:
    _From = create_model(  # `from` cannot stand in a class
        "_From",
        __base__=Model,
        **{"from": (Annotated[Date, AfterValidator(_whole_day)], Field(description="The first day of these prices"))},
    )


class PriceLine(_From):
    """Any other key is a TRES, with the price of an hour. One that is left out keeps its earlier price."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[
        str, Annotated[str, PlainValidator(lambda raw: raw), described({"type": ["string", "number"]})]
    ]

    @classmethod
    def _not_an_override(cls, key: str, value: Any, reading: Reading) -> str | None:
        if not kinds.is_tres(key):
            hint = kinds.nearest_tres(key) if ":" not in key else ""
            return f"unknown key {key!r}{hint}" if hint else cls.unknown_key(key)
        if key == "energy":
            return "energy: Slurm does not count it by the hour, so it cannot have a price"
        if not isinstance(value, str) or not _PRICE.fullmatch(value):
            return f"{key}: expected the price of an hour, such as 0.025, with no sign, comma or currency"
        return None

    @property
    def first_day(self) -> date:
        when: When = getattr(self, "from")
        return when.day

    @property
    def prices(self) -> dict[str, Decimal]:
        return {tres: Decimal(text) for tres, text in self.__pydantic_extra__.items()}


def _one_for_each_day(lines: list[PriceLine]) -> list[PriceLine]:
    if not lines or not all(len(line.written) > 1 for line in lines):
        raise ValueError("expected lines with a day and prices, such as {from: 2027-01-01, cpu: 0.02}")
    days = [line.first_day for line in lines]
    if twice := [day for day in days if days.count(day) > 1]:
        raise ValueError(f"two lines are from {twice[0]}")
    return lines


PriceLines = Annotated[list[PriceLine], AfterValidator(_one_for_each_day)]


class Prices(NamedTuple):
    """All that hold from this day until the list's next."""

    first_day: date
    by_tres: Mapping[str, Decimal]  # for an hour; of memory, for a GiB-hour


@dataclass(frozen=True)
class PriceList:
    name: str
    steps: tuple[Prices, ...]  # in order

    @classmethod
    def of(cls, name: str, lines: Sequence[PriceLine]) -> "PriceList":
        steps, prices = [], dict[str, Decimal]()
        for line in sorted(lines, key=lambda line: line.first_day):
            prices = prices | line.prices
            steps.append(Prices(line.first_day, prices))
        return cls(name, tuple(steps))

    @property
    def tres(self) -> list[str]:
        return sorted({tres for step in self.steps for tres in step.by_tres})

    def on(self, day: date) -> Mapping[str, Decimal]:
        return next((step.by_tres for step in reversed(self.steps) if step.first_day <= day), {})

    def price(self, tres: str, day: date) -> Decimal | None:
        return self.on(day).get(tres)
