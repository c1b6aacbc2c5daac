"""A cluster must admit and satisfy `spec.extensions.volumeClaims`, and a resource stays with its data."""

from collections.abc import Iterable, Iterator

import numpy as np

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, Plugin, Refusal, Shortage
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.demand import Demand
from placement.model.quantity import PODS
from placement.model.targets import BindingState


class VolumeBinding(Plugin):
    reads = Reads(OfBinding.DEMAND | OfBinding.TARGETS | OfBinding.OTHER, OfCluster.ROOM)

    def key(self, cycle: Cycle) -> tuple[Demand, int] | None:
        if not cycle.demand.claims:
            return None
        # A filter's answers are kept across changes of room, so the key must tell when storage has changed.
        return cycle.demand, cycle.fleet.capacity.volumes.version

    def filter(self, key: tuple[Demand, int], fleet: Fleet) -> Iterator[Refusal]:
        demand, _ = key
        volumes = fleet.capacity.volumes
        for reason, clusters in sorted(volumes.survey(demand).reasons.items()):
            yield Refusal(clusters, reason, sticky=volumes.doubtful.copy())

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        if not cycle.demand.claims:
            return None
        fleet, state, capacity = cycle.fleet, cycle.request.state, cycle.fleet.capacity
        running = {fleet.slots[name]: _running(state, name) for name in state.targets if name in fleet.slots}
        supplied = capacity.volumes.survey(cycle.demand, cycle.key, running).numbers[slots]
        admission = capacity.claim_quotas.survey(cycle.demand, cycle.key, running)
        admitted = supplied if admission is None else admission.numbers[slots]

        def shortages(need: Ints) -> Iterator[Shortage]:
            yield _shortage(supplied < need, "cluster(s) had insufficient volumes or storage capacity", supplied, need)
            for reason, clusters in sorted(admission.reasons.items()) if admission else ():
                yield _shortage(clusters[slots] & (admitted < need), reason, admitted, need)

        most = np.maximum(np.minimum(supplied, admitted), held)
        return Limit(most, frozen=capacity.volumes.doubtful[slots], shortages=shortages)

    def pin(self, cycle: Cycle) -> Mask | None:
        if cycle.spec.extensions.may_leave_data:
            return None
        fleet = cycle.fleet
        slots = [fleet.slots[name] for name in _known_to_hold_data(cycle) if name in fleet.slots]
        if cycle.demand.claims:
            slots += fleet.capacity.claims.holding(cycle.demand)
        if not slots:
            return None
        pinned = fleet.nobody()
        pinned[slots] = True
        return pinned


def _known_to_hold_data(cycle: Cycle) -> Iterable[str]:
    """The clusters with data by the binding's own word, or by what its pods mount, whatever claims it lists."""
    if cycle.held and cycle.spec.extensions.holds_data:
        return cycle.held
    mounting = [name for name, pods in cycle.request.state.usage.items() if pods.claims]
    if not cycle.held:
        return mounting  # It ran before it had a binding, and is placed where its data is.
    # Pods that linger on a cluster which it has left must not draw it back.
    return [name for name in mounting if name in cycle.held]


def _running(state: BindingState, cluster: str) -> int:
    """The replicas that have a pod there, or are taken to. A pod's claims are made before it or with it."""
    target, usage = state.targets[cluster], state.usage.get(cluster)
    assumed = 0 if target.not_observed else target.assumed.get(PODS, 0)
    return max(assumed, usage.replicas if usage else 0)


def _shortage(candidates: Mask, reason: str, enough_for: Ints, need: Ints) -> Shortage:
    return Shortage(candidates, reason, lambda at: f"enough for {enough_for[at]} of {need[at]} replicas")
