"""The fleet's storage: whose data is where, and how many replicas' claims each cluster can satisfy."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from placement.engine.answers import Answers
from placement.engine.arrays import UNLIMITED, Cache, Mask, widened, zeros
from placement.engine.capacity.nodes import Nodes
from placement.engine.capacity.provisioning import Stock
from placement.model.demand import Demand
from placement.model.extensions import VolumeClaim
from placement.model.inventory import BoundClaim, Storage

UNKNOWN = "cluster(s) had storage that is not known"
UNREACHABLE = "cluster(s) had a claim bound to a volume that no suitable node can reach"

_ORDINAL = re.compile(r"(.+)-(0|[1-9][0-9]{0,9})").fullmatch
_Name = tuple[str, str, bool]
"""A namespace, the name of a claim or template, and whether it is a template."""


class _Site(NamedTuple):
    storage: Storage
    bound: dict[_Name, list[BoundClaim]]
    kept: set[_Name]


def _names(namespace: str, name: str) -> Iterator[_Name]:
    """The claim by its own name, and as one of a template's."""
    yield namespace, name, False
    if found := _ORDINAL(name):
        yield namespace, found[1], True


def _wanted(demand: Demand) -> list[_Name]:
    return [(demand.namespace, claim.name, claim.per_replica) for claim in demand.claims]


class Volumes:
    """Answers are shared by all claims of one shape. Only clusters that know a claim by name get their own."""

    def __init__(self, nodes: Nodes) -> None:
        self.version = 0
        """Rises when any cluster's storage or nodes change."""
        self.doubtful: Mask = np.zeros(0, np.bool_)
        """Clusters whose storage is not known, or could not be listed last time."""
        self._nodes = nodes
        self._versions = zeros(0)
        self._sites: dict[int, _Site] = {}
        self._known: dict[_Name, Counter[int]] = defaultdict(Counter)
        self._promises: dict[int, dict[Hashable, tuple[Demand, int]]] = defaultdict(dict)
        self._answers = Cache()

    def widen(self, size: int) -> None:
        self._versions, self.doubtful = widened(self._versions, size), widened(self.doubtful, size)
        self._answers.clear()

    def put(self, slot: int, storage: Storage | None, current: bool) -> None:
        """Replace a cluster's storage. Its promises must then be made again."""
        if old := self._sites.pop(slot, None):
            self._know(slot, [*old.bound, *old.kept], -1)
        if storage:
            site = self._sites[slot] = _Site(storage, {}, set())
            for claim in storage.bound_claims:
                for name in _names(claim.namespace, claim.name):
                    site.bound.setdefault(name, []).append(claim)
            for volume in storage.volumes:
                namespace, _, kept_for = volume.reserved_for.partition("/")
                site.kept.update(_names(namespace, kept_for) if kept_for else ())
            self._know(slot, [*site.bound, *site.kept], 1)
        for key in list(self._promises.get(slot, ())):
            self.withdraw(slot, key)
        self.doubtful[slot] = storage is None or not current
        self.version += 1
        self._versions[slot] += 1

    def promise(self, slot: int, key: Hashable, demand: Demand, replicas: int) -> None:
        self._promises[slot][key] = (demand, replicas)
        self._versions[slot] += 1
        self._know(slot, _wanted(demand), 1)

    def withdraw(self, slot: int, key: Hashable) -> None:
        if promise := self._promises.get(slot, {}).pop(key, None):
            self._versions[slot] += 1
            self._know(slot, _wanted(promise[0]), -1)

    def holding(self, demand: Demand) -> set[int]:
        """The clusters where any of its claims is bound."""
        known = [(slot, name) for name in _wanted(demand) for slot in self._known.get(name, ())]
        return {slot for slot, name in known if slot in self._sites and name in self._sites[slot].bound}

    def survey(self, demand: Demand, key: Hashable = None, targets: Iterable[int] = ()) -> Answers:
        """For each cluster, the reasons that rule it out, and as its number the replicas that it has volumes for."""
        claims = tuple(claim.replace(name="") for claim in demand.claims)
        shape, size = Demand("", demand.components, claims), len(self._versions)
        common = self._answers.get((demand.requirements.node_claim, claims), 4 * size, lambda: Answers(size))
        common.refresh(self._versions, lambda slot: self._judge(slot, shape, None))
        own = {*targets, *(slot for name in _wanted(demand) for slot in self._known.get(name, ()))}
        answers = common.copy()
        for slot in own:
            answers.put(slot, *self._judge(slot, demand, key))
        return answers

    def _know(self, slot: int, names: Iterable[_Name], change: int) -> None:
        for name in names:
            slots = self._known[name]
            slots[slot] += change
            if not slots[slot]:
                del slots[slot]
            if not slots:
                del self._known[name]

    def _judge(self, slot: int, demand: Demand, key: Hashable) -> tuple[list[str], int]:
        if slot not in self._sites:
            return [UNKNOWN], 0
        stock = Stock(self._sites[slot].storage, self._nodes, slot)
        faults = self._take(slot, stock.copy(), demand, 1, strict=False)
        if faults:
            return faults, 0
        shared = set(_wanted(demand))
        for other, (promised, replicas) in self._promises.get(slot, {}).items():
            if other != key:
                # Two workloads may mount one claim, which then takes one volume.
                names = _wanted(promised)
                apart = tuple(claim for claim, name in zip(promised.claims, names, strict=True) if name not in shared)
                self._take(slot, stock, Demand(promised.namespace, promised.components, apart), replicas)
                shared.update(names)
        low, high = 0, UNLIMITED
        while low < high:
            trial = 1 if not low else high if high == UNLIMITED else (low + high + 1) // 2
            low, high = (low, trial - 1) if self._take(slot, stock.copy(), demand, trial) else (trial, high)
        return [], low

    def _take(self, slot: int, stock: Stock, demand: Demand, replicas: int, strict: bool = True) -> list[str]:
        """Take volumes for this many replicas, and return every reason why not. Unless strict, capacity is ample."""
        bound, faults = self._sites[slot].bound, []
        stock.begin(demand.requirements.node_claim)
        unbound: list[tuple[VolumeClaim, int]] = []
        for claim, name in zip(demand.claims, _wanted(demand), strict=True):
            have = bound.get(name, [])
            if claim.per_replica:
                have = [each for each in have if int(each.name.rpartition("-")[2]) < replicas]
            if not all(stock.reach(each.node_affinity, narrow=not claim.per_replica) for each in have):
                faults.append(UNREACHABLE)
            unbound.append((claim, (replicas if claim.per_replica else 1) - len(have)))
        for claim, count in sorted(unbound, key=lambda pair: -pair[0].size_bytes):
            if count > 0:
                faults += stock.take(demand.namespace, claim, count, strict)
        return list(dict.fromkeys(faults))
