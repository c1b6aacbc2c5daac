"""The routes of the web pages and of the API reference. No page has a script, or loads anything from elsewhere."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from placement.api.injected import AppServices, CurrentCaller, PathKey, Services
from placement.api.openapi import api_document
from placement.api.site import Site
from placement.api.status import ApiError
from placement.model.base import NO_NUL, Document, Word
from placement.model.binding import Binding
from placement.model.errors import UnfinishedError
from placement.model.meta import Key
from placement.model.reports import Explanation
from placement.service import overview
from placement.service.overview import BindingFilter, Cursor
from placement.web.rendering import render

EXPLANATION_SECONDS = 2
"""How long a binding's page waits for its explanation before it goes without."""

Offset = Annotated[int, Query(ge=0, le=10**9)]
KeyText = Annotated[str, Query(pattern=NO_NUL, max_length=400)]

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/ui")
@router.get("/ui/")
async def home(caller: CurrentCaller) -> Response:
    """The list of clusters or, for a token that may not see it, the list of bindings."""
    return RedirectResponse("/ui/bindings" if caller.namespaces else "/ui/clusters", 302)


@router.get("/ui/style.css")
def style() -> Response:
    return Response(files(__package__).joinpath("templates/style.css").read_bytes(), media_type="text/css")


@router.get("/ui/clusters")
def clusters(services: AppServices, caller: CurrentCaller, q: Word = "", offset: Offset = 0) -> Response:
    """One page of the clusters that match the search text `q`."""
    caller.require_read()
    found = overview.cluster_list(services.store, services.settings, q.strip().lower(), offset)
    return render("clusters.html", viewer=caller, found=found, now=found.vitals.now, q=q, offset=offset)


@router.get("/ui/clusters/{name}")
def cluster(services: AppServices, caller: CurrentCaller, key: PathKey) -> Response:
    caller.require_read()
    found = overview.cluster_detail(services.store, services.settings, key.name)
    return render("cluster.html", viewer=caller, found=found, now=found.now)


@router.get("/ui/bindings")
def bindings(
    services: AppServices,
    caller: CurrentCaller,
    q: Word = "",
    cluster: Word = "",
    placed: bool = False,
    after: KeyText = "",
) -> Response:
    """One page of the bindings that the caller may see. `placed` and `after` say where the page before ended."""
    wanted = BindingFilter(caller.namespaces, q.strip().lower(), cluster)
    found = overview.binding_list(services.store, wanted, Cursor(placed, _parse_key(after)))
    return render("bindings.html", viewer=caller, found=found, now=found.now, q=q, cluster=cluster, after=after)


def _parse_key(text: str) -> Key | None:
    if not text:
        return None
    namespace, _, name = text.rpartition("/")
    return Key(namespace, name)


@router.get("/ui/bindings/{name}")
@router.get("/ui/bindings/{namespace}/{name}")
async def binding(services: AppServices, caller: CurrentCaller, key: PathKey, offset: Offset = 0) -> Response:
    """A binding, with one page of the clusters in its explanation."""
    caller.require_read(key.namespace)
    found = await run_in_threadpool(overview.binding_detail, services.store, key)
    explanation, why_unexplained = await _explanation_if_any(services, caller, found.state.binding)
    return render(
        "binding.html",
        viewer=caller,
        found=found,
        now=found.now,
        explanation=explanation,
        why_unexplained=why_unexplained,
        offset=offset,
    )


async def _explanation_if_any(
    services: Services, caller: CurrentCaller, stored: Binding
) -> tuple[Explanation | None, str]:
    """The explanation, or else why there is none. The rest of the page is needed most when something is wrong."""
    if stored.unreadable:
        return None, "It is not decided until it is replaced."
    try:
        explanation = await services.previews.explain_within(caller, stored.key, EXPLANATION_SECONDS)
    except UnfinishedError as error:
        return None, f"No explanation: {error}"
    if explanation is None:
        return None, "The fleet is still being loaded. Reload in a few seconds."
    return explanation, ""


@router.get("/ui/karmada")
def karmada(services: AppServices, caller: CurrentCaller, offset: Offset = 0) -> Response:
    """One page of the differences that the caller may see."""
    found = overview.difference_list(services.store, caller.namespaces, offset)
    return render("karmada.html", viewer=caller, found=found, now=found.now, offset=offset)


@router.get("/docs")
def reference(request: Request, caller: CurrentCaller) -> Response:
    """The OpenAPI document as a page, with a section for each tag."""
    api = api_document(request.app)
    sections: dict[str, list[tuple[str, str, Document]]] = {}
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            tag = operation["tags"][0]
            sections.setdefault(tag, []).append((method, path, operation))
    return render("reference.html", viewer=caller, sections=sections, schemas=api["components"]["schemas"])


def _is_page(path: str) -> bool:
    return path in ("/", "/docs", "/ui") or path.startswith("/ui/")


def _failure_page(error: ApiError) -> Response:
    response = render("failure.html", error=error)
    response.status_code = error.code
    response.headers.update(error.headers)
    if error.code == 401:
        # This makes the browser ask for the token and send it from then on, so the server keeps no session.
        response.headers["WWW-Authenticate"] = 'Basic realm="placement: any user name, and a token as the password"'
    return response


SITE = Site(router, owns_path=_is_page, failure_page=_failure_page)
