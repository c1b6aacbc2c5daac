"""The commands that need no database: `placement schedule`, and start-up."""

import statistics
from functools import cache
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks.checks import check, results_of, verdict
from benchmarks.harness import FailedError, Harness, placement
from benchmarks.report import Figure
from benchmarks.workload import Workload

_EXAMPLES = Path(__file__).parents[1] / "config" / "examples"
_STARTS = 5


class Scheduled(NamedTuple):
    seconds: float
    megabytes: float
    targets: int


@cache
def timed_schedule(harness: Harness, workload: Workload) -> Scheduled:
    """It runs once for a workload, however many measures ask."""
    output = harness.path(workload, "scheduled.json")
    timing = placement("schedule", *harness.files(workload), "-o", "json", output=output)
    results = results_of(orjson.loads(output.read_bytes())["items"])
    check(workload.cluster_documents(), workload.binding_documents(), results)
    return Scheduled(*timing, targets=sum(map(len, results.values())))


def schedule(
    harness: Harness, *, clusters: int, rate: int, nodes: int = 0, megabytes: int | None = None
) -> list[Figure]:
    workload = harness.workload(clusters, nodes=nodes)
    done = timed_schedule(harness, workload)
    return [
        Figure(workload.size, workload.bindings / done.seconds, "bindings/s", at_least=rate),
        Figure("peak memory", done.megabytes, "MB", at_most=megabytes),
        Figure("targets a binding", done.targets / workload.bindings),
    ]


def startup(harness: Harness) -> list[Figure]:
    output = harness.folder / "startup.out"

    def median(*arguments: str | Path) -> float:
        return statistics.median(placement(*arguments, output=output).seconds for _ in range(_STARTS))

    helped = median("--help")
    if "schedule" not in output.read_text():
        raise FailedError("placement --help does not list the commands")
    scheduled = median("schedule", "-f", _EXAMPLES, "-o", "json")
    if {verdict(binding) for binding in orjson.loads(output.read_bytes())["items"]} != {"True"}:
        raise FailedError("not all of the examples are placed")
    return [
        Figure(f"--help, median of {_STARTS}", helped, "s", at_most=0.3),
        Figure(f"schedule on the example files, median of {_STARTS}", scheduled, "s", at_most=1),
    ]
