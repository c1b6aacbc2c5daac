"""The reply to a list: one page with a token for the next or, where no limit is given, all pages as one stream."""

import base64
from collections.abc import Iterable, Iterator

import orjson
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from placement.api import limits
from placement.api.forms import Form
from placement.api.queries import ListQuery
from placement.api.replies import JSON, reply
from placement.api.status import ApiError
from placement.model.base import Int64, Word
from placement.model.meta import Key
from placement.service import paging
from placement.service.paging import ListPage, Position
from placement.service.watching import ObjectFilter, require_reached
from placement.store.db.database import Store

_STREAMED_PAGE = 500
"""How many objects of a list with no limit are in memory at a time."""
_TOKEN_CONTENT = TypeAdapter(tuple[Int64, Word, Word])
"""A `continue` token holds the list's revision, and the namespace and name of the last object that was read."""


def list_response(store: Store, query: ListQuery, wanted: ObjectFilter, form: Form) -> Response:
    first = _first_page(store, query, wanted)
    metadata = {"resourceVersion": str(first.revision)}
    if first.next and not query.limit:
        pages = _pages_from(store, wanted, first)
        return StreamingResponse(_encode_list(pages, metadata, form), media_type=JSON)
    if first.next:
        metadata["continue"] = _encode_token(first.next)
    return reply(b"".join(_encode_list([first], metadata, form)))


def _first_page(store: Store, query: ListQuery, wanted: ObjectFilter) -> ListPage:
    """It is read before anything is sent, so that a failure can still be the reply's status code."""
    size = min(query.limit, limits.PAGE_SIZE) or _STREAMED_PAGE
    if query.continue_from:
        return paging.page(store, wanted, size, _decode_token(query.continue_from))
    page = paging.page(store, wanted, size, None)
    asked = int(query.resource_version or 0)
    require_reached(asked, page.revision)
    if query.resource_version_match == "Exact" and asked != page.revision:
        raise ApiError(410, f"a list can start only at the latest resourceVersion, {page.revision}")
    return page


def _pages_from(store: Store, wanted: ObjectFilter, page: ListPage) -> Iterator[ListPage]:
    """This page and all that follow it. Each is read only when the one before has been sent."""
    yield page
    while page.next:
        page = paging.page(store, wanted, _STREAMED_PAGE, page.next)
        yield page


def _encode_list(pages: Iterable[ListPage], metadata: dict[str, str], form: Form) -> Iterator[bytes]:
    """The JSON of one list, in pieces: an empty list is cut open at its brackets, and each page is put between them."""
    closing = b"]}"
    yield orjson.dumps(form.empty_list(metadata)).removesuffix(closing)
    separator = b""
    for page in pages:
        if page.documents:
            yield separator + b",".join(form.encode_item(stored) for stored in page.documents)
            separator = b","
    yield closing


def _encode_token(position: Position) -> str:
    content = orjson.dumps([position.revision, position.after.namespace, position.after.name])
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _decode_token(token: str) -> Position:
    try:
        content = base64.urlsafe_b64decode(f"{token}==")  # The padding was left out, and too much does no harm.
        revision, namespace, name = _TOKEN_CONTENT.validate_json(content)
    except ValueError:
        raise ApiError(400, "continue: not a value that this server gave; list again without it") from None
    return Position(revision, Key(namespace, name))
