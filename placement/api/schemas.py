"""The models' JSON schemas, rewritten as the OpenAPI 3.0 that kubectl can read."""

from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from placement.api.consumers import ArgoRequest
from placement.api.kinds import RESOURCES
from placement.api.writes import DeleteOptions
from placement.model.base import NO_NUL, Document
from placement.model.objects import KINDS
from placement.model.reports import Explanation

REF_PREFIX = "#/components/schemas/"

_KEPT = frozenset(
    {"description", "enum", "format", "required", "type"}
    | {"maxItems", "maxLength", "maximum", "minItems", "minLength", "minimum"}
)
_TEXT = {"type": "string"}


def ref(name: str) -> Document:
    return {"$ref": REF_PREFIX + name}


@cache
def components() -> dict[str, Document]:
    models = (*KINDS.values(), Explanation, DeleteOptions, ArgoRequest)
    _, made = models_json_schema([(model, "validation") for model in models], ref_template=REF_PREFIX + "{model}")
    schemas = {name: as_openapi_30(schema) for name, schema in made["$defs"].items()}
    schemas["Explanation"]["properties"] |= {"apiVersion": _TEXT, "kind": _TEXT}
    list_meta = {"type": "object", "properties": {"resourceVersion": _TEXT, "continue": _TEXT}}
    for resource in RESOURCES:
        schemas[resource.kind]["x-kubernetes-group-version-kind"] = [resource.gvk]
        items = {"type": "array", "items": ref(resource.kind)}
        schemas[f"{resource.kind}List"] = {
            "type": "object",
            "description": f"A page of {resource.kind} objects.",
            "properties": {"apiVersion": _TEXT, "kind": _TEXT, "metadata": list_meta, "items": items},
            "x-kubernetes-group-version-kind": [resource.gvk | {"kind": f"{resource.kind}List"}],
        }
    details = {"type": "object", "description": "Its `causes` name each field that is wrong."}
    schemas["Status"] = {
        "type": "object",
        "description": "A failure, or the outcome of a delete.",
        "properties": dict.fromkeys(("apiVersion", "kind", "status", "reason", "message"), _TEXT)
        | {"code": {"type": "integer"}, "details": details},
    }
    return dict(sorted(schemas.items()))


def as_openapi_30(schema: Document) -> Document:
    """Keeps only what both versions mean the same by. kubectl fails on the rest, or shows it as `<Object>`."""
    if "anyOf" in schema:
        # A null stands for an absent field, and the unions that remain are of strings.
        choices = [choice for choice in schema["anyOf"] if choice.get("type") != "null"]
        outer = {name: value for name, value in schema.items() if name != "anyOf"}
        return as_openapi_30((choices[0] if len(choices) == 1 else {"type": choices[0]["type"]}) | outer)
    result: dict[str, Any] = {name: value for name, value in schema.items() if name in _KEPT}
    if "$ref" in schema:
        target = {"$ref": schema["$ref"]}
        return result | {"allOf": [target]} if result else target
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if schema.get("pattern", NO_NUL) != NO_NUL:
        result["pattern"] = schema["pattern"]
    if schema.get("default") and isinstance(schema["default"], str | int):
        result["default"] = schema["default"]
    if "items" in schema:
        result["items"] = as_openapi_30(schema["items"])
    if "properties" in schema:
        result["properties"] = {name: as_openapi_30(field) for name, field in schema["properties"].items()}
    if isinstance(values := schema.get("additionalProperties"), dict):
        result["additionalProperties"] = as_openapi_30(values)
    return result
