"""How the time grows with ten times the bindings, on the same fleet."""

from dataclasses import replace

from benchmarks.harness import Harness
from benchmarks.offline import timed_schedule
from benchmarks.report import Figure
from benchmarks.stored import timed_sync


def growth(harness: Harness) -> list[Figure]:
    large = harness.workload(bindings=100_000)
    small = replace(large, bindings=large.bindings // 10)
    figures = []
    for command, timed in (("schedule", timed_schedule), ("sync on SQLite", timed_sync)):
        short, long = timed(harness, small).seconds, timed(harness, large).seconds
        figures += [
            Figure(f"{command}, {small.size}", short, "s"),
            Figure(f"{command}, {large.size}", long, "s"),
            Figure(f"{command}, ten times the bindings", long / short, "times", at_most=12),
        ]
    return figures
