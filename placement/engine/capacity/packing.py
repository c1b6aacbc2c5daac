"""Puts one cluster's reservations on its nodes, as kube-scheduler will put their pods.

A reservation is packed once, and then stays where it is: those are its *firm* placings. What did not fit is tried
again whenever room is counted, in order of arrival. Those *loose* placings are lifted before any change, so they follow
from the firm ones alone. Putting the same firm placings back therefore gives the same answers as before.

A preemptor's nomination goes ahead of the others, and holds on to the room that its victims have left so far.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.engine.capacity import node_loops
from placement.engine.capacity.admission import AdmittedPod, Replica
from placement.engine.capacity.exclusion import PortHolders, beside, one_a_domain, one_a_node
from placement.engine.capacity.loads import Load
from placement.engine.capacity.node_set import SUMMARY_NODE
from placement.engine.capacity.node_table import NodeTable
from placement.engine.capacity.placings import Packed, PackedTogether, Placing, Turn, next_turn, offsets_of
from placement.engine.capacity.set_fit import Misfit, Part, Site, arrangement, misfit
from placement.engine.capacity.vacating import Vacated, busy_enough_for, pods_leaving, set_leaving
from placement.model.quantity import PODS, Amounts
from placement.model.targets import Reservation


class PackingLayout(NamedTuple):
    """Where each of a cluster's reservations lay at one moment."""

    entries: Mapping[Hashable, Packed | PackedTogether]
    era: object


