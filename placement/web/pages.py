"""The read-only web pages and the API reference. They are rendered here, with no script and nothing from elsewhere."""

from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from placement.api import openapi
from placement.api.context import Calling, PathKey, Shared
from placement.api.status import ApiError
from placement.api.tables import age
from placement.model.base import Word
from placement.model.meta import Key
from placement.model.quantity import CPU
from placement.service import overview
from placement.service.overview import PAGE, BindingFilter, Cursor, Room

EXPLANATION_SECONDS = 2

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}

Offset = Annotated[int, Query(ge=0, le=10**9)]

router = APIRouter(include_in_schema=False)


def is_page(path: str) -> bool:
    return path in ("/", "/docs", "/ui") or path.startswith("/ui/")


def failure(error: ApiError) -> Response:
    response = _render("failure.html", error=error)
    response.status_code = error.code
    response.headers.update(error.headers)
    if error.code == 401:
        # This makes the browser ask for the token and send it from then on, so the server keeps no session.
        response.headers["WWW-Authenticate"] = 'Basic realm="placement: any user name, and a token as the password"'
    return response


@router.get("/")
@router.get("/ui")
@router.get("/ui/")
async def home(caller: Calling) -> Response:
    return RedirectResponse("/ui/bindings" if caller.namespaces else "/ui/clusters", 302)


@router.get("/ui/style.css")
def style() -> Response:
    return Response(files(__package__).joinpath("templates/style.css").read_bytes(), media_type="text/css")


@router.get("/ui/clusters")
def clusters(services: Shared, caller: Calling, q: Word = "", offset: Offset = 0) -> Response:
    caller.require_read()
    found = overview.cluster_list(services.store, services.settings, q.strip().lower(), offset)
    return _render("clusters.html", viewer=caller, found=found, now=found.vitals.now, q=q, offset=offset)


@router.get("/ui/clusters/{name}")
def cluster(services: Shared, caller: Calling, key: PathKey) -> Response:
    caller.require_read()
    found = overview.cluster_detail(services.store, services.settings, key.name)
    return _render("cluster.html", viewer=caller, found=found, now=found.now)


@router.get("/ui/bindings")
def bindings(
    services: Shared,
    caller: Calling,
    q: Word = "",
    cluster: Word = "",
    placed: bool = False,
    after: Annotated[str, Query(pattern=r"^[^\x00]*$", max_length=400)] = "",
) -> Response:
    namespace, _, name = after.rpartition("/")
    wanted = BindingFilter(caller.namespaces, q.strip().lower(), cluster)
    found = overview.binding_list(services.store, wanted, Cursor(placed, Key(namespace, name) if after else None))
    return _render("bindings.html", viewer=caller, found=found, now=found.now, q=q, cluster=cluster, after=after)


@router.get("/ui/bindings/{name}")
@router.get("/ui/bindings/{namespace}/{name}")
async def binding(services: Shared, caller: Calling, key: PathKey, offset: Offset = 0) -> Response:
    caller.require_read(key.namespace)
    found = await run_in_threadpool(overview.binding_detail, services.store, key)
    explanation = await services.previews.explain_within(key, EXPLANATION_SECONDS)
    return _render("binding.html", viewer=caller, found=found, now=found.now, explanation=explanation, offset=offset)


@router.get("/docs")
def reference(request: Request, caller: Calling) -> Response:
    api = openapi.document(request.app)
    sections: dict[str, list[tuple[str, str, Any]]] = {}
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            sections.setdefault(operation["tags"][0], []).append((method, path, operation))
    return _render("reference.html", viewer=caller, sections=sections, schemas=api["components"]["schemas"])


def _render(template: str, **values: Any) -> Response:
    return HTMLResponse(_templates().get_template(template).render(values), headers=_HEADERS)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("placement.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"PAGE": PAGE, "viewer": None, "query": _query, "shares": _shares}
    environment.filters |= {"ago": _ago, "amount": _amount, "number": "{:,}".format}
    return environment


def _query(**parameters: Any) -> str:
    return "?" + urlencode({name: value for name, value in parameters.items() if value})


def _ago(moment: datetime, now: datetime) -> str:
    return age((now - moment).total_seconds())


def _amount(units: int, resource: str) -> str:
    """Rounded for the eye."""
    size, suffix = (1000, "") if resource == CPU else (1, "")
    if "memory" in resource or "storage" in resource or resource.startswith("hugepages-"):
        power = min(max(abs(units).bit_length() - 1, 0) // 10, 6)
        size, suffix = 1024**power, ("", " Ki", " Mi", " Gi", " Ti", " Pi", " Ei")[power]
    value = units / size
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}") + suffix


def _shares(room: Room) -> tuple[float, float]:
    """The used and the reserved part of a bar, in hundredths, cut off where the cluster is overcommitted."""
    if not room.allocatable:
        return 0, 0
    used = min(100 * room.used / room.allocatable, 100)
    return round(used, 1), round(min(100 * room.reserved / room.allocatable, 100 - used), 1)
