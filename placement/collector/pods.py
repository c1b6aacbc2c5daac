"""Folds pods, one at a time, into their nodes and their owners. No pod is kept."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from placement.collector.nodes import capped
from placement.model.base import Document
from placement.model.inventory import Node, Usage, Workload
from placement.model.pods import pod_requests
from placement.model.quantity import PODS, Amounts

UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


@dataclass(slots=True)
class Tally:
    """A Usage that is still being counted."""

    requested: dict[str, int] = field(default_factory=dict)
    nodes: dict[str, int] = field(default_factory=dict)
    replicas: int = 0
    ready: int = 0
    pending: int = 0
    unbound: int = 0

    def include(self, other: "Tally") -> None:
        _add(self.requested, other.requested)
        _add(self.nodes, other.nodes)
        self.replicas += other.replicas
        self.ready += other.ready
        self.pending += other.pending
        self.unbound += other.unbound

    def usage(self) -> Usage:
        return Usage(capped(self.requested), self.nodes, self.replicas, self.ready, self.pending, self.unbound)


class PodFold:
    """The sums so far."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._requested: dict[str, dict[str, int]] = {name: {} for name in self._nodes}
        self.unbound: dict[str, int] = {}
        """What the pods with no node and no nomination request."""
        self.owners: dict[Workload, Tally] = defaultdict(Tally)
        """By the pod's own controller. A pod that has none stands for itself."""
        self.deployments: dict[Workload, Workload] = {}
        """The Deployment that a ReplicaSet's name points to, for when ReplicaSets may not be listed."""

    def add(self, pod: Document) -> None:
        metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
        phase = status.get("phase") or "Pending"
        if phase in ("Succeeded", "Failed"):
            return
        node = None
        if name := spec.get("nodeName") or status.get("nominatedNodeName"):
            node = self._nodes.get(name)
            if node is None:
                return

        request = _request(spec, status)
        terminating = metadata.get("deletionTimestamp")
        tally = self.owners[self._owner(metadata)]
        if node:
            _add(self._requested[node.name], request)
            _add(tally.requested, request)
            tally.nodes[node.name] = tally.nodes.get(node.name, 0) + 1
        elif not terminating:
            _add(self.unbound, request)
            tally.unbound += 1
        if not terminating:
            tally.replicas += 1
            tally.pending += phase == "Pending"
            tally.ready += holds(status, "Ready")

    def nodes(self) -> tuple[Node, ...]:
        return tuple(
            replace(self._nodes[name], requested=capped(self._requested[name])) for name in sorted(self._nodes)
        )

    def _owner(self, metadata: Document) -> Workload:
        owner = owner_of(metadata) or Workload(metadata["namespace"], metadata["name"], "", "Pod")
        if owner.kind == "ReplicaSet" and owner not in self.owners:
            stem, _, suffix = owner.name.rpartition("-")
            if suffix == (metadata.get("labels") or {}).get("pod-template-hash"):
                self.deployments[owner] = Workload(owner.namespace, stem, "apps", "Deployment")
        return owner


def owner_of(metadata: Document) -> Workload | None:
    """The object's controller or, where no reference is marked as that, its first owner."""
    references = metadata.get("ownerReferences")
    if not references:
        return None
    owner = next((each for each in references if each.get("controller")), references[0])
    group = owner["apiVersion"].rpartition("/")[0]
    # An API server takes any text in a reference, and PostgreSQL could not index all of it.
    text = owner["name"] + group + owner["kind"]
    if len(text) > 600 or not text.isprintable():
        return None
    return Workload(metadata["namespace"], owner["name"], group, owner["kind"])


def holds(status: Document, condition: str) -> bool:
    return any(each["type"] == condition and each.get("status") == "True" for each in status.get("conditions") or ())


def _request(spec: Document, status: Document) -> Amounts:
    try:
        request = pod_requests(spec, status)
    except ValueError:
        request = {}  # It asks for something like 1e999, and no kubelet will run it.
    request[PODS] = 1
    return request


def _add(total: dict[str, int], more: Amounts) -> None:
    for name, units in more.items():
        total[name] = total.get(name, 0) + units
