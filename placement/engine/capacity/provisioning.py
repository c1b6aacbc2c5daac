"""Finds volumes for claims in one cluster: an available one first, otherwise one that its class provisions."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from placement.engine.arrays import Mask
from placement.engine.capacity.node_table import NodeTable
from placement.model.binding_parts import NodeClaim
from placement.model.extensions import VolumeClaim
from placement.model.inventory import Storage, StorageClass, Volume
from placement.model.selectors import LabelSelector, NodeSelector


class Stock:
    """What a cluster's storage has left, as claims take from it."""

    def __init__(self, storage: Storage, nodes: NodeTable, slot: int) -> None:
        self._storage = storage
        self._classes = {each.name: each for each in storage.classes}
        # As in Kubernetes, a claim gets the volume that is kept for it, or else the smallest that will do.
        self._volumes = sorted(storage.volumes, key=lambda volume: (not volume.reserved_for, volume.size, volume.name))
        self._provisioned: dict[tuple[str, int], int] = {}
        """Bytes, by class and by the index of its topology segment."""
        self._labels = nodes.labels
        self._rows = nodes.rows(slot) if slot in nodes.sets else None
        self._suitable: Mask = np.zeros(0, np.bool_)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._volumes, twin._provisioned = list(self._volumes), dict(self._provisioned)
        return twin

    def begin(self, claims: Sequence[NodeClaim]) -> None:
        """Turn to a workload each of whose pods may run on the nodes that one of these claims allows."""
        if self._rows:
            self._suitable = np.logical_or.reduce([self._labels.admitting(claim)[self._rows] for claim in claims])

    def reach(self, topology: NodeSelector | LabelSelector | None, narrow: bool = False) -> bool:
        """Whether a suitable node lies in the topology. A pod has one node, so a volume that it takes narrows them."""
        if topology is None or not self._rows:
            return True
        within = self._suitable & self._labels.matching(topology)[self._rows]
        if narrow and within.any():
            self._suitable = within
        return bool(within.any())

    def take(self, namespace: str, claim: VolumeClaim, count: int, heed_capacity: bool) -> list[str]:
        """Take volumes for `count` such claims, and return the reasons why not."""
        if claim.size is None:
            return ["cluster(s) did not have an existing claim that the workload mounts"]
        name = self._storage.class_of(claim.storage_class_name)
        count -= self._take_available(namespace, claim, name or "", count)
        if not count:
            return []
        if name is None:
            return ["cluster(s) had no default storage class"]
        storage_class = self._classes.get(name)
        if name and storage_class is None:
            return [f"cluster(s) did not have the storage class {name}"]
        if storage_class is None or not storage_class.provisions:
            return [f"cluster(s) had no available volume of {claim.size} in class {name or '(none)'} to bind"]
        if not self.reach(storage_class.allowed_topologies, narrow=not claim.per_replica):
            return [f"cluster(s) could not provision class {name} where a suitable node is"]
        if heed_capacity and not self._provision(storage_class, claim.size_bytes, count):
            return [f"cluster(s) had insufficient capacity in storage class {name}"]
        return []

    def _take_available(self, namespace: str, claim: VolumeClaim, class_name: str, count: int) -> int:
        """Take up to `count` of the volumes that exist, and say how many that was."""
        taken = 0
        for volume in list(self._volumes):
            if taken == count:
                break
            serves = _serves(volume, namespace, claim, class_name)
            if serves and self.reach(volume.node_affinity, narrow=not claim.per_replica):
                self._volumes.remove(volume)
                taken += 1
        return taken

    def _provision(self, storage_class: StorageClass, size: int, count: int) -> bool:
        """Make `count` volumes out of the published capacity, and say whether it was enough."""
        if storage_class.capacities is None:
            return True
        for index, segment in enumerate(storage_class.capacities):
            largest = segment.capacity if segment.maximum_volume_size is None else segment.maximum_volume_size
            if size <= largest and self.reach(segment.node_topology):
                spent = self._provisioned.get((storage_class.name, index), 0)
                made = min(count, (segment.capacity - spent) // size) if size else count
                self._provisioned[storage_class.name, index] = spent + made * size
                count -= made
        return not count


def _serves(volume: Volume, namespace: str, claim: VolumeClaim, class_name: str) -> bool:
    kept_for = volume.reserved_for.rpartition("-")[0] if claim.per_replica else volume.reserved_for
    return (
        (not volume.reserved_for or kept_for == f"{namespace}/{claim.name}")
        and volume.storage_class_name == class_name
        and volume.size >= claim.size_bytes
        and volume.volume_mode == claim.volume_mode
        and set(claim.access_modes) <= set(volume.access_modes)
    )
