"""The base class and field types of every API object."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

import orjson
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.alias_generators import to_camel

MAX_INT32 = 2**31 - 1

Document = dict[str, Any]
"""An object as JSON holds it."""

_SIZED = (str, tuple)

CONFIG = ConfigDict(alias_generator=to_camel, extra="forbid", serialize_by_alias=True, defer_build=True)


class Model(BaseModel):
    """Immutable; camelCase in documents and snake_case in code. A dump holds only the fields that were given."""

    model_config = ConfigDict(**CONFIG, frozen=True, validate_by_name=True)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # Pydantic deep-copies a default that it cannot hash, for every object that omits the field.
        return self

    def document(self) -> Document:
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_unset=True, exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """An unvalidated copy with these fields changed. One set to None, "" or () leaves the document."""
        values, given = {**self.__dict__, **changes}, self.__pydantic_fields_set__.copy()
        for name, value in changes.items():
            if value is None or (type(value) in _SIZED and not value):
                given.discard(name)
            else:
                given.add(name)
        copy = object.__new__(type(self))
        copy.__setstate__({"__dict__": values, "__pydantic_fields_set__": given})
        return copy

    def updated(self, **values: Any) -> Self:
        """As `replace`, but only with the values that differ. If none does, this very object."""
        have = self.__dict__
        changes = {name: value for name, value in values.items() if value is not have[name] and value != have[name]}
        return self.replace(**changes) if changes else self


class Value(Model):
    """A model that can key a cache: it hashes and compares by its content, which is worked out once."""

    @cached_property
    def fingerprint(self) -> bytes:
        return orjson.dumps(self.model_dump(mode="json", exclude_defaults=True), option=orjson.OPT_SORT_KEYS)

    def replace(self, **changes: Any) -> Self:
        copy = super().replace(**changes)
        for cached in copy.__dict__.keys() - self.__pydantic_fields__.keys():
            del copy.__dict__[cached]
        return copy

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.fingerprint == other.fingerprint)


def shared(limit: int = 8192) -> WrapValidator:
    """Validate equal documents once and share the result. Fleets repeat a few policies many thousand times."""
    seen: dict[bytes, Any] = {}

    def validate(raw: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            text = orjson.dumps(raw)
        except TypeError:
            return handler(raw)
        if (value := seen.get(text)) is None:
            if len(seen) >= limit:
                seen.clear()
            value = seen[text] = handler(raw)
        return value

    return WrapValidator(validate)


def _matching(pattern: str, rule: str) -> Callable[[str], str]:
    matches = re.compile(pattern).fullmatch

    @lru_cache(maxsize=4096)
    def check(text: str) -> str:
        if not matches(text):
            raise ValueError(f"{text[:80]!r} is not valid: {rule}")
        return text

    return check


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("the year must be from 2 to 9998")
    return moment.astimezone(UTC)


_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
check_dns_label = _matching(
    rf"(?=.{{1,63}}$){_PART}", "use at most 63 lower-case letters, digits and '-', with a letter or digit at each end"
)
check_name = _matching(
    rf"(?=.{{1,253}}$){_PART}(?:\.{_PART})*",
    "use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
)
check_label_key = _matching(
    rf"(?=.{{1,317}}$)(?:{_PART}(?:\.{_PART})*/)?{_WORD}",
    "use an optional DNS prefix and '/', then at most 63 letters, digits, '-', '_' and '.'",
)
check_label_value = _matching(
    rf"(?:{_WORD})?", "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
)

DnsLabel = Annotated[str, AfterValidator(check_dns_label)]
Name = Annotated[str, AfterValidator(check_name)]
LabelKey = Annotated[str, AfterValidator(check_label_key)]
LabelValue = Annotated[str, AfterValidator(check_label_value)]
Labels = dict[LabelKey, LabelValue]

# PostgreSQL cannot hold a NUL in text, nor index a long value.
NO_NUL = r"^[^\x00]*$"
Text = Annotated[str, StringConstraints(pattern=NO_NUL, max_length=32768)]
Word = Annotated[str, StringConstraints(pattern=NO_NUL, max_length=317)]
RequiredWord = Annotated[Word, StringConstraints(min_length=1)]

Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(strict=True, ge=0, le=MAX_INT32)]
Int32 = Annotated[int, Field(strict=True, ge=-MAX_INT32 - 1, le=MAX_INT32)]
Int64 = Annotated[int, Field(strict=True, ge=-(2**63), le=2**63 - 1)]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
