"""Prefers the clusters where the workload already is."""

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin
from placement.engine.framework.reads import OfBinding, OfCluster, Reads


class ClusterLocality(Plugin):
    reads = Reads(OfBinding.TARGETS, OfCluster.NOTHING)
    favours_targets = True

    def score(self, cycle: Cycle, slots: Ints) -> Ints | None:
        if not cycle.held:
            return None
        is_target = cycle.fleet.named(cycle.held)[slots]
        return np.where(is_target, 100, 0)
