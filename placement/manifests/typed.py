"""Gives each scalar the meaning that its field calls for: `no` is text in a label and false in a flag."""

import dataclasses
import difflib
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from placement.manifests.document import Unquoted
from placement.model.objects import InvalidObjectError, Path, validate

M = TypeVar("M", bound=BaseModel)
Faults = list[tuple[Path, str]]

_FLAGS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)
_WHOLE = re.compile(r"([+-]?(?:0|[1-9](?:_?[0-9]){0,18}))(?:\.0*)?").fullmatch
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]+").fullmatch


def read_as(model: type[M], value: Any, *, is_yaml: bool) -> M:
    """Validate a parsed document, raising InvalidObjectError with every fault in it."""
    faults: Faults = []
    conformed = conform(model, value, faults, is_yaml=is_yaml)
    try:
        result = validate(model, conformed)
    except InvalidObjectError as error:
        named = {path for path, _ in faults}
        found = zip(error.paths, error.problems, strict=True)
        faults += [(path, problem.message) for path, problem in found if path not in named]
    if faults:
        raise InvalidObjectError(faults)
    return result


def conform(hint: Any, value: Any, faults: Faults, *, is_yaml: bool, path: Path = ()) -> Any:
    """A copy without null fields and, for YAML, with each scalar read as its field's type. Validation does the rest."""
    kind, inner = _shape(hint)
    if isinstance(value, list):
        item_hint = inner if kind is list else Any
        return [conform(item_hint, item, faults, is_yaml=is_yaml, path=(*path, i)) for i, item in enumerate(value)]
    if not isinstance(value, dict):
        # JSON says which type it means, though some writers give every number a point.
        open_to_reading = is_yaml or (kind is int and isinstance(value, float))
        return _scalar(kind, inner, value, path, faults) if open_to_reading else value
    entries = {}
    for key, item in value.items():
        if kind is BaseModel and key not in _fields(inner) and _ignores_other_fields(inner):
            if (meant := _misspelt(key, inner)) and meant not in value:
                faults.append(((*path, key), f"unknown field; did you mean {meant}?"))
        elif item is not None:
            item_hint = _fields(inner).get(key, Any) if kind is BaseModel else inner if kind is dict else Any
            entries[key] = conform(item_hint, item, faults, is_yaml=is_yaml, path=(*path, key))
        elif kind is dict and _shape(inner)[0] in (str, int):
            # Dropping the entry would silently widen a selector or lift a request.
            faults.append(((*path, key), 'has no value; give one, in quotes if it is "null" or empty, or remove it'))
    return entries


def _scalar(kind: Any, choices: Any, value: Any, path: Path, faults: Faults) -> Any:
    if value is None or type(value) is str:
        return value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if kind is str:
        return text.title() if isinstance(value, bool) and choices and text.title() in choices else text
    if kind is bool:
        if text.lower() not in _FLAGS:
            faults.append((path, "must be true or false"))
        return _FLAGS.get(text.lower(), text)
    if kind in (int, float) and _LEADING_ZERO(text):
        faults.append((path, f"{text[:40]} is octal to some tools and decimal to others; drop the leading zero"))
    elif kind is int and (whole := _WHOLE(text)):
        return int(whole[1])
    return text if isinstance(value, Unquoted) else value


def _shape(hint: Any) -> tuple[Any, Any]:
    """What a type hint holds: a scalar type and its choices, `list` or `dict` and the items' hint, or a model."""
    if isinstance(hint, type) and (issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint)):
        return BaseModel, hint
    origin = get_origin(hint)
    if origin is None:
        return hint, None
    arguments = get_args(hint)
    if origin is Annotated:
        return _shape(arguments[0])
    if origin in (Union, UnionType):
        return _shape(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return type(arguments[0]), arguments
    if origin in (tuple, list):
        return list, arguments[0]
    return (dict, arguments[1]) if origin in (dict, Mapping) else (Any, None)


@cache
def _fields(model: Any) -> dict[str, Any]:
    if issubclass(model, BaseModel):
        return {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    return {to_camel(name): hint for name, hint in get_type_hints(model).items()}


def _ignores_other_fields(model: Any) -> bool:
    return issubclass(model, BaseModel) and model.model_config.get("extra") == "ignore"


@lru_cache(maxsize=4096)
def _misspelt(key: str, model: Any) -> str | None:
    """The field that an ignored key nearly names. Ignoring `replica: 5` would place one replica."""
    names = {name.lower(): name for name in _fields(model)}
    nearest = difflib.get_close_matches(key[:100].lower(), names, n=1, cutoff=0.85)
    return names[nearest[0]] if nearest else None
