"""Turns documents into validated objects, or into problems that name the field and the way out."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar, cast, get_args, get_type_hints

import orjson
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from placement.model import kinds, v1alpha1
from placement.model.base import HALF_A_CHARACTER, NO_NUL, Document
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.errors import ConflictError, InputError, Problem
from placement.model.exports import APPLIED_PLACEMENT, with_omitted_zeros
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import UNREADABLE
from placement.model.placement import Placement
from placement.model.resource_checks import too_many_resources

Object = Cluster | Binding | FederatedResourceQuota
"""An object of any kind in `model/kinds.py`."""

AnObject = TypeVar("AnObject", bound=Object)
M = TypeVar("M", bound=BaseModel)
Path = tuple[str | int, ...]
"""Where a field is in a document: the keys and indexes that lead to it."""

_PLAIN_WORDS = {
    "missing": "required field is missing",
    "string_type": "must be text; put it in quotes",
    "string_unicode": HALF_A_CHARACTER,
    "int_type": "must be a whole number, without quotes",
    "bool_type": "must be true or false, without quotes",
    "tuple_type": "must be a list",
    "dict_type": "must be a mapping",
    "model_type": "must be a mapping",
    "dataclass_type": "must be a mapping",
}
# Pydantic adds steps of its own to a path, such as "[key]" and the branches of a union.
_IS_PYDANTICS_STEP = re.compile(r"\[key\]|(function-\w+|literal)\[.*\]").fullmatch
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")


class InvalidObjectError(InputError):
    """A document does not fit its model. `paths` holds each problem's field as keys and indexes."""

    def __init__(self, found: Sequence[tuple[Path, str]]) -> None:
        super().__init__(Problem(message, format_path(path)) for path, message in found)
        self.paths = tuple(path for path, _ in found)


def format_path(path: Path) -> str:
    """As `spec.clusters[0].name`."""
    steps = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in path]
    return "".join(steps).lstrip(".")


class Validator(Protocol):
    """Makes a model of a document, or raises InvalidObjectError."""

    def __call__(self, model: type[M], document: Any, /) -> M: ...


def parse_object(document: Any, namespace: str = "default") -> Object:
    """Validate a user's document. An object of a namespaced kind that names no namespace gets this one."""
    return parse_object_with(validate, document, namespace)


def parse_object_with(validator: Validator, document: Any, namespace: str) -> Object:
    """As `parse_object`, for a caller that knows how its format spells scalars."""
    if not isinstance(document, dict):
        raise InvalidObjectError([((), "must be a mapping with apiVersion, kind and metadata")])
    name = document.get("kind")
    if not isinstance(name, str) or name not in kinds.KINDS:
        raise InvalidObjectError([(("kind",), f"must be one of {', '.join(kinds.KINDS)}")])
    kind = kinds.KINDS[name]
    parsed = _in_current_form(validator(model_of(kind, document), _in_scope(kind, document, namespace)))
    # Limits are checked here and not by the models, which must also decode what was stored before there was a limit.
    past_limits = too_many_resources(parsed)
    if past_limits:
        raise InvalidObjectError(past_limits)
    return parsed


def model_of(kind: kinds.StoredKind, document: Document) -> type[Any]:
    """The model for the version that the document is written in."""
    if document.get("apiVersion") == v1alpha1.API_VERSION:
        return v1alpha1.MODELS.get(kind.name, kind.model)
    return kind.model


def _in_scope(kind: kinds.StoredKind, document: Document, default: str) -> Document:
    """With a namespace if its kind has them, and otherwise without: kubectl too drops the one that it was given."""
    metadata = document.get("metadata")
    if not isinstance(metadata, dict):
        return document
    is_given = metadata.get("namespace") not in (None, "")
    if kind.namespaced and not is_given:
        return document | {"metadata": metadata | {"namespace": default}}
    if is_given and not kind.namespaced:
        return document | {"metadata": {key: metadata[key] for key in metadata if key != "namespace"}}
    return document


def _in_current_form(parsed: Object | v1alpha1.OldBinding) -> Object:
    if isinstance(parsed, Binding):
        return with_omitted_zeros(parsed)
    if isinstance(parsed, Cluster | FederatedResourceQuota):
        return parsed
    converted = with_omitted_zeros(cast(Binding, validate(kinds.named(parsed.kind).model, parsed.as_v1alpha2())))
    return converted.replace(spec=converted.spec.replace(placement=_implied_placement(converted)))


