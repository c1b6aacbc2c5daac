"""Follows the log once for all of this process's watchers.

A watcher is only a revision. While it keeps up it is served from the recent changes held here; one that has fallen
behind them reads the log a batch at a time until it is back. So nothing queues up for a slow one.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator
from itertools import takewhile

from starlette.concurrency import run_in_threadpool

from placement.api.status import ApiError, as_api_error
from placement.service import watching
from placement.service.watching import Batch, Change, Selection
from placement.store.db.database import Store

TICK_SECONDS = 0.5
"""The longest that a watcher goes without a batch, and so without noticing a revoked token or its timeout."""

_HELD_CHANGES = 2000
_HELD_BYTES = 32 * 1024 * 1024


class Tail:
    """The end of the log, unbroken from `_start` to `_end`. Only the event loop touches it."""

    def __init__(self, store: Store, revision: int) -> None:
        self._store = store
        self._start = self._end = revision
        self._recent: deque[Change] = deque()
        self._bytes = 0
        self._valid_tokens: frozenset[str] = frozenset()
        self._failure: ApiError | None = None
        self._ticked = asyncio.Event()

    async def advance(self) -> bool:
        """Wait for the next changes and wake the watchers. False when the log can be followed no further."""
        try:
            # Not on the threads that serve requests, which may all be waiting for the write lock.
            self._hold(await asyncio.to_thread(watching.wait_for_changes, self._store, self._end, TICK_SECONDS))
        except Exception as error:
            self._failure = as_api_error(error)
        self._ticked.set()
        self._ticked = asyncio.Event()
        return self._failure is None

    def _hold(self, batch: Batch) -> None:
        self._recent.extend(batch.changes)
        self._bytes += sum(len(change.document) for change in batch.changes)
        self._end, self._valid_tokens = batch.through, batch.valid_tokens
        while len(self._recent) > _HELD_CHANGES or self._bytes > _HELD_BYTES:
            dropped = self._recent.popleft()
            self._bytes -= len(dropped.document)
            self._start = dropped.revision

    async def after(self, revision: int, selection: Selection) -> Batch:
        """The changes after a revision, or an empty batch when a tick passes with none."""
        if revision >= self._end and not self._failure:
            await self._ticked.wait()
        if self._failure:
            raise self._failure.with_traceback(None)
        if revision < self._start:
            return await run_in_threadpool(watching.changes, self._store, revision, selection)
        newer = list(takewhile(lambda change: change.revision > revision, reversed(self._recent)))[::-1]
        through = newer[watching.BATCH - 1].revision if len(newer) > watching.BATCH else max(revision, self._end)
        return Batch(newer[: watching.BATCH], through, self._valid_tokens)


class Feed:
    """Counts the watchers, and keeps a tail moving for as long as there are any."""

    def __init__(self, store: Store, max_watchers: int) -> None:
        self._store = store
        self._max_watchers = max_watchers
        self._following: tuple[Tail, asyncio.Task[None]] | None = None
        self.watchers = 0
        self.closed = False

    def close(self) -> None:
        """From any thread: every watch ends within a tick."""
        self.closed = True

    @contextlib.contextmanager
    def seat(self) -> Iterator[None]:
        if self.watchers >= self._max_watchers:
            raise ApiError(429, f"this server already has its limit of {self._max_watchers} watchers (max_watchers)")
        self.watchers += 1
        try:
            yield
        finally:
            self.watchers -= 1

    def tail(self, revision: int) -> Tail:
        """For a seated watcher. If no tail is moving, one starts at this revision, which the log must have reached."""
        if self._following is None:
            tail = Tail(self._store, revision)
            self._following = tail, asyncio.create_task(self._follow(tail))
        return self._following[0]

    async def _follow(self, tail: Tail) -> None:
        while self.watchers and await tail.advance():
            pass
        self._following = None
