"""The snapshot that decisions read. Each cluster has a slot, which is its place in every column and mask."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from typing import TypeVar

import numpy as np

from placement.engine.arrays import Cache, Ints, Mask, widened, zeros
from placement.engine.capacity.ledger import Capacity
from placement.engine.fleet.groups import Groups
from placement.model.cluster import COMPLETE_API_ENABLEMENTS, Cluster
from placement.model.demand import Demand
from placement.model.inventory import Inventory
from placement.model.meta import Key
from placement.model.quantity import Amounts
from placement.model.taints import Taint
from placement.model.targets import BindingState, Reservation

T = TypeVar("T")

Feature = tuple[str, Hashable]
"""A fact about a cluster that eligibility may depend on: a topic and a value, such as `("region", "eu-west-1")`."""


def stable_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def features(cluster: Cluster) -> frozenset[Feature]:
    found: list[Feature] = [(f"label {key}", value) for key, value in cluster.metadata.labels.items()]
    found += [("zone", zone) for zone in cluster.zones if zone]
    found += [("taint", taint.replace(time_added=None)) for taint in cluster.spec.taints]
    found += [("api", enablement) for enablement in cluster.status.api_enablements]
    if cluster.readiness_taint:
        found.append(("taint", Taint(key=cluster.readiness_taint, effect="NoSchedule")))
    discovery = cluster.condition(COMPLETE_API_ENABLEMENTS)
    optional: dict[str, Hashable] = {
        "provider": cluster.provider,
        "region": cluster.region,
        "maintenance": cluster.maintenance,
        "ready": cluster.ready,
        "unlocated": cluster.joined and cluster.status.resource_summary is None,
        "deleting": cluster.metadata.deletion_timestamp is not None,
        "unreadable": cluster.unreadable,
        "discovered": discovery is not None and discovery.status == "True",
    }
    return frozenset((*found, *((topic, value) for topic, value in optional.items() if value)))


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
        self.plugin_answers = Cache()
        """Outlives changes to clusters; whoever uses it checks `revisions`."""
        self._spare: list[int] = []
        self._supposed: dict[tuple[int, Hashable], Reservation | None] = {}
        self._features: dict[int, frozenset[Feature]] = {}
        self._index: dict[str, dict[Hashable, set[int]]] = defaultdict(dict)
        self._cache = Cache()
        self._widen(len(clusters))
        for cluster in clusters:
            self.put(cluster, (inventories or {}).get(cluster.name))

    def put(self, cluster: Cluster, inventory: Inventory | None = None) -> bool:
        """Add or update a cluster, and say whether it may have more room than before."""
        slot = self.slots.get(cluster.name)
        if slot is None:
            if not self._spare:
                self._widen(self.size + max(8, self.size // 4))
            slot = self.slots[cluster.name] = self._spare.pop()
            self.names[slot], self.hashes[slot] = cluster.name, stable_hash(cluster.name)
            self._cache.clear()
        self.clusters[slot] = cluster
        self._describe(slot, features(cluster))
        self.inventories[slot] = inventory or cluster.status.extensions.inventory or Inventory()
        return self.capacity.measure(slot, cluster, self.inventories[slot])

    def remove(self, name: str) -> None:
        slot = self.slots.pop(name)
        self.capacity.forget(slot)
        self._describe(slot, frozenset())
        del self.clusters[slot], self.inventories[slot]
        self._spare.append(slot)
        self._cache.clear()

    def get(self, name: str) -> Cluster | None:
        return self.clusters[self.slots[name]] if name in self.slots else None

    def book(self, state: BindingState, before: Iterable[str] = ()) -> set[int]:
        """Record a binding's targets in place of those on `before`. Returns the slots where that frees room."""
        key, demand, freed = state.key, Demand.of(state.binding), set()
        for name in before:
            if name not in state.targets and name in self.slots and self.capacity.release(self.slots[name], key):
                freed.add(self.slots[name])
        for name, target in state.targets.items():
            if name in self.slots and self.capacity.reserve(self.slots[name], key, target.reservation(demand)):
                freed.add(self.slots[name])
        self.groups.put(key, state.binding.spec.workload_affinity_groups, state.binding.spec.clusters)
        return freed

    def unbook(self, key: Key) -> set[int]:
        """Forget a deleted binding. Returns the slots where that frees room."""
        self.groups.put(key, None, ())
        return {slot for slot in self.capacity.reserving(key) if self.capacity.release(slot, key)}

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever is supposed within is taken back at the end."""
        outer, self._supposed = self._supposed, {}
        try:
            yield
        finally:
            for (slot, key), original in reversed(self._supposed.items()):
                self.capacity.enter(slot, key, original)
            self._supposed = outer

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
        negative = {resource: -units for resource, units in gone.items()}
        entries = {key: kept, ("gone", key): Reservation(demand, negative, 0, nodes) if gone else None}
        for name, entry in entries.items():
            self._supposed.setdefault((slot, name), self.capacity.enter(slot, name, entry))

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
                mask[self.remember((topic, value), lambda: np.fromiter(index[value], np.int64))] = True  # noqa: B023
        return mask

    def named(self, names: Iterable[str]) -> Mask:
        mask = self.nobody()
        mask[[self.slots[name] for name in names if name in self.slots]] = True
        return mask

    def nobody(self) -> Mask:
        return np.zeros(self.size, np.bool_)

    def everybody(self) -> Mask:
        return np.ones(self.size, np.bool_)

    def _describe(self, slot: int, new: frozenset[Feature]) -> None:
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