def _implied_placement(converted: Binding) -> Placement | None:
    """For a v1alpha1 binding. With no placement it would go on every cluster, where Karmada leaves it as it is."""
    recorded = converted.metadata.annotations.get(APPLIED_PLACEMENT)
    if recorded is None:
        return validate(Placement, v1alpha1.staying_put(converted)) if converted.spec.clusters else None
    path = ("metadata", "annotations", APPLIED_PLACEMENT)
    try:
        return validate(Placement, orjson.loads(recorded))
    except (orjson.JSONDecodeError, RecursionError):
        raise InvalidObjectError([(path, "must be a placement, as JSON")]) from None
    except InvalidObjectError as error:
        raise InvalidObjectError([(path, str(problem)) for problem in error.problems]) from None


def with_resource_version(given: AnObject, version: str) -> AnObject:
    changes: dict[str, Any] = {"metadata": given.metadata.replace(resource_version=version)}
    return cast(AnObject, given.replace(**changes))


def require_readable(given: Object) -> None:
    """Refuse to go on with a stand-in as if it were the object, whose rules it lacks."""
    condition = given.condition(UNREADABLE)
    if condition is not None:
        raise ConflictError(
            f"{given.kind} {given.key} has the condition {UNREADABLE}, so it is only a stand-in, which cannot be"
            f" edited or stored. {condition.message}".rstrip()
        )


def validate(model: type[M], document: Any) -> M:
    """Validate a user's document against any model. As in Kubernetes, a null stands for an absent field."""
    try:
        return model.model_validate(document, by_name=False)
    except ValidationError:
        pass  # Nulls are rare, so only a failure pays for the walk that drops them.
    try:
        return model.model_validate(_without_nulls(document), by_name=False)
    except ValidationError as error:
        distinct = dict.fromkeys(_explained(model, error.errors()))  # Each branch of a union may report the same.
        raise InvalidObjectError(list(distinct)) from None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def _explained(model: type[BaseModel], errors: list[ErrorDetails]) -> Iterator[tuple[Path, str]]:
    """The field of each of pydantic's errors, and what is wrong with it in plain words."""
    for error in errors:
        path = tuple(part for part in error["loc"] if isinstance(part, int) or not _IS_PYDANTICS_STEP(part))
        must_be_empty = error["type"] == "literal_error" and error["ctx"]["expected"] == "''"
        if error["type"] in _UNKNOWN_FIELD:
            yield error["loc"], _unknown_field(model, error["loc"])
        elif not must_be_empty:  # Empty text is one branch of a union, and the other says more.
            yield path, _in_plain_words(error)


def _unknown_field(model: type[BaseModel], path: Path) -> str:
    if issubclass(model, v1alpha1.OldBinding) and path[-1] in _fields_at(Binding, path[:-1]):
        return f"v1alpha1 has no such field; write the binding as {kinds.RESOURCE_BINDING.api_version}"
    nearest = difflib.get_close_matches(str(path[-1])[:100], _fields_at(model, path[:-1]), n=1)
    return f"unknown field; did you mean {nearest[0]}?" if nearest else "unknown field"


def _in_plain_words(error: ErrorDetails) -> str:
    if error["type"] in _PLAIN_WORDS:
        return _PLAIN_WORDS[error["type"]]
    if error["type"] == "string_pattern_mismatch" and error["ctx"]["pattern"] == NO_NUL:
        return "must not hold a NUL character"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("'', ", "")


def _fields_at(model: type, path: Path) -> list[str]:
    """The names of the fields that a document may have at this path."""
    fields = _fields(model)
    for part in path:
        if isinstance(part, str) and part in fields:
            fields = _fields(fields[part])
    return list(fields)


def _fields(annotation: Any) -> dict[str, Any]:
    """The document names and types of the fields of the model that an annotation holds."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):  # A validator is an instance of one.
        return {to_camel(name): hint for name, hint in get_type_hints(annotation).items()}
    for wrapped in get_args(annotation):  # As in `tuple[Taint, ...]` and `Placement | None`.
        fields = _fields(wrapped)
        if fields:
            return fields
    return {}
