"""The forms of a PostgreSQL URL, against libpq's own reading and against real servers."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import text

from placement.model.errors import InputError, UnavailableError
from placement.store import clusters
from placement.store.db.database import Store
from placement.store.db.postgresql_url import connection_options
from tests.builders import cluster
from tests.support.postgres import Postgres
from tests.support.programs import free_port


@pytest.mark.parametrize(
    "rest",
    [
        "ann:pw@h1:5432,h2:5433/db?target_session_attrs=read-write",
        "h1:5433,h2/db",
        "[2001:db8::1]:5432,[::1]:5433,h3:1/db",
        "[fe80::1%25eth0]/db",
        "ann@%2Fvar%2Frun%2Fpostgresql/db",
        "%2Ftmp%2Fa%20b:5433,h2:5432/my%20db",
        "%40abstract/db",
        "/db?host=/var/run/postgresql&port=5433",
        "/db?host=h1,h2&port=5433",
        "/db?host=::1",
        "h1:5432/db?user=ann@corp&password=p%26w",
        "ann:p%40w%2F@h1?dbname=db&ssl=true",
        ":5433",
        "",
    ],
)
def test_a_url_means_what_it_does_to_libpq(rest):
    url = f"postgresql://{rest}"
    assert connection_options(url) == conninfo_to_dict(url)


@pytest.mark.parametrize(
    ("rest", "options"),
    [
        ("ann:a/b?c#d:e+100%@h1/db", "user=ann password=a/b?c#d:e+100% host=h1 dbname=db"),
        ("ann@server:pw@h1", "user=ann@server password=pw host=h1"),
        ("h1?options=-c+search_path=own&sslmode=", "host=h1 options='-c search_path=own'"),
        ("/db?host=h1:5432&host=h2:5433&host=h3", "dbname=db host=h1,h2,h3 port=5432,5433,"),
        ("/db?host=h1:5433", "dbname=db host=h1 port=5433"),
        ("/db?host=h1&host=h2", "dbname=db host=h1,h2"),
        ("h1,h2:6432/db", "dbname=db host=h1,h2 port=6432"),
        ("[fe80::1%eth0]:5432", "host=fe80::1%eth0 port=5432"),
    ],
)
def test_sqlalchemys_more_lenient_forms_keep_their_meaning(rest, options):
    assert connection_options(f"postgresql+psycopg2://{rest}") == conninfo_to_dict(options)


@pytest.mark.parametrize(
    "rest", ["me:x@hunter2?y@h1/db", "me:x@h/hunter2@h1", "me:hunter2,h2:1/db", "me:hunter2@[::1/db", "me:hunter2@h1:x"]
)
def test_a_url_that_cannot_be_read_is_refused_without_its_password(rest):
    with pytest.raises(InputError, match=r"^database URL") as raised:
        Store.open(f"postgresql://{rest}")
    assert "hunter2" not in str(raised.value)


@pytest.fixture(scope="module")
def second():
    """Another server. It also listens on IPv6, and on a socket in `second.sockets`."""
    with closing(Postgres()) as server:
        server.sockets = Path(tempfile.mkdtemp(prefix="placement sockets "))
        server.sockets.chmod(0o777)
        server._options += ["--listen_addresses=127.0.0.1,::1", f'--unix_socket_directories="{server.sockets}"']
        server.start()
        yield server
    shutil.rmtree(server.sockets)


def execute(url, statement):
    with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as connection:
        connection.execute(statement)


def port_written_to(store, name):
    with store.write() as tx:
        clusters.put(tx, None, cluster(name))
        return int(tx.execute(text("SHOW port")).scalar())


def test_an_ipv6_host_and_an_encoded_socket_folder_are_reached(second):
    for name, host in (("six", "[::1]"), ("socket", quote(str(second.sockets), safe=""))):
        with Store.open(f"postgresql://placement:hunter2@{host}:{second.port}/postgres") as store:
            assert port_written_to(store, name) == second.port
            assert store.place == f"postgresql://{host}:{second.port}/postgres"


def test_writes_pass_over_a_dead_and_a_read_only_host_and_follow_the_primary(postgres, postgres_url, second):
    name = postgres_url.rpartition("/")[2]
    execute(second.url(), f"CREATE DATABASE {name}")
    Store.open(second.url(name)).close()
    execute(second.url(), f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    hosts = f"127.0.0.1:{free_port()},[::1]:{second.port},127.0.0.1:{postgres.port}"
    with Store.open(f"postgresql://placement@{hosts}/{name}?target_session_attrs=read-write") as store:
        assert port_written_to(store, "before") == postgres.port

        execute(postgres.url(), f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        execute(
            postgres.url(), f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        with pytest.raises(UnavailableError, match=r"refused.*read-only.*read-only"):
            store.check_ready()

        execute(second.url(), f"ALTER DATABASE {name} RESET default_transaction_read_only")
        store.check_ready()
        assert port_written_to(store, "after") == second.port


def test_a_standby_is_not_ready_until_it_is_promoted(second):
    execute(second.url(), "CREATE DATABASE replicated")
    url = second.url("replicated")
    with Store.open(url) as store:
        with psycopg.connect(url) as connection:
            [(folder,)] = connection.execute("SHOW data_directory")
        Path(folder, "standby.signal").touch()
        second.restart()
        with pytest.raises(UnavailableError, match="the database is read-only"):
            store.check_ready()
        execute(url, "SELECT pg_promote()")
        store.check_ready()
        assert port_written_to(store, "promoted") == second.port


def test_when_no_host_answers_each_is_named_and_the_password_is_not():
    hosts = f"127.0.0.1:{free_port()},[::1]:{free_port()}"
    with pytest.raises(UnavailableError) as raised:
        Store.open(f"postgresql://placement:hunter2@{hosts}/db")
    assert str(raised.value).startswith(f"database postgresql://{hosts}/db is unavailable")
    assert str(raised.value).count("refused") == 2
    assert "hunter2" not in str(raised.value)
