"""Cluster totals as one column for each resource: what is offered, what is reserved, and what then fits."""

from collections import Counter, defaultdict
from collections.abc import Set

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, widened, zeros
from placement.model.quantity import MAX_AMOUNT, Amounts

_CEILING = 4 * MAX_AMOUNT
"""What a column holds of a larger sum, so that subtracting it stays inside 64 bits."""


class Columns:
    """An amount of each resource for each slot. A column exists only while some slot has that resource."""

    def __init__(self) -> None:
        self.by_resource: dict[str, Ints] = {}
        self._zeros = zeros(0)
        self._resources: dict[int, Set[str]] = {}
        self._users: Counter[str] = Counter()

    def widen(self, size: int) -> None:
        self._zeros = zeros(size)
        self.by_resource = {resource: widened(column, size) for resource, column in self.by_resource.items()}

    def column(self, resource: str) -> Ints:
        """Callers must not change it."""
        return self.by_resource.get(resource, self._zeros)

    def put(self, slot: int, amounts: Amounts) -> None:
        if self._resources.get(slot, frozenset()) != amounts.keys():
            self._use(slot, set(amounts))
        columns = self.by_resource
        for resource, units in amounts.items():
            columns[resource][slot] = units if abs(units) < _CEILING else max(-_CEILING, min(units, _CEILING))

    def _use(self, slot: int, resources: set[str]) -> None:
        before, self._resources[slot] = self._resources.get(slot, set()), resources
        for resource in resources - before:
            self._users[resource] += 1
            if resource not in self.by_resource:
                self.by_resource[resource] = self._zeros.copy()
        for resource in before - resources:
            self._users[resource] -= 1
            self.by_resource[resource][slot] = 0
            if not self._users[resource]:
                del self._users[resource], self.by_resource[resource]


class Reserved:
    """The sum of the reservations on each cluster. It is kept in exact integers, and copied to columns when read."""

    def __init__(self) -> None:
        self._sums: dict[int, dict[str, int]] = defaultdict(dict)
        self._changed: set[int] = set()
        self._columns = Columns()

    def widen(self, size: int) -> None:
        self._columns.widen(size)

    def add(self, slot: int, amounts: Amounts, sign: int) -> None:
        sums = self._sums[slot]
        for resource, units in amounts.items():
            summed = sums.get(resource, 0) + sign * units
            if summed:
                sums[resource] = summed
            else:
                sums.pop(resource, None)
        self._changed.add(slot)

    def columns(self) -> Columns:
        for slot in self._changed:
            self._columns.put(slot, self._sums[slot])
        self._changed.clear()
        return self._columns


class FreeTotals:
    """What each cluster offers in all, less what is reserved there."""

    def __init__(self, reserved: Reserved) -> None:
        self.offered = Columns()
        self._reserved = reserved

    def widen(self, size: int) -> None:
        self.offered.widen(size)

    def column(self, resource: str) -> Ints:
        return self.offered.column(resource) - self._reserved.columns().column(resource)

    def free(self, resource: str, slot: int) -> int:
        return self.offered.column(resource).item(slot) - self._reserved.columns().column(resource).item(slot)

    def fit(self, request: Amounts, slots: Ints) -> Ints:
        """How many times the request fits in each of these slots."""
        offered, reserved = self.offered, self._reserved.columns()
        count: Ints | int = UNLIMITED
        for resource, units in request.items():
            free = (offered.column(resource) - reserved.column(resource))[slots]
            if units != 1:
                free //= units
            count = np.minimum(count, free, out=free)
        return np.maximum(count, 0)
