import pytest

from tests.control.live import Live


@pytest.fixture
def live(store, clock):
    return Live(store, clock)
