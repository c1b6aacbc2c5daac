"""What each cluster can still hold: its figures less the reservations on it."""

from collections.abc import Hashable

import numpy as np

from placement.engine.arrays import Mask, widened
from placement.engine.capacity.nodes import Nodes
from placement.engine.capacity.offers import Offer, offer_of
from placement.engine.capacity.quotas import Quotas
from placement.engine.capacity.room import Reserved, Room
from placement.engine.capacity.volumes import Volumes
from placement.model.cluster import Cluster
from placement.model.inventory import Inventory
from placement.model.meta import Key
from placement.model.quantity import Amounts, excess
from placement.model.targets import Reservation


class Capacity:
    """The ledger of reservations, and every kind of room that they count against."""

    def __init__(self) -> None:
        self._reserved = Reserved()
        self.summary = Room(self._reserved)
        """Free room by each cluster's resourceSummary."""
        self.total = Room(self._reserved)
        """Free room on its usable nodes and node pools; by the summary where it has neither."""
        self.nodes = Nodes()
        self.quotas = Quotas()
        self.volumes = Volumes(self.nodes)
        self.unlimited: Mask = np.zeros(0, np.bool_)
        """Declared clusters that give no figures."""
        self.unknown: Mask = np.zeros(0, np.bool_)
        """Joined clusters that were never measured, or too long ago."""
        self._offers: dict[int, Offer] = {}
        self._outdated: set[int] = set()
        self._ledger: dict[int, dict[Hashable, Reservation]] = {}

    def widen(self, size: int) -> None:
        for part in (self._reserved, self.summary, self.total, self.nodes, self.quotas, self.volumes):
            part.widen(size)
        self.unlimited, self.unknown = widened(self.unlimited, size), widened(self.unknown, size)

    def measure(self, slot: int, cluster: Cluster, inventory: Inventory) -> bool:
        """Take a cluster's figures, and say whether they may offer more than the last ones."""
        old, offer = self._offers.get(slot), offer_of(cluster, inventory)
        if offer == old:
            return False
        self._offers[slot] = offer
        ledger = self._ledger.setdefault(slot, {})
        self.unlimited[slot] = not (offer.measured or cluster.joined)
        self.unknown[slot] = offer.unmeasured or slot in self._outdated
        self.summary.put(slot, offer.summary)
        self.total.put(slot, offer.total)
        self.nodes.put(slot, offer.nodes)
        self.quotas.put(slot, offer.quotas)
        self.volumes.put(slot, offer.storage, offer.storage_current)
        for key, reservation in ledger.items():
            self._spread(slot, key, reservation)
        return old is None or offer.may_exceed(old)

    def forget(self, slot: int) -> None:
        for key in list(self._ledger[slot]):
            self.release(slot, key)
        self.summary.put(slot, {})
        self.total.put(slot, {})
        self.nodes.put(slot, ())
        self.quotas.put(slot, ())
        self.volumes.put(slot, None, current=False)
        self._outdated.discard(slot)
        del self._offers[slot]

    def set_outdated(self, slots: set[int]) -> set[int]:
        """Name the clusters that were measured too long ago. Returns those that no longer are."""
        changed, self._outdated = slots ^ self._outdated, slots
        for slot in changed:
            self.unknown[slot] = self._offers[slot].unmeasured or slot in slots
        return changed - slots

    def allocatable(self, slot: int) -> Amounts:
        return self._offers[slot].allocatable

    def reservation(self, slot: int, key: Hashable) -> Reservation | None:
        return self._ledger[slot].get(key)

    def holders(self, slot: int) -> list[Key]:
        return [key for key in self._ledger[slot] if isinstance(key, Key)]

    def reserving(self, key: Hashable) -> list[int]:
        return [slot for slot, ledger in self._ledger.items() if key in ledger]

    def reserve(self, slot: int, key: Hashable, new: Reservation | None) -> bool:
        """Book a binding's reservation in place of its last one there, and say whether that frees room."""
        old = self.enter(slot, key, new)
        return old is not None and (new is None or bool(excess(old.amounts, new.amounts)))

    def release(self, slot: int, key: Hashable) -> bool:
        return self.reserve(slot, key, None)

    def enter(self, slot: int, key: Hashable, new: Reservation | None) -> Reservation | None:
        """Set one entry of the ledger, and return what it replaces."""
        ledger = self._ledger[slot]
        old = ledger.get(key)
        if old is not None:
            if old == new:
                return old
            del ledger[key]
            self._reserved.add(slot, old.amounts, -1)
            self.nodes.unpack(slot, key)
            self.quotas.charge(slot, old.demand.namespace, old.amounts, -1)
            self.volumes.withdraw(slot, key)
        if new is not None:
            ledger[key] = new
            self._reserved.add(slot, new.amounts, 1)
            self._spread(slot, key, new)
        return old

    def overcommitted(self, slot: int, key: Hashable) -> bool:
        """Whether the reservation that is booked under this key does not all fit in the cluster."""
        reservation = self.reservation(slot, key)
        if reservation is None or self.unlimited[slot]:
            return False
        return any(self.total.free(resource, slot) < 0 for resource in reservation.amounts)

    def _spread(self, slot: int, key: Hashable, reservation: Reservation) -> None:
        demand = reservation.demand
        if slot in self.nodes.listed:
            self.nodes.pack(slot, key, demand.requirements, *reservation[1:])
        if slot in self.quotas.listed:
            self.quotas.charge(slot, demand.namespace, reservation.amounts, 1)
        if demand.claims and reservation.nodes is None:
            self.volumes.promise(slot, key, demand, reservation.replicas)
