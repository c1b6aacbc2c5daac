"""ConfigMaps that are Duplicated over the whole fleet, when one more cluster joins."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache

from benchmarks import stored
from benchmarks.harness import FailedError, Harness, Timing, placement, write_once
from benchmarks.report import Figure
from benchmarks.workload import Document, Workload

_CORE_API = {"groupVersion": "v1", "resources": [{"name": "configmaps", "kind": "ConfigMap"}]}
_COPIES = "SELECT count(*), count(DISTINCT cluster) FROM placements WHERE state = 'Active' AND scheduled"


def everywhere(harness: Harness) -> list[Figure]:
    workload = harness.workload(bindings=1000)
    seconds, megabytes = timed_join(harness, workload)
    what = f"sync after a cluster joins {workload.clusters:,} that hold {workload.bindings:,} ConfigMaps each"
    return [Figure(what, seconds, "s", at_most=15), Figure("peak memory", megabytes, "MB", at_most=600)]


@cache
def timed_join(harness: Harness, workload: Workload) -> Timing:
    """Of the `sync` that gives the new cluster its copies. It runs once for a workload."""
    *fleet, newcomer = _clusters(replace(workload, clusters=workload.clusters + 1))
    placed, working = harness.path(workload, "everywhere.db"), harness.path(workload, "working.db")
    url = f"sqlite:///{working}"
    if not placed.exists():
        stored.remove(working)
        objects = write_once(harness.path(workload, "everywhere.json"), [*fleet, *_config_maps(workload.bindings)])
        placement("apply", "-f", objects, database_url=url)
        placement("sync", database_url=url)
        stored.move(working, placed)
    stored.copy(placed, working)

    placement("apply", "-f", write_once(harness.path(workload, "newcomer.json"), [newcomer]), database_url=url)
    timing = placement("sync", database_url=url)
    with closing(sqlite3.connect(working)) as connection:
        copies, holders = connection.execute(_COPIES).fetchone()
    if (copies, holders) != (workload.bindings * (len(fleet) + 1), len(fleet) + 1):
        raise FailedError(f"there are {copies:,} copies on {holders:,} clusters, and not one of each on all")
    return timing


def _clusters(workload: Workload) -> Iterator[Document]:
    for cluster in workload.cluster_documents():
        yield cluster | {"status": cluster["status"] | {"apiEnablements": [_CORE_API]}}


def _config_maps(count: int) -> Iterator[Document]:
    for index in range(count):
        names = {"name": f"settings-{index:04}", "namespace": f"team-{index % 50:02}"}
        yield {
            "apiVersion": "work.karmada.io/v1alpha2",
            "kind": "ResourceBinding",
            "metadata": names,
            "spec": {
                "resource": {"apiVersion": "v1", "kind": "ConfigMap", **names},
                "placement": {"clusterTolerations": [{"operator": "Exists"}]},
            },
        }
