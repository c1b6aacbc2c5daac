"""How the time grows with ten times the bindings, the nodes or the targets."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.everywhere import timed_join
from benchmarks.harness import Harness, Timing
from benchmarks.offline import Scheduled, timed_schedule
from benchmarks.report import Figure
from benchmarks.stored import timed_sync
from benchmarks.workload import Workload

_Timed = Callable[[Harness, Workload], Timing | Scheduled]


def of_bindings(harness: Harness) -> list[Figure]:
    large = harness.workload(bindings=100_000)
    small = replace(large, bindings=large.bindings // 10)
    return [
        *_compared(harness, "schedule", timed_schedule, small, large),
        *_compared(harness, "sync on SQLite", timed_sync, small, large),
    ]


def of_nodes(harness: Harness) -> list[Figure]:
    small, large = (harness.workload(clusters=200, bindings=10_000, nodes=nodes) for nodes in (100, 1000))
    return _compared(harness, "schedule", timed_schedule, small, large)


def of_targets(harness: Harness) -> list[Figure]:
    small, large = (harness.workload(clusters, bindings=1000) for clusters in (100, 1000))
    return _compared(harness, "sync after a cluster joins, each binding on all", timed_join, small, large)


def _compared(harness: Harness, command: str, timed: _Timed, small: Workload, large: Workload) -> list[Figure]:
    short, long = timed(harness, small).seconds, timed(harness, large).seconds
    return [
        Figure(f"{command}, {small.size}", short, "s"),
        Figure(f"{command}, {large.size}", long, "s"),
        Figure("ten times the size", long / short, "times", at_most=12),
    ]
