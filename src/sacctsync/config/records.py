"""The models of accounts.yaml, qos.yaml and users.yaml. Their Slurm fields come from the field table."""

import re
from collections.abc import Iterator, Mapping
from math import inf
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
    model_validator,
)

from sacctsync.config.base import (
    Addresses,
    Date,
    LastDate,
    Model,
    Name,
    Names,
    Reading,
    Sparse,
    Texts,
    described,
    from_text,
    with_defaults,
)
from sacctsync.config.dates import When
from sacctsync.config.users_file import UsersFile, named_users_file
from sacctsync.model import fields, kinds, units
from sacctsync.model.fields import FIELDS, On
from sacctsync.model.money import MONEY, is_granted, parse_cents
from sacctsync.model.names import checked_name, is_addressable, nearest
from sacctsync.model.overlays import NOTHING

ANY_PARTITION = "*"
# As databases and spreadsheets write them. Any other text in `closed` is a reason, and closes.
_YES = {"true", "yes", "on", "1", "1.0", "y", "t"}
_NO = {"false", "no", "off", "0", "0.0", "n", "f", "none", "null", "nan", "na", "n/a", "-"}
_NO |= {"falsch", "faux", "falso", "nein", "non"}
_NO_ITEMS: Any = ()  # pydantic would make a deep copy of [] for every account
_SOURCES = {"group", "user_in", "row"}
_TRES_KEYS = [
    key
    for field in FIELDS[On.ASSOCIATION].values()
    if isinstance(field.kind, kinds.Tres)
    for key in (field.name, *field.aliases)
]


def fields_model(title: str, table: Mapping[str, fields.Field]) -> type[Model]:
    """A model with a key for each field of the table."""
    definitions: dict[str, Any] = {}
    for name, field in table.items():
        parse = field.kind.entries if isinstance(field.kind, kinds.Tres) else field.kind.parse
        annotation = Annotated[Any, PlainValidator(parse), described(field.kind.schema)]
        definitions[name] = (annotation, Field(default=None, description=field.meaning))
    model: type[Model] = create_model(title, __base__=Model, **definitions)
    model.aliases = {alias: field.name for field in table.values() for alias in field.aliases}
    return model


def _fields_model(on: On) -> type[Model]:
    return fields_model(f"_{on.name}", FIELDS[on])


if TYPE_CHECKING:
    _AssociationFields = Model
    _AccountFields = Model
    _UserFields = Model
    _Dates = Model

    class _QosFields(Model): ...

else:
    _AssociationFields, _QosFields = _fields_model(On.ASSOCIATION), _fields_model(On.QOS)
    _AccountFields, _UserFields = _fields_model(On.ACCOUNT_RECORD), _fields_model(On.USER_RECORD)
    _Dates = create_model(  # `from` cannot stand in a class
        "_Dates",
        __base__=Model,
        **{
            "from": (Date, Field(default=None, description="The first day, perhaps with a time")),
            "until": (LastDate, Field(default=None, description="The last day, perhaps with a time")),
        },
    )


def _existing_name(raw: object) -> str:
    """A parent or a default may be an ignored account, whose name can have spaces."""
    return (raw if isinstance(raw, str) and is_addressable(raw) else checked_name(raw)).lower()


def is_unlimited(amount: str) -> bool:
    return amount.lower() in {"unlimited", "infinite", "-1"}


def _closed(raw: object) -> str | bool:
    if not isinstance(raw, str):
        raise ValueError("expected true, false or a reason")
    if raw.lower() in _NO:
        return False
    return True if raw.lower() in _YES else raw


