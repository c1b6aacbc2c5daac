"""Keeps a workload off the clusters that it is leaving, and from growing where it has lately failed."""

from collections.abc import Iterator

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, Plugin, Refusal, Shortage


class ClusterEviction(Plugin):
    def key(self, cycle: Cycle) -> tuple[frozenset[str], frozenset[str]] | None:
        request, tasks = cycle.request, cycle.spec.graceful_eviction_tasks
        if not (tasks or request.leave or request.avoid):
            return None
        leaving = {task.from_cluster for task in tasks if not task.reversible}
        return frozenset(leaving.union(name for name, kept in request.leave.items() if not kept)), request.avoid

    def filter(self, key: tuple[frozenset[str], frozenset[str]], fleet: Fleet) -> Iterator[Refusal]:
        leaving, avoided = key
        yield Refusal(fleet.named(leaving), "cluster(s) were being evicted from")
        yield Refusal(
            fleet.named(avoided), "cluster(s) were being avoided after a failure or an expired toleration", sticky=True
        )

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        if not cycle.request.leave:
            return None
        most = np.full(cycle.fleet.size, UNLIMITED)
        for name, kept in cycle.request.leave.items():
            most[cycle.fleet.slots[name]] = kept
        most, reason = most[slots], "cluster(s) had replicas that stayed Pending"
        return Limit(most, shortages=lambda need: [Shortage(most < need, reason, resolvable=False)])
