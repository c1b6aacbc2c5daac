"""The bindings that the bridge has to look at, now or later."""

import heapq
import itertools
import math
import time
from collections.abc import Iterable

from placement.model.meta import Key


class Agenda:
    """First come, first served. A binding is in it once, however often it is added."""

    def __init__(self) -> None:
        self._due: dict[Key, None] = {}
        self._times: dict[Key, float] = {}
        self._timers: list[tuple[float, Key]] = []

    def __len__(self) -> int:
        """How many are due."""
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            moment, key = heapq.heappop(self._timers)
            if self._times.get(key) == moment:
                del self._times[key]
                self._due[key] = None
        return len(self._due)

    def add(self, keys: Iterable[Key]) -> None:
        self._due.update(dict.fromkeys(keys))

    def add_later(self, key: Key, seconds: float) -> None:
        """Only its earliest time is kept. Each look at a binding sets the next."""
        moment = time.monotonic() + seconds
        if moment < self._times.get(key, math.inf):
            self._times[key] = moment
            heapq.heappush(self._timers, (moment, key))

    def take(self, limit: int) -> list[Key]:
        keys = list(itertools.islice(self._due, limit))
        for key in keys:
            del self._due[key]
        return keys
