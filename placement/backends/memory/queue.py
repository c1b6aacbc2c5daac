"""The queue in memory, in the same order and by the same rules as the table `queue`."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from placement.model.meta import Key
from placement.model.work import Cause, Queued, replaces_cause


class Place(NamedTuple):
    """Sorts as the queue goes: by priority, then new and edited work before retries, then age."""

    negated_priority: int
    retry: bool
    position: int
    key: Key


class MemoryQueue:
    """A heap of places. One that is out of date stays in the heap, and is passed over when it comes up."""

    def __init__(self) -> None:
        self._entries: dict[Key, tuple[Queued, Place]] = {}
        self._heap: list[Place] = []
        self._shown: list[Place] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def put(self, queued: Queued, place: Place) -> None:
        before = self._entries.get(queued.key)
        self._entries[queued.key] = queued, place
        if before is None or before[1] != place:
            heapq.heappush(self._heap, place)

    def add(self, place: Place, cause: Cause, actor: str, now: datetime) -> None:
        """A binding that is queued already keeps its age, and stays ahead of retries if it was."""
        if place.key not in self._entries:
            self.put(Queued(place.key, cause, actor, now), place)
            return
        queued, before = self._entries[place.key]
        if replaces_cause(cause, queued.cause):
            queued = queued._replace(cause=cause, actor=actor)
        self.put(queued, place._replace(retry=place.retry and before.retry, position=before.position))

    def remove(self, key: Key) -> None:
        self._entries.pop(key, None)

    def head(self, limit: int) -> Iterator[Queued]:
        """They stay queued until they are removed. Only one of these iterators may be in use at a time."""
        for place in self._shown:
            if self._is_current(place):
                heapq.heappush(self._heap, place)
        self._shown = []
        while self._heap and len(self._shown) < limit:
            place = heapq.heappop(self._heap)
            is_a_repeat = bool(self._shown) and self._shown[-1] == place
            if self._is_current(place) and not is_a_repeat:
                self._shown.append(place)
                yield self._entries[place.key][0]

    def _is_current(self, place: Place) -> bool:
        return place.key in self._entries and self._entries[place.key][1] == place
