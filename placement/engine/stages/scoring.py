"""The score stage: the sum of every scorer's points for each cluster."""

import numpy as np

from placement.engine.arrays import Ints, zeros
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import PLUGIN_FAULTS, PluginError
from placement.engine.plugins.profiles import Profile

_MOST_POINTS = 2**20
"""For one scorer, so that no sum of a careless plugin's points can overflow."""


def scores(profile: Profile, cycle: Cycle, slots: Ints) -> tuple[Ints | None, Ints | None]:
    """The score of each cluster, and its preference. Each is None when no scorer adds to it.

    The preference leaves out the points for being a target already, which say nothing of where more replicas should go.
    """
    score = preference = None
    for name, plugin in profile.scorers:
        try:
            points = plugin.score(cycle, slots)
            if points is None:
                continue
            points = _bounded(points, len(slots))
        except PLUGIN_FAULTS as error:
            raise PluginError(name, error) from error
        score = points if score is None else score + points
        if not profile.plugins[name].favours_targets:
            preference = points if preference is None else preference + points
    return score, preference


def _bounded(given: Ints, size: int) -> Ints:
    """A plugin may give one number for all, or numbers of any type."""
    points = zeros(size)
    points[:] = given
    return np.minimum(np.maximum(points, 0, out=points), _MOST_POINTS, out=points)
