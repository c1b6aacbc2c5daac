import pytest

from placement.store.db.database import upgrade
from tests.released import database


@pytest.fixture
def upgraded_url(database_url):
    """The released database, migrated to the present schema."""
    database.restore(database_url)
    upgrade(database_url)
    return database_url
