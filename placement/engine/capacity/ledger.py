"""What each cluster can still hold: its figures less the reservations on it."""

from collections.abc import Hashable, Iterable, Sequence, Set
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Mask, widened, zeros
from placement.engine.capacity.admission import Replica
from placement.engine.capacity.claim_quotas import ClaimQuotas
from placement.engine.capacity.claims import Claims, Promise
from placement.engine.capacity.loads import (
    Load,
    leaving_loads,
    missing_pods,
    missing_replicas,
    reserved_loads,
    unbound_replicas,
)
from placement.engine.capacity.nodes import Nodes, OwnPods
from placement.engine.capacity.offers import NO_OFFER, Offer, offer_of
from placement.engine.capacity.packing import PackingLayout
from placement.engine.capacity.placings import Packed
from placement.engine.capacity.quotas import Quotas
from placement.engine.capacity.rules import Rules
from placement.engine.capacity.totals import FreeTotals, Reserved
from placement.engine.capacity.volumes import Volumes
from placement.model.cluster import Cluster
from placement.model.demand import Demand
from placement.model.inventory import Inventory, Usage
from placement.model.meta import Key
from placement.model.quantity import PODS, Amounts, excess, times, total
from placement.model.targets import Reservation


class _Replaced(Reservation):
    """A reservation that `enter` took out, with where it lay on the nodes. It equals the plain one."""

    packed: Packed | None = None
    """None in a changed copy, which is a new reservation."""


class Layout(NamedTuple):
    """One cluster's reservations at one moment. Their order decides how they are packed if it comes to have nodes."""

    slot: int
    ledger: dict[Hashable, Reservation]
    on_nodes: PackingLayout | None


