"""A daemon whose database cannot keep a write says so, acknowledges nothing, and recovers when it can.

With TESTS_MOUNT=1, which needs the right to mount, the disk is also filled for real: a small tmpfs, for both databases.
"""

import itertools
import os
import resource
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest

from placement.model.errors import PlacementError, UnavailableError
from placement.store import clusters
from placement.store.db.database import Store
from tests.api.serving import ARGO, CLUSTERS, Api, names
from tests.builders import cluster

DISKS = ["a limit on file size"]
if os.environ.get("TESTS_MOUNT") == "1":
    DISKS += ["a tmpfs under SQLite", "a tmpfs under PostgreSQL"]


def create(api, name):
    document = cluster(name).document()
    document["metadata"]["annotations"] = {"padding": os.urandom(20_000).hex()}
    return api.post(CLUSTERS, json=document).status_code


def why_not_ready(api):
    reply = api.get("/readyz")
    assert reply.status_code == 503
    return reply.json()["message"]


@contextmanager
def serving(url):
    api = Api(url)
    try:
        yield api
    finally:
        api.shut_down()


def delete_everything(file):
    for each in file.parent.glob(f"{file.name}*"):
        each.unlink()


def replace_with_a_backup(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("VACUUM INTO ?", (str(file.with_name("backup")),))
    file.with_name("backup").replace(file)


def start_another_database(file):
    """As any command does that runs after the deletion."""
    delete_everything(file)
    Store.open(f"sqlite:///{file}").close()


LOSSES = {
    "the file": (Path.unlink, "was deleted"),
    "all its files": (delete_everything, "was deleted"),
    "its folder": (lambda file: shutil.rmtree(file.parent), "was deleted"),
    "a backup moved in": (replace_with_a_backup, "was replaced"),
    "a new database": (start_another_database, "was replaced"),
    "its log": (lambda file: Path(f"{file}-wal").unlink(), "-wal or -shm file was deleted"),
}


@pytest.mark.parametrize(("lose", "cause"), LOSSES.values(), ids=LOSSES)
def test_no_write_is_acknowledged_once_the_file_is_not_the_one_that_was_opened(tmp_path, lose, cause):
    file = tmp_path / "state" / "placement.db"
    with serving(f"sqlite:///{file}") as api:
        assert (create(api, "before"), api.get("/readyz").text) == (201, "ok")
        lose(file)
        assert cause in why_not_ready(api)
        assert str(tmp_path) not in why_not_ready(api)
        assert (create(api, "after"), api.get("/healthz").text) == (503, "ok")


def test_a_daemon_whose_file_is_deleted_stays_up_and_tells_consumers_nothing(tmp_path, sqlite_url, daemon, eventually):
    """Were it to exit, its supervisor would start one on an empty database, and consumers would prune everything."""
    served = daemon(env={"PLACEMENT_DATABASE_URL": sqlite_url, "PLACEMENT_LEASE_SECONDS": 1})
    with httpx.Client(base_url=served.url, trust_env=False, timeout=60) as api:
        assert create(api, "before") == 201
        delete_everything(tmp_path / "placement.db")
        eventually(lambda: "was deleted" in served.output())
        assert "was deleted" in why_not_ready(api)
        asked = {"input": {"parameters": {"namespace": "default", "binding": "web"}}}
        assert (api.get(CLUSTERS).status_code, api.post(ARGO, json=asked).status_code) == (503, 503)
    assert served.stop() == 0
    assert list(tmp_path.glob("placement.db*")) == []


def test_a_write_under_way_fails_and_no_new_connection_makes_an_empty_file(tmp_path):
    file = tmp_path / "placement.db"
    with Store.open(f"sqlite:///{file}") as store:
        with pytest.raises(UnavailableError, match="was deleted"), store.write() as tx:
            clusters.put(tx, None, cluster("lost"))
            delete_everything(file)
            with pytest.raises(UnavailableError, match="was deleted"), store.read():  # The only connection is in use.
                pass
        assert list(tmp_path.iterdir()) == []


def test_another_process_makes_no_empty_database_in_place_of_one_that_was_deleted_in_use(tmp_path):
    path = tmp_path / "placement.db"
    with Store.open(f"sqlite:///{path}"):
        path.unlink()
        with pytest.raises(PlacementError, match="the file was deleted or moved while it was in use; restore it"):
            Store.open(f"sqlite:///{path}")
    assert not path.exists()


def test_a_file_that_is_moved_back_is_used_again(tmp_path):
    folder = tmp_path / "odd ?#% name"
    (tmp_path / "link.db").symlink_to(folder / "placement.db")
    folder.mkdir()
    with serving(f"sqlite:///{tmp_path}/link.db") as api:
        folder.rename(tmp_path / "away")
        assert create(api, "refused") == 503
        (tmp_path / "away").rename(folder)
        assert (api.get("/readyz").text, create(api, "kept")) == ("ok", 201)
        assert names(api.get(CLUSTERS).json()) == ["kept"]


def test_a_read_only_postgresql_is_not_ready_until_it_takes_writes_again(postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    with serving(postgres_url) as api, psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", (name,))
        assert why_not_ready(api) == "the database is read-only"
        assert (create(api, "refused"), api.get(CLUSTERS).status_code) == (503, 200)
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        assert (api.get("/readyz").text, create(api, "kept")) == ("ok", 201)


@contextmanager
def small_disk():
    with tempfile.TemporaryDirectory(prefix="placement-disk-") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def database_on(disk, postgres):
    """The URL of a PostgreSQL database whose tables are on the disk."""
    (disk / "tables").mkdir()
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        [(data,)] = admin.execute("SHOW data_directory")
        shutil.chown(disk / "tables", Path(data).owner())
        admin.execute(f"CREATE TABLESPACE small LOCATION '{disk / 'tables'}'")
        admin.execute("CREATE DATABASE on_small_disk TABLESPACE small")
        try:
            yield postgres.url("on_small_disk")
        finally:
            admin.execute("DROP DATABASE on_small_disk WITH (FORCE)")
            admin.execute("DROP TABLESPACE small")


@contextmanager
def filled(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(24 * 2**20))
    try:
        yield
    finally:
        (disk / "filler").unlink()


@contextmanager
def file_size_limited(process):
    before = resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (3 * 2**20, before[1]))
    yield
    resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("kind", DISKS)
def test_a_full_disk_is_not_ready_until_it_has_room_and_loses_nothing(kind, sqlite_url, daemon, request):
    with ExitStack() as stack:
        disk, url = None, sqlite_url
        if "tmpfs" in kind:
            disk = stack.enter_context(small_disk())
            url = f"sqlite:///{disk}/placement.db"
        if "PostgreSQL" in kind:
            url = stack.enter_context(database_on(disk, request.getfixturevalue("postgres")))
        served = daemon(env={"PLACEMENT_DATABASE_URL": url})
        stack.callback(served.stop)
        api = stack.enter_context(httpx.Client(base_url=served.url, trust_env=False, timeout=60))

        with filled(disk) if disk else file_size_limited(served):
            if "SQLite" in kind:
                assert why_not_ready(api) == "the database's disk is full"  # Before any write has failed.
            tried = (f"c{number:03}" for number in range(500))
            acknowledged = list(itertools.takewhile(lambda name: create(api, name) == 201, tried))
            for _ in range(3):
                assert ("disk is full" if disk else "limit on file size") in why_not_ready(api)
            assert names(api.get(CLUSTERS).json()) == acknowledged

        assert api.get("/readyz").text == "ok"
        assert create(api, "later") == 201
        assert served.stop() == 0
        with Store.open(url) as store, store.read() as tx:
            assert [each.name for each in clusters.load(tx)] == [*acknowledged, "later"]
