"""Fixtures for all tests. The product is imported inside them, so a fault in one layer fails only its own tests."""

import gc
import os
import shutil

import pytest

from tests.support import commands, programs
from tests.support.clock import Clock
from tests.support.statements import share_compiled_statements

_TESTS_OF_RULES = (
    "tests/scheduler/",
    "tests/rebalance/",
    "tests/service/test_drift.py",
    "tests/service/test_overwriting.py",
)


def pytest_configure(config):
    share_compiled_statements()
    config.addinivalue_line("markers", "last: leaves a shared server in a state that is slow to undo")
    config.addinivalue_line("markers", "long: a further form of a slow test, which runs with TESTS_LONG=1")
    config.addinivalue_line("markers", "direct: a test of commands that is not run through a server too")
    config.addinivalue_line("markers", "no_database: a test of commands that starts with no database file")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish():
    """As the program does. Otherwise every full collection would scan all the modules and tests that are loaded."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def pytest_collection_modifyitems(config, items):
    if os.environ.get("TESTS_LONG") != "1":
        _leave_out_long_forms(config, items)
    items.sort(key=lambda item: not item.nodeid.startswith("tests/web/"))  # Coming last, they would leave a core idle.
    _group_by_servers(items)


def _leave_out_long_forms(config, items):
    """Those marked `long`. And where a test's cases differ in a rule and not in SQL, only one runs on PostgreSQL."""
    on_postgresql, kept, left_out = set(), [], []
    for item in items:
        test, _, case = item.nodeid.partition("[")
        is_a_rule_on_postgresql = test.startswith(_TESTS_OF_RULES) and "postgresql" in case
        is_long = item.get_closest_marker("long") or (is_a_rule_on_postgresql and test in on_postgresql)
        (left_out if is_long else kept).append(item)
        if is_a_rule_on_postgresql:
            on_postgresql.add(test)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


def _group_by_servers(items):
    """Under `--dist loadgroup` one worker runs all tests that share a set of API servers, so that each starts once.

    The bare and the running members are two sets, so that two workers get one each. The other tests fill the gaps.
    """
    items.sort(key=lambda item: item.get_closest_marker("last") is not None)
    for item in items:
        if "kube_fleet" in item.fixturenames or "karmada_server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("members"))
        elif "running_pool" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("running"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip of any kind is a failure."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and programs.required():
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and TESTS_REQUIRE_PROGRAMS is set"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """No test sees the developer's settings or default database."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PLACEMENT_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def program():
    return programs.program


@pytest.fixture(scope="session")
def eventually():
    return programs.eventually


@pytest.fixture(scope="session")
def run_cli():
    return commands.run_cli


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def settings():
    from placement.settings import Settings

    return Settings()


@pytest.fixture(scope="session")
def postgres():
    """Shared by all tests. One that stops it need not start it again."""
    from tests.support.postgres import Postgres

    server = Postgres()
    server.start()
    yield server
    server.close()


@pytest.fixture(scope="session")
def _migrated_postgres(postgres):
    from placement.store.db.database import upgrade

    url = postgres.create_database()
    upgrade(url)
    return url


@pytest.fixture(scope="session")
def _migrated_sqlite(tmp_path_factory):
    from placement.store.db.database import upgrade

    path = tmp_path_factory.mktemp("migrated") / "placement.db"
    upgrade(f"sqlite:///{path}")
    return path


def _would_migrate_at_once(request):
    """Such a test gets a copy of a migrated database, which is several times quicker. Any other gets an empty one."""
    names = set(request.fixturenames)
    if "cli" in names and "database_url" not in names:
        return not request.node.get_closest_marker("no_database")
    return bool(names & {"store", "serve"})


@pytest.fixture
def postgres_url(request, postgres):
    migrated = request.getfixturevalue("_migrated_postgres") if _would_migrate_at_once(request) else None
    url = postgres.create_database(copy_of=migrated)
    yield url
    postgres.drop_database(url)


@pytest.fixture
def sqlite_url(request, tmp_path):
    path = tmp_path / "placement.db"
    if _would_migrate_at_once(request):
        shutil.copy(request.getfixturevalue("_migrated_sqlite"), path)
    return f"sqlite:///{path}"


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("sqlite_url" if request.param == "sqlite" else "postgres_url")


@pytest.fixture
def store(database_url, clock):
    from placement.store.db.database import Store

    with Store.open(database_url, clock=clock) as opened:
        yield opened


@pytest.fixture(scope="session")
def kube_fleet(tmp_path_factory):
    from tests.support.kube import Fleet

    fleet = Fleet(tmp_path_factory.mktemp("members"))
    yield fleet
    fleet.close()


@pytest.fixture
def members(kube_fleet):
    """`members(2)` gives two real kube-apiservers, ready and empty."""
    return kube_fleet.take


@pytest.fixture
def member(members):
    return members(1)[0]


@pytest.fixture(scope="session")
def running_pool(tmp_path_factory):
    from tests.support.running.fleet import Pool

    pool = Pool(tmp_path_factory.mktemp("running"))
    yield pool
    pool.close()


@pytest.fixture
def running_fleet(running_pool):
    """Stock members whose pods run. `tests.support.running` shows how to use it."""
    from tests.support.running.fleet import RunningFleet

    fleet = RunningFleet(running_pool)
    yield fleet
    fleet.close()


@pytest.fixture
def scripted():
    """Each call starts a stand-in API server."""
    from tests.support.scripted import ScriptedMember

    started = []

    def start():
        started.append(ScriptedMember())
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def daemon(tmp_path):
    """`daemon(*args, env={...})` starts `placement serve` and, unless `wait=False`, waits until it listens."""
    started = []

    def start(*args, env=None, port=0, wait=True):
        started.append(commands.Daemon(*args, log=tmp_path / f"daemon-{len(started)}.log", env=env, port=port))
        if wait:
            started[-1].wait_until(started[-1].listening)
        return started[-1]

    yield start
    for each in started:
        each.abort()
        print(f"--- {each.log.name}\n{each.output()[-24000:]}")  # Pytest shows this when the test has failed.


@pytest.fixture
def operator(request, tmp_path, daemon):
    """On SQLite, or on both databases where the test also asks for `database_url`."""
    from tests.support.operating import Operator

    url = request.getfixturevalue("database_url" if "database_url" in request.fixturenames else "sqlite_url")
    return Operator(url, tmp_path, daemon)


@pytest.fixture
def live(store, clock):
    from tests.support.live import Live

    return Live(store, clock)


@pytest.fixture
def reader(tmp_path):
    """`reader(cluster_entry, user_entry)` writes the file `kubeconfig` and reads through it."""
    from placement.collector.reader import Reader
    from tests.support.kube import write_kubeconfig

    opened = []

    def open_reader(cluster, user):
        path = write_kubeconfig(tmp_path / "kubeconfig", {"only": (cluster, user)})
        opened.append(Reader(str(path), "only"))
        return opened[-1]

    yield open_reader
    for each in opened:
        each.close()
