"""Bounds each cluster's replicas by `spec.extensions.replicaLimits`. Where rules overlap, all of them hold."""

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, filled, zeros
from placement.engine.fleet.matching import matched
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, Plugin, Shortage
from placement.engine.framework.reads import OfBinding, OfCluster, Reads


class ReplicaLimits(Plugin):
    reads = Reads(OfBinding.RULES, OfCluster.LABELS | OfCluster.LOCATION)

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        rules = cycle.spec.extensions.replica_limits
        if not (rules and cycle.replicas):
            return None
        least, most = zeros(len(slots)), filled(len(slots), UNLIMITED)
        for rule in rules:
            matching = matched(cycle.fleet, rule.target_cluster)[slots]
            np.maximum(least, rule.min_replicas, out=least, where=matching)
            if rule.max_replicas is not None:
                np.minimum(most, rule.max_replicas, out=most, where=matching)

        def shortages(need: Ints) -> list[Shortage]:
            reason = "cluster(s) were limited by maxReplicas"
            return [Shortage(most < need, reason, lambda position: f"at most {most[position]}", resolvable=False)]

        # A minimum that matches no cluster yet still counts, since it makes the binding take up one that comes to.
        has_minimum = any(rule.min_replicas for rule in rules)
        return Limit(most, least if has_minimum else None, shortages=shortages)
