"""How pages for browsers are served beside the API, which does not import them."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter, Response

from placement.api.status import ApiError


@dataclass(frozen=True, slots=True)
class Site:
    """Routes that answer in HTML. They stand behind the same gate as the API, and so need the same tokens."""

    router: APIRouter
    owns_path: Callable[[str], bool]
    """Whether a path is the site's, even one that leads to no page."""
    failure_page: Callable[[ApiError], Response]
    """What is sent for such a path in place of a `Status` object."""
    open_paths: tuple[str, ...] = ()
    """Those that need no token, since the page that asks for one uses them."""
