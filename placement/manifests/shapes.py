"""What a model expects at each of its fields, worked out once from its type hints."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.alias_generators import to_camel


@dataclasses.dataclass(frozen=True, slots=True)
class Shape:
    """At most one of `scalar`, `items`, `values` and `model` is set. With none, anything may stand here."""

    scalar: type | None = None
    choices: tuple[Any, ...] = ()
    """The values that the scalar may have, if it may not have just any."""
    items: "Shape | None" = None
    """Of a list."""
    values: "Shape | None" = None
    """Of a mapping whose keys are the user's to choose, such as labels."""
    model: type | None = None
    """A pydantic model or a dataclass, whose keys are its fields."""


ANYTHING = Shape()


@cache
def field_shapes(model: type) -> dict[str, Shape]:
    """By the names that documents use."""
    if issubclass(model, BaseModel):
        return {field.alias or name: _shape_of(field.annotation) for name, field in model.model_fields.items()}
    return {to_camel(name): _shape_of(hint) for name, hint in get_type_hints(model).items()}


@cache
def ignores_other_fields(model: type) -> bool:
    """Whether it is an excerpt of some larger type."""
    return issubclass(model, BaseModel) and model.model_config.get("extra") == "ignore"


def _shape_of(hint: Any) -> Shape:
    """Of a union, the first type that is not None stands for all."""
    if isinstance(hint, type) and (issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint)):
        return Shape(model=hint)
    if hint in (str, bool, int, float):
        return Shape(scalar=hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Annotated, Union, UnionType):
        return _shape_of(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return Shape(scalar=type(arguments[0]), choices=arguments)
    if origin in (tuple, list):
        return Shape(items=_shape_of(arguments[0]))
    if origin in (dict, Mapping):
        return Shape(values=_shape_of(arguments[1]))
    return ANYTHING
