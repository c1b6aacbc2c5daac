"""The array types of the columnar snapshot, and the few operations that NumPy lacks."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from placement.model.base import MAX_INT32

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]

UNLIMITED = MAX_INT32
"""A count of replicas that no binding can exceed."""

_FEW_ROWS = 32
"""Sorting this many rows more costs less than narrowing them down."""

T = TypeVar("T")
A = TypeVar("A", bound=NDArray[Any])


def zeros(size: int) -> Ints:
    return np.zeros(size, np.int64)


def filled(size: int, value: int) -> Ints:
    column = np.empty(size, np.int64)
    column.fill(value)  # It takes a third of the time of `np.full`.
    return column


def where(mask: Mask) -> Ints:
    """The positions that are true. It takes under half the time of `np.flatnonzero` on 1,000 of them."""
    return mask.nonzero()[0]


def widened(column: A, size: int, fill: int = 0) -> A:
    """A copy of the column that is padded to this size."""
    return cast(A, np.concatenate((column, np.full(size - len(column), fill, column.dtype))))


def fill_in_turn(places: Ints, count: int) -> Ints:
    """How many of `count` things each row takes, when each is filled before the next."""
    before = places.cumsum() - places
    return np.asarray(np.minimum(np.maximum(count - before, 0), places))


def first(count: int, *keys: Ints) -> Ints:
    """The positions of the `count` smallest rows, in order: by each key in turn, then by position.

    It is the start of a full sort. Narrowing the rows first takes a third off a decision among 5,000 clusters.
    """
    least_significant_first = keys[::-1]
    if not count or len(keys[0]) <= 2 * count + _FEW_ROWS:
        return np.lexsort(least_significant_first)[:count]
    rows = _contenders(count, keys)
    return rows[np.lexsort([key[rows] for key in least_significant_first])[:count]]


def _contenders(count: int, keys: tuple[Ints, ...]) -> Ints:
    """In order of position, the `count` smallest rows and at most a few more.

    By the first key, the rows below the `count`th value are in. If many tie at that value, the next key chooses among
    those, and so on.
    """
    chosen: list[Ints] = []
    tied, wanted = np.arange(len(keys[0])), count
    for key in keys:
        values = key[tied] if chosen else key
        partitioned = values.copy()
        partitioned.partition(wanted - 1)
        cutoff = partitioned.item(wanted - 1)
        within = where(values <= cutoff)
        rows = tied[within]
        if len(rows) <= wanted + _FEW_ROWS:
            return np.sort(np.concatenate([*chosen, rows])) if chosen else rows
        below = values[within] < cutoff
        chosen.append(rows[below])
        tied = rows[~below]
        wanted -= len(chosen[-1])
    return np.sort(np.concatenate([*chosen, tied[:wanted]]))


class Cache:
    """Remembers answers about `width` rows each, within a bound on memory. It starts afresh when full."""

    _CELLS = 16_000_000
    _LEAST_WIDTH = 500  # A narrower answer costs this much all the same, in its key and its Python objects.
    _FEWEST_ANSWERS = 64

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}

    def get(self, key: Hashable, width: int, compute: Callable[[], T]) -> T:
        """The answer for the key, computed if it is not remembered."""
        try:
            return cast(T, self._answers[key])
        except KeyError:
            pass
        answer = compute()
        if len(self._answers) > max(self._FEWEST_ANSWERS, self._CELLS // max(width, self._LEAST_WIDTH)):
            self._answers.clear()
        self._answers[key] = answer
        return answer

    def clear(self) -> None:
        self._answers.clear()
