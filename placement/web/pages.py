"""The site: all its pages, the API reference, and the page of a failure. None has a script, or loads from elsewhere."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from placement.api.injected import CurrentCaller
from placement.api.openapi import api_document
from placement.api.site import Site
from placement.api.status import ApiError
from placement.model.base import Document
from placement.web import binding_pages, cluster_pages, fleet_pages
from placement.web.frame import PageFrame
from placement.web.rendering import render

_STYLE_PATH = "/ui/style.css"

router = APIRouter(include_in_schema=False)
for part in (cluster_pages, binding_pages, fleet_pages):
    router.include_router(part.router)


@router.get("/")
@router.get("/ui")
@router.get("/ui/")
async def home(caller: CurrentCaller) -> Response:
    """The list of clusters or, for a token that may not see it, the list of bindings."""
    return RedirectResponse("/ui/bindings" if caller.namespaces else "/ui/clusters", 302)


@router.get(_STYLE_PATH)
def style() -> Response:
    return Response(files(__package__).joinpath("templates/style.css").read_bytes(), media_type="text/css")


@router.get("/docs")
def reference(request: Request, frame: PageFrame) -> Response:
    """The OpenAPI document as a page, with a section for each tag."""
    api = api_document(request.app)
    sections: dict[str, list[tuple[str, str, Document]]] = {}
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            tag = operation["tags"][0]
            sections.setdefault(tag, []).append((method, path, operation))
    return frame.render("reference.html", sections=sections, schemas=api["components"]["schemas"])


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


SITE = Site(router, owns_path=_is_page, failure_page=_failure_page, open_paths=(_STYLE_PATH,))
