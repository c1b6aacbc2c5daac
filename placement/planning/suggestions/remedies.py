"""A remedy, and the case that it is proposed for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from placement.caching import cached_property
from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet
from placement.engine.reach import open_names
from placement.model.base import Document
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.placement import ClusterAffinity
from placement.model.reports import SuggestedChange
from placement.planning.situation import Situation

MOST_OF_A_KIND = 3
"""How many clusters, values or taints are tried for one kind of remedy."""


class Severity(IntEnum):
    """How far a remedy departs from what the binding's author wrote. The mildest are suggested first."""

    CORRECTION = auto()
    """It mends a name or a value that matches nothing."""
    RESTORATION = auto()
    """It puts a cluster back into service."""
    ROOM = auto()
    WIDER_CHOICE = auto()
    LOOSER_RULE = auto()
    INSTALLATION = auto()
    SMALLER_WORKLOAD = auto()


Make = Callable[[Document, int], SuggestedChange]
"""Makes a change at a size, to a copy of the binding's spec or to the fleet, and says what it did."""


@dataclass(frozen=True, slots=True)
class Remedy:
    """One change. It is made within a trial of the fleet, perhaps without the others that it was proposed after."""

    severity: Severity
    name: str
    """Tells it from every other. Remedies whose first word is the same are alternatives of one kind."""
    make: Make
    largest: int = 1
    """Its sizes go from 1 to this. A larger one should help at least as much."""

    @property
    def kind(self) -> str:
        return self.name.partition(" ")[0]


def edited(description: str) -> SuggestedChange:
    return SuggestedChange(action="EditBinding", description=description)


class Case:
    """A binding that lacks something, and the fleet as it is or as earlier remedies have left it."""

    def __init__(self, situation: Situation, binding: Binding) -> None:
        self.situation = situation
        self.fleet: Fleet = situation.fleet
        self.binding = binding
        self.spec = binding.spec
        self.demand = Demand.of(binding)

    def affinities(self) -> Iterator[tuple[int | None, ClusterAffinity]]:
        """Each fallback group with its index, or the one affinity with None."""
        rules = self.spec.rules
        if rules.cluster_affinity:
            yield None, rules.cluster_affinity
        yield from enumerate(rules.cluster_affinities)

    @cached_property
    def existing(self) -> Mask:
        return self.fleet.named(self.fleet.slots)

    @cached_property
    def selected(self) -> Mask:
        """The clusters that it wants, whatever else speaks against them."""
        matching = [matched(self.fleet, affinity) for _, affinity in self.affinities()]
        return np.asarray(np.any(matching, axis=0) & self.existing) if matching else self.existing

    @cached_property
    def open(self) -> Mask:
        """The clusters that its rules let it onto, whatever their room."""
        return self.fleet.named(open_names(self.situation.engine, self.fleet, self.binding))

    def roomiest(self, clusters: Mask) -> list[int]:
        """Their slots: first those whose totals hold the most replicas, and then by name."""
        slots = self.fleet.by_name[clusters[self.fleet.by_name]]
        ordered: list[int] = slots[np.argsort(-self._room[slots], kind="stable")].tolist()
        return ordered

    @cached_property
    def _room(self) -> Ints:
        capacity = self.fleet.capacity
        fitting = capacity.total.fit(self.demand.request, np.arange(self.fleet.size))
        return np.where(capacity.unlimited, self.spec.replica_count, fitting)
