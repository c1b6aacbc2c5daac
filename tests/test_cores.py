"""Work that is shared among copies of the process gives what `map` gives."""

import multiprocessing
import os
import sys

import pytest

from placement import cores

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it forks only on Linux"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


@pytest.fixture(autouse=True)
def _three_cores_from_the_start(monkeypatch):
    monkeypatch.setattr(cores, "_ALONE_SECONDS", 0)
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)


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
