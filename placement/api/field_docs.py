"""Gives each field of a schema the docstring that follows it in its class.

Pydantic can do that as a class is made, but would then read the source of every model whenever a command starts.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class DescribedFields(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return _described(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return _described(super().dataclass_schema(schema), schema["cls"])


def _described(schema: JsonSchemaValue, model: type) -> JsonSchemaValue:
    """A field that a subclass declares again keeps its description, unless it gives another."""
    properties, fields = schema.get("properties", {}), getattr(model, "model_fields", {})
    for each in reversed(model.__mro__):
        if each.__module__.startswith("placement."):
            for name, text in _docstrings_in(each.__module__).get(each.__name__, {}).items():
                key = (fields[name].alias if name in fields else None) or to_camel(name)
                if key in properties:
                    properties[key] = properties[key] | {"description": text}
    return schema


@cache
def _docstrings_in(module: str) -> dict[str, dict[str, str]]:
    """By class and field, each on one line."""
    found: dict[str, dict[str, str]] = {}
    for definition in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(definition, ast.ClassDef):
            for statements in pairwise(definition.body):
                match statements:
                    case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                        found.setdefault(definition.name, {})[field] = " ".join(text.split())
    return found
