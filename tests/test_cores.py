"""Work that is shared among copies of the process gives what `map` gives."""

import multiprocessing
import os
import sys

import pytest

from placement import cores
from placement.service.simulate import simulate
from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster, node

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it forks only on Linux"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


@pytest.fixture(autouse=True)
def _three_cores_from_the_start(monkeypatch):
    monkeypatch.setattr(cores, "_ALONE_SECONDS", 0)
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)
    monkeypatch.setattr(cores, "_KILOBYTES_FOR_COPIES", 2**40)


@pytest.mark.parametrize("count", [0, 1, 2, 10])
def test_results_come_in_order_from_every_process(count):
    results = list(cores.shared_out(lambda number: (number * 2, os.getpid()), range(count)))
    assert [doubled for doubled, _ in results] == [number * 2 for number in range(count)]
    assert len({pid for _, pid in results}) == min(count, 3)


def test_an_error_in_a_copy_is_raised_in_its_turn_and_no_copy_is_left(capfd):
    before, seen = set(multiprocessing.active_children()), []
    with pytest.raises(ZeroDivisionError):
        seen.extend(cores.shared_out(lambda number: 12 // (4 - number), range(9)))
    assert (seen, capfd.readouterr().err) == ([3, 4, 6, 12], "")
    assert set(multiprocessing.active_children()) <= before


def test_the_work_of_a_copy_that_is_killed_is_still_done():
    own = os.getpid()

    def dying(number):
        if os.getpid() != own and number > 3:
            os._exit(9)
        return number

    assert list(cores.shared_out(dying, range(9))) == list(range(9))


def test_a_process_that_is_too_large_makes_no_copy(monkeypatch):
    monkeypatch.setattr(cores, "_KILOBYTES_FOR_COPIES", 1024)
    assert set(cores.shared_out(lambda _: os.getpid(), range(6))) == {os.getpid()}


def test_losses_that_are_played_in_copies_give_the_same_simulations(settings):
    fleet = [cluster(name, inventory={"nodes": [node("n1", 6), node("n2", 5)]}) for name in "abcde"]
    apps = [
        binding(f"app-{number}", 5, 1, strategy) for number, strategy in enumerate([EQUAL, DYNAMIC, AGGREGATED] * 3)
    ]
    alone = simulate(None, settings, objects=[*fleet, *apps], each="cluster")
    assert {change.placed for each in alone for change in each.changes} == {True, False}
    assert simulate(None, settings, objects=[*fleet, *apps], each="cluster", may_fork=True) == alone
