import pytest

from placement.store.db.database import Store
from tests.scheduler.moves.world import World
from tests.support.live import Live


@pytest.fixture
def world(sqlite_url, clock):
    """On SQLite alone: the rules are planning's, which the stateful test holds to the same answers on every backend."""
    with Store.open(sqlite_url, clock=clock) as store:
        yield World(Live(store, clock))
