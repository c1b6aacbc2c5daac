"""Get, list and watch."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import orjson
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter
from pydantic.alias_generators import to_camel

from placement.api import limits
from placement.api.context import Calling, PathKey, Services, Shared
from placement.api.kinds import Resource
from placement.api.status import JSON, ApiError, reply
from placement.api.tables import IncludeObject, Table
from placement.api.watch import Watch, WatchResponse
from placement.model.base import Int64, Word
from placement.model.meta import Key
from placement.model.selectors import parse_label_selector
from placement.service import objects, paging
from placement.service.paging import Page, Position
from placement.service.watching import FieldTest, Selection, parse_field_selector, require_reached

_STREAMED_PAGE = 500
_POSITION = TypeAdapter(tuple[Int64, Word, Word])

Selector = Annotated[str, StringConstraints(max_length=limits.SELECTOR_CHARACTERS)]


class GetOptions(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    include_object: IncludeObject = Field("Metadata", description="What each row of a Table carries.")


class ListOptions(GetOptions):
    label_selector: Selector = Field("", description="Such as `env=prod,tier in (gold,silver),!legacy`.")
    field_selector: Selector = Field("", description="Tests of `metadata.name` and `metadata.namespace`.")
    limit: int = Field(0, ge=0, le=limits.PAGE_SIZE, description="The page size. With none the list is whole.")
    continue_from: str = Field("", alias="continue", description="The `metadata.continue` of the page before.")
    resource_version: str = Field("", pattern=r"^[0-9]{0,18}$", description="A watch starts after this revision.")
    resource_version_match: Literal["", "NotOlderThan", "Exact"] = Field("", description="`Exact` must be the latest.")
    watch: bool = Field(False, description="Stream changes, one JSON event a line.")
    allow_watch_bookmarks: bool = Field(False, description="Send a BOOKMARK every 30 seconds and at the end.")
    send_initial_events: bool | None = Field(None, description="Start with every object, then a marked BOOKMARK.")
    timeout_seconds: int = Field(0, ge=0, le=10**9, description="End a watch after this long.")


@dataclass(frozen=True, slots=True)
class Reads:
    """The reading routes of one kind."""

    resource: Resource

    def get(
        self, request: Request, services: Shared, caller: Calling, key: PathKey, options: Annotated[GetOptions, Query()]
    ) -> Response:
        """Read one object."""
        caller.require_read(key.namespace)
        stored = objects.get(services.store, self.resource.kind, key).encode()
        table = self._table(request, options)
        return reply(table.of_one(stored) if table else stored)

    def list(
        self,
        request: Request,
        services: Shared,
        caller: Calling,
        key: PathKey,
        options: Annotated[ListOptions, Query()],
    ) -> Response:
        """List objects, or watch them."""
        caller.require_read(key.namespace)
        selection = self._selection(key.namespace, options)
        table = self._table(request, options)
        if options.watch:
            return WatchResponse(services, caller, self._watch(selection, table, options))
        position = _position(options.continue_from) if options.continue_from else None
        page = paging.page(services.store, selection, options.limit or _STREAMED_PAGE, position)
        if position is None:
            _require_revision(page.revision, options)
        if options.limit or page.next is None:
            return reply(b"".join(self._encoded([page], page.revision, page.next, table)))
        # A list with no limit is whole, and still takes only a page of memory.
        pages = _pages_from(services, selection, page)
        return StreamingResponse(self._encoded(pages, page.revision, None, table), media_type=JSON)

    def _table(self, request: Request, options: GetOptions) -> Table | None:
        return Table.asked_for(request.headers.get("accept", ""), self.resource, options.include_object)

    def _selection(self, namespace: str, options: ListOptions) -> Selection:
        fields = parse_field_selector(options.field_selector)
        labels = parse_label_selector(options.label_selector)
        if len(fields) + len(labels.requirements) > limits.SELECTOR_TESTS:
            raise ApiError(400, f"selectors may have at most {limits.SELECTOR_TESTS} tests")
        within = (FieldTest("namespace", True, namespace),) if namespace else ()
        return Selection(self.resource.kind, within + fields, labels if labels.requirements else None)

    def _watch(self, selection: Selection, table: Table | None, options: ListOptions) -> Watch:
        revision = None if options.resource_version in ("", "0") else int(options.resource_version)
        asked = options.send_initial_events
        return Watch(
            self.resource,
            selection,
            table,
            revision,
            initial=revision is None if asked is None else asked,
            marks_initial_end=bool(asked),
            bookmarks=options.allow_watch_bookmarks,
            seconds=options.timeout_seconds,
        )

    def _encoded(
        self, pages: Iterable[Page], revision: int, more: Position | None, table: Table | None
    ) -> Iterator[bytes]:
        metadata = {"resourceVersion": str(revision)} | ({"continue": _token(more)} if more else {})
        plain = {"kind": f"{self.resource.kind}List", "apiVersion": self.resource.api_version, "metadata": metadata}
        empty = table.head(metadata) | {"rows": []} if table else plain | {"items": []}
        yield orjson.dumps(empty).removesuffix(b"]}")
        separator = b""
        for page in pages:
            if page.documents:
                items = (orjson.dumps(table.row(each)) if table else each.encode() for each in page.documents)
                yield separator + b",".join(items)
                separator = b","
        yield b"]}"


def _pages_from(services: Services, selection: Selection, page: Page) -> Iterator[Page]:
    yield page
    while page.next:
        page = paging.page(services.store, selection, _STREAMED_PAGE, page.next)
        yield page


def _require_revision(latest: int, options: ListOptions) -> None:
    asked = int(options.resource_version or 0)
    require_reached(asked, latest)
    if options.resource_version_match == "Exact" and asked != latest:
        raise ApiError(410, f"a list can start only at the latest resourceVersion, {latest}")


def _token(position: Position) -> str:
    return base64.urlsafe_b64encode(orjson.dumps([position.revision, *position.after])).decode().rstrip("=")


def _position(token: str) -> Position:
    try:
        revision, namespace, name = _POSITION.validate_json(base64.urlsafe_b64decode(f"{token}=="))
    except ValueError:
        raise ApiError(400, "continue: not a value that this server gave; list again without it") from None
    return Position(revision, Key(namespace, name))