class Capacity:
    """The ledger of reservations, and every kind of room that they count against."""

    def __init__(self) -> None:
        self._reserved = Reserved()
        self.summary = FreeTotals(self._reserved)
        """Free room by each cluster's resourceSummary."""
        self.total = FreeTotals(self._reserved)
        """Free room on its usable nodes and node pools; by the summary where it has neither."""
        self.rules = Rules()
        self.nodes = Nodes()
        self.quotas = Quotas()
        self.claims = Claims()
        self.volumes = Volumes(self.claims, self.nodes.table, self.rules)
        self.claim_quotas = ClaimQuotas(self.claims, self.quotas, self.rules)
        self.unlimited: Mask = np.zeros(0, np.bool_)
        """Declared clusters that give no figures."""
        self.unknown: Mask = np.zeros(0, np.bool_)
        """Joined clusters that were never measured, or too long ago."""
        self.unlisted_nodes = zeros(0)
        """How many nodes a cluster has, where that is all that is known of them. Elsewhere there is no limit."""
        self._offers: dict[int, Offer] = {}
        self._outdated: set[int] = set()
        self._detailed: set[int] = set()
        """The clusters that have nodes, quotas, or rules about size. On the others a reservation is only a sum."""
        self._ledger: dict[int, dict[Hashable, Reservation]] = {}

    def widen(self, size: int) -> None:
        totals = (self._reserved, self.summary, self.total)
        for part in (*totals, self.rules, self.nodes, self.quotas, self.claims, self.volumes):
            part.widen(size)
        self.unlimited, self.unknown = widened(self.unlimited, size), widened(self.unknown, size)
        self.unlisted_nodes = widened(self.unlisted_nodes, size)

    def measure(self, slot: int, cluster: Cluster, inventory: Inventory) -> bool:
        """Take a cluster's figures, and say whether they may offer more than the last ones."""
        old = self._offers.get(slot)
        offer = self._offers[slot] = offer_of(cluster, inventory, old or NO_OFFER)
        self._ledger.setdefault(slot, {})
        self.unlimited[slot] = cluster.is_declared and not offer.has_figures
        self.unknown[slot] = offer.awaits_figures or slot in self._outdated
        if offer == old:
            return False
        self._replace_offer(slot, old or NO_OFFER, offer)
        if old is None:
            self._note_storage(slot, offer)
        return old is None or offer.may_exceed(old)

    def forget(self, slot: int) -> None:
        """Empty a slot of its figures and its reservations."""
        for key in list(self._ledger[slot]):
            self.enter(slot, key, None)
        self._replace_offer(slot, self._offers.pop(slot), NO_OFFER)
        self._outdated.discard(slot)

    def set_outdated(self, slots: set[int]) -> set[int]:
        """Name the clusters that were measured too long ago. Returns those that no longer are."""
        changed, self._outdated = slots ^ self._outdated, slots
        for slot in changed:
            self.unknown[slot] = self._offers[slot].awaits_figures or slot in slots
        return changed - slots

    def allocatable(self, slot: int) -> Amounts:
        return self._offers[slot].allocatable

    def resources_with_columns(self) -> set[str]:
        """Those that some cluster offers or some reservation names. Any other takes no memory and no time."""
        columns = (self.summary.offered, self.total.offered, self._reserved)
        return set(self.nodes.table.free).union(*(each.by_resource for each in columns))

    def reservation(self, slot: int, key: Hashable) -> Reservation | None:
        return self._ledger[slot].get(key)

    def entries(self, slot: int) -> list[Hashable]:
        """The key of everything that is entered on a cluster, also of the pods that are supposed gone."""
        return list(self._ledger[slot])

    def holders(self, slot: int) -> list[Key]:
        """The bindings that have a reservation on a cluster."""
        return [key for key in self._ledger[slot] if isinstance(key, Key)]

    def reserving(self, key: Hashable) -> list[int]:
        """The clusters on which a binding has a reservation."""
        return [slot for slot, ledger in self._ledger.items() if key in ledger]

    def enter(self, slot: int, key: Hashable, new: Reservation | None) -> Reservation | None:
        """Set one entry of the ledger, and return what it replaces.

        To undo that, enter the very object that was returned: it goes back onto the nodes where it lay.
        """
        ledger = self._ledger[slot]
        old = ledger.get(key)
        if old == new:
            return old
        if old is not None:
            del ledger[key]
            old = self._withdraw(slot, key, old)
        if new is not None:
            ledger[key] = Reservation(*new) if isinstance(new, _Replaced) else new
            self._book(slot, key, new)
        return old

    def enter_on_all(self, slots: Sequence[int], key: Hashable, new: Reservation) -> bool:
        """Enter a reservation on several clusters at once, if it is new and the same on each. Says whether it was.

        Most first placements are such, and this is quicker than an `enter` for each cluster.
        """
        ledgers = [self._ledger[slot] for slot in slots]
        if new.demand.claims or any(key in ledger for ledger in ledgers):
            return False
        if self._detailed.isdisjoint(slots):
            self._reserved.add(slots, new.amounts, 1)
        elif not self._book_on_all(slots, key, new):
            return False
        for ledger in ledgers:
            ledger[key] = new
        return True

    def enter_stored(self, stored: Iterable[tuple[Sequence[int], Hashable, Reservation]]) -> None:
        """Fill an empty ledger, with each reservation on some clusters. No trial takes that back.

        Where a reservation is only a sum, equal amounts are added up in one go, which takes half off their booking.
        """
        alike: dict[int, tuple[Amounts, list[int]]] = {}
        for slots, key, reservation in stored:
            is_only_a_sum = self._detailed.isdisjoint(slots) and not reservation.demand.claims
            if is_only_a_sum:
                for slot in slots:
                    self._ledger[slot][key] = reservation
                alike.setdefault(id(reservation.amounts), (reservation.amounts, []))[1].extend(slots)
            elif not self.enter_on_all(slots, key, reservation):
                for slot in slots:
                    self.enter(slot, key, reservation)
        for amounts, all_slots in alike.values():
            self._reserved.add(all_slots, amounts, 1)

    def strike_out(self, slots: Sequence[int], key: Hashable) -> None:
        """Undo `enter_on_all`."""
        for slot in slots:
            self.enter(slot, key, None)

    def layout(self, slot: int) -> Layout:
        """Note the order of a cluster's reservations and the nodes that they lie on, for one later `return_to`."""
        packing = self.nodes.packings.get(slot)
        return Layout(slot, dict(self._ledger[slot]), packing.layout() if packing else None)

    def return_to(self, layout: Layout) -> None:
        """The cluster and its reservations must be the same again as when that was noted."""
        self._ledger[layout.slot] = layout.ledger
        if layout.on_nodes:
            self.nodes.changing(layout.slot).return_to(layout.on_nodes)

    def own_pods(self, slot: int, key: Hashable, held: int, usage: Usage | None) -> OwnPods:
        """How a binding's replicas on a cluster divide into reserved and running ones, and where the latter are."""
        reservation = self.reservation(slot, key)
        reserved = min(held, missing_replicas(reservation)) if reservation else 0
        names = usage.nodes if usage and held > reserved else {}
        listed = self._offers[slot].listed_nodes if names else ()
        nodes = [node for node in listed if node.name in names for _ in range(names[node.name])]
        return OwnPods(key, reserved, held - reserved, nodes)

    def counted_twice(self, slot: int, key: Hashable, usage: Usage) -> int:
        """How many of a binding's replicas its quotas count both as used, for an unbound pod, and as reserved."""
        reservation = self.reservation(slot, key)
        if reservation is None:
            return 0
        return max(0, unbound_replicas(reservation, usage.unbound) - unbound_replicas(reservation, reservation.unbound))

    def overcommitted(self, slot: int, key: Hashable, usage: Usage | None = None) -> bool:
        """Whether the member would not admit and schedule all of the reservation that is booked under this key.

        Pods do not grow where they stand. So if running ones are to grow, all are supposed gone and made anew. `usage`
        says which nodes they leave; without it, any that are busy enough.
        """
        reservation = self.reservation(slot, key)
        if reservation is None:
            return False
        demand = reservation.demand
        loads = reserved_loads(reservation, self.rules.replica(slot, demand))
        # New pods are packed without regard to the running ones, which matters where they must keep away from those.
        partly_runs = demand.is_set and missing_pods(reservation) < demand.request[PODS]
        details = [each.details for each in demand.components]
        must_keep_away = partly_runs and any(each.anti_affinity_topology_keys or each.apart_from for each in details)
        if not (must_keep_away or any(load.is_growth for load in loads)):
            return not self._fits(slot, key, reservation)

        wanted = times(demand.request, reservation.replicas)
        running = {**excess(wanted, reservation.amounts), **(usage.requested if usage else {})}
        gone = Reservation(demand, {name: -units for name, units in running.items()}, 0, usage.nodes if usage else {})
        anew = reservation._replace(amounts=wanted, away_from=())
        self.enter(slot, ("resized", key), gone)
        booked = self.enter(slot, key, anew)
        try:
            return not self._fits(slot, key, anew)
        finally:
            self.enter(slot, key, booked)
            self.enter(slot, ("resized", key), None)

    def refuses(self, slot: int, demand: Demand) -> bool:
        """Whether the member would admit no pod of this demand, however much room it had."""
        replica = self.rules.replica(slot, demand)
        quota_insists = any(clusters[slot] for clusters in self.quotas.unspecified(demand.namespace, replica).values())
        return bool(replica.rejection) or quota_insists

    def _fits(self, slot: int, key: Hashable, reservation: Reservation) -> bool:
        namespace, replica = reservation.demand.namespace, self.rules.replica(slot, reservation.demand)
        quota_is_exceeded = any(each.left[slot] < 0 for each in self.quotas.headroom(namespace, replica))
        if quota_is_exceeded or self.refuses(slot, reservation.demand):
            return False
        if slot in self.nodes.packings:
            return self.nodes.packings[slot].is_whole(key)
        resources = {*reservation.amounts, *replica.added}
        return bool(self.unlimited[slot]) or all(self.total.free(resource, slot) >= 0 for resource in resources)

    def _replace_offer(self, slot: int, old: Offer, new: Offer) -> None:
        """Hand each part its share of the figures, if that has changed."""
        # A reservation is withdrawn under the terms that it was booked under, and then booked under the new ones.
        gains_or_loses_nodes = bool(old.nodes.nodes) != bool(new.nodes.nodes)
        quotas_changed = old.quotas != new.quotas
        namespaces_changed = quotas_changed and _namespaces(old) != _namespaces(new)
        rebooked = self._ledger[slot] if old.rules != new.rules or gains_or_loses_nodes or namespaces_changed else {}
        withdrawn = {key: self._withdraw(slot, key, reservation) for key, reservation in rebooked.items()}

        self.summary.offered.put(slot, new.summary)
        self.total.offered.put(slot, new.total)
        self.unlisted_nodes[slot] = new.unlisted_nodes
        self.quotas.defaults_known[slot] = new.defaults_known
        if old.rules != new.rules:
            self.rules.put(slot, new.rules)
        if old.nodes is not new.nodes:
            self.nodes.put(slot, new.nodes)
        if quotas_changed:
            self.quotas.put(slot, new.quotas)
            self.claims.versions[slot] += 1
        storage_changed = old.storage != new.storage
        if storage_changed:
            self.claims.put(slot, new.storage)
        suitable_nodes_changed = old.rules != new.rules or (old.nodes is not new.nodes and new.nodes.rearranged)
        if storage_changed or suitable_nodes_changed or old.storage_current != new.storage_current:
            self._note_storage(slot, new)
        if new.nodes.nodes or new.quotas or new.rules.limit_ranges or new.rules.runtime_classes:
            self._detailed.add(slot)
        else:
            self._detailed.discard(slot)

        for key, reservation in withdrawn.items():
            self._book(slot, key, reservation)

    def _note_storage(self, slot: int, offer: Offer) -> None:
        self.volumes.changed(slot, doubtful=offer.storage is None or not offer.storage_current)

    def _book(self, slot: int, key: Hashable, reservation: Reservation) -> None:
        if reservation.demand.claims and not reservation.is_departure:
            running = reservation.replicas - missing_replicas(reservation)
            self.claims.promise(slot, key, Promise(reservation.demand, reservation.replicas, running))
        if slot not in self._detailed:
            self._reserved.add([slot], reservation.amounts, 1)
            return
        replica, loads = self._as_pods(slot, reservation)
        self._charge([slot], reservation, replica, loads, 1)
        if slot in self.nodes.packings:
            if reservation.away_from:
                loads = self._keeping_away(slot, loads, set(reservation.away_from))
            was = reservation.packed if isinstance(reservation, _Replaced) else None
            self.nodes.changing(slot).add(key, loads, reservation, was)

    def _book_on_all(self, slots: Sequence[int], key: Hashable, new: Reservation) -> bool:
        """As `_book` on each, where all the members would make the same plain pods of it. Says whether that is so."""
        replica = self.rules.replica_on_all(slots, new.demand)
        if replica is None or replica.is_set or new.nominated or not self._detailed.issuperset(slots):
            return False
        loads = reserved_loads(new, replica)
        if not self.nodes.add_to_all(slots, key, loads):
            return False
        self._charge(slots, new, replica, loads, 1)
        return True

    def _keeping_away(self, slot: int, loads: Sequence[Load], names: Set[str]) -> list[Load]:
        """A cordoned node counts too: its pod still occupies the zone."""
        nodes = tuple(node for node in self._offers[slot].listed_nodes if node.name in names)
        return [load._replace(away_from=nodes) for load in loads]

    def _withdraw(self, slot: int, key: Hashable, reservation: Reservation) -> Reservation:
        """Undo `_book`. The reservation is returned in the form that remembers its nodes."""
        if reservation.demand.claims:
            self.claims.withdraw(slot, key)
        if slot not in self._detailed:
            self._reserved.add([slot], reservation.amounts, -1)
            return reservation
        self._charge([slot], reservation, *self._as_pods(slot, reservation), -1)
        if slot not in self.nodes.packings:
            return reservation
        replaced = _Replaced(*reservation)
        replaced.packed = self.nodes.changing(slot).remove(key)
        return replaced

    def _charge(
        self, slots: Sequence[int], reservation: Reservation, replica: Replica, loads: Sequence[Load], sign: int
    ) -> None:
        """Add a reservation to the totals and the quotas at the members' size, or take it off."""
        namespace = reservation.demand.namespace
        direction = -sign if reservation.is_departure else sign
        if replica.added:
            self._reserved.add(slots, total(load.amounts for load in loads), direction)
        else:
            self._reserved.add(slots, reservation.amounts, sign)
        if not self.quotas.bound(namespace):
            return
        # A pod that waits for a node exists, so the quota's own figures include it.
        unbound = min(missing_pods(reservation), reservation.unbound)
        for load in reserved_loads(reservation, replica, leave_out=unbound) if unbound else loads:
            charge = load.quota_charge
            for slot in slots:
                if self.quotas.allowances(slot, namespace):
                    self.quotas.charge(slot, namespace, load.pod.traits, charge, direction)

    def _as_pods(self, slot: int, reservation: Reservation) -> tuple[Replica, Sequence[Load]]:
        """The replica that the member makes of it, and its loads."""
        replica = self.rules.replica(slot, reservation.demand)
        return replica, (leaving_loads if reservation.is_departure else reserved_loads)(reservation, replica)


def _namespaces(offer: Offer) -> set[str]:
    """Those that have a quota."""
    return {quota.namespace for quota in offer.quotas}
