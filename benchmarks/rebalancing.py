"""`placement rebalance` on a full fleet with prices, where workloads that need a GPU are crowded out by others."""

import random
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import orjson

from benchmarks.checks import Results, check
from benchmarks.harness import FailedError, Harness, placement
from benchmarks.report import Figure
from benchmarks.workload import STRATEGIES, Document, Workload
from placement.caching import cached_property

_GPU = "nvidia.com/gpu"
_FULLNESS = 0.85
"""The CPU that all bindings ask for, over that of the fleet."""
_GPU_CLUSTERS, _GPU_BINDINGS = 0.1, 0.05
_CORES_A_GPU = 8
_GIB_A_CORE = 3.2


@dataclass(frozen=True)
class PricedWorkload(Workload):
    """The usual policies and bindings, on clusters that they nearly fill. The last bindings each need GPUs."""

    @property
    def name(self) -> str:
        return f"{super().name}-priced"

    def cluster_documents(self) -> Iterator[Document]:
        chance = self._chance("prices")
        sizes = [chance.uniform(0.5, 1.5) for _ in range(self.clusters)]
        for index, (cluster, size) in enumerate(zip(super().cluster_documents(), sizes, strict=True)):
            cores = self._cores_asked / _FULLNESS * size / sum(sizes)
            offered = {"cpu": cores * 1000, "memory": cores * _GIB_A_CORE * 1024, "pods": cores * 4}
            if index % round(1 / _GPU_CLUSTERS) == 0:
                offered[_GPU] = cores / _CORES_A_GPU
            cluster["spec"] = cluster["spec"] | {"extensions": {"prices": _prices(chance)}}
            summary = {"allocatable": _quantities(offered, 1), "allocated": _quantities(offered, 0)}
            status = cluster["status"] | {"resourceSummary": summary}
            if self.nodes:
                one_node = _quantities(offered, 1 / self.nodes)
                nodes = [{"name": f"node-{number:03}", "allocatable": one_node} for number in range(self.nodes)]
                status["extensions"] = {"inventory": {"nodes": nodes}}
            yield cluster | {"status": status}

    def binding_documents(self) -> Iterator[Document]:
        chance = self._chance("training")
        anywhere = {
            "clusterAffinity": {"labelSelector": {"matchExpressions": []}},
            "clusterTolerations": [{"key": taint, "operator": "Exists"} for taint in self._taints],
            "replicaScheduling": STRATEGIES["aggregated"],
        }
        request = {"cpu": f"{_CORES_A_GPU * 1000}m", "memory": "16384Mi", _GPU: "1"}
        for index, binding in enumerate(super().binding_documents()):
            if index >= self.bindings * (1 - _GPU_BINDINGS):
                training = {"replicas": chance.randint(1, 8), "replicaRequirements": {"resourceRequest": request}}
                binding["spec"] |= training | {"placement": anywhere}
            yield binding

    @cached_property
    def _taints(self) -> list[str]:
        return sorted({taint["key"] for site in self._sites for taint in site["spec"]["taints"]})

    @cached_property
    def _cores_asked(self) -> float:
        cores = 0.0
        for binding in self.binding_documents():
            spec = binding["spec"]
            copies = 4 if spec["placement"]["replicaScheduling"] == STRATEGIES["duplicated"] else 1
            cores += copies * spec["replicas"] * int(spec["replicaRequirements"]["resourceRequest"]["cpu"][:-1]) / 1000
        return cores


def rebalance(harness: Harness, *, nodes: int = 0) -> list[Figure]:
    usual = harness.workload(200, 10_000, nodes)
    workload = PricedWorkload(usual.clusters, usual.bindings, nodes, usual.seed, usual.mix)
    database, output = harness.path(workload, "placed.db"), harness.path(workload, "plan.json")
    url = f"sqlite:///{database}"
    placement("apply", *harness.files(workload), database_url=url)
    placement("sync", database_url=url)

    timing = placement("rebalance", "-A", "--dry-run", "-o", "json", output=output, database_url=url)

    plan = orjson.loads(output.read_bytes())
    with closing(sqlite3.connect(database)) as connection:
        before = _placed(connection)
    after = before | {move["name"]: move["after"] for move in plan["moves"]}
    placed = [each for each in workload.binding_documents() if each["metadata"]["name"] in after]
    check(workload.cluster_documents(), placed, after)
    cost_before, cost_after = (_cost(workload, results) for results in (before, after))
    if abs(cost_after - plan["costAfter"]) > 1e-6 * cost_after:
        raise FailedError(f"the plan says that it costs {plan['costAfter']}, and it costs {cost_after}")
    of_the_same = _cost(workload, {name: after[name] for name in before})
    return [
        Figure(f"planning, {workload.size}", timing.seconds, "s", at_most=60),
        Figure("peak memory", timing.megabytes, "MB", at_most=2000),
        Figure("cost above the proven bound", 100 * (cost_after / plan["costBound"] - 1), "%", at_most=5),
        Figure("saving on the bindings that were placed already", 100 * (1 - of_the_same / cost_before), "%"),
        Figure("change in cost, with the further bindings", 100 * (cost_after / cost_before - 1), "%"),
        Figure("bindings that waited", workload.bindings - len(before)),
        Figure("further bindings placed", len(after) - len(before)),
        Figure("bindings moved", len(plan["moves"]) - (len(after) - len(before))),
    ]


def _prices(chance: random.Random) -> dict[str, str]:
    level = chance.uniform(0.6, 1.4)
    usual = {"cpu": 0.03, "memory": 0.004, _GPU: 0.9}
    return {resource: f"{price * level * chance.uniform(0.85, 1.15):.5f}" for resource, price in usual.items()}


def _quantities(amounts: dict[str, float], share: float) -> dict[str, str]:
    suffixes = {"cpu": "m", "memory": "Mi"}
    return {resource: f"{int(units * share)}{suffixes.get(resource, '')}" for resource, units in amounts.items()}


def _placed(connection: sqlite3.Connection) -> Results:
    results: Results = defaultdict(dict)
    for binding, cluster, replicas in connection.execute("SELECT binding, cluster, replicas FROM placements"):
        results[binding][cluster] = replicas
    return dict(results)


def _cost(workload: Workload, results: Results) -> float:
    prices = {each["metadata"]["name"]: each["spec"]["extensions"]["prices"] for each in workload.cluster_documents()}
    cost = 0.0
    for binding in workload.binding_documents():
        request = binding["spec"]["replicaRequirements"]["resourceRequest"]
        size = {"cpu": int(request["cpu"][:-1]) / 1000, "memory": int(request["memory"][:-2]) / 1024}
        size[_GPU] = int(request.get(_GPU, 0))
        for cluster, replicas in results.get(binding["metadata"]["name"], {}).items():
            cost += replicas * sum(units * float(prices[cluster][resource]) for resource, units in size.items())
    return cost
