"""How many more replicas fit in each cluster. Capacity limits growth; it never takes a replica away."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Arguments, Limit, Plugin, Shortage
from placement.model.quantity import quantity


class ClusterFitsResourcesArguments(Arguments):
    enforce: bool = True
    """Limit every strategy. Otherwise room only gives dynamic weight and Aggregated their votes."""
    per_node: bool = True
    """Count node by node and heed quotas. Otherwise use the resourceSummary alone."""


class ClusterFitsResources(Plugin):
    arguments_type = ClusterFitsResourcesArguments
    arguments: ClusterFitsResourcesArguments

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        if not cycle.replicas:
            return None
        capacity, (namespace, requirements, _) = cycle.fleet.capacity, cycle.demand
        request, per_node = requirements.request, self.arguments.per_node
        vacant = (capacity.total if per_node else capacity.summary).fit(request, slots)
        if per_node and capacity.nodes.listed:
            np.minimum(vacant, capacity.nodes.fit(requirements, slots), out=vacant)
        unknown = capacity.unknown[slots] if np.count_nonzero(capacity.unknown) else None
        if unknown is not None:
            vacant[unknown] = 0
        more = (
            np.where(capacity.unlimited[slots], UNLIMITED, vacant) if np.count_nonzero(capacity.unlimited) else vacant
        )
        if per_node:
            for resource, headroom in capacity.quotas.headroom(namespace, requirements).items():
                allowed = np.maximum(headroom[slots] // request[resource], 0)
                vacant, more = np.minimum(vacant, allowed), np.minimum(more, allowed)
        most = (held + more if cycle.held else more) if self.arguments.enforce else None
        return Limit(most, vacant=vacant, frozen=unknown, shortages=partial(self._shortages, cycle, slots, held))

    def _shortages(self, cycle: Cycle, slots: Ints, held: Ints, need: Ints) -> Iterator[Shortage]:
        capacity, (namespace, requirements, _) = cycle.fleet.capacity, cycle.demand
        request, per_node, more = requirements.request, self.arguments.per_node, need - held

        def short(free: Ints, resource: str, reason: str, among: Mask) -> Shortage:
            def detail(position: int) -> str:
                return f"short by {quantity(resource, more.item(position) * request[resource] - free.item(position))}"

            return Shortage(among & (free // request[resource] < more), reason, detail)

        growing, unknown, unlimited = more > 0, capacity.unknown[slots], capacity.unlimited[slots]
        yield Shortage(growing & unknown, "cluster(s) had no current capacity figures")
        if not self.arguments.enforce or cycle.votes_by_room:
            yield Shortage(growing & unlimited, "cluster(s) had no capacity figures to give them votes")
        measured = growing & ~unknown & ~unlimited
        columns, enough = capacity.total if per_node else capacity.summary, measured
        for resource in request:
            shortage = short(
                columns.column(resource)[slots], resource, f"cluster(s) had insufficient {resource}", measured
            )
            enough = enough & ~shortage.candidates
            yield shortage
        if per_node:
            fits = capacity.nodes.fit(requirements, slots)
            reason = "cluster(s) had too few suitable nodes with room"
            yield Shortage(enough & (fits < more), reason, lambda at: f"{fits[at]} of {more[at]} more replicas fit")
            for resource, headroom in capacity.quotas.headroom(namespace, requirements).items():
                yield short(headroom[slots], resource, f"cluster(s) had insufficient {resource} quota", growing)
