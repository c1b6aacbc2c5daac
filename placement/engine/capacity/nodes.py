"""Every node of the fleet as a row: how many replicas fit on them, with reservations packed in first."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Cache, Ints, Mask, filled, first, where, widened, zeros
from placement.engine.capacity.node_labels import NodeLabels
from placement.model.binding import ReplicaRequirements
from placement.model.inventory import Node
from placement.model.quantity import PODS, Amounts, excess, times

SUMMARY_NODE = "(summary)"
"""Stands for the unlisted nodes of a cluster that has node pools."""


def pool_node_name(pool: str) -> str:
    return f"(pool) {pool}"


class _Taken(NamedTuple):
    """`counts` pods of one size on some of a cluster's nodes, by their offsets. Negative counts give room back."""

    size: Amounts
    offsets: Ints
    counts: Ints


class _Entry(NamedTuple):
    requirements: ReplicaRequirements
    amounts: Amounts
    replicas: int
    taken: list[_Taken]
    whole: bool


class Nodes:
    """A cluster's nodes are one run of rows. A run that outgrows its place moves to the end."""

    def __init__(self) -> None:
        self.listed: dict[int, Sequence[Node]] = {}
        self.labels = NodeLabels()
        self._start, self._count, self._versions = zeros(0), zeros(0), zeros(0)
        self._span: dict[int, int] = {}
        self._real: dict[int, int] = {}
        self._end = self._rows = 0
        self._free: dict[str, Ints] = {}
        self._entries: dict[int, dict[Hashable, _Entry]] = {}
        self._unpacked: dict[int, dict[Hashable, None]] = {}
        self._repack: set[int] = set()
        self._fits = Cache()

    def widen(self, size: int) -> None:
        self._start, self._count = widened(self._start, size), widened(self._count, size)
        self._versions = widened(self._versions, size)
        self._fits.clear()

    def rows(self, slot: int) -> slice:
        start = self._start.item(slot)
        return slice(start, start + self._count.item(slot))

    def put(self, slot: int, nodes: Sequence[Node]) -> None:
        """Replace a cluster's nodes. Its reservations must then be packed again."""
        if not nodes and slot not in self.listed:
            return
        if len(nodes) > self._span.get(slot, 0):
            self._allocate(slot, len(nodes) + (len(nodes) // 2 if slot in self._span else 0))
        self._count[slot] = len(nodes)
        self._versions[slot] += 1
        self._entries[slot], self._unpacked[slot] = {}, {}
        self._real[slot] = sum(not node.name.startswith(pool_node_name("")) for node in nodes)
        rows = self.rows(slot)
        for resource in {PODS, *self._free, *(resource for node in nodes for resource in node.allocatable)}:
            absent = UNLIMITED if resource == PODS else 0
            free = [node.allocatable.get(resource, absent) - node.requested.get(resource, 0) for node in nodes]
            self._column(resource)[rows] = np.clip(np.array(free, np.int64), -(2**62), absent or None)
        self.labels.put(rows.start, nodes, [node.name == SUMMARY_NODE for node in nodes])
        self.listed[slot] = nodes
        if not nodes:
            del self.listed[slot]

    def fit(self, requirements: ReplicaRequirements, slots: Ints) -> Ints:
        """How many replicas fit node by node in each of these clusters; no limit for one with no nodes listed."""
        while self._repack:
            self._pack_again(self._repack.pop())
        size = len(self._versions)
        counts, versions = self._fits.get(requirements, 4 * size, lambda: (filled(size, UNLIMITED), zeros(size)))
        changed = slots[versions[slots] != self._versions[slots]]
        if len(changed):
            versions[changed], counts[changed] = self._versions[changed], UNLIMITED
            changed = changed[self._count[changed] > 0]
        if len(changed):
            lengths = self._count[changed]
            firsts = lengths.cumsum() - lengths
            rows = np.repeat(self._start[changed] - firsts, lengths)
            rows += np.arange(len(rows))
            fits = self._fit(requirements.request, self.labels.admitting(requirements.node_claim), rows)
            counts[changed] = np.minimum(np.add.reduceat(fits, firsts), UNLIMITED)
        return counts[slots]

    def pack(
        self,
        slot: int,
        key: Hashable,
        requirements: ReplicaRequirements,
        amounts: Amounts,
        replicas: int,
        vacated: Mapping[str, int] | None = None,
    ) -> None:
        """Put a reservation on nodes as far as it fits or, with `vacated`, take pods off them."""
        admitted = self.labels.admitting(requirements.node_claim)
        if vacated is None:
            pods = _as_pods(requirements.request, amounts, replicas)
            taken = [self._take(slot, self._choose(slot, admitted, size, count)) for size, count in pods]
            whole = all(part.counts.sum() == count for part, (_, count) in zip(taken, pods, strict=True))
        else:
            taken, whole = [self._take(slot, self._vacate(slot, admitted, amounts, vacated))], True
            self._repack.add(slot)
        self._entries[slot][key] = _Entry(requirements, amounts, replicas, taken, whole)
        if not whole:
            self._unpacked[slot][key] = None

    def unpack(self, slot: int, key: Hashable) -> None:
        if slot in self.listed:
            self._unpacked[slot].pop(key, None)
            for part in self._entries[slot].pop(key).taken:
                self._take(slot, part._replace(counts=-part.counts))
            self._repack.add(slot)

    def _pack_again(self, slot: int) -> None:
        """Room came free, so try again with the reservations that did not fit, or that sit on room now gone."""
        if slot not in self.listed:
            return
        rows, entries = self.rows(slot), self._entries[slot]
        again = list(self._unpacked[slot])
        overfull = np.any([column[rows] < 0 for column in self._free.values()], axis=0)
        if overfull.any():
            again += [
                key
                for key, entry in entries.items()
                if entry.whole and any((overfull[part.offsets] & (part.counts > 0)).any() for part in entry.taken)
            ]
        for key in again:
            entry = entries[key]
            self.unpack(slot, key)
            self.pack(slot, key, entry.requirements, entry.amounts, entry.replicas)
        self._repack.discard(slot)

    def _fit(self, request: Amounts, admitted: Mask, rows: Ints | slice) -> Ints:
        counts = np.where(admitted[rows], UNLIMITED, 0)
        for resource, units in request.items():
            free = self._column(resource)[rows]
            np.minimum(counts, free if units == 1 else free // units, out=counts)
        return np.maximum(counts, 0, out=counts)

    def _choose(self, slot: int, admitted: Mask, size: Amounts, count: int) -> _Taken:
        """Like kube-scheduler, the roomiest nodes first. An autoscaler adds a node only when those are full."""
        fits, real = self._fit(size, admitted, self.rows(slot)), self._real[slot]
        offsets, counts = _level(fits[:real], count)
        if real < len(fits) and (left := count - int(counts.sum())):
            spare = _fill(fits[real:], left)
            offsets, counts = np.append(offsets, where(spare > 0) + real), np.append(counts, spare[spare > 0])
        return _Taken(size, offsets, counts)

    def _vacate(self, slot: int, admitted: Mask, amounts: Amounts, vacated: Mapping[str, int]) -> _Taken:
        nodes, pods = self.listed[slot], max(1, -amounts.get(PODS, 0))
        size = {resource: -units // pods for resource, units in amounts.items() if -units >= pods}
        if vacated:
            present = np.array([vacated.get(node.name, 0) for node in nodes], np.int64)
        else:  # Their nodes are not known, so take any that are busy enough to be running them.
            busy = [resource for resource in size if resource != PODS] or [PODS]
            held = [min(node.requested.get(each, 0) // size.get(each, 1) for each in busy) for node in nodes]
            held = [
                pods if node.name == SUMMARY_NODE else min(count, pods) for node, count in zip(nodes, held, strict=True)
            ]
            present = np.array(held, np.int64) * admitted[self.rows(slot)]
        counts = _fill(present, pods)
        return _Taken(size, where(counts > 0), -counts[counts > 0])

    def _take(self, slot: int, part: _Taken) -> _Taken:
        rows = part.offsets + self._start.item(slot)
        for resource, units in part.size.items():
            self._column(resource)[rows] -= part.counts * units
        self._versions[slot] += 1
        return part

    def _column(self, resource: str) -> Ints:
        if resource not in self._free:
            self._free[resource] = zeros(self._rows)
        return self._free[resource]

    def _allocate(self, slot: int, span: int) -> None:
        self._start[slot], self._span[slot] = self._end, span
        self._end += span
        if self._end > self._rows:
            self._rows = self._end + self._end // 4
            self._free = {resource: widened(column, self._rows) for resource, column in self._free.items()}
            self.labels.widen(self._rows)


def _as_pods(request: Amounts, amounts: Amounts, replicas: int) -> list[tuple[Amounts, int]]:
    """A reservation as sizes and counts: the missing replicas, then what each running one has yet to grow by."""
    missing = min(amounts.get(resource, 0) // units for resource, units in request.items())
    pods = [(request, missing)] if missing else []
    if rest := excess(amounts, times(request, missing)):
        running = max(1, replicas - missing)
        pods.append(({resource: -(-units // running) for resource, units in rest.items()}, running))
    return pods


def _fill(fits: Ints, count: int) -> Ints:
    """`count` pods, filling each node before the next."""
    return np.asarray(np.clip(count - (fits.cumsum() - fits), 0, fits))


def _level(fits: Ints, count: int) -> tuple[Ints, Ints]:
    """`count` pods, each on the node that then has the most room: the nodes used, and how many each takes."""
    if not len(fits):
        return fits, fits
    offsets = fits.argmax(0, keepdims=True) if count == 1 else first(count, -fits)
    room = fits[offsets].tolist()
    left, used = min(count, sum(room)), 1
    while used < len(room) and (step := (room[used - 1] - room[used]) * used) < left:
        left, used = left - step, used + 1
    share, extra = divmod(left, used)
    counts = [each - room[used - 1] + share + (index < extra) for index, each in enumerate(room[:used])]
    return offsets[:used], np.array(counts, np.int64)
