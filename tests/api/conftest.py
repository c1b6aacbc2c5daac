import pytest

from tests.api.serving import Api


@pytest.fixture
def serve(sqlite_url):
    """`serve(**settings)` starts a server, on SQLite unless it is given a database."""
    started = []

    def start(database_url=sqlite_url, **settings):
        started.append(Api(database_url, **settings))
        return started[-1]

    yield start
    for each in started:
        each.shut_down()


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def each_api(database_url, serve):
    """On each database in turn."""
    return serve(database_url)
