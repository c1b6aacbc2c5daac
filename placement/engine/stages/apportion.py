"""Webster's method in exact integers: each seat in turn goes to the voter with the highest votes / (2 x seats + 1).

Here a voter is a cluster and a seat is a replica. With votes of 5 and 2, the quotients are 5, 1.67, 1 and 2, 0.67, so
four seats go to the first voter, the second, and the first twice more.
"""

import heapq

import numpy as np

from placement.engine.arrays import Ints, first, where, zeros

_FRACTION_BITS = 68
"""Quotients are fixed-point numbers. Two different ones with divisors below 2**33 differ by more than 2**-66."""

_MOST_ONE_BY_ONE = 2000
"""Beyond this many seats most are given in bulk, so that the work does not grow with the number of replicas."""


def apportion(amount: int, votes: Ints, caps: Ints, ties: list[Ints], seats: Ints | None = None) -> dict[int, int]:
    """Give `amount` further seats, and return them by position. Fewer are given only when every voter is at its cap.

    `seats` are those that the voters have already, and count towards their caps. A tie goes to the voter with fewer
    seats, then to the lowest in each of `ties` in turn.
    """
    if not amount:
        return {}
    if amount > _MOST_ONE_BY_ONE:
        return _in_bulk(amount, votes, caps, ties, zeros(len(votes)) if seats is None else seats)
    if seats is None:
        return _from_no_seats(amount, votes, caps, ties)
    return _from_seats(amount, votes, caps, ties, seats)


def _from_no_seats(amount: int, votes: Ints, caps: Ints, ties: list[Ints]) -> dict[int, int]:
    """Only the `amount` strongest voters can win a seat, so the others are never looked at again."""
    claims = np.where(caps > 0, votes, 0)
    strongest = first(amount, -claims, *ties)
    if len(strongest) == amount:
        # A second seat is claimed with a third of the votes. If that beats no first claim, each gets one.
        # That saves half the time of giving 16 seats among 1,000 voters.
        best, worst = claims.item(strongest.item(0)), claims.item(strongest.item(-1))
        if worst > 0 and best <= 3 * worst:
            return dict.fromkeys(strongest.tolist(), 1)
    voters = _in_order_of_ties(strongest, ties)
    return _one_by_one(amount, voters, votes, caps, [0] * len(voters))


def _from_seats(amount: int, votes: Ints, caps: Ints, ties: list[Ints], seats: Ints) -> dict[int, int]:
    """The voters that can win a seat are those that have one, and the `amount` strongest of the rest."""
    seated = seats > 0
    first_claims = np.where((caps > 0) & ~seated, votes, 0)
    may_win = seated.copy()
    may_win[first(amount, -first_claims, *ties)] = True
    voters = _in_order_of_ties(where(may_win), ties)
    return _one_by_one(amount, voters, votes, caps, seats[voters].tolist())


def _in_bulk(amount: int, votes: Ints, caps: Ints, ties: list[Ints], seats: Ints) -> dict[int, int]:
    """Give at once the seats that are sure to be won, and the last few of each voter one by one."""
    certain = _certain_seats(amount, votes, caps, seats)
    given = {position: count for position, count in enumerate((certain - seats).tolist()) if count}
    rest = _from_seats(amount - sum(given.values()), votes, caps, ties, certain)
    for position, count in rest.items():
        given[position] = given.get(position, 0) + count
    return given


def _in_order_of_ties(voters: Ints, ties: list[Ints]) -> Ints:
    return voters[np.lexsort([tie[voters] for tie in reversed(ties)])]  # lexsort takes its main key last.


def _one_by_one(amount: int, voters: Ints, votes: Ints, caps: Ints, seats: list[int]) -> dict[int, int]:
    """The method itself. `voters` are positions in the order that breaks ties, and `seats` has an entry for each."""
    positions, limits = voters.tolist(), caps[voters].tolist()
    # The heap gives its smallest entry, so quotients are negative. An entry is the quotient, the seats, and the index.
    dividends = [-(vote << _FRACTION_BITS) for vote in votes[voters].tolist()]
    heap = [
        (dividends[index] // (2 * count + 1), count, index)
        for index, count in enumerate(seats)
        if dividends[index] and count < limits[index]
    ]
    heapq.heapify(heap)
    given: dict[int, int] = {}
    while amount and heap:
        _, count, index = heap[0]
        amount -= 1
        count += 1
        given[positions[index]] = given.get(positions[index], 0) + 1
        if count < limits[index]:
            heapq.heapreplace(heap, (dividends[index] // (2 * count + 1), count, index))
        else:
            heapq.heappop(heap)
    return given


def _certain_seats(amount: int, votes: Ints, caps: Ints, seats: Ints) -> Ints:
    """For each voter, a number of seats that it is sure to end with, and that is at most two short.

    The last seat goes at some quotient, and every claim above that wins. So this bisects for that quotient.
    """
    float_votes = votes.astype(np.float64)
    total = amount + int(seats.sum())
    ceiling = np.maximum(caps, seats)

    def won_down_to(quotient: float, margin: int = 0) -> Ints:
        counts = np.floor((float_votes / quotient + 1) / 2) - margin
        return np.asarray(np.clip(counts, seats, ceiling), np.int64)

    low, high = -40.0, 70.0  # Powers of two that enclose every quotient of 64-bit votes and 32-bit seats.
    for _ in range(64):
        middle = (low + high) / 2
        if won_down_to(2**middle).sum() <= total:
            high = middle
        else:
            low = middle
    # Floating point is off by far less than a seat, so one seat of margin makes the rest exact.
    return won_down_to(2**high, margin=1)
