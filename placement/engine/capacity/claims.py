"""Which claims each cluster has, and which bindings have been promised more."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.engine.arrays import widened, zeros
from placement.model.demand import Demand
from placement.model.extensions import VolumeClaim
from placement.model.inventory import BoundClaim, Storage

_WITH_ORDINAL = re.compile(r"(.+)-(0|[1-9][0-9]{0,9})").fullmatch


class ClaimName(NamedTuple):
    """Names a claim or, as a template, all the claims `<name>-<ordinal>`."""

    namespace: str
    name: str
    is_template: bool


class Promise(NamedTuple):
    """A binding is to have this many replicas on a cluster. Those that run have their claims already."""

    demand: Demand
    replicas: int
    running: int


@dataclass(slots=True)
class Site:
    """One cluster's storage, with its claims by name."""

    storage: Storage
    bound: dict[ClaimName, list[BoundClaim]] = field(default_factory=dict)
    existing: dict[ClaimName, list[str]] = field(default_factory=dict)
    """The names of the claims that exist, bound or not."""
    kept: set[ClaimName] = field(default_factory=set)
    """Those for which an available volume is reserved."""

    @classmethod
    def of(cls, storage: Storage) -> "Site":
        site = cls(storage)
        for claim in storage.bound_claims:
            for name in _names(claim.namespace, claim.name):
                site.bound.setdefault(name, []).append(claim)
                site.existing.setdefault(name, []).append(claim.name)
        for waiting in storage.unbound_claims:
            for name in _names(waiting.namespace, waiting.name):
                site.existing.setdefault(name, []).append(waiting.name)
        for volume in storage.volumes:
            namespace, _, kept_for = volume.reserved_for.partition("/")
            if kept_for:
                site.kept.update(_names(namespace, kept_for))
        return site


class Claims:
    """Answers about storage are shared by all claims of one shape, except where a cluster knows a claim by name."""

    def __init__(self) -> None:
        self.sites: dict[int, Site] = {}
        """The clusters whose storage is known."""
        self.versions = zeros(0)
        """For each slot, a number that rises when an answer about its storage may change."""
        self._promises: dict[int, dict[Hashable, Promise]] = defaultdict(dict)
        self._known: dict[ClaimName, Counter[int]] = defaultdict(Counter)

    def widen(self, size: int) -> None:
        self.versions = widened(self.versions, size)

    def put(self, slot: int, storage: Storage | None) -> None:
        old = self.sites.pop(slot, None)
        if old:
            self._count_names(slot, [*old.existing, *old.kept], -1)
        if storage:
            site = self.sites[slot] = Site.of(storage)
            self._count_names(slot, [*site.existing, *site.kept], 1)
        self.versions[slot] += 1

    def promise(self, slot: int, key: Hashable, promise: Promise) -> None:
        self._promises[slot][key] = promise
        self._count_names(slot, claim_names(promise.demand), 1)
        self.versions[slot] += 1

    def withdraw(self, slot: int, key: Hashable) -> None:
        promise = self._promises[slot].pop(key, None)
        if promise:
            self._count_names(slot, claim_names(promise.demand), -1)
            self.versions[slot] += 1

    def promised_to_others(self, slot: int, key: Hashable, demand: Demand) -> Iterator[Promise]:
        """Two workloads may mount one claim. So each claim is given once, and none that the demand has itself."""
        seen, promises = set(claim_names(demand)), self._promises[slot]
        for other in sorted(promises.keys() - {key}, key=str):
            promised, replicas, running = promises[other]
            names = claim_names(promised)
            apart = tuple(claim for claim, name in zip(promised.claims, names, strict=True) if name not in seen)
            seen.update(names)
            yield Promise(Demand(promised.namespace, promised.components, apart), replicas, running)

    def knowing(self, demand: Demand) -> set[int]:
        """The clusters that have, keep a volume for, or have promised any of its claims."""
        return {slot for name in claim_names(demand) for slot in self._known.get(name, ())}

    def holding(self, demand: Demand) -> set[int]:
        """The clusters where any of its claims is bound."""
        names = claim_names(demand)
        return {
            slot
            for slot in self.knowing(demand) & self.sites.keys()
            if any(name in self.sites[slot].bound for name in names)
        }

    def _count_names(self, slot: int, names: Iterable[ClaimName], change: int) -> None:
        for name in names:
            slots = self._known[name]
            slots[slot] += change
            if not slots[slot]:
                del slots[slot]
            if not slots:
                del self._known[name]


def claim_names(demand: Demand) -> list[ClaimName]:
    return [ClaimName(demand.namespace, claim.name, claim.per_replica) for claim in demand.claims]


def nameless(demand: Demand) -> tuple[VolumeClaim, ...]:
    """The shapes of its claims."""
    return tuple(claim.replace(name="") for claim in demand.claims)


def ordinal(claim_name: str) -> int:
    """The replica that a template's claim belongs to."""
    return int(claim_name.rpartition("-")[2])


def _names(namespace: str, name: str) -> Iterator[ClaimName]:
    """The claim by its own name, and as one of a template's."""
    yield ClaimName(namespace, name, is_template=False)
    found = _WITH_ORDINAL(name)
    if found:
        yield ClaimName(namespace, found[1], is_template=True)
