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

T = TypeVar("T")
A = TypeVar("A", bound=NDArray[Any])


def zeros(size: int) -> Ints:
    return np.zeros(size, np.int64)


def filled(size: int, value: int) -> Ints:
    column = np.empty(size, np.int64)
    column.fill(value)
    return column


def where(mask: Mask) -> Ints:
    return mask.nonzero()[0]


def widened(column: A, size: int, fill: int = 0) -> A:
    return cast(A, np.concatenate((column, np.full(size - len(column), fill, column.dtype))))


def first(count: int, *keys: Ints) -> Ints:
    """The positions of the `count` smallest rows, in order: by each key in turn, then by position.

    Partitioning narrows the rows first, so that taking a few of many does not sort them all.
    """
    size = len(keys[0])
    if size <= 2 * count + 32 or not count:
        return np.lexsort(keys[::-1])[:count]
    sure: list[Ints] = []
    tied, wanted = None, count
    for key in keys:
        values = key if tied is None else key[tied]
        parted = values.copy()
        parted.partition(wanted - 1)
        bound = parted.item(wanted - 1)
        within = where(values <= bound)
        rows = within if tied is None else tied[within]
        if len(rows) <= wanted + 32:
            sure.append(rows)
            break
        below = values[within] < bound
        sure.append(rows[below])
        tied, wanted = rows[~below], wanted - len(sure[-1])
    else:
        sure.append(cast(Ints, tied)[:wanted])
    rows = sure[0] if len(sure) == 1 else np.sort(np.concatenate(sure))
    return rows[np.lexsort([key[rows] for key in keys[::-1]])[:count]]


class Cache:
    """Remembers answers about `width` rows each, within a bound on memory. It starts afresh when full."""

    _CELLS = 16_000_000

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}

    def get(self, key: Hashable, width: int, compute: Callable[[], T]) -> T:
        try:
            return cast(T, self._answers[key])
        except KeyError:
            pass
        answer = compute()
        if len(self._answers) > max(64, self._CELLS // max(width, 500)):
            self._answers.clear()
        self._answers[key] = answer
        return answer

    def clear(self) -> None:
        self._answers.clear()
