"""Numba's cache is only a saving: no state of its files may keep a kernel from answering."""

import numba
import numpy as np
import pytest

from placement.engine.kernels import Kernel


def add_one(numbers):
    for position in range(len(numbers)):
        numbers[position] += 1


@pytest.mark.parametrize(("suffix", "length"), [("nbc", 0), ("nbc", 100), ("nbi", 0), ("nbi", 30)])
def test_a_damaged_cache_is_named_and_the_loop_runs_once(suffix, length, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Kernel, "interpreted_seconds_left", 0)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    numbers = np.arange(3)
    Kernel(add_one)(numbers)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:length])

    after_a_restart = Kernel(add_one)
    after_a_restart(numbers)
    after_a_restart(numbers)

    assert numbers.tolist() == [3, 4, 5]
    assert [record.folder for record in caplog.records if record.levelname == "WARNING"] == [str(file.parent)]


def add_one_and_fail(numbers):
    numbers[0] += 1
    raise ValueError("from the loop")


def test_a_loop_that_fails_is_not_run_again_and_the_cache_is_not_blamed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Kernel, "interpreted_seconds_left", 0)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    numbers = np.arange(1)
    with pytest.raises(ValueError, match="from the loop"):
        Kernel(add_one_and_fail)(numbers)
    assert numbers.tolist() == [1]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
