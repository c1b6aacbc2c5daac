"""One watch: its initial events, the changes that follow, bookmarks, and how it ends."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import orjson
from fastapi import Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from placement.api.access import Caller
from placement.api.context import Services
from placement.api.kinds import Resource
from placement.api.status import JSON, ApiError, as_api_error
from placement.api.tables import Table
from placement.model.base import Document
from placement.service import paging, tokens, watching
from placement.service.watching import Batch, Selection

BOOKMARK_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Watch:
    """What a client asked for. With `initial`, it gets every object as it is now, and then the changes."""

    resource: Resource
    selection: Selection
    table: Table | None
    revision: int | None
    initial: bool
    marks_initial_end: bool
    bookmarks: bool
    seconds: int | None


class WatchResponse(Response):
    """Streams events, one JSON object a line. It holds no thread, and reads nothing that its client has not taken."""

    def __init__(self, services: Services, caller: Caller, watch: Watch) -> None:
        super().__init__()
        self._store, self._feed = services.store, services.feed
        self._token = caller.token
        self._watch = watch

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._feed.seat():
            # Until the headers are sent, a failure can still be the reply's own status code.
            latest = await run_in_threadpool(watching.latest_revision, self._store)
            start = latest if self._watch.revision is None else self._watch.revision
            watching.require_reached(start, latest)
            if not self._watch.initial:
                await run_in_threadpool(watching.require_logged, self._store, start)
            headers = [(b"content-type", JSON.encode()), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            async with asyncio.TaskGroup() as tasks:
                streaming = tasks.create_task(self._stream(send, start, latest))
                # The server reports a disconnect when the client has gone, and also when the reply is complete.
                while (await receive())["type"] != "http.disconnect":
                    pass
                streaming.cancel()

    async def _stream(self, send: Send, start: int, latest: int) -> None:
        last = b""
        try:
            async for chunk in self._chunks(start, latest):
                if chunk:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except Exception as error:
            last = _line("ERROR", orjson.dumps(as_api_error(error).status()))
        await send({"type": "http.response.body", "body": last})

    async def _chunks(self, revision: int, latest: int) -> AsyncIterator[bytes]:
        watch = self._watch
        deadline = time.monotonic() + (watch.seconds or math.inf)
        if watch.initial:
            position = None
            while True:
                page = await run_in_threadpool(paging.page, self._store, watch.selection, watching.BATCH, position)
                await self._require_token()
                yield await self._lines([("ADDED", document) for document in page.documents])
                if (position := page.next) is None:
                    break
            revision = latest = page.revision
            if watch.marks_initial_end:
                yield self._bookmark(revision, {"annotations": {"k8s.io/initial-events-end": "true"}})
        tail = self._feed.tail(latest)
        bookmark_due = time.monotonic() + BOOKMARK_SECONDS
        ended = False
        while not ended:
            batch = await tail.after(revision, watch.selection)
            await self._require_token(batch)
            seen = [(kind, change.document) for change in batch.changes if (kind := change.type_for(watch.selection))]
            yield await self._lines(seen)
            revision, now = batch.through, time.monotonic()
            ended = self._feed.closed or now >= deadline
            if watch.bookmarks and (ended or now >= bookmark_due):
                yield self._bookmark(revision, {})
                bookmark_due = now + BOOKMARK_SECONDS

    async def _require_token(self, batch: Batch | None = None) -> None:
        if self._token is None or (batch and self._token.digest in batch.valid_tokens):
            return
        # A batch that lacks the token may only be older than it.
        if not await run_in_threadpool(tokens.is_valid, self._store, self._token):
            raise ApiError(401, "the token was revoked")

    async def _lines(self, events: list[tuple[str, str]]) -> bytes:
        table = self._watch.table
        if table is None or not events:
            return b"".join(_line(kind, document.encode()) for kind, document in events)
        # Rows take long enough to make that other requests would feel it.
        return await run_in_threadpool(lambda: b"".join(_line(kind, table.of_one(each)) for kind, each in events))

    def _bookmark(self, revision: int, more: Document) -> bytes:
        resource, table = self._watch.resource, self._watch.table
        metadata = {"resourceVersion": str(revision)} | more
        plain = {"kind": resource.kind, "apiVersion": resource.api_version, "metadata": metadata}
        return _line("BOOKMARK", orjson.dumps(table.head(metadata) | {"rows": []} if table else plain))


def _line(kind: str, content: bytes) -> bytes:
    return b'{"type":"%s","object":%s}\n' % (kind.encode(), content)
