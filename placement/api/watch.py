"""One client's watch: its initial events, the changes that follow, bookmarks, and how it ends."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import orjson
from fastapi import Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from placement.api.forms import Form
from placement.api.injected import Services
from placement.api.queries import ListQuery
from placement.api.replies import JSON
from placement.api.status import ApiError, as_api_error
from placement.model.base import Document
from placement.service import paging, tokens, watching
from placement.service.access import Caller
from placement.service.paging import ListPage, Position
from placement.service.watching import LogBatch, ObjectFilter

BOOKMARK_SECONDS = 30

_HEADERS = (
    (b"content-type", JSON.encode()),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Otherwise nginx holds events back until it has a buffer's worth.
)
_END_OF_INITIAL_EVENTS = {"k8s.io/initial-events-end": "true"}


@dataclass(frozen=True, slots=True)
class WatchRequest:
    """What a client asked to watch, and how."""

    wanted: ObjectFilter
    form: Form
    after_revision: int | None
    """None stands for the latest."""
    initial_events: bool
    """Whether every object is first sent as it is now."""
    marks_end_of_initial_events: bool
    bookmarks: bool
    timeout_seconds: float

    @classmethod
    def of(cls, query: ListQuery, wanted: ObjectFilter, form: Form) -> Self:
        """Read a query as Kubernetes does: by default, a watch that names no revision starts with every object."""
        names_revision = query.resource_version not in ("", "0")
        initial_events = query.send_initial_events
        if initial_events is None:
            initial_events = not names_revision
        return cls(
            wanted=wanted,
            form=form,
            after_revision=int(query.resource_version) if names_revision else None,
            initial_events=initial_events,
            marks_end_of_initial_events=query.send_initial_events is True,
            bookmarks=query.allow_watch_bookmarks,
            timeout_seconds=query.timeout_seconds or math.inf,
        )


class _WatchEvent(NamedTuple):
    type: str
    document: str


class WatchResponse(Response):
    """Streams events, one JSON object a line. It holds no thread, and reads nothing that its client has not taken."""

    def __init__(self, services: Services, caller: Caller, request: WatchRequest) -> None:
        super().__init__()
        self._store = services.store
        self._feed = services.feed
        self._token = caller.token
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._feed.seat():
            # Until the headers are sent, a failure can still be the reply's own status code.
            latest = await run_in_threadpool(watching.latest_revision, self._store)
            start = await self._starting_revision(latest)
            await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
            async with asyncio.TaskGroup() as tasks:
                streaming = tasks.create_task(_send_body(send, self._all_lines(start, latest)))
                await _wait_for_disconnect(receive)
                streaming.cancel()

    async def _starting_revision(self, latest: int) -> int:
        """The revision that the client has seen. Raises ExpiredError if the changes since then cannot be given."""
        asked = self._request.after_revision
        start = latest if asked is None else asked
        watching.require_reached(start, latest)
        if not self._request.initial_events:
            await run_in_threadpool(watching.require_logged, self._store, start)
        return start

    async def _all_lines(self, start: int, latest: int) -> AsyncIterator[bytes]:
        """The whole body, some lines at a time."""
        deadline = time.monotonic() + self._request.timeout_seconds
        if self._request.initial_events:
            async for page in self._initial_pages():
                yield await self._encode([_WatchEvent("ADDED", document) for document in page.documents])
                start = latest = page.revision  # All pages show one revision, and the changes go on from there.
            if self._request.marks_end_of_initial_events:
                yield self._bookmark(start, annotations=_END_OF_INITIAL_EVENTS)
        async for lines in self._lines_of_changes(start, latest, deadline):
            yield lines

    async def _initial_pages(self) -> AsyncIterator[ListPage]:
        position: Position | None = None
        while True:
            page = await run_in_threadpool(paging.page, self._store, self._request.wanted, watching.BATCH, position)
            await self._require_valid_token()
            yield page
            if page.next is None:
                return
            position = page.next

    async def _lines_of_changes(self, revision: int, latest: int, deadline: float) -> AsyncIterator[bytes]:
        """The changes after a revision, until the deadline passes or the server stops."""
        tail = self._feed.tail(latest)
        bookmark_due = time.monotonic() + BOOKMARK_SECONDS
        ended = False
        while not ended:
            batch = await tail.after(revision, self._request.wanted)
            await self._require_valid_token(known_valid=batch.valid_tokens)
            yield await self._encode(self._events_in(batch))
            revision = batch.through

            now = time.monotonic()
            ended = self._feed.closed or now >= deadline
            if self._request.bookmarks and (ended or now >= bookmark_due):
                yield self._bookmark(revision)
                bookmark_due = now + BOOKMARK_SECONDS

    def _events_in(self, batch: LogBatch) -> list[_WatchEvent]:
        """What this watcher is to see of a batch, which all watchers share."""
        events = []
        for change in batch.changes:
            event_type = change.type_for(self._request.wanted)
            if event_type:
                events.append(_WatchEvent(event_type, change.document))
        return events

    async def _require_valid_token(self, known_valid: frozenset[str] = frozenset()) -> None:
        """End the watch of a revoked token. The digests that came with a batch save asking the database."""
        if self._token is None or self._token.digest in known_valid:
            return
        # A batch that lacks the token may only be older than it.
        if not await run_in_threadpool(tokens.is_valid, self._store, self._token):
            raise ApiError(401, "the token was revoked")

    async def _encode(self, events: Sequence[_WatchEvent]) -> bytes:
        form = self._request.form
        if events and form.decodes_objects:  # That takes long enough that other requests would feel it.
            return await run_in_threadpool(_encode_events, events, form)
        return _encode_events(events, form)

    def _bookmark(self, revision: int, annotations: dict[str, str] | None = None) -> bytes:
        metadata: Document = {"resourceVersion": str(revision)}
        if annotations:
            metadata["annotations"] = annotations
        return _event_line("BOOKMARK", orjson.dumps(self._request.form.bookmark(metadata)))


async def _send_body(send: Send, chunks: AsyncIterator[bytes]) -> None:
    """The status code has gone out by now, so a failure is sent as the last event."""
    last_line = b""
    try:
        async for chunk in chunks:
            if chunk:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except Exception as error:
        last_line = _event_line("ERROR", orjson.dumps(as_api_error(error).status()))
    await send({"type": "http.response.body", "body": last_line})


async def _wait_for_disconnect(receive: Receive) -> None:
    """The server reports a disconnect when the client has gone, and also when the reply is complete."""
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return


def _encode_events(events: Sequence[_WatchEvent], form: Form) -> bytes:
    return b"".join(_event_line(event.type, form.encode_object(event.document)) for event in events)


def _event_line(event_type: str, encoded_object: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (event_type.encode(), encoded_object)
