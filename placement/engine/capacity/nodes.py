"""How many more replicas fit on each cluster's nodes, with reservations packed in first."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Cache, Ints, filled, where, zeros
from placement.engine.capacity.admission import AdmittedPod, Replica
from placement.engine.capacity.exclusion import (
    HOSTNAME,
    beside,
    count_apart,
    domains_with_room,
    one_a_domain,
    one_a_node,
)
from placement.engine.capacity.loads import Load
from placement.engine.capacity.node_set import NodeSet
from placement.engine.capacity.node_table import NodeTable
from placement.engine.capacity.packing import Packing
from placement.engine.capacity.placings import PackedTogether, next_turn, offsets_of
from placement.engine.capacity.set_fit import places_to_be_safe
from placement.model.inventory import Node
from placement.model.ports import HostPort


class OwnPods(NamedTuple):
    """The replicas that a binding has on one cluster."""

    key: Hashable
    reserved: int
    """Those that its reservation stands for."""
    running: int
    nodes: Sequence[Node]
    """The node of each running pod, as far as those are known."""


class Nodes:
    """Counts are cached for each kind of replica, and worked out again only for the clusters that changed."""

    def __init__(self) -> None:
        self.table = NodeTable()
        self.packings: dict[int, Packing] = {}
        """One for each cluster that has nodes."""
        self._unsettled: set[int] = set()
        self._counts = Cache()

    def widen(self, size: int) -> None:
        self.table.widen(size)
        self._counts.clear()

    def put(self, slot: int, nodes: NodeSet) -> None:
        """Replace a cluster's nodes. If it had some and still has, its reservations stay."""
        self.table.put(slot, nodes)
        if not nodes.nodes:
            self.packings.pop(slot, None)
            self._unsettled.discard(slot)
        elif slot in self.packings:
            self.changing(slot).nodes_changed()
        else:
            self.packings[slot] = Packing(self.table, slot)

    def changing(self, slot: int) -> Packing:
        """The cluster's packing, for one who is about to change it."""
        self._unsettled.add(slot)
        return self.packings[slot]

    def add_to_all(self, slots: Sequence[int], key: Hashable, loads: Sequence[Load]) -> bool:
        """Pack one new reservation in several clusters at once, if room alone decides where. Says whether it did."""
        with_nodes = [slot for slot in slots if slot in self.packings]
        if not with_nodes:
            return True
        packings = [self.packings[slot] for slot in with_nodes]
        is_one_plain_load = len(loads) == 1 and not (loads[0].is_growth or loads[0].pod.is_exclusive)
        if not (is_one_plain_load and all(packing.is_calm for packing in packings)):
            return False
        [load] = loads
        offsets, counts, ends = self.table.pack(load.pod.request, load.pod.node_claim, with_nodes, load.pods)
        together = PackedTogether(next_turn(is_ordinary=True), load, with_nodes, offsets, counts, ends)
        is_whole = sum(counts.tolist()) == load.pods * len(with_nodes)
        for packing in packings:
            packing.add_packed(key, together, is_whole)
        return True

    def fit(self, replica: Replica, slots: Ints) -> Ints:
        """How many replicas of a binding that has none there fit in each cluster; no limit if it lists no nodes."""
        size, now = len(self.table.versions), self.table.versions
        counts, versions = self._counts.get(replica, 4 * size, lambda: (filled(size, UNLIMITED), zeros(size)))
        changed = slots[versions[slots] != now[slots]]
        if len(changed):
            counts[changed] = UNLIMITED
            with_nodes = changed[self.table.counts[changed] > 0]
            if len(with_nodes):
                counts[with_nodes] = self._count(replica, with_nodes)
            versions[changed] = now[changed]
        return counts[slots]

    def fit_beside(self, replica: Replica, slot: int, own: OwnPods) -> int:
        """How many more replicas fit in a cluster with nodes, given that they must keep away from the binding's own."""
        most = self.fit(replica, np.array([slot])).item()
        packing = self.packings[slot]
        for pod in replica.pods:
            if pod.is_exclusive:
                most = min(most, _more_beside(self.table, packing, slot, pod, own) // pod.per_replica)
        return most

    def _count(self, replica: Replica, slots: Ints) -> Ints:
        if self._unsettled:
            for slot in self._unsettled.intersection(slots.tolist()):
                self.packings[slot].settle()
                self._unsettled.remove(slot)
        if replica.is_set:
            return self._count_sets(replica, slots)
        return self._count_pods(replica.pods[0], slots)

    def _count_sets(self, replica: Replica, slots: Ints) -> Ints:
        """0 where one set would not be bound whole. Elsewhere an upper bound, since no cluster is given a second."""
        alone = np.array([self._count_pods(pod, slots) for pod in replica.pods])
        counts: Ints = (alone // [[pod.per_replica] for pod in replica.pods]).min(axis=0)
        needed = places_to_be_safe(tuple((pod, pod.per_replica) for pod in replica.pods))
        is_tight = (alone < np.array(needed, float)[:, None]).any(axis=0)
        for position in where(is_tight & (counts > 0)).tolist():
            if self.packings[slots.item(position)].misfit(replica):
                counts[position] = 0
        return counts

    def _count_pods(self, pod: AdmittedPod, slots: Ints) -> Ints:
        if len(pod.apart_by) > 1:
            packings = [self.packings[slot] for slot in slots.tolist()]
            return np.array([count_apart(each.nodes, pod.apart_by, each.places(pod)) for each in packings], np.int64)
        return np.minimum(self._count_all_at_once(pod, slots), UNLIMITED)

    def _count_all_at_once(self, pod: AdmittedPod, slots: Ints) -> Ints:
        if not pod.is_exclusive:
            return self.table.places_in_all(pod.request, pod.node_claim, slots)
        rows, firsts = self.table.runs(slots)
        places = self.table.places(pod.request, pod.node_claim, slots)
        if pod.host_ports:
            places = one_a_node(places, self.table.labels.unlisted[rows])
            runs = zip(slots.tolist(), firsts.tolist(), strict=True)
            places[[first + offset for slot, first in runs for offset in self.packings[slot].ports_in_use(pod)]] = 0
        if pod.apart_by:
            clusters = [self.table.sets[slot] for slot in slots.tolist()]
            return domains_with_room(clusters, pod.apart_by[0], places, firsts)
        return np.add.reduceat(places, firsts)


def needs_own_nodes(replica: Replica) -> int:
    """How many nodes a replica keeps the binding's other replicas off, at the least."""
    holders: Counter[HostPort] = Counter()
    for pod in replica.pods:
        holders.update(dict.fromkeys(pod.host_ports, pod.per_replica))
    return max([0, *holders.values(), *(pod.per_replica for pod in replica.pods if HOSTNAME in pod.apart_by)])


def _more_beside(table: NodeTable, packing: Packing, slot: int, pod: AdmittedPod, own: OwnPods) -> int:
    """How many more pods of one component fit, away from those that the binding runs and has reserved."""
    nodes = packing.nodes
    keys = (*pod.apart_by, HOSTNAME) if pod.host_ports else pod.apart_by
    occupied = beside(nodes, keys, others=own.nodes)

    # Reservations are packed without knowing where the running pods are. One that landed beside them needs a place.
    placings = packing.placings(own.key)
    placed = [offset for offset in offsets_of(pod, placings) if not occupied[offset]]
    rightly_placed = sum(
        int(each.counts[~occupied[each.offsets]].sum())
        for each in placings
        if each.load.pod is pod and not each.load.is_growth
    )
    homeless = own.reserved * pod.per_replica - rightly_placed
    occupied |= beside(nodes, keys, placed)
    places = np.where(occupied, 0, packing.places(pod))
    more = count_apart(nodes, pod.apart_by, places)

    untraced = own.running * pod.per_replica - len(own.nodes)
    if untraced > 0:
        # They may be on any node that is busy enough, and are certainly in some of the domains.
        if pod.apart_by:
            surely_free = np.where(packing.could_be_running(pod, pod.request, 1) > 0, 0, places)
            more = max(more - untraced, count_apart(nodes, pod.apart_by, surely_free))
        allowed = table.labels.admitting(pod.node_claim)[table.rows(slot)] & ~occupied
        domains = int(one_a_domain(nodes, keys, np.where(allowed, UNLIMITED, 0)).sum())
        more = min(more, domains - untraced)
    return max(0, more - homeless)
