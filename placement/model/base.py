"""The base class and field types of every API object."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache
from operator import attrgetter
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

from placement.caching import cached_property

MAX_INT32 = 2**31 - 1

# The years 2 to 9998 in any time zone. The bounds are in UTC, as stored times are, so that whatever is accepted is
# accepted again when it is read back. The margin to the ends of `datetime` leaves room to convert and compare.
EARLIEST_TIME = datetime(1, 12, 31, tzinfo=UTC)
LATEST_TIME = datetime(9999, 1, 2, tzinfo=UTC)

MAX_WORD = 317  # As long as the longest label key.
MAX_TEXT = 32768
MAX_FREE_FORM_DEPTH = 100
HALF_A_CHARACTER = "holds half of a surrogate pair, which is no Unicode character"

Document = dict[str, Any]
"""An object as JSON holds it."""

_OMITTED_WHEN_EMPTY = (str, tuple)
_set = object.__setattr__  # A frozen model refuses the plain assignment.

CONFIG = ConfigDict(alias_generator=to_camel, extra="forbid", serialize_by_alias=True, defer_build=True)


class Model(BaseModel):
    """Immutable; camelCase in documents and snake_case in code. A dump holds only the fields that were given."""

    model_config = ConfigDict(**CONFIG, frozen=True, validate_by_name=True, ignored_types=(cached_property,))

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # Pydantic deep-copies a default that it cannot hash, for every object that omits the field.
        return self

    def document(self) -> Document:
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def encode(self) -> bytes:
        """The document as JSON."""
        return self.__pydantic_serializer__.to_json(self, exclude_unset=True, exclude_none=True)

    @property
    def as_part(self) -> orjson.Fragment:
        """Its JSON, for an object that holds it."""
        return orjson.Fragment(self.encode())

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed. One set to None, "" or () leaves the document.

        The values are not validated: the scheduler makes several copies for each decision. A name that is no field
        raises TypeError.
        """
        if not changes.keys() <= self.__pydantic_fields__.keys():
            raise self._unknown_fields(changes)
        given = self.__pydantic_fields_set__.copy()
        for name, value in changes.items():
            if value is None or (type(value) in _OMITTED_WHEN_EMPTY and not value):
                given.discard(name)
            else:
                given.add(name)
        # As `model_copy` makes its copy, without the steps that these models have no use for.
        copy = object.__new__(type(self))
        _set(copy, "__dict__", {**self.__dict__, **changes})
        _set(copy, "__pydantic_fields_set__", given)
        _set(copy, "__pydantic_extra__", None)
        _set(copy, "__pydantic_private__", None)
        return copy

    def updated(self, **values: Any) -> Self:
        """As `replace`, but only with the values that differ. If none does, this very object."""
        if not values.keys() <= self.__pydantic_fields__.keys():
            raise self._unknown_fields(values)
        have = self.__dict__
        changes = {name: value for name, value in values.items() if value is not have[name] and value != have[name]}
        return self.replace(**changes) if changes else self

    def _unknown_fields(self, names: Iterable[str]) -> TypeError:
        unknown = [name for name in names if name not in self.__pydantic_fields__]
        return TypeError(f"{type(self).__name__} has no field {', '.join(unknown)}")


class Remembering(Model):
    """A model with cached properties, which a changed copy works out anew."""

    def replace(self, **changes: Any) -> Self:
        return super().replace(**changes)._with_fields_only()

    def __copy__(self) -> Self:
        """`model_copy` makes its copy here."""
        return super().__copy__()._with_fields_only()

    def _with_fields_only(self) -> Self:
        if len(self.__dict__) > len(self.__pydantic_fields__):
            for name in self.__dict__.keys() - self.__pydantic_fields__.keys():
                del self.__dict__[name]
        return self


class Shared(Remembering):
    """A model of which many objects hold the very same one, so that what is worked out from it is worth keeping."""

    @cached_property
    def as_part(self) -> orjson.Fragment:
        return orjson.Fragment(self.encode())


