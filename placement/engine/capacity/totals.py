"""Cluster totals as one column for each resource: what is offered, what is reserved, and what then fits."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, widened, zeros
from placement.model.quantity import MAX_AMOUNT, Amounts

_CEILING = 4 * MAX_AMOUNT
"""What a column holds of a larger sum, so that subtracting it stays inside 64 bits."""

_FEW_SLOTS = 64
"""Up to about this many, a loop in Python is quicker than NumPy."""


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
            columns[resource][slot] = _cut_off(units)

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


class _Sums:
    """One resource's reservations by slot, as a column. A sum that it cannot hold is cut off, and kept aside whole."""

    def __init__(self, size: int) -> None:
        self.column = zeros(size)
        self._beyond: dict[int, int] = {}
        self._over_all_slots = 0

    @property
    def is_empty(self) -> bool:
        return not (self._over_all_slots or self.column.any())

    def add(self, slots: Sequence[int], units: int) -> None:
        """A slot may come more than once."""
        if len(slots) > _FEW_SLOTS and self._stays_within_bounds(len(slots) * units):
            np.add.at(self.column, slots, units)
        else:
            self._add_one_by_one(slots, units)
        self._over_all_slots += units * len(slots)

    def _stays_within_bounds(self, units: int) -> bool:
        return not self._beyond and int(np.abs(self.column).max()) + abs(units) <= _CEILING

    def _add_one_by_one(self, slots: Sequence[int], units: int) -> None:
        cells, beyond = self.column.data, self._beyond  # One cell takes half the time through `data`.
        for slot in slots:
            summed = (beyond.pop(slot) if slot in beyond else cells[slot]) + units
            if not -_CEILING <= summed <= _CEILING:
                beyond[slot], summed = summed, _cut_off(summed)
            cells[slot] = summed


class Reserved:
    """The sum of the reservations on each cluster. A column exists only while some of its resource is reserved."""

    def __init__(self) -> None:
        self.by_resource: dict[str, _Sums] = {}
        self._zeros = zeros(0)

    def widen(self, size: int) -> None:
        self._zeros = zeros(size)
        for sums in self.by_resource.values():
            sums.column = widened(sums.column, size)

    def add(self, slots: Sequence[int], amounts: Amounts, sign: int) -> None:
        """Add the same amounts on each of these clusters, or with a sign of -1 take them off."""
        for resource, units in amounts.items():
            sums = self.by_resource.get(resource)
            if sums is None:
                sums = self.by_resource[resource] = _Sums(len(self._zeros))
            sums.add(slots, sign * units)
            if sums.is_empty:
                del self.by_resource[resource]

    def column(self, resource: str) -> Ints:
        """Callers must not change it."""
        sums = self.by_resource.get(resource)
        return self._zeros if sums is None else sums.column


class FreeTotals:
    """What each cluster offers in all, less what is reserved there."""

    def __init__(self, reserved: Reserved) -> None:
        self.offered = Columns()
        self._reserved = reserved

    def widen(self, size: int) -> None:
        self.offered.widen(size)

    def column(self, resource: str) -> Ints:
        return self.offered.column(resource) - self._reserved.column(resource)

    def free(self, resource: str, slot: int) -> int:
        return self.offered.column(resource).item(slot) - self._reserved.column(resource).item(slot)

    def fit(self, request: Amounts, slots: Ints) -> Ints:
        """How many times the request fits in each of these slots."""
        offered, reserved = self.offered, self._reserved
        count: Ints | int = UNLIMITED
        for resource, units in request.items():
            free = (offered.column(resource) - reserved.column(resource))[slots]
            if units != 1:
                free //= units
            count = np.minimum(count, free, out=free)
        return np.maximum(count, 0)


def _cut_off(units: int) -> int:
    return max(-_CEILING, min(units, _CEILING))
