"""A cluster must be able to satisfy `spec.extensions.volumeClaims`, and a workload stays with its data."""

from collections.abc import Iterator

import numpy as np

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, Plugin, Refusal, Shortage
from placement.model.demand import Demand


class VolumeBinding(Plugin):
    def key(self, cycle: Cycle) -> tuple[Demand, int] | None:
        return (cycle.demand, cycle.fleet.capacity.volumes.version) if cycle.demand.claims else None

    def filter(self, key: tuple[Demand, int], fleet: Fleet) -> Iterator[Refusal]:
        volumes = fleet.capacity.volumes
        for reason, clusters in sorted(volumes.survey(key[0]).reasons.items()):
            yield Refusal(clusters, reason, sticky=volumes.doubtful.copy())

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        if not cycle.demand.claims:
            return None
        fleet, volumes = cycle.fleet, cycle.fleet.capacity.volumes
        own = [fleet.slots[name] for name in cycle.request.state.targets if name in fleet.slots]
        supplied = volumes.survey(cycle.demand, cycle.key, own).numbers[slots]

        def shortages(need: Ints) -> Iterator[Shortage]:
            reason = "cluster(s) had insufficient volumes or storage capacity"
            yield Shortage(supplied < need, reason, lambda at: f"enough for {supplied[at]} of {need[at]} replicas")

        return Limit(np.maximum(supplied, held), frozen=volumes.doubtful[slots], shortages=shortages)

    def pin(self, cycle: Cycle) -> Mask | None:
        if not cycle.demand.claims or cycle.spec.extensions.allow_leaving_data:
            return None
        pinned = cycle.fleet.nobody()
        pinned[list(cycle.fleet.capacity.volumes.holding(cycle.demand))] = True
        return pinned
