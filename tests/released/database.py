"""Plain SQL access to a recorded database, and the steps that the released and the present code both take with it."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg

STOPPED_AT = datetime(2026, 6, 1, 12, tzinfo=UTC)
"""The virtual time at which the databases were dumped."""

_SQLITE = "sqlite:///"


def dump_of(url):
    return Path(__file__).with_name("recorded") / ("sqlite.sql" if url.startswith(_SQLITE) else "postgresql.sql")


def connect(url):
    """A connection of the driver's own, which knows nothing of migrations."""
    if url.startswith(_SQLITE):
        return closing(sqlite3.connect(url.removeprefix(_SQLITE), isolation_level=None))
    return closing(psycopg.connect(url, autocommit=True))


def restore(url):
    """Fill an empty database from its dump."""
    with connect(url) as connection:
        run = connection.executescript if url.startswith(_SQLITE) else connection.execute
        run(dump_of(url).read_text())


def query(url, statement):
    with connect(url) as connection:
        return connection.execute(statement).fetchall()


def columns(url, kind):
    """The columns, in order, of each `table` or of each `view`."""
    if url.startswith(_SQLITE):
        names = query(url, f"SELECT name FROM sqlite_master WHERE type = '{kind}'")
    else:
        names = query(url, f"SELECT {kind}name FROM pg_{kind}s WHERE schemaname = 'public'")
    with connect(url) as connection:
        described = {name: connection.execute(f"SELECT * FROM {name} LIMIT 0").description for (name,) in names}
    return {name: [column[0] for column in description] for name, description in described.items()}


def placements(url):
    """What should run: for each binding, its targets, such as `east=2 Active`."""
    found = {}
    rows = query(url, "SELECT binding, cluster, replicas, state FROM placements ORDER BY binding, cluster")
    for binding, cluster, replicas, state in rows:
        found.setdefault(binding, []).append(f"{cluster}={replicas} {state}")
    return found


def run_scheduler(url, live):
    """The placements once the queued work is done, and again after every grace period has run out."""
    live.settle()
    at_once = placements(url)
    live.wait(900)
    return {"at once": at_once, "after 15 minutes": placements(url)}


def run_sync(url, sync, clock, members, later):
    """The placements after a `sync` of unchanged members, and after one more once `later` has happened in them."""
    clock.advance(30)
    sync()
    unchanged = placements(url)
    for name, changes in later.items():
        members[name].create_all(*changes["created"])
        for document in changes["deleted"]:
            members[name].delete(document)
    clock.advance(30)
    sync()
    return {"members unchanged": unchanged, "pods have moved": placements(url)}


def point_at(url, members):
    """Make the stored members stand for these API servers."""
    with connect(url) as connection:
        for name, member in members.items():
            uid = member.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
            values = f"uid = '{uid}', kubeconfig = '{member.kubeconfig}', context = '{member.name}'"
            connection.execute(f"UPDATE members SET {values} WHERE cluster = '{name}'")
