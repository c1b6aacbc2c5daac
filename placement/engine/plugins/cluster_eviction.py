"""Keeps a workload off the clusters that it is leaving, and from going where it has lately failed."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.engine.arrays import UNLIMITED, Ints, filled
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, Plugin, Refusal, Shortage
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.binding_parts import PRODUCER, GracefulEvictionTask


class _KeptAway(NamedTuple):
    """The names of the clusters that a binding must stay away from."""

    leaving: frozenset[str]
    avoided: frozenset[str]


class OwnEvictions(Plugin):
    """Carries out the scheduler's own evictions and backoffs. No profile is without it, since `drain` relies on it."""

    reads = Reads(OfBinding.TARGETS, OfCluster.NOTHING)

    def bars_return(self, task: GracefulEvictionTask) -> bool:
        """Whether the workload may not go back to the task's cluster while the task lasts."""
        return task.producer == PRODUCER and not task.reversible

    def key(self, cycle: Cycle) -> _KeptAway | None:
        request, tasks = cycle.request, cycle.spec.graceful_eviction_tasks
        if not (tasks or request.leave or request.avoid):
            return None
        left_before = {task.from_cluster for task in tasks if self.bars_return(task)}
        left_now = {name for name, kept in request.leave.items() if kept == 0}
        return _KeptAway(frozenset(left_before | left_now), request.avoid)

    def filter(self, key: _KeptAway, fleet: Fleet) -> Iterator[Refusal]:
        yield Refusal(fleet.named(key.leaving), "cluster(s) were being evicted from")
        reason = "cluster(s) were being avoided after a failure or an expired toleration"
        yield Refusal(fleet.named(key.avoided), reason, sticky=True)

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        """A target that is left only in part passes the filter, and is capped here at the replicas that it keeps."""
        if not cycle.request.leave:
            return None
        by_slot = filled(cycle.fleet.size, UNLIMITED)
        for name, kept in cycle.request.leave.items():
            if name in cycle.fleet.slots:
                by_slot[cycle.fleet.slots[name]] = kept
        most = by_slot[slots]

        def shortages(need: Ints) -> list[Shortage]:
            return [Shortage(most < need, "cluster(s) had replicas that stayed Pending or not Ready", resolvable=False)]

        return Limit(most, shortages=shortages)


class ClusterEviction(OwnEvictions):
    """Also heeds the eviction tasks that other producers made."""

    def bars_return(self, task: GracefulEvictionTask) -> bool:
        return not task.reversible
