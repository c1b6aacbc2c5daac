"""Puts the routes together behind one gate, and says for each what it takes and gives."""

from collections.abc import Callable
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from placement.api import consumers, decisions, discovery, health, namespaces, openapi, operations, reviews
from placement.api.gate import Gate
from placement.api.injected import Services
from placement.api.kinds import all_namespaces_path, collection_path, group_version_kind, object_path
from placement.api.openapi import PATCH_BODIES, describe, document_bodies
from placement.api.reads import ReadRoutes
from placement.api.schemas import ref
from placement.api.site import Site
from placement.api.status import as_api_error
from placement.api.writes import WriteRoutes
from placement.model.base import Document
from placement.model.kinds import BINDING_KINDS, KINDS, StoredKind


def create_app(services: Services, tokens_required: bool, site: Site | None = None) -> FastAPI:
    """The whole API as an ASGI application, with the pages of a site if one is given."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.services = services

    for kind in KINDS.values():
        _add_kind_routes(app, kind)
    _add_decide_route(app)
    _add_consumer_routes(app)
    for part in (operations, health, discovery, namespaces, reviews, openapi):
        app.include_router(part.router)
    if site:
        app.include_router(site.router)

    answer_failure = partial(_answer_failure, site)
    # FastAPI would answer these two in a form of its own. Every other exception reaches the gate.
    app.add_exception_handler(HTTPException, answer_failure)
    app.add_exception_handler(RequestValidationError, answer_failure)
    open_paths = {*health.OPEN_PATHS, *(site.open_paths if site else ())}
    app.add_middleware(
        Gate,
        store=services.store,
        tokens_required=tokens_required,
        open_paths=open_paths,
        answer_failure=answer_failure,
    )
    return app


async def _answer_failure(site: Site | None, request: Request, error: Exception) -> Response:
    failure = as_api_error(error)
    if site and site.owns_path(request.scope["path"]):
        return site.failure_page(failure)
    return failure.response()


def _add_kind_routes(app: FastAPI, kind: StoredKind) -> None:
    """The routes that Kubernetes has for any kind, with the operation names that it gives them."""

    def add(method: str, path: str, endpoint: Callable[..., object], operation: str, description: Document) -> None:
        app.add_api_route(
            path,
            endpoint,
            methods=[method],
            status_code=201 if method == "POST" else 200,
            operation_id=operation,
            tags=[kind.name],
            openapi_extra=description | {"x-kubernetes-group-version-kind": group_version_kind(kind)},
        )

    name = kind.name
    reads = ReadRoutes(kind)
    writes = WriteRoutes(kind)
    whole_object = document_bodies(ref(name))

    if kind.namespaced:
        add("GET", all_namespaces_path(kind), reads.list, f"list{name}ForAllNamespaces", describe(gives=f"{name}List"))
    path = collection_path(kind)
    add("GET", path, reads.list, f"list{name}", describe(gives=f"{name}List"))
    add("POST", path, writes.create, f"create{name}", describe(takes=whole_object, gives=name, code=201))
    deletion = describe(takes=document_bodies(ref("DeleteOptions")), gives="Status")
    add("DELETE", path, writes.delete_collection, f"deleteCollection{name}", deletion)

    path = object_path(kind)
    add("DELETE", path, writes.delete, f"delete{name}", deletion)
    add("GET", path, reads.get, f"read{name}", describe(gives=name))
    add("PUT", path, writes.replace, f"replace{name}", describe(takes=whole_object, gives=name))
    add("PATCH", path, writes.patch, f"patch{name}", describe(takes=PATCH_BODIES, gives=name))

    path = f"{object_path(kind)}/status"
    status_writes = WriteRoutes(kind, status_only=True)
    add("GET", path, reads.get, f"read{name}Status", describe(gives=name))
    add("PUT", path, status_writes.replace, f"replace{name}Status", describe(takes=whole_object, gives=name))
    add("PATCH", path, status_writes.patch, f"patch{name}Status", describe(takes=PATCH_BODIES, gives=name))

    if kind in BINDING_KINDS:
        path = f"{object_path(kind)}/explain"
        add("GET", path, decisions.explain, f"explain{name}", describe(gives="Explanation"))


def _add_decide_route(app: FastAPI) -> None:
    any_binding = {"oneOf": [ref(kind.name) for kind in BINDING_KINDS]}
    description = describe(takes=document_bodies(any_binding), gives="Explanation")
    app.add_api_route("/decide", decisions.decide, methods=["POST"], tags=["Decisions"], openapi_extra=description)


def _add_consumer_routes(app: FastAPI) -> None:
    app.add_api_route(
        consumers.ARGO_PATH,
        consumers.argo_parameters,
        methods=["POST"],
        tags=["Consumers"],
        openapi_extra=describe(takes=document_bodies(ref("ArgoRequest"))),
    )
    app.add_api_route("/flux/inputs", consumers.flux_inputs, methods=["GET"], tags=["Consumers"])
