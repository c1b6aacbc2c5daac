"""Scores clusters by `spec.extensions.clusterPreferences`."""

import math

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import Ints, zeros
from placement.engine.fleet.matching import selected
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.extensions import NumericLabel

_LARGEST = 1e300
"""Larger numbers count as none, so that the difference of two cannot overflow."""


class ClusterPreferences(Plugin):
    reads = Reads(OfBinding.OTHER, OfCluster.LABELS)

    def score(self, cycle: Cycle, slots: Ints) -> Ints | None:
        preferences = cycle.spec.extensions.cluster_preferences
        if not preferences:
            return None
        points = zeros(len(slots))
        for preference in preferences:
            if preference.label_selector:
                points += np.where(selected(cycle.fleet, preference.label_selector)[slots], preference.weight, 0)
            elif preference.numeric_label:
                points += _by_number(cycle.fleet, preference.numeric_label, slots, preference.weight)
        return points


def _by_number(fleet: Fleet, label: NumericLabel, slots: Ints, weight: int) -> Ints:
    """The best candidate gets the weight and the worst 1, so that any number beats having none."""
    numbers = fleet.remember(label, lambda: _numbers(fleet, label))[slots]
    points, known = zeros(len(slots)), np.isfinite(numbers)
    if known.any():
        worst, best = numbers[known].min(), numbers[known].max()
        shares = (numbers[known] - worst) / (best - worst) if best > worst else 1
        points[known] = 1 + np.floor(shares * (weight - 1))
    return points


def _numbers(fleet: Fleet, label: NumericLabel) -> NDArray[np.float64]:
    """For each slot the label as a number, turned so that more is better. NaN where it is missing or no number."""
    numbers = np.full(fleet.size, math.nan)
    for text, slots in fleet.values(f"label {label.key}").items():
        try:
            number = float(str(text))
        except ValueError:
            continue
        if abs(number) < _LARGEST:
            numbers[list(slots)] = number if label.prefer == "Highest" else -number
    return numbers
