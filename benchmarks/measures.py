"""Every measure by name, in the order in which they run."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

from benchmarks import collect, extremes, growth, latency, offline, stored, watching
from benchmarks.bridge import bridge
from benchmarks.daemon import daemon
from benchmarks.each_loss import each_loss
from benchmarks.everywhere import everywhere
from benchmarks.harness import Harness
from benchmarks.karmada import karmada
from benchmarks.lost_region import lost_region
from benchmarks.many_policies import unrelated_label
from benchmarks.preempting import preempting
from benchmarks.rebalancing import rebalance
from benchmarks.report import Figure


class Measure(NamedTuple):
    summary: str
    run: Callable[[Harness], list[Figure]]


def _collect(harness: Harness) -> list[Figure]:
    # In a new process, because a child's peak memory starts at that of its parent.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = pool.submit(collect.run, harness.scaled(5000), 10 * harness.scaled(15_000)).result()
    return [
        Figure(f"first collection, {found['nodes']:,} nodes, {found['pods']:,} pods", found["seconds"], "s"),
        Figure("its processor time", found["cpu_seconds"], "s", at_most=30),
        Figure("its peak memory", found["peak_megabytes"], "MB", at_most=500),
        Figure("a collection that finds nothing new", found["unchanged_seconds"], "s"),
    ]


def _latency(harness: Harness) -> list[Figure]:
    workload = harness.workload(bindings=1000)
    found = latency.run(workload.clusters, workload.bindings, workload.seed)
    return [
        Figure(f"from POST to the watch's result, {workload.size}, median", found["p50_ms"], "ms"),
        Figure("99th percentile", found["p99_ms"], "ms", at_most=100),
        Figure("slowest", found["max_ms"], "ms"),
    ]


MEASURES = {
    "startup": Measure("--help, and schedule on the example files", offline.startup),
    "schedule": Measure(
        "20,000 bindings on 1,000 clusters, JSON in and out",
        partial(offline.schedule, clusters=1000, rate=4000, megabytes=600),
    ),
    "schedule-100": Measure("the same on 100 clusters", partial(offline.schedule, clusters=100, rate=2500)),
    "schedule-5000": Measure("the same on 5,000 clusters", partial(offline.schedule, clusters=5000, rate=1000)),
    "schedule-nodes": Measure(
        "the same on 1,000 clusters of 100 nodes",
        partial(offline.schedule, clusters=1000, nodes=100, rate=2000, megabytes=600),
    ),
    "sync-sqlite": Measure("20,000 pending bindings to durable results", stored.sqlite),
    "sync-postgresql": Measure("the same on PostgreSQL, which must be on PATH", stored.postgresql),
    "growth": Measure("schedule and sync, with 10,000 bindings and with 100,000", growth.of_bindings),
    "growth-nodes": Measure("schedule, with 100 nodes in each cluster and with 1,000", growth.of_nodes),
    "growth-targets": Measure("a cluster joins, with 100 targets for each binding and with 1,000", growth.of_targets),
    "daemon": Measure("start-up, idling, a label change and memory, with 100,000 placed bindings", daemon),
    "daemon-million": Measure(
        "the same with 1,000,000, which take about 20 minutes and 20 GB of disk to place",
        partial(daemon, bindings=1_000_000, ready_seconds=60, most_megabytes=2500),
    ),
    "everywhere": Measure("1,000 ConfigMaps on each of 1,000 clusters, and one more joins", everywhere),
    "preempting": Measure("500 replicas preempt on 100 full clusters with 2,000 victims", preempting),
    "unrelated-label": Measure("a label that none of 2,500 policies reads is edited", unrelated_label),
    "each-loss": Measure("simulate --each cluster, 200 clusters and 1,000 bindings", each_loss),
    "lost-region": Measure("a region goes down under 50,000 bindings that fail over", lost_region),
    "rebalance": Measure("planning for 200 nearly full clusters and 10,000 bindings", rebalance),
    "rebalance-nodes": Measure("the same, node by node with 20 in each cluster", partial(rebalance, nodes=20)),
    "replicas": Measure("one decision on 2,000,000,000 replicas", extremes.many_replicas),
    "spread": Measure("one decision to spread over 20 of 50 regions", extremes.wide_spread),
    "collect": Measure("collecting a cluster of 5,000 nodes and 150,000 pods", _collect),
    "watch-large": Measure("watching that cluster, with 20 pod changes a second", watching.large_member),
    "watch-many": Measure("watching 300 quiet members of 500 pods", watching.quiet_members),
    "latency": Measure("one binding at a time through the API", _latency),
    "karmada": Measure("Karmada beside schedule and sync, 1,000 clusters", partial(karmada, clusters=1000, times=50)),
    "bridge": Measure("our daemon beside Karmada's scheduler, from pending to written back", bridge),
    "karmada-100": Measure("the same on 100 clusters", partial(karmada, clusters=100, times=6)),
    "karmada-5000": Measure("the same on 5,000 clusters", partial(karmada, clusters=5000)),
}
