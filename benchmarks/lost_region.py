"""How long a daemon takes to move everything off a region that has gone down, with its default rate limits."""

import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import orjson

from benchmarks import stored
from benchmarks.daemon import full_store
from benchmarks.harness import FailedError, Harness, placement
from benchmarks.processes import peak_megabytes, require_proc, wait
from benchmarks.report import Figure
from benchmarks.workload import REGIONS, Document
from tests.support.commands import Daemon

_TOLERATION_SECONDS = 60
_PATIENCE_SECONDS = 900
_LOST = REGIONS[0]
_STILL_THERE = """
    SELECT count(DISTINCT binding) FROM placements JOIN cluster_overview USING (cluster)
    WHERE region = ? AND state = 'Active'"""


def lost_region(harness: Harness) -> list[Figure]:
    require_proc()
    workload = replace(harness.workload(bindings=50_000), fails_over=True)
    database = full_store(harness, workload)
    url = f"sqlite:///{database}"
    clusters, report = list(workload.cluster_documents()), harness.path(workload, "outage.json")
    toleration = harness.scaled(_TOLERATION_SECONDS, least=5)

    environment = {"PLACEMENT_DATABASE_URL": url, "PLACEMENT_FAILOVER_TOLERATION_SECONDS": toleration}
    server = Daemon(log=harness.path(workload, "daemon.log"), env=environment)
    try:
        with closing(sqlite3.connect(database)) as connection:

            def still_there() -> int:
                return int(connection.execute(_STILL_THERE, [_LOST]).fetchone()[0])

            wait(server, "listen", server.listening)
            placement("sync", database_url=url)  # It returns once the daemon leads and has nothing to do.
            concerned, went_down = still_there(), datetime.now(UTC).replace(microsecond=0)
            lost = [_down(each, went_down) for each in clusters if each["spec"]["region"] == _LOST]
            report.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": lost}))
            placement("apply", "-f", report, database_url=url)

            toleration_ends = went_down.timestamp() + toleration
            while still_there():
                if not server.running or time.time() > toleration_ends + _PATIENCE_SECONDS:
                    raise FailedError(f"{still_there():,} bindings never left the region: {server.output()[-2000:]}")
                time.sleep(1)
            seconds = time.time() - toleration_ends
            megabytes = peak_megabytes(server)
            wait(server, "empty its queue", lambda: not stored.count_pending(connection))
            surviving = [each for each in clusters if each["spec"]["region"] != _LOST]
            stored.check_store(connection, surviving, workload.binding_documents())
    finally:
        server.stop()
    what = f"from the toleration's end until {concerned:,} bindings have left {len(lost)} clusters, {workload.size}"
    return [Figure(what, seconds, "s", at_most=300), Figure("peak memory", megabytes, "MB")]


def _down(cluster: Document, since: datetime) -> Document:
    ready = {"type": "Ready", "status": "False", "reason": "ClusterNotReachable", "lastTransitionTime": since}
    others = [each for each in cluster["status"]["conditions"] if each["type"] != "Ready"]
    return cluster | {"status": cluster["status"] | {"conditions": [ready, *others]}}
