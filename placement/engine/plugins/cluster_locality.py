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
        return np.where(cycle.fleet.named(cycle.held)[slots], 100, 0) if cycle.held else None
