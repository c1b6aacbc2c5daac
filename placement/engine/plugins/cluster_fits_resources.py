"""How many more replicas fit in each cluster. Capacity limits growth; it never takes a replica away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, filled, where, zeros
from placement.engine.capacity.admission import NO_RULES, admitted
from placement.engine.capacity.rules import Variants
from placement.engine.capacity.vacancy import Bottleneck, Holding, Vacancy, by_state_of_figures, totals_decide
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Arguments, Limit, Plugin, Shortage
from placement.engine.framework.reads import OfBinding, OfCluster, Reads

_Part = tuple[Ints | slice, Vacancy]
"""The positions of some candidates that all make the same pods of the demand, and the room for those."""


class ClusterFitsResourcesArguments(Arguments):
    enforce: bool = True
    """Limit every strategy. Otherwise room only gives dynamic weight and Aggregated their votes."""
    per_node: bool = True
    """Count node by node, and heed quotas and the rest of admission. Otherwise use the resourceSummary alone."""


class ClusterFitsResources(Plugin):
    arguments_type = ClusterFitsResourcesArguments
    arguments: ClusterFitsResourcesArguments
    reads = Reads(OfBinding.RULES | OfBinding.DEMAND | OfBinding.TARGETS, OfCluster.ROOM)

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        if not cycle.replicas:
            return None
        vacant, more = self._count(cycle, slots)
        if cycle.fleet.earmarks.pending:
            unmarked = _beside_earmarks(cycle, slots)
            vacant, more = np.minimum(vacant, unmarked), np.minimum(more, unmarked)
        most = held + more if cycle.held else more
        unknown = cycle.fleet.capacity.unknown
        return Limit(
            most if self.arguments.enforce else None,
            vacant=vacant,
            frozen=unknown[slots] if np.count_nonzero(unknown) else None,
            shortages=partial(self._shortages, cycle, slots, held),
        )

    def _count(self, cycle: Cycle, slots: Ints) -> tuple[Ints, Ints]:
        """The further replicas that each candidate has room for, and those that it may be given."""
        capacity, demand = cycle.fleet.capacity, cycle.demand
        if not self.arguments.per_node:
            return by_state_of_figures(capacity, capacity.summary.fit(demand.request, slots), slots)
        if totals_decide(capacity, demand):
            return by_state_of_figures(capacity, capacity.total.fit(demand.request, slots), slots)
        vacant, more = zeros(len(slots)), zeros(len(slots))
        for positions, vacancy in self._parts(cycle, slots):
            vacant[positions], more[positions] = vacancy.count()
        return vacant, more

    def _parts(self, cycle: Cycle, slots: Ints) -> list[_Part]:
        capacity, demand, per_node = cycle.fleet.capacity, cycle.demand, self.arguments.per_node
        variants = capacity.rules.variants(demand) if per_node else Variants([admitted(demand.components, NO_RULES)])
        holdings = _holdings(cycle) if cycle.held else {}
        return [
            (positions, Vacancy(capacity, demand.namespace, replica, slots[positions], cycle.key, holdings, per_node))
            for replica, positions in variants.among(slots)
        ]

    def _shortages(self, cycle: Cycle, slots: Ints, held: Ints, need: Ints) -> Iterator[Shortage]:
        capacity, more = cycle.fleet.capacity, need - held
        yield Shortage((more > 0) & capacity.unknown[slots], "cluster(s) had no current capacity figures")
        if not self.arguments.enforce or cycle.votes_by_room:
            reason = "cluster(s) had no capacity figures to give them votes"
            yield Shortage((more > 0) & capacity.unlimited[slots], reason)
        if cycle.fleet.earmarks.pending:
            would_fit = self._count(cycle, slots)[1] >= more
            yield Shortage(would_fit & (_beside_earmarks(cycle, slots) < more), "cluster(s) kept room for a rebalance")

        by_reason: dict[str, list[tuple[Ints, Bottleneck]]] = defaultdict(list)
        for positions, vacancy in self._parts(cycle, slots):
            for bottleneck in vacancy.bottlenecks(more[positions]):
                by_reason[bottleneck.reason].append((np.arange(len(slots))[positions], bottleneck))
        yield from (_merged(alike, len(slots)) for alike in by_reason.values())


def _beside_earmarks(cycle: Cycle, slots: Ints) -> Ints:
    """How many more replicas fit in each cluster's totals, less what is earmarked for the steps of a rebalance."""
    fleet, request = cycle.fleet, cycle.demand.request
    fitting = filled(len(slots), UNLIMITED)
    for position, slot in enumerate(slots.tolist()):
        if fleet.names[slot] in fleet.earmarks.by_cluster and not fleet.capacity.unlimited[slot]:
            for resource, earmarked in fleet.earmarks.earmarked(fleet.names[slot]).items():
                if resource in request:
                    spare = max(0, fleet.capacity.total.free(resource, slot) - earmarked)
                    fitting[position] = min(fitting.item(position), spare // request[resource])
    return fitting


def _holdings(cycle: Cycle) -> dict[int, Holding]:
    slots, usage = cycle.fleet.slots, cycle.request.state.usage
    return {slots[name]: Holding(count, usage.get(name)) for name, count in cycle.held.items() if name in slots}


def _merged(alike: Sequence[tuple[Ints, Bottleneck]], size: int) -> Shortage:
    """One shortage over all the candidates, from bottlenecks of one reason that each cover some positions."""
    short, source, position_there = np.zeros(size, np.bool_), zeros(size), zeros(size)
    for index, (positions, bottleneck) in enumerate(alike):
        affected = positions[bottleneck.clusters]
        short[affected], source[affected], position_there[affected] = True, index, where(bottleneck.clusters)

    def detail(position: int) -> str:
        describe = alike[source.item(position)][1].detail
        return describe(position_there.item(position)) if describe else ""

    first = alike[0][1]
    return Shortage(short, first.reason, detail if first.detail else None, first.resolvable)
