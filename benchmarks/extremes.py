"""Single hard decisions, timed inside the process: the fleet's snapshot is counted, and reading files is not."""

import time
from collections.abc import Iterator

from benchmarks.checks import check_replicas, results_of
from benchmarks.harness import FailedError, Harness
from benchmarks.report import Figure
from benchmarks.workload import STRATEGIES, Document, Workload
from placement.model.objects import parse_object
from placement.service import offline
from placement.settings import Settings

_REGIONS, _SPREAD = 50, 20


def many_replicas(harness: Harness) -> list[Figure]:
    workload = harness.workload(bindings=1)
    clusters = list(workload.cluster_documents())
    for cluster in clusters:
        summary = cluster["status"]["resourceSummary"]
        for part, amounts in summary.items():
            summary[part] = {"pods": str(int(amounts["pods"]) * 100_000)}
    figures = []
    for strategy, scheduling in STRATEGIES.items():
        seconds, _ = _decide(clusters, _binding(workload, 2_000_000_000, {}, {"replicaScheduling": scheduling}))
        figures.append(
            Figure(f"2,000,000,000 replicas, {len(clusters):,} clusters, {strategy}", seconds, "s", at_most=1)
        )
    return figures


def wide_spread(harness: Harness) -> list[Figure]:
    workload = harness.workload(bindings=1)
    clusters = list(workload.cluster_documents())
    for index, cluster in enumerate(clusters):
        cluster["spec"] = cluster["spec"] | {"region": f"region-{index % _REGIONS:02}", "zones": []}
    regions = {cluster["metadata"]["name"]: cluster["spec"]["region"] for cluster in clusters}
    figures = []
    for strategy, scheduling in STRATEGIES.items():
        slowest = 0.0
        for replicas, constraints in _spreads(divided=strategy != "duplicated"):
            rules = {"replicaScheduling": scheduling, "spreadConstraints": constraints}
            seconds, targets = _decide(clusters, _binding(workload, replicas, {"cpu": "1"}, rules))
            counts = {"region": len({regions[name] for name in targets}), "cluster": len(targets)}
            if not all(each["minGroups"] <= counts[each["spreadByField"]] <= each["maxGroups"] for each in constraints):
                raise FailedError(f"{strategy} breaks {constraints}: it uses {counts}")
            slowest = max(slowest, seconds)
        what = f"{_SPREAD} of {_REGIONS} regions, {len(clusters):,} clusters, {strategy}, slowest case"
        figures.append(Figure(what, slowest, "s", at_most=1))
    return figures


def _spreads(*, divided: bool) -> Iterator[tuple[int, list[Document]]]:
    """With and without a bound on clusters, and with few replicas or so many that capacity decides the choice."""
    regions = {"spreadByField": "region", "minGroups": _SPREAD, "maxGroups": _SPREAD}
    clusters = {"spreadByField": "cluster", "minGroups": _SPREAD, "maxGroups": 2 * _SPREAD}
    for replicas in (100, 200_000 if divided else 5000):
        yield replicas, [regions]
        yield replicas, [regions, clusters]


def _binding(workload: Workload, replicas: int, request: Document, rules: Document) -> Document:
    binding = next(workload.binding_documents())
    binding["spec"] |= {
        "replicas": replicas,
        "replicaRequirements": {"resourceRequest": request},
        "placement": rules | {"clusterTolerations": [{"operator": "Exists"}]},
    }
    return binding


def _decide(clusters: list[Document], binding: Document) -> tuple[float, dict[str, int]]:
    objects, settings = [parse_object(document) for document in (*clusters, binding)], Settings()
    began = time.perf_counter()
    [decided] = offline.schedule(objects, settings)
    seconds = time.perf_counter() - began
    targets = results_of([decided.document()]).get(decided.metadata.name, {})
    check_replicas(binding, targets)
    return seconds, targets
