"""Finds how many replicas fit, where that can only be tried for one number at a time."""

from bisect import bisect_left
from collections.abc import Callable

from placement.engine.arrays import UNLIMITED


def most_that_fit(fits: Callable[[int], bool], bound: int = UNLIMITED) -> int:
    """The largest count up to `bound` that fits, or 0. Whatever is less than a count that fits must fit too."""
    if not bound or not fits(1):
        return 0
    if fits(bound):  # With none and all tried first, the usual cases take two tries.
        return bound
    return bisect_left(range(1, bound), True, key=lambda count: not fits(count))
