"""When the bindings of a rebalance are queued for their next step.

A step is called as soon as the clusters' totals have room for it. So is the first in line on each cluster, which finds
out whether its room is still to come. One that could not start is called again when its room has changed, and after a
while in any case, since totals do not tell when a node or an assignment has room.
"""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from placement.engine.fleet.snapshot import Fleet
from placement.model.meta import Key

_AGAIN_AFTER = timedelta(seconds=15)

_Room = tuple[object, ...]
"""What is free and what is earmarked, on each cluster where a step grows."""


class StepCalls:
    def __init__(self) -> None:
        self._last: dict[int, tuple[_Room, datetime]] = {}
        """By number, the room that each step last saw, and when."""

    def due(self, fleet: Fleet, now: datetime) -> set[Key]:
        """Say `called` once they are queued."""
        earmarks = fleet.earmarks
        if not earmarks.pending:
            self._last.clear()
            return set()
        lacking, first_in_line = _lines(fleet)
        fitting = earmarks.pending - lacking
        return {
            earmarks.steps[number].key
            for number in fitting | first_in_line
            if self._is_overdue(number, now) or (number in fitting and self._last[number][0] != _room(fleet, number))
        }

    def called(self, fleet: Fleet, keys: Iterable[Key], now: datetime) -> None:
        """Also for a binding that has just been planned, whatever it was queued for."""
        for key in keys:
            self._last.update(
                {step.number: (_room(fleet, step.number), now) for step in fleet.earmarks.pending_of(key)}
            )

    def copy(self) -> "StepCalls":
        twin = StepCalls()
        twin._last = dict(self._last)
        return twin

    def _is_overdue(self, number: int, now: datetime) -> bool:
        return number not in self._last or abs(now - self._last[number][1]) >= _AGAIN_AFTER  # Clocks are set back too.


def _lines(fleet: Fleet) -> tuple[set[int], set[int]]:
    """The pending steps that lack room, and those that are the first on some cluster."""
    lacking: set[int] = set()
    first_in_line: set[int] = set()
    for name, steps in fleet.earmarks.by_cluster.items():
        first_in_line.update(steps.numbers[steps.is_pending][:1].tolist())
        lacking.update(steps.lacking_room(_free(fleet, name)))
    return lacking, first_in_line


def _room(fleet: Fleet, number: int) -> _Room:
    earmarks = fleet.earmarks
    grows_on = earmarks.steps[number].grows_on
    return tuple((_free(fleet, name), earmarks.by_cluster[name].earmarked(before=number)) for name in grows_on)


def _free(fleet: Fleet, cluster: str) -> list[float]:
    """A step onto a cluster that is gone is called at once, and finds that out."""
    slot, resources = fleet.slots.get(cluster), fleet.earmarks.by_cluster[cluster].resources
    if slot is None or fleet.capacity.unlimited[slot]:
        return [math.inf] * len(resources)
    return [fleet.capacity.total.free(resource, slot) for resource in resources]
