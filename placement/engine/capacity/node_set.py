"""One cluster's usable nodes as columns. A new set is made from the last one, with work only for what changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import is_not
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, filled
from placement.model.inventory import Node
from placement.model.quantity import MAX_AMOUNT, PODS, Amounts

SUMMARY_NODE = "(summary)"
"""Stands for the unlisted nodes of a cluster that has node pools."""

POOL_NODE = "(pool) "
"""Followed by the name of a pool, it names each node that the pool may yet add."""

_ABSENT = -1


class Domains(NamedTuple):
    """The nodes by their value of one label: a code for each node, and the code of each value."""

    codes: Ints
    by_value: dict[str, int]


@dataclass(frozen=True, slots=True, eq=False)
class NodeSet:
    """A node's position in `nodes` is its offset. The first `existing` are there now; pools may add the rest."""

    nodes: tuple[Node, ...] = ()
    existing: int = 0
    allocatable: dict[str, Ints] = field(default_factory=dict)
    """A column for each resource that some node names, with -1 for the nodes that do not."""
    free: dict[str, Ints] = field(default_factory=dict)
    """Before any reservation. It is negative on a node whose pods request more than it has."""
    rearranged: bool = False
    """Since the last set, nodes have come or gone, or have other labels or taints."""
    grew: bool = False
    """Since the last set, some node may have gained a place for a pod."""
    domains: dict[str, Domains] = field(default_factory=dict)
    """What `exclusion` has worked out, by label. It is handed on until the nodes are rearranged."""
    _requested: dict[str, Ints] = field(default_factory=dict)

    def requested(self, resource: str) -> Ints:
        """What the pods on each node ask for. Callers must not change it."""
        if resource not in self._requested:
            self._requested[resource] = np.array([node.requested.get(resource, 0) for node in self.nodes], np.int64)
        return self._requested[resource]

    def is_same_as(self, other: "NodeSet") -> bool:
        """Taking back a change to a cluster makes a new set of the nodes that it had."""
        return self is other or self.nodes == other.nodes

    def total_free(self) -> Amounts:
        return _sums(self.free, len(self.nodes))

    def total_allocatable(self) -> Amounts:
        """Of the nodes that exist."""
        return _sums(self.allocatable, self.existing)

    def followed_by(self, existing: Sequence[Node], spare: Sequence[Node]) -> "NodeSet":
        """The set of these nodes: this very one if none differs."""
        nodes = (*existing, *spare)
        change = _compare(self.nodes, nodes)
        if change.sources is None and not change.offsets:
            return self
        changed = [nodes[offset] for offset in change.offsets]
        allocatable, free = {}, {}
        for resource in sorted({PODS, *self.free}.union(*(node.allocatable for node in changed))):
            offered = change.carried(self.allocatable.get(resource), len(nodes), _ABSENT)
            offered[change.offsets] = [node.allocatable.get(resource, _ABSENT) for node in changed]
            if resource == PODS or offered.max(initial=_ABSENT) > _ABSENT:
                allocatable[resource] = offered
                free[resource] = change.carried(self.free.get(resource), len(nodes), 0)
                free[resource][change.offsets] = [_free(node, resource) for node in changed]

        pairs = list(zip(change.before, changed, strict=True))
        rearranged = change.sources is not None or any(_is_relabelled(old, new) for old, new in pairs)
        pools_grew = change.sources is not None and _by_name(spare) - _by_name(self.nodes[self.existing :])
        grew = bool(pools_grew) or any(_grew(old, new) for old, new in pairs)
        return NodeSet(nodes, len(existing), allocatable, free, rearranged, grew, {} if rearranged else self.domains)


NO_NODES = NodeSet()


class _Change(NamedTuple):
    offsets: list[int]
    """Those of the nodes that are new or differ."""
    before: list[Node | None]
    """What each of those was."""
    sources: Ints | None = None
    """Each node's earlier offset, or -1. None if every node is where it was."""

    def carried(self, column: Ints | None, size: int, fill: int) -> Ints:
        """A copy of a column of the last set, in the order of the new one. The changed rows are yet to be written."""
        if column is None or not len(column):
            return filled(size, fill)
        return column.copy() if self.sources is None else column[self.sources]


def _compare(old: Sequence[Node], new: Sequence[Node]) -> _Change:
    if len(old) == len(new):
        # A node that has not changed is mostly the same object, which spares comparing its fields.
        others = list(compress(range(len(new)), map(is_not, old, new)))
        if all(old[offset].name == new[offset].name for offset in others):
            offsets = [offset for offset in others if old[offset] != new[offset]]
            return _Change(offsets, [old[offset] for offset in offsets])
    by_name = {node.name: offset for offset, node in enumerate(old)}
    sources = [by_name.get(node.name, -1) for node in new]
    earlier = [old[source] if source >= 0 else None for source in sources]
    others = list(compress(range(len(new)), map(is_not, earlier, new)))
    offsets = [offset for offset in others if earlier[offset] != new[offset]]
    return _Change(offsets, [earlier[offset] for offset in offsets], np.array(sources, np.int64))


def _by_name(nodes: Sequence[Node]) -> Counter[str]:
    return Counter(node.name for node in nodes)


def _free(node: Node, resource: str) -> int:
    """A node that does not say how many pods it takes has no limit on them."""
    if resource == PODS:
        return min(node.allocatable.get(PODS, UNLIMITED) - node.requested.get(PODS, 0), UNLIMITED)
    if resource not in node.allocatable:
        return 0
    return node.allocatable[resource] - node.requested.get(resource, 0)


def _is_relabelled(old: Node | None, new: Node) -> bool:
    return old is None or old.labels != new.labels or old.taints != new.taints


def _grew(old: Node | None, new: Node) -> bool:
    if old is None or _is_relabelled(old, new) or not set(old.host_ports) <= set(new.host_ports):
        return True
    return any(_free(new, resource) > max(0, _free(old, resource)) for resource in (PODS, *new.allocatable))


def _sums(columns: dict[str, Ints], rows: int) -> Amounts:
    """Summed as Python integers, which cannot overflow. A resource that none of the rows has is left out."""
    sums = {resource: sum(np.maximum(column[:rows], 0).tolist()) for resource, column in columns.items()}
    return {resource: min(units, MAX_AMOUNT) for resource, units in sums.items() if units}
