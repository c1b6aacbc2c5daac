"""`placement sync`: from pending bindings to durable results, on each database."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.checks import Results, check
from benchmarks.harness import FailedError, Harness, Timing, placement, require
from benchmarks.report import Figure
from benchmarks.workload import Document, Workload
from tests.support.postgres import Postgres

Connection = sqlite3.Connection | psycopg.Connection[Any]


def sqlite(harness: Harness) -> list[Figure]:
    workload = harness.workload()
    return _figures(workload, timed_sync(harness, workload), rate=2200)


def postgresql(harness: Harness) -> list[Figure]:
    require("initdb", "postgres")
    workload = harness.workload()
    with closing(Postgres(durable=True)) as server:
        url = server.create_database()
        placement("apply", *harness.files(workload), database_url=url)
        with psycopg.connect(url, autocommit=True) as connection:
            timing = _sync(workload, url, connection)
    return _figures(workload, timing, rate=1500)


@cache
def timed_sync(harness: Harness, workload: Workload) -> Timing:
    """Syncs a copy of the workload's pending.db, which becomes its placed.db. It runs once for a workload."""
    pending, working = harness.path(workload, "pending.db"), harness.path(workload, "working.db")
    if not pending.exists():
        remove(working)
        placement("apply", *harness.files(workload), database_url=f"sqlite:///{working}")
        move(working, pending)
    copy(pending, working)
    with closing(sqlite3.connect(working)) as connection:
        timing = _sync(workload, f"sqlite:///{working}", connection)
    move(working, harness.path(workload, "placed.db"))
    return timing


def check_store(connection: Connection, clusters: Iterable[Document], bindings: Iterable[Document]) -> None:
    """Reads the public views, as an admin would."""
    if left := count_pending(connection):
        raise FailedError(f"{left:,} bindings are still pending")
    results: Results = defaultdict(dict)
    query = "SELECT binding, cluster, desired_replicas FROM placements WHERE state = 'Active' AND scheduled"
    for binding, cluster, replicas in connection.execute(query):
        results[binding][cluster] = replicas
    check(clusters, bindings, results)


def count_pending(connection: Connection) -> int:
    [(count,)] = connection.execute("SELECT count(*) FROM pending_bindings")
    return int(count)


def revision_of_bindings(database: Path) -> int:
    """It rises whenever one is written."""
    with closing(sqlite3.connect(database)) as connection:
        return int(connection.execute("SELECT max(revision) FROM bindings").fetchone()[0])


def copy(source: Path, destination: Path) -> None:
    remove(destination)
    with closing(sqlite3.connect(source)) as reading, closing(sqlite3.connect(destination)) as writing:
        reading.backup(writing)


def _sync(workload: Workload, url: str, connection: Connection) -> Timing:
    if (pending := count_pending(connection)) != workload.bindings:
        raise FailedError(f"{pending:,} bindings are pending before the sync, not {workload.bindings:,}")
    timing = placement("sync", database_url=url)
    check_store(connection, workload.cluster_documents(), workload.binding_documents())
    return timing


def _figures(workload: Workload, timing: Timing, rate: int) -> list[Figure]:
    return [
        Figure(workload.size, workload.bindings / timing.seconds, "bindings/s", at_least=rate),
        Figure("peak memory", timing.megabytes, "MB"),
    ]


def move(source: Path, destination: Path) -> None:
    with closing(sqlite3.connect(source)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    remove(destination)
    source.replace(destination)


def remove(database: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        database.with_name(database.name + suffix).unlink(missing_ok=True)
