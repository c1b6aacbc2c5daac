"""Every usable node of the fleet as a row, with a column of what is free for each resource that some node has."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import Cache, Ints, Mask, widened, zeros
from placement.engine.capacity import node_loops
from placement.engine.capacity.node_labels import NodeLabels
from placement.engine.capacity.node_loops import COUNT, EXACT_IN_FLOATS, EXISTING, START, USUAL_RESOURCES
from placement.engine.capacity.node_set import NO_NODES, NodeSet
from placement.model.binding_parts import NodeClaim
from placement.model.quantity import Amounts

_NOBODY_HAS = 0
"""The place in the matrix of a column of zeros, which stands for every resource that no node has."""


class NodeTable:
    """A cluster's nodes are one run of rows. A run that outgrows its place moves to the end."""

    def __init__(self) -> None:
        self.sets: dict[int, NodeSet] = {}
        """The nodes of each cluster that has any."""
        self.labels = NodeLabels()
        self.free: dict[str, Ints] = {}
        self.versions = zeros(0)
        """For each slot, a number that rises when anything on its nodes changes."""
        self._matrix = np.zeros((1, 0), np.int64)
        """The columns of `free` in one array, as the kernels take them."""
        self._place_in_matrix: dict[str, int] = {}
        self._sizes = Cache()
        self._runs = np.zeros((0, 3), np.int64)
        self._spans: dict[int, int] = {}
        self._users: Counter[str] = Counter()
        self._rows_used = self._rows = 0
        self._vast: set[int] = set()
        """The clusters with a node whose amounts are too large to divide in floating point."""

    @property
    def counts(self) -> Ints:
        """For each slot, its number of rows."""
        return self._runs[:, COUNT]

    def widen(self, size: int) -> None:
        self._runs = np.pad(self._runs, ((0, size - len(self._runs)), (0, 0)))
        self.versions = widened(self.versions, size)

    def rows(self, slot: int) -> slice:
        start = self._runs.item(slot, START)
        return slice(start, start + self._runs.item(slot, COUNT))

    def put(self, slot: int, nodes: NodeSet) -> None:
        """Replace a cluster's nodes with the set that follows its last one. Nothing is taken from them any more."""
        old = self.sets.pop(slot, NO_NODES)
        self._matrix[:, self.rows(slot)] = 0
        if len(nodes.nodes) > self._spans.get(slot, 0):
            self._allocate(slot, len(nodes.nodes))
        self._runs[slot, EXISTING], self._runs[slot, COUNT] = nodes.existing, len(nodes.nodes)
        self._vast.discard(slot)
        if nodes.nodes:
            self.sets[slot] = nodes
            self._users.update(nodes.free.keys())
            if any(column.max() > EXACT_IN_FLOATS for column in nodes.allocatable.values()):
                self._vast.add(slot)
            if nodes.rearranged:
                self.labels.put(self.rows(slot).start, nodes.nodes)
        self._users -= Counter(old.free.keys())
        if self._users.keys() != self.free.keys() or self._matrix.shape[1] != self._rows:
            self._lay_out_anew()
        self.reset(slot)

    def reset(self, slot: int) -> None:
        """Give back all that was taken from a cluster's nodes."""
        for resource, column in self.sets.get(slot, NO_NODES).free.items():
            self.free[resource][self.rows(slot)] = column
        self.versions[slot] += 1

    def take(self, slot: int, size: Amounts, offsets: Ints, counts: Ints) -> None:
        """Put so many pods of one size on each of these nodes. Negative counts give room back."""
        offered = self.sets[slot].free
        size = {resource: units for resource, units in size.items() if resource in offered}
        if size:
            node_loops.take(self._matrix, self._size(size), self._runs.item(slot, START), offsets, counts)
        self.versions[slot] += 1

    def pack(self, size: Amounts, claim: NodeClaim, slots: Sequence[int], pods: int) -> tuple[Ints, Ints, Ints]:
        """Put up to so many pods in each cluster. Gives the offsets, counts and ends of a `PackedTogether`."""
        return node_loops.pack(*self._for_pod(size, claim), self._runs, np.array(slots), pods, self.versions)

    def places(self, size: Amounts, claim: NodeClaim | None, slots: Ints | Sequence[int]) -> Ints:
        """How many pods of this size each node of these clusters has room for: none where a claim rules it out."""
        return node_loops.places_on_nodes(*self._for_pod(size, claim), self._runs, np.asarray(slots)).astype(np.int64)

    def places_in_all(self, size: Amounts, claim: NodeClaim, slots: Ints) -> Ints:
        """As `places`, summed for each cluster."""
        free, allowed, asked, in_floats = self._for_pod(size, claim)
        if in_floats and len(size) <= USUAL_RESOURCES:
            return node_loops.usual_places_in_clusters(free, allowed, asked, self._runs, slots)
        return node_loops.places_in_clusters(free, allowed, asked, in_floats, self._runs, slots)

    def runs(self, slots: Ints) -> tuple[Ints, Ints]:
        """The rows of these clusters, one run after another, and the position at which each run starts."""
        lengths = self._runs[slots, COUNT]
        firsts = lengths.cumsum() - lengths
        rows = np.repeat(self._runs[slots, START] - firsts, lengths)
        rows += np.arange(len(rows))
        return rows, firsts

    def _for_pod(self, size: Amounts, claim: NodeClaim | None) -> tuple[Ints, Mask, Ints, bool]:
        """The first arguments of the kernels that count."""
        allowed = self.labels.everywhere if claim is None else self.labels.admitting(claim)
        return self._matrix, allowed, self._size(size), not self._vast

    def _size(self, size: Amounts) -> Ints:
        asked = tuple(size.items())
        return self._sizes.get(
            asked, 0, lambda: np.array([(self._place_in_matrix.get(name, _NOBODY_HAS), units) for name, units in asked])
        )

    def _allocate(self, slot: int, count: int) -> None:
        has_grown_before = slot in self._spans
        span = count + count // 2 if has_grown_before else count
        self._runs[slot, START], self._spans[slot] = self._rows_used, span
        self._rows_used += span
        if self._rows_used > self._rows:
            self._rows = self._rows_used + self._rows_used // 4
            self.labels.widen(self._rows)

    def _lay_out_anew(self) -> None:
        """For more rows, or for a resource that has come or gone."""
        self._place_in_matrix = {resource: place for place, resource in enumerate(self._users, _NOBODY_HAS + 1)}
        self._matrix = np.zeros((len(self._users) + 1, self._rows), np.int64)
        self._sizes.clear()
        before, self.free = self.free, {name: self._matrix[place] for name, place in self._place_in_matrix.items()}
        for resource in before.keys() & self.free.keys():
            self.free[resource][: len(before[resource])] = before[resource]
