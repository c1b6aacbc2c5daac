"""OpenAPI documents: one of the whole API, and one for each group version as kubectl reads them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from placement.api.bodies import YAML
from placement.api.discovery import VERSION, require_served
from placement.api.health import OPEN_PATHS
from placement.api.kinds import API_VERSIONS
from placement.api.ownership import APPLY_PATCH
from placement.api.patches import JSON_PATCH, MERGE_PATCH
from placement.api.replies import JSON, reply
from placement.api.schemas import as_openapi_30, components, ref
from placement.model.base import Document

Bodies = Mapping[str, Document]
"""The schema of a request's body, for each media type that a route takes."""

_PATCH_OPERATION = {
    "type": "object",
    "required": ["op", "path"],
    "properties": {
        "op": {"type": "string", "enum": ["add", "remove", "replace", "move", "copy", "test"]},
        "path": {"type": "string"},
        "from": {"type": "string"},
        "value": {},
    },
}
# kubectl would use a strategic merge patch if one were offered here.
PATCH_BODIES: Bodies = {
    MERGE_PATCH: {"type": "object"},
    JSON_PATCH: {"type": "array", "items": _PATCH_OPERATION},
    APPLY_PATCH: {"type": "object"},
}

_PATH_PARAMETER = re.compile(r"\{(\w+)\}")

router = APIRouter(tags=["Discovery"])


def document_bodies(schema: Document) -> Bodies:
    """A body of this schema, in JSON or in YAML."""
    return {JSON: schema, YAML: schema}


def describe(*, takes: Bodies | None = None, gives: str | None = None, code: int = 200) -> Document:
    """The part of an operation that says what it takes, and names the schema of what it gives.

    Routes read and write raw JSON, so FastAPI cannot tell this from their signatures.
    """
    description: Document = {}
    if gives:
        description["responses"] = {str(code): {"content": {JSON: {"schema": ref(gives)}}}}
    if takes:
        content = {media_type: {"schema": schema} for media_type, schema in takes.items()}
        description["requestBody"] = {"content": content}
    return description


@lru_cache(maxsize=1)
def api_document(app: FastAPI) -> Document:
    """Every route of the API, as OpenAPI 3.0. FastAPI writes 3.1, which kubectl cannot read."""
    generated = get_openapi(title="placement", version=VERSION, routes=app.routes)
    paths = {}
    for path, operations in generated["paths"].items():
        paths[path] = {method: _corrected_operation(path, operation) for method, operation in operations.items()}
    return {
        "openapi": "3.0.0",
        "info": {"title": "placement", "version": VERSION},
        "paths": paths,
        "components": {"schemas": components(), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
    }


def _corrected_operation(path: str, generated: Document) -> Document:
    """An operation as FastAPI wrote it, with the parameters and the failures that the route really has."""
    operation = dict(generated)
    operation.pop("summary", None)  # It only repeats the function's name.
    operation["parameters"] = _path_parameters(path) + _query_parameters(generated)
    operation["responses"] = _responses(generated)
    if path in OPEN_PATHS:
        operation["security"] = []
    return operation


def _path_parameters(path: str) -> list[Document]:
    """FastAPI does not see these where a route takes them as one `PathKey`."""
    return [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PATH_PARAMETER.findall(path)
    ]


def _query_parameters(generated: Document) -> list[Document]:
    in_query = [parameter for parameter in generated.get("parameters", ()) if parameter["in"] == "query"]
    return [parameter | {"schema": as_openapi_30(parameter["schema"])} for parameter in in_query]


def _responses(generated: Document) -> Document:
    """The successes, and a `Status` object for any failure in place of FastAPI's own form of a 422."""
    responses = {code: response for code, response in generated["responses"].items() if code.startswith("2")}
    responses["default"] = {"description": "Failure", "content": {JSON: {"schema": ref("Status")}}}
    return responses


@router.get("/openapi.json")
def whole_api(request: Request) -> Response:
    """Every route, as OpenAPI 3.0."""
    return reply(api_document(request.app))


@router.get("/openapi/v2")
async def openapi_v2() -> Response:
    """Empty. kubectl needs it to apply a List, and then leaves validation to the server."""
    return Response(media_type="application/octet-stream")


@router.get("/openapi/v3")
async def openapi_index() -> Response:
    """Where the document of each group version is."""
    paths = [f"apis/{api_version}" for api_version in API_VERSIONS]
    return reply({"paths": {path: {"serverRelativeURL": f"/openapi/v3/{path}"} for path in paths}})


@router.get("/openapi/v3/apis/{group}/{version}")
def openapi_of_group(request: Request, group: str, version: str) -> Response:
    """The routes of one group version, for `kubectl apply` and `kubectl explain`."""
    api_version = f"{group}/{version}"
    require_served(api_version)
    whole = api_document(request.app)
    own_paths = {path: item for path, item in whole["paths"].items() if path.startswith(f"/apis/{api_version}/")}
    return reply(whole | {"paths": own_paths})
