"""Cluster totals as one column for each resource: what is offered, what is reserved, and what then fits."""

from collections import defaultdict

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, widened, zeros
from placement.model.quantity import MAX_AMOUNT, Amounts

_CEILING = 4 * MAX_AMOUNT


class _Columns:
    """A resource that a cluster lacks reads 0."""

    def __init__(self) -> None:
        self._size = 0
        self._columns: dict[str, Ints] = {}

    def widen(self, size: int) -> None:
        self._size = size
        self._columns = {resource: widened(column, size) for resource, column in self._columns.items()}

    def _stored(self, resource: str) -> Ints:
        column = self._columns.get(resource)
        if column is None:
            column = self._columns[resource] = zeros(self._size)
        return column


class Reserved(_Columns):
    """Sums are kept in exact integers, and cut off only in the columns, where they could overflow."""

    def __init__(self) -> None:
        super().__init__()
        self._sums: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self._changed: set[int] = set()

    def add(self, slot: int, amounts: Amounts, sign: int) -> None:
        sums = self._sums
        for resource, units in amounts.items():
            sums[resource][slot] += sign * units
        self._changed.add(slot)

    def column(self, resource: str) -> Ints:
        if self._changed:
            for name, sums in self._sums.items():
                cells = self._stored(name).data
                for slot in self._changed:
                    total = sums[slot]
                    cells[slot] = total if -_CEILING < total < _CEILING else _CEILING if total > 0 else -_CEILING
            self._changed.clear()
        return self._stored(resource)


class Room(_Columns):
    """What each cluster offers, less what is reserved there."""

    def __init__(self, reserved: Reserved) -> None:
        super().__init__()
        self._reserved = reserved

    def put(self, slot: int, offered: Amounts) -> None:
        for resource in {*self._columns, *offered}:
            self._stored(resource)[slot] = offered.get(resource, 0)

    def column(self, resource: str) -> Ints:
        return self._stored(resource) - self._reserved.column(resource)

    def free(self, resource: str, slot: int) -> int:
        return self._stored(resource).item(slot) - self._reserved.column(resource).item(slot)

    def fit(self, request: Amounts, slots: Ints) -> Ints:
        """How many times the request fits in each of these slots."""
        count: Ints | int = UNLIMITED
        for resource, units in request.items():
            free = self.column(resource)[slots]
            if units != 1:
                free //= units
            count = np.minimum(count, free, out=free)
        return np.maximum(count, 0)
