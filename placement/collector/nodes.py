"""Reads nodes: what they offer, where they are, and the totals of a cluster."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from placement.kube.lists import Kind
from placement.kube.shapes import each, metadata, only, shape
from placement.model.base import Document
from placement.model.cluster import ClusterStatusExtensions, NodeSummary, ResourceSummary
from placement.model.inventory import Node
from placement.model.quantity import CPU, MAX_AMOUNT, PODS, Amounts, amount, quantities
from placement.model.taints import Taint

CONDITIONS = each("type", "status", "reason")

_REGION_LABELS = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
_ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
_MAX_PROVIDER_LENGTH = 63


class BareNode(NamedTuple):
    """A node with nothing requested yet, and the provider that its `providerID` names."""

    node: Node
    provider: str


@dataclass(slots=True)
class Topology:
    """How many nodes name each provider, region and zone."""

    providers: Counter[str] = field(default_factory=Counter)
    regions: Counter[str] = field(default_factory=Counter)
    zones: Counter[str] = field(default_factory=Counter)

    def count(self, bare: BareNode, sign: int = 1) -> None:
        """Count a node in or, with a sign of -1, out."""
        region = _first_label(bare.node, _REGION_LABELS)
        zone = _first_label(bare.node, _ZONE_LABELS)
        for counts, value in ((self.providers, bare.provider), (self.regions, region), (self.zones, zone)):
            if value:
                add_amounts(counts, [(value, 1)], sign)

    def over(self, known: ClusterStatusExtensions) -> ClusterStatusExtensions:
        """Nothing is forgotten. Placements follow these fields, and a pool that scales to zero must move none."""
        return known.replace(
            provider=_prevailing(self.providers, known.provider),
            region=_prevailing(self.regions, known.region),
            zones=tuple(sorted({*known.zones, *self.zones})),
        )


class Totals:
    """The summaries of a cluster, kept as its nodes are counted in and out."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self._nodes = 0
        self._ready = 0
        self._allocatable: dict[str, int] = {}
        self._allocated: dict[str, int] = {}
        for node in nodes:
            self.count(node)

    def count(self, node: Node, sign: int = 1) -> None:
        self._nodes += sign
        if node.ready:
            self._ready += sign
        if node.usable:
            add_amounts(self._allocatable, node.allocatable.items(), sign)
            add_amounts(self._allocated, node.requested.items(), sign)

    def node_summary(self) -> NodeSummary:
        return NodeSummary(total_num=self._nodes, ready_num=self._ready)

    def resource_summary(self, unbound: Amounts) -> ResourceSummary:
        # Zeros are spelled out, so that a cluster with no usable node reads as full and not as unmeasured.
        allocatable = {CPU: 0, "memory": 0, PODS: 0} | self._allocatable
        totals = {"allocatable": allocatable, "allocated": self._allocated, "allocating": unbound}
        # In order of name, so that the same figures make the same document whatever came first.
        spelled = {name: quantities(dict(sorted(capped(total).items()))) for name, total in totals.items()}
        return ResourceSummary.model_validate(spelled)


def read_node(document: Document) -> BareNode:
    spec = document.get("spec") or {}
    status = document.get("status") or {}
    labels = document["metadata"].get("labels") or {}
    node = Node(
        name=sys.intern(document["metadata"]["name"]),
        allocatable={name: units for name, units in read_amounts(status.get("allocatable")).items() if units},
        labels={sys.intern(key): sys.intern(value) for key, value in labels.items()},  # Most are on every node.
        taints=tuple(_taint(one["key"], one.get("value") or "", one["effect"]) for one in spec.get("taints") or ()),
        ready=holds(status, "Ready"),
        cordoned=bool(spec.get("unschedulable")),
    )
    return BareNode(node, _provider(spec.get("providerID") or ""))


NODE_KIND = Kind(
    "/api/v1/nodes",
    read_node,
    shape("spec", metadata=metadata("labels"), status=only("allocatable", conditions=CONDITIONS)),
)


def holds(status: Document, condition: str) -> bool:
    """Whether an object's status has this condition, and it is true."""
    for found in status.get("conditions") or ():
        if found.get("type") == condition:
            return bool(found.get("status") == "True")
    return False


def read_amount(resource: str, text: str) -> int:
    """An API server accepts numbers such as 1e999. One tenant's joke must not make the cluster unreadable."""
    try:
        return amount(resource, text)
    except ValueError:
        is_positive = text[:1].isdigit()
        return MAX_AMOUNT if is_positive else 0


def read_amounts(listed: Mapping[str, str] | None) -> dict[str, int]:
    return {resource: read_amount(resource, str(text)) for resource, text in (listed or {}).items()}


def add_amounts(total: dict[str, int], amounts: Iterable[tuple[str, int]], sign: int = 1) -> None:
    """What comes to zero is removed, so that a sum shows no trace of what was added and taken away again."""
    for name, units in amounts:
        units = total.get(name, 0) + sign * units
        if units:
            total[name] = units
        else:
            total.pop(name, None)


def capped(total: Amounts) -> dict[str, int]:
    return {resource: min(units, MAX_AMOUNT) for resource, units in total.items()}


def _provider(provider_id: str) -> str:
    provider, separator, _ = provider_id.partition("://")
    if separator and provider.isprintable():
        return provider[:_MAX_PROVIDER_LENGTH]
    return ""


def _first_label(node: Node, keys: tuple[str, str]) -> str:
    current, deprecated = keys
    return node.labels.get(current) or node.labels.get(deprecated) or ""


def _prevailing(counts: Counter[str], known: str) -> str:
    """The known value stays for as long as any node names it. Otherwise the commonest wins."""
    if known in counts or not counts:
        return known
    return min(counts, key=lambda value: (-counts[value], value))


@lru_cache(maxsize=4096)
def _taint(key: str, value: str, effect: str) -> Taint:
    fields = {"key": key, "effect": effect}
    if value:
        fields["value"] = value
    return Taint.model_validate(fields)
