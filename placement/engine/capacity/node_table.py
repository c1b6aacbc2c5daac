"""Every usable node of the fleet as a row, with a column of what is free for each resource that some node has."""

from collections import Counter

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, widened, zeros
from placement.engine.capacity.node_labels import NodeLabels
from placement.engine.capacity.node_set import NO_NODES, NodeSet
from placement.model.binding_parts import NodeClaim
from placement.model.quantity import Amounts


class NodeTable:
    """A cluster's nodes are one run of rows. A run that outgrows its place moves to the end."""

    def __init__(self) -> None:
        self.sets: dict[int, NodeSet] = {}
        """The nodes of each cluster that has any."""
        self.labels = NodeLabels()
        self.free: dict[str, Ints] = {}
        self.counts = zeros(0)
        """For each slot, its number of rows."""
        self.versions = zeros(0)
        """For each slot, a number that rises when anything on its nodes changes."""
        self._starts = zeros(0)
        self._spans: dict[int, int] = {}
        self._users: Counter[str] = Counter()
        self._rows_used = self._rows = 0

    def widen(self, size: int) -> None:
        self._starts, self.counts = widened(self._starts, size), widened(self.counts, size)
        self.versions = widened(self.versions, size)

    def rows(self, slot: int) -> slice:
        start = self._starts.item(slot)
        return slice(start, start + self.counts.item(slot))

    def put(self, slot: int, nodes: NodeSet) -> None:
        """Replace a cluster's nodes with the set that follows its last one. Nothing is taken from them any more."""
        old = self.sets.pop(slot, NO_NODES)
        for resource in old.free:
            self.free[resource][self.rows(slot)] = 0
        if len(nodes.nodes) > self._spans.get(slot, 0):
            self._allocate(slot, len(nodes.nodes))
        self.counts[slot] = len(nodes.nodes)
        if nodes.nodes:
            self.sets[slot] = nodes
            self._users.update(nodes.free.keys())
            self.free.update({resource: zeros(self._rows) for resource in nodes.free.keys() - self.free.keys()})
            if nodes.rearranged:
                self.labels.put(self._starts.item(slot), nodes.nodes)
        self._users -= Counter(old.free.keys())
        for resource in old.free.keys() - self._users.keys():
            del self.free[resource]
        self.reset(slot)

    def reset(self, slot: int) -> None:
        """Give back all that was taken from a cluster's nodes."""
        for resource, column in self.sets.get(slot, NO_NODES).free.items():
            self.free[resource][self.rows(slot)] = column
        self.versions[slot] += 1

    def take(self, slot: int, size: Amounts, offsets: Ints, counts: Ints) -> None:
        """Put so many pods of one size on each of these nodes. Negative counts give room back."""
        rows, offered = offsets + self._starts.item(slot), self.sets[slot].free
        for resource, units in size.items():
            if resource in offered:
                self.free[resource][rows] -= counts * units
        self.versions[slot] += 1

    def places(self, size: Amounts, claim: NodeClaim | None, rows: Ints | slice) -> Ints:
        """How many pods of this size each row has room for: none where the claim, if one is given, rules it out."""
        allowed = self.labels.everywhere if claim is None else self.labels.admitting(claim)
        counts = np.where(allowed[rows], UNLIMITED, 0)
        for resource, units in size.items():
            if resource not in self.free:
                return np.zeros_like(counts)
            free = self.free[resource][rows]
            np.minimum(counts, free if units == 1 else free // units, out=counts)
        return np.maximum(counts, 0, out=counts)

    def runs(self, slots: Ints) -> tuple[Ints, Ints]:
        """The rows of these clusters, one run after another, and the position at which each run starts."""
        lengths = self.counts[slots]
        firsts = lengths.cumsum() - lengths
        rows = np.repeat(self._starts[slots] - firsts, lengths)
        rows += np.arange(len(rows))
        return rows, firsts

    def _allocate(self, slot: int, count: int) -> None:
        has_grown_before = slot in self._spans
        span = count + count // 2 if has_grown_before else count
        self._starts[slot], self._spans[slot] = self._rows_used, span
        self._rows_used += span
        if self._rows_used > self._rows:
            self._rows = self._rows_used + self._rows_used // 4
            self.free = {resource: widened(column, self._rows) for resource, column in self.free.items()}
            self.labels.widen(self._rows)