def _percent(text: str, most: int = 1000) -> float:
    if not (match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?%|0", text)):
        raise ValueError(f"{text!r} is not a percentage such as 25%")
    if (percent := float(match[1] or 0)) > most:
        raise ValueError(f"{text} is more than {most}%")
    return percent


def _levels(raw: object) -> tuple[float, ...]:
    levels = tuple(sorted(set(map(_percent, kinds.listed(raw)))))
    if 0 in levels:
        raise ValueError("a level must be above 0%; write [] for no warning")
    return levels


def _cells(raw: object) -> tuple[str, ...]:
    values = raw if isinstance(raw, list) else [raw]
    if not values or any(isinstance(value, dict | list) for value in values):
        raise ValueError("expected a value, or a list of values")
    return tuple(str(value or "").casefold() for value in values)


def _price_list(raw: object, info: ValidationInfo) -> str:
    reading: Reading = info.context or Reading()
    if (name := checked_name(raw).lower()) not in reading.price_lists:
        raise ValueError(f"the setting 'prices' has no list {name!r}{nearest(name, reading.price_lists)}")
    return name


def _unchanged(raw: Any) -> Any:
    return raw


_ExistingName = Annotated[str, PlainValidator(_existing_name), described(kinds.Kind.schema)]
_Closed = Annotated[str | bool, PlainValidator(_closed), described(kinds.Text.schema)]
_IN_ANY_CASE = BeforeValidator(lambda raw: raw.lower() if isinstance(raw, str) else raw)
_CarryOver = Annotated[float, from_text(lambda text: _percent(text, 100)), described(kinds.Kind.schema)]
_Levels = Annotated[tuple[float, ...], PlainValidator(_levels), described(kinds.Names.schema)]
_Cells = Annotated[
    tuple[str, ...], PlainValidator(_cells), described({"type": ["string", "number", "boolean", "array"]})
]
_Partition = Annotated[str, PlainValidator(lambda raw: raw if raw == ANY_PARTITION else checked_name(raw))]


class Limits(_AssociationFields):
    """The fields of one association."""


class Dated(_Dates):
    """What holds between two dates."""

    @property
    def span(self) -> tuple[When | None, When | None]:
        return getattr(self, "from"), getattr(self, "until")  # noqa: B009


class Temporary(Dated):
    reason: str = Field(default="", description="Why, for the plan and the history")


class TemporaryLimits(Limits, Temporary):
    """Values that hold until a date."""


class TemporaryQos(_QosFields, Temporary):
    """Values that hold until a date."""


class Closable(Limits, Dated):
    """An association is closed outside its dates."""

    closed: _Closed = Field(default=False, description="true or a reason: no new job starts, and the usage stays")
    temporary: list[TemporaryLimits] = Field(default=_NO_ITEMS, description="Values that hold until a date")


class _Amounts(Model):
    """Any other key is a TRES, with an amount such as 1000h, or `money`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[str, PlainValidator(_unchanged), described({"type": ["string", "number"]})]]

    @classmethod
    def _not_an_override(cls, key: str, value: Any, reading: Reading) -> str | None:
        if not is_granted(key) or (value is None and ":" in key):
            hint = (kinds.nearest_tres(key) or nearest(key, [MONEY])) if ":" not in key else ""
            return f"unknown key {key!r}{hint}" if hint else cls.unknown_key(key)
        if not isinstance(value, str):
            example = "5000" if key == MONEY else "1000h"
            if value is None:
                return f"{key}: the amount is empty; expected one amount, such as {example} or unlimited"
            return f"{key}: expected one amount, such as {example}"
        if is_unlimited(value) and issubclass(cls, Grant):
            return None
        try:
            _amount(key, value)
        except ValueError as error:
            return f"{key}: {error}"
        return None

    @property
    def has_amounts(self) -> bool:
        """Whether or not they are valid."""
        return bool(self.__pydantic_extra__) or any(map(is_granted, self.written))

    @property
    def amounts(self) -> dict[str, float]:
        """In TRES-minutes and cents; `inf` for unlimited."""
        written = sorted(self.__pydantic_extra__.items())
        return {tres: inf if is_unlimited(text) else _amount(tres, text) for tres, text in written}


def _amount(tres: str, text: str) -> int:
    return parse_cents(text) if tres == MONEY else units.parse_use(tres, text)


class Extra(_Amounts):
    """Hours or money that are added to one period, or taken from it."""

    date: Date = Field(description="It counts in the period that holds this day")
    reason: str = Field(default="", description="Why, for whoever reads the file")


class Grant(_Amounts, Dated):
    """So much for each period, such as `cpu: 100000h` or `money: 5000`."""

    model_config = ConfigDict(extra="allow")

    every: Annotated[Literal["month", "quarter", "year"] | None, _IN_ANY_CASE] = Field(
        default=None, description="Left out, one period"
    )
    carry_over: _CarryOver = Field(default=0, description="The most that a period passes on, such as 25%")
    reason: str = Field(default="", description="Why it was granted, such as an order's number")

    @classmethod
    def unknown_key(cls, key: str) -> str:
        if key in Allocation.keys() - cls.keys():
            return f"{key!r} is for the whole allocation: move it out of this grant"
        return super().unknown_key(key)


class Instead(Model):
    """What takes the place of the stop once an allocation is used up."""

    expected: ClassVar[str] = "expected stop, warn, {set: {grpjobs: 3}} or {fallback_qos: low}"

    set: Limits | None = Field(default=None, description="These values apply")
    fallback_qos: Name = Field(default="", description="Jobs that name no QOS run under this one, and the others wait")

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        has_values = bool(self.set and self.set.model_fields_set & self.set.keys())
        if has_values == bool(self.fallback_qos):
            raise ValueError(self.expected)
        return self


def _word_or_mapping(raw: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Tried as a union, a mistake would be reported once for each form."""
    if not isinstance(raw, str):
        return validate(raw)
    if raw.lower() not in {"stop", "warn"}:
        raise ValueError(Instead.expected)
    return raw.lower()


if TYPE_CHECKING:
    _UsedUp = str | Instead
else:
    _UsedUp = Annotated[
        Instead, WrapValidator(_word_or_mapping, json_schema_input_type=Literal["stop", "warn"] | Instead)
    ]


@with_defaults
class Allocation(Sparse, Grant):
    """One grant, such as `cpu: 100000h` for each period, or several."""

    grants: list[Grant] = Field(default=_NO_ITEMS, description="They add up; use is charged to the one that ends first")
    pooled: bool = Field(default=False, description="One balance for all served clusters")
    warn: _Levels = Field(default=(80, 100), description="The levels of use at which people are told")
    extra: list[Extra] = Field(default=_NO_ITEMS, description="Amounts for one period, each with a date")
    used_up: _UsedUp = Field(default="stop", description="What happens once nothing is left")

    def _are_unlimited(self) -> Iterator[bool]:
        return map(is_unlimited, self.__pydantic_extra__.values())

    @property
    def is_all_unlimited(self) -> bool:
        return not self.grants and bool(self.__pydantic_extra__) and all(self._are_unlimited())

    @property
    def closes_outside_its_dates(self) -> bool:
        """An unlimited TRES is never used up, so only closing the account makes the dates bind."""
        return any(self.span) and self.used_up == "stop" and not self.grants and any(self._are_unlimited())


class Member(Closable):
    """The fields of a member's associations."""

    keyed_lists: ClassVar[tuple[str, ...]] = ("partitions",)

    partitions: Annotated[
        dict[_Partition, Limits | None],
        BeforeValidator(_unchanged, json_schema_input_type=dict[str, Limits | None] | list[str | int] | str | None),
    ] = Field(default={}, description="One association for each of these partitions; '*' is the one without any")
    allocation: Allocation | None = Field(default=None, description="Hours for that person, inside the account's own")


class Override(Closable):
    """What an account can set for one cluster."""

    keyed_lists: ClassVar[tuple[str, ...]] = ("users",)

    parent: _ExistingName = Field(default="", description="The account above this one")
    groups: Texts = Field(default=(), description="Groups whose members belong to the account")
    users: Annotated[
        dict[Name, Member | None],
        BeforeValidator(
            _unchanged,
            json_schema_input_type=dict[str, Member | None] | list[str | int | dict[str, Member | None]] | str | None,
        ),
    ] = Field(default={}, description="Members by name: a list, or a mapping to their limits")
    users_file: Annotated[UsersFile | None, PlainValidator(named_users_file), described({"type": ["string"]})] = Field(
        default=None, description="A file with more members, one name on each line"
    )
    members: Member | None = Field(default=None, description="Limits for every member")
    allocation: Allocation | None = Field(default=None, description="Hours for a period, for it and all below it")
    prices: Annotated[str, PlainValidator(_price_list), described(kinds.Kind.schema)] = Field(
        default="", description="A price list of the settings, for it and all below it"
    )
    wckeys: Names = Field(default=(), description="WCKeys that every member gets")
    contact: Addresses = Field(default=(), description="Who is mailed about its allocation and its end")

    @classmethod
    def unknown_key(cls, key: str) -> str:
        if key in Account.keys() - cls.keys():
            return f"{key!r} is the same on every cluster: move it out of this override"
        return super().unknown_key(key)


class ForEach(Model):
    """What an account is made for."""

    expected: ClassVar[str] = "expected one of group, user_in and row, as in {user_in: hpc-users}"

    group: str | None = Field(default=None, description="Each group that matches a pattern such as hpc-proj-{id}")
    user_in: str | None = Field(default=None, description="Each member of this group, who fills {user}")
    row: str | None = Field(default=None, description="Each row of this CSV or JSON file; it names the placeholders")
    where: dict[str, _Cells] = Field(
        default={}, description="Only the rows that have one of these values in each column"
    )

    @property
    def choice(self) -> tuple[str, str]:
        """The key that is set, and its value."""
        [key] = self.model_fields_set & _SOURCES
        return key, getattr(self, key)

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if len(self.model_fields_set & _SOURCES) != 1:
            raise ValueError(self.expected)
        if self.where and self.row is None:
            raise ValueError("where chooses among the rows of an export, so it needs row")
        return self


@with_defaults
class Account(Sparse, Override, _AccountFields):
    """An account. Any other key that holds a mapping is the override for the cluster of that name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Override | None]
    mapping_keys: ClassVar[frozenset[str]] = frozenset(
        {"users", "members", "temporary", "allocation", "for_each", *_TRES_KEYS}
    )

    coordinators: Names = Field(default=(), description="Users who may manage the account")
    delegated: bool = Field(
        default=False, description="What the files do not declare in and below it is its coordinators'"
    )
    clusters: Names = Field(default=(), description="The account exists only on these clusters")
    renamed_from: Names = Field(
        default=(), description="Its earlier names: those accounts are closed, and their use counts"
    )
    template: Texts = Field(default=(), description="Templates whose keys it takes; a later one wins")
    for_each: ForEach | None = Field(default=None, description="Makes one account for each group, member or row")
    generated: bool = Field(default=False, description="This entry changes a generated account, and declares none")

    @property
    def overrides(self) -> Mapping[str, Override]:
        if not self.__pydantic_extra__:
            return NOTHING
        return {cluster: override for cluster, override in self.__pydantic_extra__.items() if override}


class Qos(_QosFields):
    """A quality of service."""

    temporary: list[TemporaryQos] = Field(default=_NO_ITEMS, description="Values that hold until a date")


class UserOverride(Model):
    """What a user can set for one cluster."""

    defaultaccount: _ExistingName = Field(default="", description="The account of a job that names none")
    wckeys: Names = Field(default=(), description="WCKeys, beside those of their accounts")
    defaultwckey: Name = Field(default="", description="The WCKey of a job that names none")


class User(UserOverride, _UserFields):
    """A user. Any other key that holds a mapping is the override for the cluster of that name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, UserOverride | None]

    closed: _Closed = Field(default=False, description="true or a reason: suspended in every account")
    renamed_from: Name = Field(default="", description="The name that Slurm may still have for this user")

    @property
    def overrides(self) -> dict[str, UserOverride]:
        return {cluster: override for cluster, override in self.__pydantic_extra__.items() if override}
