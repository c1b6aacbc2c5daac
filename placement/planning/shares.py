"""Webster's method over named clusters, for the rules that share something out by themselves."""

from collections.abc import Mapping

import numpy as np

from placement.engine.arrays import UNLIMITED
from placement.engine.stages.apportion import apportion


def shared_by_weight(amount: int, weights: Mapping[str, int], caps: Mapping[str, int] | None = None) -> dict[str, int]:
    """A share for each name. They add up to less only if the caps are too low. A tie goes to the first name."""
    names = sorted(weights)
    if not names:
        return {}
    votes = np.array([weights[name] for name in names], np.int64)
    most = np.array([UNLIMITED if caps is None else caps.get(name, 0) for name in names], np.int64)
    won = apportion(amount, votes, most, [np.arange(len(names))])
    return {name: won.get(position, 0) for position, name in enumerate(names)}
