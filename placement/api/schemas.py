"""The models' JSON schemas, rewritten as the OpenAPI 3.0 that kubectl can read."""

from functools import cache

from pydantic.json_schema import models_json_schema

from placement.api.consumers import ArgoRequest
from placement.api.field_docs import DescribedFields
from placement.api.kinds import group_version_kind
from placement.api.queries import DeleteOptions
from placement.model.base import NO_NUL, Document
from placement.model.kinds import KINDS, StoredKind
from placement.model.reports import Explanation

_REF_PREFIX = "#/components/schemas/"
_COMMON_KEYWORDS = frozenset(
    {"description", "enum", "format", "required", "type"}
    | {"maxItems", "maxLength", "maximum", "minItems", "minLength", "minimum"}
)
"""The keywords by which JSON Schema and OpenAPI 3.0 mean the same."""


def _text(description: str) -> Document:
    return {"type": "string", "description": description}


_TYPE_FIELDS = {"apiVersion": _text("The API's group and version."), "kind": _text("The kind of the object.")}
_STATUS = {
    "type": "object",
    "description": "A failure, or the outcome of a delete.",
    "properties": {
        **_TYPE_FIELDS,
        "status": _text("`Success` or `Failure`."),
        "reason": _text("The cause in one word, such as `NotFound`."),
        "message": _text("The cause in words."),
        "code": {"type": "integer", "description": "The HTTP status code."},
        "details": {"type": "object", "description": "Its `causes` name each field that is wrong."},
    },
}
_LIST_METADATA = {
    "type": "object",
    "description": "Where the list stands.",
    "properties": {
        "resourceVersion": _text("The revision that it shows. A watch from there continues it."),
        "continue": _text("If there are more pages, the value of `continue` that gets the next."),
    },
}


def ref(name: str) -> Document:
    """A reference to one of the `components`."""
    return {"$ref": _REF_PREFIX + name}


@cache
def components() -> dict[str, Document]:
    """The schema of everything that a route takes or gives, by name."""
    schemas = _model_schemas()
    # The model lacks these two, which are added as an explanation is sent.
    schemas["Explanation"]["properties"] |= _TYPE_FIELDS
    for kind in KINDS.values():
        # kubectl finds the schema of a kind by this mark, and not by its name.
        schemas[kind.name]["x-kubernetes-group-version-kind"] = [group_version_kind(kind)]
        schemas[f"{kind.name}List"] = _list_schema(kind)
    schemas["Status"] = _STATUS
    return dict(sorted(schemas.items()))


def _model_schemas() -> dict[str, Document]:
    stored_models = [kind.model for kind in KINDS.values()]
    models = (*stored_models, Explanation, DeleteOptions, ArgoRequest)
    _, generated = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=_REF_PREFIX + "{model}",
        schema_generator=DescribedFields,
    )
    return {name: as_openapi_30(schema) for name, schema in generated["$defs"].items()}


def _list_schema(kind: StoredKind) -> Document:
    return {
        "type": "object",
        "description": f"A page of {kind.name} objects.",
        "properties": {
            **_TYPE_FIELDS,
            "metadata": _LIST_METADATA,
            "items": {"type": "array", "items": ref(kind.name), "description": "In order of namespace and name."},
        },
        "x-kubernetes-group-version-kind": [group_version_kind(kind) | {"kind": f"{kind.name}List"}],
    }


def as_openapi_30(schema: Document) -> Document:
    """A JSON schema cut down to what OpenAPI 3.0 has. kubectl fails on the rest, or shows it as `<Object>`."""
    if "anyOf" in schema:
        return as_openapi_30(_without_union(schema))
    common = {keyword: value for keyword, value in schema.items() if keyword in _COMMON_KEYWORDS}
    if "$ref" not in schema:
        return common | _value_keywords(schema) | _nested_schemas(schema)
    reference = {"$ref": schema["$ref"]}
    if not common:
        return reference
    # OpenAPI 3.0 ignores whatever stands beside a reference, such as a description.
    return common | {"allOf": [reference]}


def _without_union(schema: Document) -> Document:
    """One type in place of a union. A null stands for an absent field, and the unions that remain are of strings."""
    choices = [choice for choice in schema["anyOf"] if choice.get("type") != "null"]
    single = choices[0] if len(choices) == 1 else {"type": choices[0]["type"]}
    beside_union = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    return single | beside_union


def _value_keywords(schema: Document) -> Document:
    """The fixed value, the pattern and the default, where they tell a reader something."""
    keywords: Document = {}
    if "const" in schema:
        keywords["enum"] = [schema["const"]]
    if "pattern" in schema and schema["pattern"] != NO_NUL:  # Nearly all text has that one.
        keywords["pattern"] = schema["pattern"]
    default = schema.get("default")
    if default and isinstance(default, str | int):
        keywords["default"] = default
    return keywords


def _nested_schemas(schema: Document) -> Document:
    """The schemas of a list's items, of an object's fields and of a mapping's values."""
    nested: Document = {}
    if "items" in schema:
        nested["items"] = as_openapi_30(schema["items"])
    if "properties" in schema:
        nested["properties"] = {name: as_openapi_30(field) for name, field in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), dict):  # It may also be a boolean.
        nested["additionalProperties"] = as_openapi_30(schema["additionalProperties"])
    return nested
