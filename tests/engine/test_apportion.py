import random
from fractions import Fraction

import numpy as np
import pytest

from placement.engine.arrays import first
from placement.engine.stages.apportion import apportion


def one_by_one(amount, votes, caps, ties, seats):
    seats, given = list(seats), {}
    for _ in range(amount):
        voters = [index for index, vote in enumerate(votes) if vote and seats[index] < caps[index]]
        if voters:
            winner = min(voters, key=lambda at: (-Fraction(votes[at], 2 * seats[at] + 1), seats[at], ties[at]))
            seats[winner] += 1
            given[winner] = given.get(winner, 0) + 1
    return given


@pytest.mark.parametrize(("size", "amount", "rounds"), [(5, 9, 60), (120, 6, 30), (120, 150, 3), (4, 2600, 4)])
def test_the_shortcuts_give_what_seating_one_by_one_gives(size, amount, rounds):
    rng = random.Random(size + amount)
    for _ in range(rounds):
        votes = [rng.choice([0, 1, 1, 3, 9, 2**62, 2**62 + 1][: rng.choice([3, 5, 7])]) for _ in range(size)]
        caps = [rng.choice([0, 1, amount // 3, amount]) for _ in range(size)]
        seats = [min(cap, rng.choice([0, 0, 0, 2])) for cap in caps] if rng.random() < 0.5 else None
        ties = rng.sample(range(size), size)
        found = apportion(amount, np.array(votes), np.array(caps), [np.array(ties)], seats and np.array(seats))
        assert found == one_by_one(amount, votes, caps, ties, seats or [0] * size)


def test_two_billion_seats_are_shared_exactly():
    shares = apportion(2_000_000_000, np.array([1, 2, 2]), np.full(3, 2**31 - 1), [np.arange(3)])
    assert shares == {0: 400_000_000, 1: 800_000_000, 2: 800_000_000}


def test_first_is_the_start_of_a_full_sort():
    rng = np.random.default_rng(1)
    for _ in range(200):
        keys = [rng.integers(0, rng.choice([1, 2, 5, 500]), 300) for _ in range(rng.integers(1, 4))]
        count = int(rng.integers(0, 60))
        assert first(count, *keys).tolist() == np.lexsort(keys[::-1])[:count].tolist()
