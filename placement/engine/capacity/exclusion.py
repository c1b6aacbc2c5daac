"""What keeps pods apart whatever the room: host ports, and anti-affinity among a workload's own pods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, where, zeros
from placement.engine.capacity.node_set import SUMMARY_NODE, Domains, NodeSet
from placement.model.inventory import Node
from placement.model.ports import HostPort

HOSTNAME = "kubernetes.io/hostname"

_UNCONSTRAINED = -1
"""The code of a node without the label. kube-scheduler lets any number of the pods onto it."""
_UNKNOWN = -2
"""The code of a node that a pool may add to a domain which we cannot name. It may be an occupied one."""
_MOST_LABELS = 16


class PortHolders:
    """Which of one cluster's nodes hold which host ports."""

    def __init__(self) -> None:
        self._by_number: dict[int, Counter[tuple[int, HostPort]]] = defaultdict(Counter)

    @classmethod
    def observed(cls, nodes: Sequence[Node]) -> "PortHolders":
        holders = cls()
        for offset, node in enumerate(nodes):
            if node.host_ports:
                holders.add([offset], node.host_ports, 1)
        return holders

    def add(self, offsets: Sequence[int], ports: Iterable[HostPort], sign: int) -> None:
        for port in ports:
            holders = self._by_number[port.port]
            for offset in offsets:
                holders[offset, port] += sign
                if not holders[offset, port]:
                    del holders[offset, port]

    def conflicts(self, wanted: HostPort) -> set[int]:
        """The offsets of the nodes that hold a port which keeps this one out."""
        return {offset for offset, port in self._by_number.get(wanted.port, ()) if port.conflicts_with(wanted)}


def one_a_node(places: Ints, unlisted: Mask) -> Ints:
    """At most one place on each node. A row that stands for all of a cluster's unlisted nodes keeps what it has."""
    return np.where(unlisted, places, np.minimum(places, 1))


def domains_with_room(clusters: Sequence[NodeSet], key: str, places: Ints, firsts: Ints) -> Ints:
    """For many clusters at once, how many pods each holds at one in each domain of a key.

    `places` has the clusters' nodes one run after another, and `firsts` says where each run starts.
    """
    codes = np.concatenate([_domains(nodes, key).codes for nodes in clusters])
    counts = np.where(codes == _UNCONSTRAINED, places, 0)
    # A cluster has no more domains than nodes, so each domain can be ticked off at a position in the cluster's run.
    ticks, starts = zeros(len(places)), np.repeat(firsts, np.diff(firsts, append=len(places)))
    ticks[(starts + codes)[(codes >= 0) & (places > 0)]] = 1
    return np.add.reduceat(counts + ticks, firsts)


def beside(nodes: NodeSet, keys: Sequence[str], offsets: Sequence[int] = (), others: Sequence[Node] = ()) -> Mask:
    """The nodes that share a domain, by any of the keys, with a node at one of the offsets or among the others."""
    shared = np.zeros(len(nodes.nodes), np.bool_)
    for key in keys:
        codes, by_value = _domains(nodes, key)
        values = [_value(node, key) for node in others]
        occupied = [*codes[list(offsets)].tolist(), *(by_value[value] for value in values if value in by_value)]
        shared |= np.isin(codes, occupied) & (codes != _UNCONSTRAINED)
    return shared


def one_a_domain(nodes: NodeSet, keys: Sequence[str], places: Ints, rank: Ints | None = None) -> Ints:
    """At most one place in each domain of each key: on its roomiest node, and one that exists before a pool's.

    That is the most that fit if the domains nest, as hosts do in zones. If they cross, it is one way to fill them.
    With `rank`, the node of the lowest is taken in place of the roomiest.
    """
    is_spare = np.arange(len(places)) >= nodes.existing
    chosen = np.lexsort((-places if rank is None else rank, is_spare))
    chosen = chosen[places[chosen] > 0]
    constrained = np.zeros(len(places), np.bool_)
    for key in keys:
        codes = _domains(nodes, key).codes
        constrained |= codes != _UNCONSTRAINED
        among = codes[chosen]
        stays = among == _UNCONSTRAINED
        stays[np.unique(among, return_index=True)[1]] = True
        chosen = chosen[stays & (among != _UNKNOWN)]
    kept = zeros(len(places))
    kept[chosen] = places[chosen]
    kept[where(constrained & (kept > 0))] = 1
    return kept


def count_apart(nodes: NodeSet, keys: Sequence[str], places: Ints) -> int:
    """How many pods these places hold, if the pods must differ in each of the keys."""
    if keys:
        places = one_a_domain(nodes, keys, places)
    return min(int(places.sum()), UNLIMITED)


def _value(node: Node, key: str) -> str | None:
    """A kubelet always sets the hostname, so a node that was declared without it has one too."""
    return node.labels.get(key, node.name if key == HOSTNAME else None)


def _domains(nodes: NodeSet, key: str) -> Domains:
    if key not in nodes.domains:
        if len(nodes.domains) >= _MOST_LABELS:
            nodes.domains.clear()
        nodes.domains[key] = _find_domains(nodes, key)
    return nodes.domains[key]


def _find_domains(nodes: NodeSet, key: str) -> Domains:
    by_value: dict[str, int] = {}
    codes = []
    for node in nodes.nodes[: nodes.existing]:
        value = None if node.name == SUMMARY_NODE else _value(node, key)
        codes.append(_UNCONSTRAINED if value is None else by_value.setdefault(value, len(by_value)))
    spare = nodes.nodes[nodes.existing :]
    if key == HOSTNAME:
        codes += range(len(by_value), len(by_value) + len(spare))
        return Domains(np.array(codes, np.int64), by_value)
    some_node_has_it = bool(by_value) or any(key in node.labels for node in spare)
    for node in spare:
        if some_node_has_it and key not in node.labels:
            codes.append(_UNKNOWN)
        else:  # If none has the label, the pools' nodes make one domain, which nothing can have occupied.
            codes.append(by_value.setdefault(node.labels.get(key, ""), len(by_value)))
    return Domains(np.array(codes, np.int64), by_value)
