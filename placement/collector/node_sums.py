"""Adds pods up by node, and nodes up by cluster, as either come and go."""

from collections.abc import Sequence
from dataclasses import replace

from placement.collector.nodes import BareNode, Topology, Totals, capped
from placement.collector.pods import Pod
from placement.model.inventory import Node
from placement.model.ports import HostPort, in_order


class NodeSums:
    """A pod may come before its node or outlast it. It is kept all the same, and counts while the node is known."""

    def __init__(self) -> None:
        self.totals = Totals()
        self.topology = Topology()
        self.nodes: dict[str, Node] = {}
        """With their pods, as of the last `settle`."""
        self._bare: dict[str, Node] = {}
        self._pods: dict[str, list[Pod]] = {}
        self._unsettled: set[str] = set()

    def knows(self, name: str) -> bool:
        return name in self._bare

    def pods_on(self, name: str) -> Sequence[Pod]:
        return self._pods.get(name, ())

    def change_node(self, name: str, old: BareNode | None, new: BareNode | None) -> None:
        if old:
            self.topology.count(old, -1)
            del self._bare[name]
        if new:
            self.topology.count(new)
            self._bare[name] = new.node
        self._unsettled.add(name)

    def add_pod(self, pod: Pod) -> None:
        self._pods.setdefault(pod.node, []).append(pod)
        self._unsettled.add(pod.node)

    def remove_pod(self, pod: Pod) -> None:
        pods = self._pods[pod.node]
        pods.remove(pod)
        if not pods:
            del self._pods[pod.node]
        self._unsettled.add(pod.node)

    def settle(self) -> set[str]:
        """Bring `nodes` and `totals` up to date. Returns the names of the nodes that changed, came or went."""
        changed = set()
        for name in self._unsettled:
            old, new = self.nodes.get(name), self._with_pods(name)
            if new == old:
                continue
            changed.add(name)
            if old:
                self.totals.count(self.nodes.pop(name), -1)
            if new:
                self.totals.count(new)
                self.nodes[name] = new
        self._unsettled = set()
        return changed

    def _with_pods(self, name: str) -> Node | None:
        if name not in self._bare:
            return None
        requested: dict[str, int] = {}
        ports: list[HostPort] = []
        for pod in self.pods_on(name):
            for resource, units in pod.traits.request:
                requested[resource] = requested.get(resource, 0) + units
            ports += pod.traits.host_ports
        return replace(self._bare[name], requested=capped(requested), host_ports=in_order(ports))
