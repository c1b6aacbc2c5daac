"""Lets requests do one kind of work one at a time, and fairly. Those that wait hold no thread."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from placement.api.status import ApiError
from placement.service.access import Caller


class Turns:
    """Each caller has one place in the line, and its further requests wait behind that. So none crowds another out."""

    def __init__(self, most_of_one_caller: int | None = None) -> None:
        self._most = most_of_one_caller
        self._line = asyncio.Lock()
        self._own_lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._requests: Counter[str] = Counter()

    @asynccontextmanager
    async def take(self, caller: Caller) -> AsyncIterator[None]:
        name = caller.actor
        if self._most is not None and self._requests[name] >= self._most:
            raise ApiError(429, f"{name} has {self._most} such requests running or waiting already; try again later")
        self._requests[name] += 1
        try:
            async with self._own_lines[name], self._line:
                yield
        finally:
            self._requests[name] -= 1
            if not self._requests[name]:
                del self._requests[name], self._own_lines[name]
