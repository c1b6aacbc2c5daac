"""Puts the routes together behind one gate, which identifies the caller and answers for every failure."""

import logging
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from placement.api import consumers, decisions, discovery, health, openapi
from placement.api.access import identify
from placement.api.bodies import YAML
from placement.api.context import Services
from placement.api.kinds import RESOURCES, Resource
from placement.api.reads import Reads
from placement.api.schemas import ref
from placement.api.status import JSON, as_api_error
from placement.api.writes import Writes
from placement.store.db.database import Store
from placement.web import pages

logger = logging.getLogger(__name__)


def create_app(services: Services, tokens_required: bool) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.services = services
    for resource in RESOURCES:
        _add_kind(app, resource)
    either = {"oneOf": [ref("ResourceBinding"), ref("ClusterResourceBinding")]}
    for method, path, endpoint, tag, described in (
        (
            "POST",
            "/decide",
            decisions.decide,
            "Decisions",
            openapi.exchange("Explanation", {JSON: either, YAML: either}),
        ),
        ("POST", consumers.ARGO_PATH, consumers.argo_parameters, "Consumers", _takes("ArgoRequest", None)),
        ("GET", "/flux/inputs", consumers.flux_inputs, "Consumers", None),
    ):
        app.add_api_route(path, endpoint, methods=[method], tags=[tag], openapi_extra=described)
    for router in (health.router, discovery.router, openapi.router, pages.router):
        app.include_router(router)
    for handled in (HTTPException, RequestValidationError):
        app.add_exception_handler(handled, _failure)
    app.add_middleware(_Gate, store=services.store, tokens_required=tokens_required)
    return app


def _add_kind(app: FastAPI, resource: Resource) -> None:
    def add(method: str, path: str, endpoint: Callable[..., object], name: str, described: dict[str, Any]) -> None:
        app.add_api_route(
            path,
            endpoint,
            methods=[method],
            status_code=201 if method == "POST" else 200,
            operation_id=name,
            tags=[resource.kind],
            openapi_extra=described | {"x-kubernetes-group-version-kind": resource.gvk},
        )

    kind, reads, writes = resource.kind, Reads(resource), Writes(resource)
    listed = openapi.exchange(f"{kind}List")
    if resource.namespaced:
        add("GET", resource.everywhere_path, reads.list, f"list{kind}ForAllNamespaces", listed)
    add("GET", resource.collection_path, reads.list, f"list{kind}", listed)
    add("POST", resource.collection_path, writes.create, f"create{kind}", _takes(kind, kind, 201))
    add("DELETE", resource.object_path, writes.delete, f"delete{kind}", _takes("DeleteOptions", "Status"))
    for part, suffix, writer in (("", "", writes), ("Status", "/status", Writes(resource, status=True))):
        path = resource.object_path + suffix
        add("GET", path, reads.get, f"read{kind}{part}", openapi.exchange(kind))
        add("PUT", path, writer.replace, f"replace{kind}{part}", _takes(kind, kind))
        add("PATCH", path, writer.patch, f"patch{kind}{part}", openapi.exchange(kind, openapi.PATCHES))
    if resource.is_binding:
        path = f"{resource.object_path}/explain"
        add("GET", path, decisions.explain, f"explain{kind}", openapi.exchange("Explanation"))


def _takes(body: str, result: str | None, code: int = 200) -> dict[str, Any]:
    return openapi.exchange(result, dict.fromkeys((JSON, YAML), ref(body)), code)


async def _failure(request: Request, error: Exception) -> Response:
    refusal = as_api_error(error)
    return pages.failure(refusal) if pages.is_page(request.scope["path"]) else refusal.response()


class _Gate:
    """Comes before routing, so a route that is added later needs a token without asking for one."""

    def __init__(self, app: ASGIApp, store: Store, tokens_required: bool) -> None:
        self._app = app
        self._store = store
        self._tokens_required = tokens_required

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        started = False

        async def sending(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                health.REQUESTS.labels(message["status"]).inc()
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            if not (self._tokens_required and scope["path"] in health.OPEN_PATHS):
                # Argo CD's contract for plugins asks for 403 where Kubernetes clients expect 401.
                refusal = 403 if scope["path"] == consumers.ARGO_PATH else 401
                request.state.caller = await identify(request, self._store, self._tokens_required, refusal)
            await self._app(scope, receive, sending)
        except Exception as error:
            if started:
                # The server now drops the connection, so the client cannot take half a list for a whole one.
                logger.warning("Reply cut short", extra={"path": scope["path"], "cause": as_api_error(error).message})
            else:
                await (await _failure(request, error))(scope, receive, sending)
