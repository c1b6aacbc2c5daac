"""Finds volumes for claims in one cluster: an available one first, otherwise one that its class provisions."""

import copy
from typing import Self

import numpy as np

from placement.engine.arrays import Mask
from placement.engine.capacity.nodes import Nodes
from placement.model.binding import NodeClaim
from placement.model.extensions import VolumeClaim
from placement.model.inventory import Storage, StorageClass, Volume
from placement.model.selectors import LabelSelector, NodeSelector


class Stock:
    """What a cluster's storage has left, as claims take from it."""

    def __init__(self, storage: Storage, nodes: Nodes, slot: int) -> None:
        self._classes = {each.name: each for each in storage.classes}
        self._default = next((each.name for each in storage.classes if each.default), None)
        self._volumes = sorted(storage.volumes, key=lambda volume: (not volume.reserved_for, volume.size, volume.name))
        self._spent: dict[tuple[str, int], int] = {}
        self._labels, self._rows = nodes.labels, nodes.rows(slot) if slot in nodes.listed else None
        self._suitable: Mask = np.zeros(0, np.bool_)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._volumes, twin._spent = list(self._volumes), dict(self._spent)
        return twin

    def begin(self, claim: NodeClaim) -> None:
        """Turn to a workload whose pods may run on these nodes."""
        if self._rows:
            self._suitable = self._labels.admitting(claim)[self._rows]

    def reach(self, topology: NodeSelector | LabelSelector | None, narrow: bool = False) -> bool:
        """Whether a suitable node lies in the topology. A pod has one node, so a volume that it takes narrows them."""
        if topology is None or not self._rows:
            return True
        within = self._suitable & self._labels.matching(topology)[self._rows]
        if narrow and within.any():
            self._suitable = within
        return bool(within.any())

    def take(self, namespace: str, claim: VolumeClaim, count: int, strict: bool) -> list[str]:
        """Take volumes for `count` such claims, and return the reasons why not."""
        if claim.size is None:
            return ["cluster(s) did not have an existing claim that the workload mounts"]
        name = self._default if claim.storage_class_name is None else claim.storage_class_name
        for volume in list(self._volumes):
            if (
                count
                and _serves(volume, namespace, claim, name or "")
                and self.reach(volume.node_affinity, not claim.per_replica)
            ):
                self._volumes.remove(volume)
                count -= 1
        if not count:
            return []
        if name is None:
            return ["cluster(s) had no default storage class"]
        kind = self._classes.get(name)
        if name and kind is None:
            return [f"cluster(s) did not have the storage class {name}"]
        if kind is None or not kind.provisions:
            return [f"cluster(s) had no available volume of {claim.size} in class {name or '(none)'} to bind"]
        if not self.reach(kind.allowed_topologies, not claim.per_replica):
            return [f"cluster(s) could not provision class {name} where a suitable node is"]
        if strict and not self._provision(kind, claim.size_bytes, count):
            return [f"cluster(s) had insufficient capacity in storage class {name}"]
        return []

    def _provision(self, kind: StorageClass, size: int, count: int) -> bool:
        if kind.capacities is None:
            return True
        for index, segment in enumerate(kind.capacities):
            largest = segment.capacity if segment.maximum_volume_size is None else segment.maximum_volume_size
            if size <= largest and self.reach(segment.node_topology):
                spent = self._spent.get((kind.name, index), 0)
                made = min(count, (segment.capacity - spent) // size) if size else count
                self._spent[kind.name, index] = spent + made * size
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
