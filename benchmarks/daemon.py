"""`placement serve` on a full SQLite store: start-up, idling, one cluster's label change, and memory."""

import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx

from benchmarks import stored
from benchmarks.checks import verdict
from benchmarks.harness import FailedError, Harness
from benchmarks.processes import PATIENCE_SECONDS, cpu_percent, peak_megabytes, require_proc, wait
from benchmarks.report import Figure
from benchmarks.workload import LABELS, Document, Workload, allows
from tests.support.commands import Daemon
from tests.support.kube import collection, location

_USUAL_BINDINGS = 100_000
_IDLE_SECONDS = 60
"""Long enough to take in the daemon's slowest tick."""
_ANY_SAMPLE = "SELECT cluster FROM capacity_history LIMIT 1"
_ACTIVE_THERE = "SELECT binding FROM placements WHERE cluster = ? AND state = 'Active'"


def daemon(
    harness: Harness, bindings: int = _USUAL_BINDINGS, ready_seconds: int = 15, most_megabytes: int = 1500
) -> list[Figure]:
    require_proc()
    workload = harness.workload(bindings=bindings)
    database = full_store(harness, workload)
    clusters = list(workload.cluster_documents())
    documents = list(replace(workload, bindings=workload.bindings + 1).binding_documents())
    environment = {"PLACEMENT_DATABASE_URL": f"sqlite:///{database}"}

    _forget_samples(database)

    began = time.perf_counter()
    server = Daemon(log=harness.path(workload, "daemon.log"), env=environment)
    try:
        with (
            httpx.Client(base_url=server.url, timeout=PATIENCE_SECONDS, trust_env=False) as client,
            closing(sqlite3.connect(database)) as connection,
        ):
            wait(server, "listen", server.listening)
            client.post(collection(documents[-1]), json=documents[-1]).raise_for_status()
            wait(server, "decide a new binding", lambda: verdict(client.get(location(documents[-1])).json()))
            ready = time.perf_counter() - began

            wait(server, "sample the capacity", lambda: connection.execute(_ANY_SAMPLE).fetchall())
            sampled = time.perf_counter() - began - ready

            wait(server, "empty its queue", lambda: not stored.count_pending(connection))
            idle = cpu_percent(server, harness.scaled(_IDLE_SECONDS, least=3))
            moved, settled = _relabel(server, client, connection, clusters, documents)
            megabytes = peak_megabytes(server)
            stored.check_store(connection, clusters, documents)
    finally:
        server.stop()
    return [
        Figure(f"start to a new binding decided, {workload.size}", ready, "s", at_most=ready_seconds),
        Figure("from then to the first sample of capacity", sampled, "s"),
        Figure("idle", idle, "% of a core", at_most=5),
        Figure(
            f"settling a label change that moves {moved:,} bindings",
            settled,
            "s",
            at_most=2 * bindings / _USUAL_BINDINGS,
        ),
        Figure("peak memory", megabytes, "MB", at_most=most_megabytes),
    ]


def full_store(harness: Harness, workload: Workload) -> Path:
    placed, working = harness.path(workload, "placed.db"), harness.path(workload, "working.db")
    if not placed.exists():
        stored.timed_sync(harness, workload)
    stored.copy(placed, working)
    return working


def _forget_samples(database: Path) -> None:
    """So that one is due at the start, however long ago the store was filled."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DELETE FROM capacity_samples")


def _relabel(
    server: Daemon,
    client: httpx.Client,
    connection: sqlite3.Connection,
    clusters: list[Document],
    bindings: list[Document],
) -> tuple[int, float]:
    """Changes `env` on the cluster of median load, in `clusters` too. Gives the bindings that left, and the seconds."""
    loads = connection.execute("SELECT cluster FROM cluster_overview WHERE bindings > 0 ORDER BY bindings, cluster")
    names = [name for (name,) in loads]
    name = names[len(names) // 2]
    cluster = next(each for each in clusters if each["metadata"]["name"] == name)
    labels = cluster["metadata"]["labels"]
    label = {"env": next(value for value in LABELS["env"] if value != labels["env"])}
    cluster["metadata"] = cluster["metadata"] | {"labels": labels | label}

    def active() -> set[str]:
        return {binding for (binding,) in connection.execute(_ACTIVE_THERE, [name])}

    policies = {binding["metadata"]["name"]: binding["spec"]["placement"] for binding in bindings}
    leaving = {binding for binding in active() if not allows(policies[binding], cluster)}
    if not leaving:
        raise FailedError(f"changing the label of {name} would move nothing; use a larger --scale")

    def settled() -> bool:
        # The queue is also empty before the scheduler has noticed, so it is read again once the bindings have left.
        return not (stored.count_pending(connection) or leaving & active() or stored.count_pending(connection))

    patch, merge = {"metadata": {"labels": label}}, {"Content-Type": "application/merge-patch+json"}
    began = time.perf_counter()
    client.patch(location(cluster), json=patch, headers=merge).raise_for_status()
    wait(server, f"move bindings off {name}", settled)
    return len(leaving), time.perf_counter() - began
