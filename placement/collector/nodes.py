"""Reads nodes: what they offer, where they are, and the totals of a cluster."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from placement.model.base import Document
from placement.model.cluster import ClusterStatusExtensions, NodeSummary, ResourceSummary
from placement.model.inventory import Node
from placement.model.quantity import CPU, MAX_AMOUNT, PODS, Amounts, amount, quantities
from placement.model.taints import Taint

_REGION = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
_ZONE = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
_MAX_PROVIDER_LENGTH = 63


@dataclass(slots=True)
class Topology:
    """How many nodes name each provider, region and zone."""

    providers: Counter[str] = field(default_factory=Counter)
    regions: Counter[str] = field(default_factory=Counter)
    zones: Counter[str] = field(default_factory=Counter)

    def add(self, node: Document) -> None:
        labels = node["metadata"].get("labels") or {}
        provider, separator, _ = ((node.get("spec") or {}).get("providerID") or "").partition("://")
        if provider and separator and provider.isprintable():
            self.providers[provider[:_MAX_PROVIDER_LENGTH]] += 1
        for counts, keys in ((self.regions, _REGION), (self.zones, _ZONE)):
            if value := labels.get(keys[0]) or labels.get(keys[1]):
                counts[value] += 1

    def over(self, known: ClusterStatusExtensions) -> ClusterStatusExtensions:
        """Nothing is forgotten. Placements follow these fields, and a pool that scales to zero must move none."""
        return known.replace(
            provider=_prevailing(self.providers, known.provider),
            region=_prevailing(self.regions, known.region),
            zones=tuple(sorted({*known.zones, *self.zones})),
        )


def read_node(document: Document) -> Node:
    """With nothing requested yet."""
    metadata, spec, status = document["metadata"], document.get("spec") or {}, document.get("status") or {}
    conditions = status.get("conditions") or ()
    return Node(
        name=metadata["name"],
        allocatable={name: units for name, units in read_amounts(status.get("allocatable")).items() if units},
        labels=metadata.get("labels") or {},
        taints=tuple(_taint(each["key"], each.get("value") or "", each["effect"]) for each in spec.get("taints") or ()),
        ready=any(each.get("type") == "Ready" and each.get("status") == "True" for each in conditions),
        cordoned=bool(spec.get("unschedulable")),
    )


def read_amount(resource: str, text: str) -> int:
    """An API server accepts numbers such as 1e999. One tenant's joke must not make the cluster unreadable."""
    try:
        return amount(resource, text)
    except ValueError:
        return MAX_AMOUNT if text[:1].isdigit() else 0


def read_amounts(listed: Mapping[str, str] | None) -> dict[str, int]:
    return {resource: read_amount(resource, str(text)) for resource, text in (listed or {}).items()}


def node_summary(nodes: Iterable[Node]) -> NodeSummary:
    ready = [node.ready for node in nodes]
    return NodeSummary(total_num=len(ready), ready_num=sum(ready))


def resource_summary(nodes: Iterable[Node], unbound: Amounts) -> ResourceSummary:
    # Zeros are spelled out, so that a cluster with no usable node reads as full and not as unmeasured.
    allocatable, allocated = Counter({CPU: 0, "memory": 0, PODS: 0}), Counter[str]()
    for node in nodes:
        if node.usable:
            allocatable.update(node.allocatable)
            allocated.update(node.requested)
    totals = {"allocatable": allocatable, "allocated": allocated, "allocating": unbound}
    return ResourceSummary.model_validate({name: quantities(capped(total)) for name, total in totals.items()})


def capped(total: Amounts) -> dict[str, int]:
    return {resource: min(units, MAX_AMOUNT) for resource, units in total.items()}


def _prevailing(counts: Counter[str], known: str) -> str:
    return known if known in counts or not counts else min(counts, key=lambda value: (-counts[value], value))


@lru_cache(maxsize=4096)
def _taint(key: str, value: str, effect: str) -> Taint:
    return Taint.model_validate({"key": key, "effect": effect} | ({"value": value} if value else {}))
