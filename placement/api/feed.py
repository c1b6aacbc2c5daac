"""Follows the log once for all of this process's watchers.

A watcher is only a revision. While it keeps up it is served from the recent changes held here; one that has fallen
behind them reads the log a batch at a time until it is back. So nothing queues up for a slow one.

Only the event loop touches what is here, so there are no locks. `LogFeed.close` is the one exception, and sets a flag.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.concurrency import run_in_threadpool

from placement.api.status import ApiError, as_api_error
from placement.service import watching
from placement.service.watching import LogBatch, LoggedChange, ObjectFilter
from placement.store.db.database import Store

TICK_SECONDS = 0.5
"""The longest that a watcher goes without a batch, and so without noticing a revoked token or its timeout."""

_HELD_CHANGES = 2000
_HELD_BYTES = 32 * 1024 * 1024


class LogTail:
    """The end of the log, in memory: every change after the revision `_start`, up to and including `_end`."""

    def __init__(self, store: Store, revision: int) -> None:
        self._store = store
        self._start = revision
        self._end = revision
        self._held: deque[LoggedChange] = deque()
        self._held_bytes = 0
        self._valid_tokens: frozenset[str] = frozenset()
        self._failure: ApiError | None = None
        self._next_tick = asyncio.Event()

    @property
    def failed(self) -> bool:
        """Whether the log can be followed no further. Every watcher of this tail then ends with the cause."""
        return self._failure is not None

    async def advance(self) -> None:
        """Wait at most a tick for the next changes, and wake the watchers whether or not any came."""
        try:
            # Not on the threads that serve requests, which may all be waiting for the write lock.
            batch = await asyncio.to_thread(watching.wait_for_changes, self._store, self._end, TICK_SECONDS)
            self._hold(batch)
        except Exception as error:
            self._failure = as_api_error(error)
        self._next_tick.set()
        self._next_tick = asyncio.Event()

    async def after(self, revision: int, wanted: ObjectFilter) -> LogBatch:
        """The changes after a revision, or an empty batch when a tick passes with none. Some may not be wanted."""
        is_up_to_date = revision >= self._end
        if is_up_to_date and not self.failed:
            await self._next_tick.wait()
        if self._failure:
            # All watchers raise this one object, whose traceback would grow with each.
            raise self._failure.with_traceback(None)
        has_fallen_behind = revision < self._start
        if has_fallen_behind:
            return await run_in_threadpool(watching.changes, self._store, revision, wanted)
        return self._held_batch_after(revision)

    def _hold(self, batch: LogBatch) -> None:
        """Add a batch at the end, and let go of the oldest changes until both limits hold."""
        self._held.extend(batch.changes)
        self._held_bytes += sum(len(change.document) for change in batch.changes)
        self._end = batch.through
        self._valid_tokens = batch.valid_tokens
        while len(self._held) > _HELD_CHANGES or self._held_bytes > _HELD_BYTES:
            oldest = self._held.popleft()
            self._held_bytes -= len(oldest.document)
            self._start = oldest.revision

    def _held_batch_after(self, revision: int) -> LogBatch:
        newer = []
        for change in reversed(self._held):  # Most watchers are at the very end.
            if change.revision <= revision:
                break
            newer.append(change)
        newer.reverse()
        if len(newer) > watching.BATCH:
            changes = newer[: watching.BATCH]
            return LogBatch(changes, changes[-1].revision, self._valid_tokens)
        # A watcher that has just listed may be ahead of this tail, and must not be set back.
        return LogBatch(newer, max(revision, self._end), self._valid_tokens)


class LogFeed:
    """Counts the watchers, and keeps one tail moving for as long as there are any."""

    def __init__(self, store: Store, max_watchers: int) -> None:
        self._store = store
        self._max_watchers = max_watchers
        self._tail: LogTail | None = None
        self._following: asyncio.Task[None] | None = None  # The event loop alone would not keep the task alive.
        self.watchers = 0
        self.closed = False

    def close(self) -> None:
        """End every watch within a tick. Any thread may call it."""
        self.closed = True

    @contextmanager
    def seat(self) -> Iterator[None]:
        """Count a watcher for as long as the block runs, or refuse it with a 429 if the limit is reached."""
        if self.watchers >= self._max_watchers:
            raise ApiError(429, f"this server already has its limit of {self._max_watchers} watchers (max_watchers)")
        self.watchers += 1
        try:
            yield
        finally:
            self.watchers -= 1

    def tail(self, revision: int) -> LogTail:
        """The tail, for a seated watcher. If none is moving, one starts at this revision, which must exist already."""
        if self._tail is None:
            self._tail = LogTail(self._store, revision)
            self._following = asyncio.create_task(self._follow(self._tail))
        return self._tail

    async def _follow(self, tail: LogTail) -> None:
        while self.watchers and not tail.failed:
            await tail.advance()
        self._tail = None
