"""OpenAPI documents: one of the whole API, and one for each group version as kubectl reads them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from placement.api.discovery import VERSION, served
from placement.api.health import OPEN_PATHS
from placement.api.kinds import GROUP_VERSIONS
from placement.api.patches import JSON_PATCH, MERGE_PATCH
from placement.api.schemas import as_openapi_30, components, ref
from placement.api.status import JSON, reply
from placement.model.base import Document

_OPERATION = {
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
PATCHES: dict[str, Document] = {MERGE_PATCH: {"type": "object"}, JSON_PATCH: {"type": "array", "items": _OPERATION}}

router = APIRouter(tags=["Discovery"])


def exchange(result: str | None, bodies: Mapping[str, Document] | None = None, code: int = 200) -> Document:
    """Describes what a route takes and gives. Routes read and write raw JSON, so FastAPI cannot tell."""
    described: Document = {}
    if result:
        described["responses"] = {str(code): {"content": {JSON: {"schema": ref(result)}}}}
    if bodies:
        described["requestBody"] = {"content": {media: {"schema": schema} for media, schema in bodies.items()}}
    return described


@lru_cache(maxsize=1)
def document(app: FastAPI) -> Document:
    paths = get_openapi(title="placement", version=VERSION, routes=app.routes)["paths"]
    return {
        "openapi": "3.0.0",
        "info": {"title": "placement", "version": VERSION},
        "paths": {
            path: {method: _operation(path, operation) for method, operation in operations.items()}
            for path, operations in paths.items()
        },
        "components": {"schemas": components(), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
    }


def _operation(path: str, made: Document) -> Document:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", path)
    ]
    in_query = [
        parameter | {"schema": as_openapi_30(parameter["schema"])}
        for parameter in made.get("parameters", ())
        if parameter["in"] == "query"
    ]
    responses = {code: response for code, response in made["responses"].items() if code.startswith("2")}
    responses["default"] = {"description": "Failure", "content": {JSON: {"schema": ref("Status")}}}
    operation = {name: value for name, value in made.items() if name != "summary"}
    operation |= {"parameters": in_path + in_query, "responses": responses}
    return operation | {"security": []} if path in OPEN_PATHS else operation


@router.get("/openapi.json")
def whole_api(request: Request) -> Response:
    """Every route, as OpenAPI 3.0."""
    return reply(document(request.app))


@router.get("/openapi/v2")
async def openapi_v2() -> Response:
    """Empty. kubectl needs it to apply a List, and then leaves validation to the server."""
    return Response(media_type="application/octet-stream")


@router.get("/openapi/v3")
async def openapi_index() -> Response:
    """Where the document of each group version is."""
    return reply(
        {"paths": {f"apis/{each}": {"serverRelativeURL": f"/openapi/v3/apis/{each}"} for each in GROUP_VERSIONS}}
    )


@router.get("/openapi/v3/apis/{group}/{version}")
def openapi_of_group(request: Request, group: str, version: str) -> Response:
    """The routes of one group version, for `kubectl apply` and `kubectl explain`."""
    prefix = f"/apis/{served(f'{group}/{version}')[0].api_version}/"
    whole = document(request.app)
    return reply(whole | {"paths": {path: item for path, item in whole["paths"].items() if path.startswith(prefix)}})
