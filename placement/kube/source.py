"""What the feeds of one API server share: its connection, their timing, and the way to work that blocks."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import ReadError, own_fault
from placement.kube.lists import Kind, Listed, list_kind
from placement.kube.streams import Streams

T = TypeVar("T")

Submit = Callable[[Callable[[Progress], None]], None]
"""Runs work on some other thread."""

_LISTS_AT_ONCE = 3  # When a server restarts, all of its watches expire together.


@dataclass(frozen=True, slots=True)
class Timing:
    """In seconds."""

    term: int
    """How long one watch request lasts. That it ends on time shows that a quiet watch was alive."""
    patience: float
    """How late an answer may be, and how long a feed may take to mend itself before it counts as stale."""
    list_interval: float
    """How often a kind is listed while it cannot be watched."""
    list_timeout: float


class Source:
    """`identify` raises ReadError unless the connection still leads to the right cluster."""

    def __init__(
        self,
        streams: Streams,
        connection: Connection,
        timing: Timing,
        submit: Submit,
        identify: Callable[[Deadline], object],
    ) -> None:
        self.streams = streams
        self.connection = connection
        self.timing = timing
        self._submit = submit
        self._identify = identify
        self._listing = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._verifying = asyncio.Lock()
        self._verified_at = -math.inf

    async def list(self, kind: Kind[T]) -> Listed[T]:
        async with self._listing:
            listed = await self._in_thread(
                lambda deadline: list_kind(self.connection, kind, deadline), self.timing.list_timeout
            )
        await self.verify(since=time.monotonic())  # The kubeconfig may have been pointed elsewhere meanwhile.
        return listed

    async def verify(self, since: float) -> None:
        """Make sure that it is the right cluster, unless that was done after `since`. This also renews credentials."""
        if self._verified_at >= since:
            return
        async with self._verifying:
            if self._verified_at < since:
                began = time.monotonic()
                await self._in_thread(self._identify, self.timing.patience)
                self._verified_at = began

    async def _in_thread(self, work: Callable[[Deadline], T], seconds: float) -> T:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def settle(setter: Callable[[T], None] | Callable[[ReadError], None], value: T | ReadError) -> None:
            if not outcome.cancelled():
                setter(value)  # type: ignore[arg-type]

        def run(progress: Progress) -> None:
            try:
                self.streams.call(settle, outcome.set_result, work(Deadline(seconds, progress)))
            except ReadError as error:
                self.streams.call(settle, outcome.set_exception, error)
            except Exception as error:
                self.streams.call(settle, outcome.set_exception, own_fault(error))

        self._submit(run)
        return await outcome
