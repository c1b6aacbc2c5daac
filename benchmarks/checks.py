"""Whether the answers are right, worked out without the product, so that a fast wrong answer has no figure."""

from collections import Counter
from collections.abc import Iterable, Mapping

from benchmarks.harness import FailedError
from benchmarks.workload import Document, allows

Results = dict[str, dict[str, int]]
"""For each placed binding, by name, the replicas of each target."""


def results_of(bindings: Iterable[Document]) -> Results:
    return {
        binding["metadata"]["name"]: {target["name"]: target["replicas"] for target in binding["spec"]["clusters"]}
        for binding in bindings
        if verdict(binding) == "True"
    }


def verdict(binding: Document) -> str | None:
    """The status of its Scheduled condition, once it has been decided."""
    conditions = binding.get("status", {}).get("conditions", ())
    return next((condition["status"] for condition in conditions if condition["type"] == "Scheduled"), None)


def check(clusters: Iterable[Document], bindings: Iterable[Document], results: Results) -> None:
    """Every binding is placed whole, where its policy allows, with its spread; and no cluster is overbooked."""
    fleet = {cluster["metadata"]["name"]: cluster for cluster in clusters}
    booked: Counter[tuple[str, str]] = Counter()
    for binding in bindings:
        name, spec = binding["metadata"]["name"], binding["spec"]
        targets = results.get(name, {})
        check_replicas(binding, targets)
        for spread in spec["placement"].get("spreadConstraints", ()):
            if not spread["minGroups"] <= len(targets) <= spread["maxGroups"]:
                raise FailedError(f"{name} breaks its spread: {targets}")
        request = spec["replicaRequirements"]["resourceRequest"] | {"pods": "1"}
        amounts = {resource: _amount(quantity) for resource, quantity in request.items()}
        for cluster, replicas in targets.items():
            if cluster not in fleet or not allows(spec["placement"], fleet[cluster]):
                raise FailedError(f"{name} is on {cluster}, which its policy does not allow")
            for resource, amount in amounts.items():
                booked[cluster, resource] += replicas * amount
    for (cluster, resource), amount in booked.items():
        summary = fleet[cluster]["status"]["resourceSummary"]
        if amount > _amount(summary["allocatable"].get(resource, "0")) - _amount(
            summary["allocated"].get(resource, "0")
        ):
            raise FailedError(f"{cluster} was given more {resource} than it has free")


def check_replicas(binding: Document, targets: Mapping[str, int]) -> None:
    name, spec = binding["metadata"]["name"], binding["spec"]
    if not targets:
        raise FailedError(f"{name} is not placed")
    duplicated = spec["placement"]["replicaScheduling"]["replicaSchedulingType"] == "Duplicated"
    if (set(targets.values()) if duplicated else {sum(targets.values())}) != {spec["replicas"]}:
        raise FailedError(f"{name} has {spec['replicas']} replicas, and was given {dict(targets)}")


def _amount(quantity: str) -> int:
    """The generator writes each resource in one unit."""
    return int(quantity.rstrip("mMi"))
