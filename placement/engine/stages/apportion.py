"""Webster's method in exact integers: each seat goes to the highest votes / (2 x seats + 1)."""

import heapq

import numpy as np

from placement.engine.arrays import Ints, first, where

# Two different quotients with divisors below 2**33 differ by more than 2**-66, so this many bits keep them apart.
_BITS = 68
_ONE_BY_ONE = 2000


def apportion(amount: int, votes: Ints, caps: Ints, ties: list[Ints], seats: Ints | None = None) -> dict[int, int]:
    """Give `amount` further seats, and return them by position. Fewer are given only when every voter is at its cap.

    A tie goes to fewer seats, then to the lowest of `ties` in turn.
    """
    if not amount:
        return {}
    given: dict[int, int] = {}
    if amount > _ONE_BY_ONE:
        start = np.zeros_like(votes) if seats is None else seats
        seats = _certain(amount, votes, caps, start)
        given = {position: count for position, count in enumerate((seats - start).tolist()) if count}
        amount -= sum(given.values())
    # Of the voters with no seat, only the best `amount` can win one.
    if seats is None:
        claims = -votes if np.count_nonzero(caps) == len(caps) else np.where(caps > 0, -votes, 0)
        shortlist = first(amount, claims, *ties)
        weakest, strongest = (-claims.item(shortlist.item(end)) for end in (-1, 0)) if len(shortlist) else (0, 0)
        if len(shortlist) == amount and weakest and 3 * weakest >= strongest:  # No second seat beats a first.
            return dict.fromkeys(shortlist.tolist(), 1)
        counts = [0] * len(shortlist)
    else:
        seated = seats > 0
        best = first(amount, np.where((caps > 0) & ~seated, -votes, 0), *ties)
        shortlist = np.union1d(best, where(seated))
        shortlist = shortlist[np.lexsort([tie[shortlist] for tie in reversed(ties)])]
        counts = seats[shortlist].tolist()
    scaled = [-(vote << _BITS) for vote in votes[shortlist].tolist()]
    limits, positions = caps[shortlist].tolist(), shortlist.tolist()
    order: range | list[int] = range(len(positions))
    if seats is None and len(positions) > 1:
        order = np.lexsort([tie[shortlist] for tie in reversed(ties)]).tolist()
    heap = [
        (scaled[index] // (2 * counts[index] + 1), counts[index], rank, index)
        for rank, index in enumerate(order)
        if scaled[index] and counts[index] < limits[index]
    ]
    heapq.heapify(heap)
    while amount and heap:
        _, count, rank, index = heap[0]
        amount, count = amount - 1, count + 1
        given[positions[index]] = given.get(positions[index], 0) + 1
        if count < limits[index]:
            heapq.heapreplace(heap, (scaled[index] // (2 * count + 1), count, rank, index))
        else:
            heapq.heappop(heap)
    return given


def _certain(amount: int, votes: Ints, caps: Ints, seats: Ints) -> Ints:
    """Seats that are sure to be won, within two each of the result, found by bisecting for the last quotient."""
    weights, total = votes.astype(np.float64), amount + int(seats.sum())
    ceiling = np.maximum(caps, seats)

    def won(quotient: float, margin: int = 0) -> Ints:
        counts = np.floor((weights / quotient + 1) / 2) - margin
        return np.asarray(np.clip(counts, seats, ceiling), np.int64)

    low, high = -40.0, 70.0
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (low, middle) if won(2**middle).sum() <= total else (middle, high)
    # Floating point is off by far less than a seat, so one seat of margin makes the rest exact.
    return won(2**high, margin=1)
