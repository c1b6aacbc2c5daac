"""The snapshot that decisions read. Each cluster has a slot, which is its place in every column and mask."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import TypeVar

import numpy as np

from placement.engine.arrays import Cache, Ints, Mask, widened, zeros
from placement.engine.capacity.ledger import Capacity
from placement.engine.fleet.earmarks import Earmarks
from placement.engine.fleet.features import Feature, features
from placement.engine.fleet.groups import Groups, membership
from placement.engine.fleet.quota_ledger import QuotaLedger
from placement.engine.fleet.trials import Journal, Openings, Trial
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.demand import Demand
from placement.model.inventory import Inventory, Usage
from placement.model.meta import Key
from placement.model.quantity import Amounts, excess
from placement.model.quota_accounts import NO_HOLDING, Holding
from placement.model.targets import BindingState, Reservation, Target

T = TypeVar("T")


def stable_hash(text: str) -> int:
    """A hash that is the same in every process."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Fleet:
    """Clusters, their capacity, and the bindings' claims on both. Changes update it in place."""

    def __init__(self, clusters: Iterable[Cluster] = (), inventories: Mapping[str, Inventory] | None = None) -> None:
        clusters = list(clusters)
        self.size = 0
        """The length of every column and mask. A slot may be empty."""
        self.slots: dict[str, int] = {}
        self.clusters: dict[int, Cluster] = {}
        self.inventories: dict[int, Inventory] = {}
        self.names: list[str] = []
        self.hashes = zeros(0)
        self.revisions = zeros(0)
        """For each slot, the `revision` at which its cluster last changed."""
        self.revision = 0
        self.capacity = Capacity()
        self.groups = Groups()
        self._journal = Journal()
        self.quotas = QuotaLedger(self._journal)
        """The federated ones. Those of a member are part of its `capacity`."""
        self.earmarks = Earmarks(self._journal, self.slots)
        self.plugin_answers = Cache()
        """Outlives changes to clusters; whoever uses it checks `revisions`."""
        self._spare: list[int] = []
        self._features: dict[int, frozenset[Feature]] = {}
        self._index: dict[str, dict[Hashable, set[int]]] = defaultdict(dict)
        self._cache = Cache()
        self._widen(len(clusters))
        for cluster in clusters:
            self.put(cluster, inventories.get(cluster.name) if inventories else None)

    def get(self, name: str) -> Cluster | None:
        return self.clusters[self.slots[name]] if name in self.slots else None

    def put(self, cluster: Cluster, inventory: Inventory | None = None) -> None:
        """Add or update a cluster. With no inventory, the one in its status counts."""
        slot = self.slots.get(cluster.name)
        if slot is None:
            self._journal.on_undo(self._drop, cluster.name)
        else:
            self.restore_layout_on_undo([slot])
            self._journal.on_undo(self._set, self.clusters[slot], self.inventories[slot])
        has_more_room = self._set(cluster, inventory or cluster.status.extensions.inventory or Inventory())
        if has_more_room:
            self._journal.openings.roomier.add(self.slots[cluster.name])

    def remove(self, name: str) -> None:
        """Forget a cluster, and the reservations on it."""
        slot = self.slots[name]
        self.restore_layout_on_undo([slot])
        for key in reversed(self.capacity.entries(slot)):
            self._enter(slot, key, None)
        self._journal.on_undo(self._set, self.clusters[slot], self.inventories[slot])
        self._drop(name)

    def set_outdated(self, names: Iterable[str]) -> None:
        """Name the clusters that were measured too long ago. Their room counts again once they are not named."""
        slots = {self.slots[name] for name in names if name in self.slots}
        self._journal.openings.roomier.update(self.capacity.set_outdated(slots))

    def book(self, state: BindingState, before: Iterable[str] = ()) -> None:
        """Record a binding's targets, in place of those that it had on the clusters `before`."""
        key, demand, slots = state.key, Demand.of(state.binding), self.slots
        for name in before:
            if name not in state.targets and name in slots:
                self.reserve(slots[name], key, None)
        self.reserve_for(key, demand, state.targets, state.usage)
        self.regroup(key, state.binding)
        if key.namespace in self.quotas.accounts:
            self.quotas.hold(key, Holding.as_claimed(state))

    def reserve_for(
        self, key: Key, demand: Demand, targets: Mapping[str, Target], usage: Mapping[str, Usage] = {}
    ) -> None:
        """Set a binding's reservation on each of these targets. Those with one row and no pods go together."""
        slots = self.slots
        alike: dict[Hashable, tuple[Reservation | None, list[int]]] = {}
        for name, target in targets.items():
            if name in slots:
                likeness = name if name in usage else id(target)
                if likeness not in alike:
                    alike[likeness] = (target.reservation(demand, usage.get(name)), [])
                alike[likeness][1].append(slots[name])
        for reservation, its_slots in alike.values():
            self.reserve_on_all(its_slots, key, reservation)

    def unbook(self, key: Key) -> None:
        """Forget a deleted binding."""
        for slot in self.capacity.reserving(key):
            self.reserve(slot, key, None)
        self.regroup(key, None)
        self.quotas.hold(key, NO_HOLDING)

    def reserve(self, slot: int, key: Key, new: Reservation | None) -> None:
        """Set one binding's reservation on one cluster."""
        old = self._enter(slot, key, new)
        if old is not None and _gives_back_room(old, new):
            self._journal.openings.roomier.add(slot)

    def reserve_on_all(self, slots: Sequence[int], key: Key, new: Reservation | None) -> None:
        """Set the same reservation on several clusters."""
        if new and self.capacity.enter_on_all(slots, key, new):
            self._journal.on_undo(self.capacity.strike_out, slots, key)
            return
        for slot in slots:
            if self.capacity.reservation(slot, key) != new:
                self.reserve(slot, key, new)

    def regroup(self, key: Key, binding: Binding | None) -> None:
        """Record a binding's affinity groups and where it runs. None is for one that has none, or is gone."""
        new = membership(key, binding)
        old = self.groups.put(key, new)
        if old != new:
            self._journal.on_undo(self.groups.put, key, old)
            self._journal.openings.groups.update(old.groups, new.groups)

    def suppose(
        self,
        slot: int,
        key: Hashable,
        kept: Reservation | None,
        demand: Demand,
        gone: Amounts,
        nodes: Mapping[str, int],
    ) -> None:
        """In a trial: a binding reserves only `kept` here, and its pods that use `gone` have left `nodes`."""
        self._enter(slot, key, kept)
        self._enter(slot, ("gone", key), _departure(demand, gone, nodes) if gone else None)

    def suppose_ended(self, cluster: str, label: str, demand: Demand, gone: Amounts) -> None:
        """For a preview: from now on, pods that use `gone` have left the cluster, though its figures show them."""
        self._enter(self.slots[cluster], Key("(ended)", label), _departure(demand, gone, {}))

    def trial(self) -> Trial:
        """The one way to try something. What changes within the `with` is taken back, unless the trial is kept."""
        return Trial(self._journal)

    def restore_layout_on_undo(self, slots: Iterable[int]) -> None:
        """If the present trial is taken back, have these clusters' reservations lie on the very nodes that they do now.

        They do so anyway unless a cluster is packed anew, as after a change to it or a nomination on it.
        """
        if self._journal.undo_steps is not None:
            for slot in slots:
                self._journal.on_undo(self.capacity.return_to, self.capacity.layout(slot))

    @property
    def is_damaged(self) -> bool:
        """Whether a fault kept a trial from being taken back. Such a fleet must be built anew."""
        return self._journal.is_damaged

    def take_openings(self) -> Openings:
        """The one way to learn what has changed for waiting bindings, since the last call or the trial's start."""
        return self._journal.take_openings()

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache an answer that depends only on the key and on features. Callers must not change it."""
        return self._cache.get(key, self.size, compute)

    @property
    def by_name(self) -> Ints:
        """The slots that hold a cluster, in order of name."""
        return self.remember("by name", lambda: np.array([self.slots[n] for n in sorted(self.slots)], np.int64))

    def values(self, topic: str) -> Mapping[Hashable, set[int]]:
        """Each value that a topic has in the fleet, with the slots that have it."""
        return self._index.get(topic, {})

    def having(self, topic: str, values: Iterable[Hashable] | None = None) -> Mask:
        """The clusters that have any of these values, or with none given any value at all."""
        index, mask = self.values(topic), self.nobody()
        for value in index if values is None else values:
            if value in index:
                mask[self._slots_with(topic, value)] = True
        return mask

    def names_having(self, topic: str) -> set[str]:
        """The clusters that have any value of a topic."""
        return {self.names[slot] for slots in self.values(topic).values() for slot in slots}

    def named(self, names: Iterable[str]) -> Mask:
        mask = self.nobody()
        mask[[self.slots[name] for name in names if name in self.slots]] = True
        return mask

    def nobody(self) -> Mask:
        return np.zeros(self.size, np.bool_)

    def everybody(self) -> Mask:
        return np.ones(self.size, np.bool_)

    def _slots_with(self, topic: str, value: Hashable) -> Ints:
        return self.remember((topic, value), lambda: np.fromiter(self._index[topic][value], np.int64))

    def _enter(self, slot: int, key: Hashable, new: Reservation | None) -> Reservation | None:
        old = self.capacity.enter(slot, key, new)
        if old is not new:
            self._journal.on_undo(self.capacity.enter, slot, key, old)
        return old

    def _set(self, cluster: Cluster, inventory: Inventory) -> bool:
        """Says whether the cluster may have more room than before."""
        slot = self.slots.get(cluster.name)
        if slot is None:
            slot = self._new_slot(cluster.name)
        self.clusters[slot], self.inventories[slot] = cluster, inventory
        self._describe(slot, features(cluster))
        return self.capacity.measure(slot, cluster, inventory)

    def _new_slot(self, name: str) -> int:
        if not self._spare:
            self._widen(self.size + max(8, self.size // 4))
        slot = self.slots[name] = self._spare.pop()
        self.names[slot], self.hashes[slot] = name, stable_hash(name)
        self._cache.clear()
        return slot

    def _drop(self, name: str) -> None:
        slot = self.slots.pop(name)
        self.capacity.forget(slot)
        self._describe(slot, frozenset())
        del self.clusters[slot], self.inventories[slot]
        self._spare.append(slot)
        self._cache.clear()

    def _describe(self, slot: int, new: frozenset[Feature]) -> None:
        """Index the slot under these features. Remembered answers hold for as long as no feature changes."""
        self.revision += 1
        self.revisions[slot] = self.revision
        old = self._features.get(slot, frozenset())
        if new == old:
            return
        for topic, value in old - new:
            self._index[topic][value].remove(slot)
            if not self._index[topic][value]:
                del self._index[topic][value]
        for topic, value in new - old:
            self._index[topic].setdefault(value, set()).add(slot)
        self._features[slot] = new
        self._cache.clear()

    def _widen(self, size: int) -> None:
        self._spare += range(size - 1, self.size - 1, -1)
        self.names += [""] * (size - self.size)
        self.hashes, self.revisions = widened(self.hashes, size), widened(self.revisions, size)
        self.capacity.widen(size)
        self.size = size


def _gives_back_room(old: Reservation, new: Reservation | None) -> bool:
    """Another demand may suit other nodes, and so free those that the old one was packed on."""
    if new is None or new.demand != old.demand:
        return True
    return bool(excess(old.amounts, new.amounts)) or new.unbound > old.unbound


def _departure(demand: Demand, gone: Amounts, nodes: Mapping[str, int]) -> Reservation:
    """Pods that leave are entered as a reservation of negative amounts."""
    return Reservation(demand, {resource: -units for resource, units in gone.items()}, 0, nodes)