class Value(Shared):
    """A model that can key a cache: it hashes and compares by its content, which is worked out once."""

    @cached_property
    def fingerprint(self) -> bytes:
        return orjson.dumps(self.model_dump(mode="json", exclude_defaults=True), option=orjson.OPT_SORT_KEYS)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.fingerprint == other.fingerprint)


class Composite(Model):
    """A model that is encoded from the JSON of its parts. Shared ones are encoded once, which saves a quarter."""

    def encode(self) -> bytes:
        given, aliases = self.__pydantic_fields_set__, _aliases(type(self))
        parts = {aliases[name]: value for name, value in self.__dict__.items() if name in given and value is not None}
        return orjson.dumps(parts, default=_as_part, option=orjson.OPT_UTC_Z)


_as_part = attrgetter("as_part")


@cache
def _aliases(model: type[Model]) -> dict[str, str]:
    return {name: field.alias or name for name, field in model.model_fields.items()}


def shared(limit: int = 8192) -> WrapValidator:
    """Validate equal documents once and share the result. Fleets repeat a few policies many thousand times."""
    seen: dict[bytes, Any] = {}

    def validate(raw: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            text = orjson.dumps(raw)
        except TypeError:  # It is a model already, or holds something that JSON cannot.
            return handler(raw)
        value = seen.get(text)
        if value is None:
            if len(seen) >= limit:
                seen.clear()
            value = seen[text] = handler(raw)
        return value

    return WrapValidator(validate)


def _matching(pattern: str, rule: str) -> Callable[[str], str]:
    """A check that returns text which fits the pattern, and otherwise raises ValueError with the rule in words."""
    matches = re.compile(pattern).fullmatch

    @lru_cache(maxsize=4096)
    def check(text: str) -> str:
        if not matches(text):
            raise ValueError(f"{text[:80]!r} is not valid: {rule}")
        return text

    return check


def _in_utc(moment: datetime) -> datetime:
    if not EARLIEST_TIME <= moment <= LATEST_TIME:
        raise ValueError("the year must be from 2 to 9998")
    return moment.astimezone(UTC)


def storable(text: str) -> str:
    """For text that is quoted and not checked, such as a plugin's error: without what a database cannot hold."""
    return text.replace("\0", "").encode(errors="backslashreplace").decode()


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(HALF_A_CHARACTER) from None
    return text


def _free_form(document: Document) -> Document:
    _require_json(document, depth=1)
    return document


def _require_json(value: Any, depth: int) -> None:
    """Raise ValueError for a value that would not come back the same from being stored as JSON."""
    if isinstance(value, str):
        _encodable(value)
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise ValueError("holds a whole number that does not fit in 64 bits; put it in quotes")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("holds NaN or an infinite number, which JSON cannot; put it in quotes")
    elif isinstance(value, dict | list | tuple):
        if depth > MAX_FREE_FORM_DEPTH:
            raise ValueError(f"is nested more than {MAX_FREE_FORM_DEPTH} levels deep")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _require_json(item, depth + 1)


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
Text = Annotated[str, StringConstraints(pattern=NO_NUL, max_length=MAX_TEXT)]
Word = Annotated[str, StringConstraints(pattern=NO_NUL, max_length=MAX_WORD)]
RequiredWord = Annotated[Word, StringConstraints(min_length=1)]

# These two are only ever kept inside a document, so they may hold whatever JSON can.
AnyText = Annotated[str, AfterValidator(_encodable)]
FreeForm = Annotated[dict[str, Any], AfterValidator(_free_form)]

Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(strict=True, ge=0, le=MAX_INT32)]
Int32 = Annotated[int, Field(strict=True, ge=-MAX_INT32 - 1, le=MAX_INT32)]
Int64 = Annotated[int, Field(strict=True, ge=-(2**63), le=2**63 - 1)]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]


def as_word(text: str) -> str:
    """Text from a member, made into a Word. One tenant's odd value must not make a whole cluster unreadable."""
    return text[:MAX_WORD].replace("\x00", "\N{REPLACEMENT CHARACTER}")
