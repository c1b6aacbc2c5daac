"""An operation, what it is run with, and how it and its result are written as JSON."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_type_hints

from pydantic import AfterValidator, ConfigDict, PlainSerializer, PlainValidator, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from placement.model.base import Document, check_dns_label, check_name
from placement.model.errors import InputError, Problem
from placement.model.meta import Key
from placement.model.objects import Object, format_path, parse_object
from placement.service.access import Caller
from placement.settings import Settings
from placement.store.db.database import Store

if TYPE_CHECKING:
    from placement.service.preview import Preview

Result = TypeVar("Result")

MOST_OBJECTS = 5000
"""How many objects one operation may come with or delete. The scheduler cannot commit while it writes them."""

_ON_THE_WIRE = ConfigDict(alias_generator=to_camel, serialize_by_alias=True, extra="forbid")


class Cost(Enum):
    """How a server has to keep an operation from holding up its other work."""

    LIGHT = auto()
    READS_MANY = auto()
    WRITES_MANY = auto()
    """Those that read many objects take turns, and so do those that write many. No reader holds up a writer."""
    EXPLAINING = auto()
    """It uses the server's one `Preview`."""
    HEAVY = auto()
    """It copies the whole store into memory, and gets a process of its own."""


@dataclass(frozen=True, slots=True)
class Workplace:
    """What an operation is run with."""

    store: Store
    settings: Settings
    caller: Caller
    preview: "Callable[[], Preview]"
    progress: Callable[[int, int], None] | None = None
    most_objects: int | None = None
    """How many it may come with or delete, if there is a limit."""
    may_fork: bool = False
    """A server keeps each operation to one core."""

    def require_few_enough(self, objects: Collection[object]) -> None:
        if self.most_objects is not None and len(objects) > self.most_objects:
            raise InputError(
                f"that is {len(objects):,} objects, and the server takes at most {self.most_objects:,} at once; "
                "divide them, or work on the database directly"
            )


class Operation(ABC, Generic[Result]):
    """Each is a frozen dataclass. The annotation of `run` says how to read its result."""

    cost: ClassVar[Cost] = Cost.LIGHT
    least_role: ClassVar[Literal["reader", "writer", "admin"]] = "reader"
    """A server checks this before it reads the request. `run` checks all that depends on the fields."""

    @abstractmethod
    def run(self, at: Workplace) -> Result: ...

    @classmethod
    def wire_name(cls) -> str:
        """As in `/operations/set-maintenance`."""
        return re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()

    def encode(self) -> bytes:
        return _adapter(type(self)).dump_json((self,), exclude_unset=True)[1:-1]

    @classmethod
    def decode(cls, document: Any) -> "Operation[Result]":
        """Raises InputError."""
        try:
            operation: Operation[Result] = _adapter(cls).validate_python([document])[0]
        except ValidationError as error:
            faults = error.errors(include_input=False)
            raise InputError(Problem(each["msg"], format_path(each["loc"][1:])) for each in faults) from None
        return operation

    @classmethod
    def result_document(cls, result: Result) -> Any:
        return _result_adapter(cls).dump_python((result,), mode="json", exclude_unset=True)[0]

    @classmethod
    def decode_result(cls, document: Any) -> Result:
        """Fields that a later release has added are left out."""
        result: Result = _result_adapter(cls).validate_python([document], extra="ignore")[0]
        return result


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    """For a tuple of one. An adapter of a dataclass itself takes no configuration, and one of a tuple passes it on."""
    return TypeAdapter(tuple[annotation], config=_ON_THE_WIRE)


def _result_adapter(operation: type[Operation[Any]]) -> TypeAdapter[Any]:
    return _adapter(get_type_hints(operation.run, include_extras=True)["return"])


def _checked_key(key: Key) -> Key:
    check_name(key.name)
    if key.namespace:
        check_dns_label(key.namespace)
    return key


def _document_of(given: Object) -> Document:
    return given.document()


def _given_object(document: Any) -> Object:
    try:
        return parse_object(document)
    except InputError as error:
        raise ValueError(str(error)) from None


CheckedKey = Annotated[Key, AfterValidator(_checked_key)]
GivenObject = Annotated[Object, PlainValidator(_given_object), PlainSerializer(_document_of)]
"""An object from a user, which gets every check that one in a file does."""
