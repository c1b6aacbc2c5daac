"""Keeps one kind of object current: by a watch where it can, and by listing where it cannot.

A server says nothing while nothing changes, and bookmarks are only a courtesy, so silence proves nothing. Each watch
request is therefore given a term, after which the server ends it. One that ends on time has delivered everything, and
one that does not is dead. After any break the first request has a term of one second: when it ends, we have caught up.
"""

import asyncio
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from placement.kube.events import Changes, Mailbox, read_event
from placement.kube.faults import DroppedError, HistoryGoneError, ReadError, SilenceError, own_fault
from placement.kube.kubeconfig import Endpoint
from placement.kube.lists import Kind, ListPosition
from placement.kube.source import Source

T = TypeVar("T")

_CATCH_UP_SECONDS = 1
_ON_TIME = 0.9
"""A watch that ends before this share of its term was ended for another reason, such as a server that shuts down."""
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10
_TRICKLE_BYTES = 64 * 2**10
_GATHERING_SECONDS = 0.25
_NEVER = -math.inf


@dataclass(slots=True)
class Standing:
    """How current a feed is. Times are by `time.monotonic`. Only the loop's thread writes it, after the changes."""

    current_at: float = _NEVER
    """Every change before this time has been delivered."""
    confirmed_at: float = _NEVER
    """The same, but only by a list or a catch-up that began then."""
    behind_since: float | None = None
    """Since when changes may have gone undelivered. None while all is well."""
    fault: ReadError | None = None
    """Why it is behind, unless it is merely catching up."""
    watched: bool = False
    """The server has accepted a watch at some time."""
    unwatched: str = ""
    """Why it is listed at intervals instead."""