class Packing:
    """The reservations on one cluster that has nodes."""

    def __init__(self, table: NodeTable, slot: int) -> None:
        self._table, self._slot = table, slot
        self.nodes = table.sets[slot]
        self._entries: dict[Hashable, Packed | PackedTogether] = {}
        self._departures = 0
        """How many entries suppose pods gone. Nothing firm is packed meanwhile, since that room is only borrowed."""
        self._vacated = Vacated(self.nodes)
        self._incomplete: set[Hashable] = set()
        self._loose: dict[Hashable, list[Placing]] | None = {}
        """None when they have been lifted, and are yet to be worked out again."""
        self._restored: set[Hashable] = set()
        self._outdated = False
        self._era = object()
        """Replaced whenever a reservation may have changed nodes."""
        self._observed_ports: PortHolders | None = None
        self._reserved_ports, self._vacated_ports = PortHolders(), PortHolders()

    def nodes_changed(self) -> None:
        """Everything is packed again, but not before it is needed: figures arrive more often than decisions."""
        self.nodes = self._table.sets[self._slot]
        self._outdated, self._observed_ports = True, None

    def add(self, key: Hashable, loads: Sequence[Load], reservation: Reservation, was: Packed | None) -> None:
        """Pack a reservation. With `was`, which `remove` returned, it goes back to where it lay."""
        if self._outdated:
            self._pack_anew()
        if was is not None and was.nodes.is_same_as(self.nodes) and was.loads == loads:
            self._put_back(key, was)
            self._restored.add(key)
            return
        turn = next_turn(is_ordinary=not reservation.nominated) if was is None else was.turn
        if was is not None:  # It comes back with other loads or to other nodes, so it may not lie where it did.
            self._era = object()
        self._pack(key, turn, loads, reservation.nodes)
        if reservation.nominated and key in self._incomplete and not self._departures:
            self._outdated = True  # Others may lie on the room that is meant for it.

    @property
    def is_calm(self) -> bool:
        """Whether the table shows every reservation whole, on room that is really there."""
        return not (self._outdated or self._restored or self._incomplete or self._departures)

    def add_packed(self, key: Hashable, together: PackedTogether, is_whole: bool) -> None:
        """For a calm packing: add a new reservation that the table has put on its nodes, whole or as far as it fits."""
        if is_whole:
            self._entries[key] = together
        else:
            self._record(key, together.on(self._slot, self.nodes))

    def remove(self, key: Hashable) -> Packed:
        if self._outdated:
            self._pack_anew()
        self._lift_loose()
        entry = self._entry(key)
        del self._entries[key]
        self._incomplete.discard(key)
        self._restored.discard(key)
        if entry.leaves is not None:
            self._departures -= 1
            self._vacated.add(entry.firm, -1)
        for placing in entry.firm:
            self._apply(placing, -1)
        return entry

    def settle(self) -> None:
        """Make the node table show every reservation, as far as it fits."""
        if self._restored:
            # If the room was given to another in the meantime, the old placings no longer hold.
            self._outdated = self._outdated or any(self._overflows(self._entry(key)) for key in self._restored)
            self._restored.clear()
        if self._outdated:
            self._pack_anew()
        if self._loose is None:
            self._place_loose()

    def layout(self) -> PackingLayout:
        """Note where each reservation lies, for `return_to`."""
        self.settle()
        return PackingLayout(dict(self._entries), self._era)

    def return_to(self, layout: PackingLayout) -> None:
        """Put each reservation where it lay. They, and the nodes, must be the same again as when that was noted."""
        if self._era is layout.era and not self._outdated:
            return
        self._clear()
        for key, entry in layout.entries.items():
            self._put_back(key, self._own_part(entry))
        self._era = layout.era

    def _put_back(self, key: Hashable, was: Packed) -> None:
        self._lift_loose()
        for placing in was.firm:
            self._apply(placing, 1)
        if was.leaves is not None:
            self._vacated.add(was.firm, 1)
        self._record(key, was)

    def _place_loose(self) -> None:
        self._loose = {}
        full: set[AdmittedPod] = set()
        for key in sorted(self._incomplete, key=lambda key: self._entries[key].turn):
            entry = self._entry(key)
            rest = [(load, count) for load, count in entry.rest if load.is_growth or load.pod not in full]
            placings, left = self._place(rest, entry.firm)
            full.update(load.pod for load, _ in left if not (load.is_growth or load.pod.apart_by))
            if placings:
                self._loose[key] = placings
            if left and not entry.turn.is_ordinary:
                self._loose["held for", key] = [each for load, count in left for each in self._hold(load, count)]

    def _hold(self, load: Load, count: int) -> list[Placing]:
        """For pods that do not fit yet, take what is free of their size on the nodes nearest to holding them."""
        rows, size, offered = self._table.rows(self._slot), load.size, self.nodes.allocatable
        if not size.keys() <= offered.keys():
            return []
        free = {name: np.clip(self._table.free[name][rows], 0, units) for name, units in size.items()}
        could_ever = self._allowed(load.pod).copy()
        for name in size.keys() - {PODS}:
            could_ever &= offered[name] >= size[name]
        nearness = np.min([free[name] / units for name, units in size.items()], axis=0)
        candidates = where(could_ever & (nearness > 0))
        held = []
        for offset in candidates[np.argsort(-nearness[candidates], kind="stable")[:count]].tolist():
            share = {name: column.item(offset) for name, column in free.items()}
            held.append(Placing(load._replace(is_growth=True), share, np.array([offset]), np.array([1])))
            self._apply(held[-1], 1)
        return held

    def placings(self, key: Hashable) -> list[Placing]:
        self.settle()
        firm = self._entry(key).firm if key in self._entries else ()
        return [*firm, *(self._loose or {}).get(key, ())]

    def is_whole(self, key: Hashable) -> bool:
        """Whether all of the reservation has found a place."""
        placed = sum(int(placing.counts.sum()) for placing in self.placings(key))
        return placed == sum(load.pods for load in self._entry(key).loads)

    def places(self, pod: AdmittedPod) -> Ints:
        """How many more such pods each node has room and ports for."""
        places = self._table.places(pod.request, pod.node_claim, [self._slot])
        if pod.host_ports:
            places = one_a_node(places, self._table.labels.unlisted[self._table.rows(self._slot)])
            places[self.ports_in_use(pod)] = 0
        return places

    def ports_in_use(self, pod: AdmittedPod) -> list[int]:
        """The offsets of the nodes where one of the pod's host ports is taken."""
        if self._observed_ports is None:
            self._observed_ports = PortHolders.observed(self.nodes.nodes)
        taken: set[int] = set()
        for port in pod.host_ports:
            taken |= self._observed_ports.conflicts(port) - self._vacated_ports.conflicts(port)
            taken |= self._reserved_ports.conflicts(port)
        return [offset for offset in taken if self.nodes.nodes[offset].name != SUMMARY_NODE]

    def site(self) -> Site:
        rows = self._table.rows(self._slot)
        free = {resource: self._table.free[resource][rows] for resource in self.nodes.free}
        return Site(self.nodes, free, self._table.labels.unlisted[rows])

    def misfit(self, replica: Replica) -> Misfit | None:
        """What keeps one more set of components off the nodes, if anything does."""
        return misfit(self.site(), [Part(pod, pod.per_replica, self.places(pod)) for pod in replica.pods])

    def _place(
        self, wanted: Sequence[tuple[Load, int]], own: Sequence[Placing] = ()
    ) -> tuple[list[Placing], list[tuple[Load, int]]]:
        """Take room for so many pods of each load, beside those in `own`. Returns the placings, and what is left."""
        placings, left = [], []
        arranged = self._arrange(wanted) if len(wanted) > 1 else {}
        for load, count in wanted:
            size = load.size if load.is_growth else load.pod.request
            if load.pod in arranged and not load.is_growth:
                offsets = where(arranged[load.pod] > 0)
                counts = arranged[load.pod][offsets]
            else:
                offsets, counts = _chosen(self._places_for(load, size, own), self.nodes.existing, count)
            placed = sum(counts.tolist())  # For so few numbers, this is quicker than NumPy's sum.
            if placed:
                placings.append(Placing(load, size, offsets, counts))
                self._apply(placings[-1], 1)
            if placed < count:
                left.append((load, count - placed))
        return placings, left

    def _arrange(self, wanted: Sequence[tuple[Load, int]]) -> dict[AdmittedPod, Ints]:
        """If there are new pods of several components, how many of each go on each node. They precede any growth."""
        new = [(load.pod, count) for load, count in wanted if not load.is_growth]
        if len(new) < 2:
            return {}
        return arrangement(self.site(), [Part(pod, count, self.places(pod)) for pod, count in new])

    def could_be_running(self, pod: AdmittedPod, size: Amounts, most: int) -> Ints:
        """For pods whose nodes are not known: how many of them, up to `most`, each node is busy enough to hold."""
        return np.where(self._allowed(pod), busy_enough_for(self.nodes, size, most), 0)

    def _allowed(self, pod: AdmittedPod) -> Mask:
        return self._table.labels.admitting(pod.node_claim)[self._table.rows(self._slot)]

    def _places_for(self, load: Load, size: Amounts, own: Sequence[Placing]) -> Ints:
        pod = load.pod
        if load.is_growth:
            return self._table.places(size, pod.node_claim, [self._slot])
        places = self.places(pod)
        if not pod.apart_by:
            return places
        places[beside(self.nodes, pod.apart_by, offsets_of(pod, own), load.away_from)] = 0
        return one_a_domain(self.nodes, pod.apart_by, places)

    def _pack(self, key: Hashable, turn: Turn, loads: Sequence[Load], leaves: Mapping[str, int] | None) -> None:
        firm: list[Placing] = []
        rest = [(load, load.pods) for load in loads]
        if leaves is not None:
            firm, rest = self._vacate(loads, leaves), []
        elif not self._departures:
            if turn.is_ordinary:
                self.settle()  # Those that have waited come first.
            else:
                self._lift_loose()
            firm, rest = self._place(rest)
            if rest and loads[0].pod.component:
                # Part of a set must not stay where it may be in the way of the rest, once there is room for all.
                for placing in firm:
                    self._apply(placing, -1)
                firm, rest = [], [(load, load.pods) for load in loads]
                self._lift_loose()
        # Less room cannot help what did not fit before, so an empty set of loose placings mostly stays right.
        if self._loose or self._departures or leaves is not None:
            self._lift_loose()
        self._record(key, Packed(turn, loads, leaves, self.nodes, tuple(firm), tuple(rest)))

    def _entry(self, key: Hashable) -> Packed:
        return self._own_part(self._entries[key])

    def _own_part(self, entry: Packed | PackedTogether) -> Packed:
        return entry.on(self._slot, self.nodes) if isinstance(entry, PackedTogether) else entry

    def _record(self, key: Hashable, entry: Packed) -> None:
        self._entries[key] = entry
        if entry.rest:
            self._incomplete.add(key)
        if entry.leaves is not None:
            self._departures += 1

    def _vacate(self, loads: Sequence[Load], leaves: Mapping[str, int]) -> list[Placing]:
        allowed = [self._allowed(load.pod) for load in loads]
        if len(loads) == 1:
            placings = pods_leaving(self.nodes, loads[0], allowed[0], leaves, self._vacated)
        else:
            placings = set_leaving(self.site(), loads, allowed, leaves)
        for placing in placings:
            self._apply(placing, 1)
        self._vacated.add(placings, 1)
        return placings

    def _apply(self, placing: Placing, sign: int) -> None:
        load, size, offsets, counts = placing
        self._table.take(self._slot, size, offsets, counts if sign > 0 else -counts)
        if load.pod.host_ports and not load.is_growth:
            self._reserved_ports.add(offsets[counts > 0].tolist(), load.pod.host_ports, sign)
            self._vacated_ports.add(offsets[counts < 0].tolist(), load.pod.host_ports, sign)

    def _lift_loose(self) -> None:
        for placings in (self._loose or {}).values():
            for placing in placings:
                self._apply(placing, -1)
        self._loose = None
        self._table.versions[self._slot] += 1

    def _clear(self) -> None:
        self._table.reset(self._slot)
        self._entries, self._era = {}, object()
        self._outdated, self._departures, self._loose = False, 0, {}
        self._incomplete, self._restored, self._vacated = set(), set(), Vacated(self.nodes)
        self._reserved_ports, self._vacated_ports = PortHolders(), PortHolders()

    def _pack_anew(self) -> None:
        """Pack everything again in order of arrival, because what it lies on has changed."""
        entries = self._entries
        self._clear()
        for key, entry in sorted(entries.items(), key=lambda item: item[1].turn):
            if isinstance(entry, PackedTogether):
                self._pack(key, entry.turn, (entry.load,), None)
            else:
                self._pack(key, entry.turn, entry.loads, entry.leaves)

    def _overflows(self, entry: Packed) -> bool:
        rows, offered = self._table.rows(self._slot), self.nodes.free
        return entry.leaves is None and any(
            (self._table.free[resource][rows][placing.offsets] < 0).any()
            for placing in entry.firm
            for resource in placing.size
            if resource in offered
        )


def _chosen(places: Ints, existing: int, count: int) -> tuple[Ints, Ints]:
    """The nodes that so many pods go to, and how many each takes."""
    taken = places.astype(np.int32)
    node_loops.choose(taken, existing, count)
    offsets = where(taken > 0)
    return offsets, taken[offsets].astype(np.int64)
