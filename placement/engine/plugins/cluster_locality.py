"""Prefers the clusters where the workload already is."""

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin


class ClusterLocality(Plugin):
    def score(self, cycle: Cycle, slots: Ints) -> Ints | None:
        return np.where(cycle.fleet.named(cycle.held)[slots], 100, 0) if cycle.held else None