class Feed(Generic[T]):
    """Goes on from a list, from the failure of one, or from nothing. Its public methods are for one other thread."""

    def __init__(self, source: Source, kind: Kind[T], start: ListPosition | ReadError | None = None) -> None:
        self.kind = kind
        self.standing = Standing()
        self._source = source
        self._mailbox = Mailbox[T]()
        self._task: asyncio.Task[None] | None = None
        self._endpoint: Endpoint | None = None
        self._version = ""
        """Where the next watch goes on from. Empty if a list must come first."""
        self._next_try = _NEVER
        self._asked_at = _NEVER
        """When it was last asked to prove that it is current."""
        self._failures = 0
        self._first_failure = self._last_failure = _NEVER
        if isinstance(start, ListPosition):
            self._listed(start)
        elif start:
            self._list_failed(start)

    def start(self) -> None:
        """Start it or, if it runs, have it prove that it is current: `confirmed_at` will then pass the present."""
        self._source.streams.call(self._restart)

    def stop(self) -> None:
        self._source.streams.call(self._cancel)

    @property
    def has_changes(self) -> bool:
        return self._mailbox.has_changes

    def take(self) -> Changes[T] | None:
        """What has changed since the last call."""
        return self._mailbox.take()

    def failure(self, now: float) -> ReadError | None:
        """Why what it has delivered is stale. A break that is mended within the patience does not count."""
        fault, since = self.standing.fault, self.standing.behind_since
        if fault is None or since is None:
            return None
        if fault.is_lasting or now - since > self._source.timing.patience:
            return fault
        return None

    def _restart(self) -> None:
        if self._task:
            self._asked_at = time.monotonic()
        self._cancel()
        waits_for_its_interval = self.standing.unwatched and not self.standing.fault
        if waits_for_its_interval:
            self._next_try = _NEVER
        self._task = asyncio.create_task(self._run())

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None
        self._fall_behind(time.monotonic())

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(max(self._next_try - time.monotonic(), 0))
            if self.standing.unwatched or not self._version:
                try:
                    await self._list()
                except ReadError as error:
                    self._list_failed(error)
                    continue
            try:
                await self._follow()
            except ReadError as error:
                self._watch_failed(error)
            except Exception as error:
                self._version = ""
                self._watch_failed(own_fault(error))

    async def _list(self) -> None:
        listed = await self._source.list(self.kind)
        self._mailbox.replace(listed.items)
        self._listed(listed.position)

    async def _follow(self) -> None:
        """Catch up, and then watch for one term after another. It ends only by raising."""
        await self._source.verify(since=self._last_failure)
        end_turn = await self._source.streams.turn_to_connect()
        began = time.monotonic()
        try:
            await self._watch(_CATCH_UP_SECONDS, caught_up=False, answered=end_turn)
        finally:
            end_turn()
        self._failures = 0
        self.standing.unwatched = ""
        self._confirm(began)
        while True:
            await self._watch(self._source.timing.term, caught_up=True)
            self.standing.current_at = time.monotonic()

    async def _watch(self, term: int, *, caught_up: bool, answered: Callable[[], None] = lambda: None) -> None:
        """One request, to the end of its term."""
        access = self._source.connection.last_access
        if access.transport.endpoint != self._endpoint or not self._version:
            raise HistoryGoneError("the list gave no place in this server's history to go on from")
        query = {"watch": "true", "allowWatchBookmarks": "true"}
        target = self.kind.target(query | {"resourceVersion": self._version, "timeoutSeconds": str(term)})
        accept = self.kind.accept("PartialObjectMetadata")

        began = time.monotonic()
        async with self._source.streams.open(access, target, accept, term + self._source.timing.patience) as stream:
            answered()
            async for lines in stream:
                self._deliver(lines)
                if caught_up:
                    self.standing.current_at = time.monotonic()
                    await _let_a_trickle_gather(lines)
        if time.monotonic() - began < _ON_TIME * term:
            raise DroppedError("the server ended it early")

    def _deliver(self, lines: list[bytes]) -> None:
        for line in lines:
            event = read_event(self.kind, line)
            if event.key:
                self._mailbox.add(event)
            self._version = event.version

    def _listed(self, position: ListPosition) -> None:
        self._endpoint = position.endpoint
        self._version = position.version
        standing = self.standing
        standing.current_at = standing.confirmed_at = position.began
        standing.fault = standing.behind_since = None

    def _confirm(self, moment: float) -> None:
        standing = self.standing
        standing.watched = True
        standing.current_at = standing.confirmed_at = moment
        standing.fault = standing.behind_since = None

    def _list_failed(self, error: ReadError) -> None:
        now = self._count_failure()
        self._version = ""
        self._fall_behind(now)
        self.standing.fault = error
        interval = self._source.timing.list_interval
        pause = interval if error.is_lasting else self._backoff(interval)
        self._next_try = now + max(pause, error.retry_after)

    def _watch_failed(self, error: ReadError) -> None:
        now = self._count_failure()
        standing, timing = self.standing, self._source.timing
        if isinstance(error, HistoryGoneError):
            self._version = ""

        # A watch that has worked before is given longer, because lists cost the server far more.
        worth_trying_for = max(timing.list_interval, timing.patience) if standing.watched else timing.patience
        if error.is_lasting or standing.unwatched or now - self._first_failure > worth_trying_for:
            self._fall_back_on_lists(error, now)
            return

        # A dead connection may have been so ever since it last spoke.
        self._fall_behind(standing.current_at if isinstance(error, SilenceError) else now)
        if standing.watched:  # Otherwise it has its list, which is as good as one that is not watched ever gets.
            standing.fault = error.about(f"the watch on {self.kind.path}")
        self._next_try = now + max(self._backoff(_LONGEST_PAUSE_SECONDS), error.retry_after)

    def _fall_back_on_lists(self, error: ReadError, now: float) -> None:
        """A watch is tried again after each list."""
        standing = self.standing
        cause = "the credentials lack the right to watch it (403)" if error.status == 403 else error
        standing.unwatched = f"{self.kind.path}: {cause}"
        if standing.fault is None:
            standing.behind_since = None
        is_awaited = standing.confirmed_at < self._asked_at
        next_list = now if is_awaited else standing.confirmed_at + self._source.timing.list_interval
        self._next_try = max(next_list, now + error.retry_after)

    def _fall_behind(self, moment: float) -> None:
        if self.standing.behind_since is None:
            self.standing.behind_since = moment

    def _count_failure(self) -> float:
        """Returns the time."""
        now = time.monotonic()
        if not self._failures:
            self._first_failure = now
        self._failures += 1
        self._last_failure = now
        return now

    def _backoff(self, longest: float) -> float:
        """Doubles with each failure. The chance in it keeps watches that broke together from returning together."""
        doubled: float = _FIRST_PAUSE_SECONDS * 2 ** min(self._failures - 1, 20)
        return min(doubled, longest) * random.uniform(0.5, 1)


async def _let_a_trickle_gather(lines: list[bytes]) -> None:
    """Events are cheaper to read several at a time than each on a waking of its own. A flood is read without pause."""
    if sum(map(len, lines)) < _TRICKLE_BYTES:
        await asyncio.sleep(_GATHERING_SECONDS)
