"""Lets requests do one kind of work one at a time, and fairly. Those that wait hold no thread."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager

from placement.api.status import ApiError
from placement.service.access import Caller


class Turns:
    """Each caller has one place in the line, and its further requests wait behind that. So none crowds another out."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._own_lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def take(self, caller: Caller) -> AsyncIterator[None]:
        async with self._own_lines[caller.actor], self._line:
            yield


class OpenRequests:
    """Bounds how many requests of one kind a caller has, since each holds its body in memory while it waits."""

    def __init__(self, most_of_one_caller: int) -> None:
        self._most = most_of_one_caller
        self._counts: Counter[tuple[str, Hashable]] = Counter()

    @contextmanager
    def counted(self, caller: Caller, kind: Hashable) -> Iterator[None]:
        name = caller.actor
        if self._counts[name, kind] >= self._most:
            raise ApiError(429, f"{name} has {self._most} such requests running or waiting already; try again later")
        self._counts[name, kind] += 1
        try:
            yield
        finally:
            self._counts[name, kind] -= 1
