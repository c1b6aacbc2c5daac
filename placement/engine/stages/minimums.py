"""The last stage for a binding with `minReplicas`: meets what a selection passed over, and names what stays unmet.

Division gives every selected cluster its floor. That leaves two ways to miss a minimum: a maxGroups lets selection
leave clusters out, and a target that may not grow has a floor below its minimum.
"""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.engine.stages.candidates import Candidates, Shares
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.selection import divide_among


class Unmet(NamedTuple):
    """The clusters that end below their minimum, by name."""

    too_small: tuple[str, ...]
    """They may not grow, or are full."""
    left_out: tuple[str, ...]
    """The spread constraints have no place for them."""


def with_minimums(spread: Spread, shares: Shares) -> Shares:
    """The shares, divided again with the clusters that have a minimum and that no maxGroups keeps out."""
    while True:  # A round can empty a cluster, which makes way for another. Each adds one, so the rounds end.
        joined = _joined_by_owed(spread, list(shares))
        if len(joined) == len(shares):
            return shares
        widened = divide_among(spread, np.array(joined))
        if widened is None or _takes_from_protected(spread.candidates, widened):
            return shares
        shares = widened


def unmet_minimums(spread: Spread, minimum: Ints, counts: Ints) -> Unmet:
    """Sort the candidates whose `counts` are below their minimum by the cause."""
    found = spread.candidates
    below = counts < minimum
    too_small = below & (np.minimum(found.cap, found.cycle.replicas) < minimum)
    if spread.bounded and too_small.any():  # Room is not the cause where a maxGroups would keep the cluster out anyway.
        holds = counts > 0
        too_small &= holds | _may_join(spread, where(holds).tolist())
    return Unmet(_names(found, too_small), _names(found, below & ~too_small))


def _joined_by_owed(spread: Spread, holders: list[int]) -> list[int]:
    """The holders, and as many clusters with a minimum as can join them, best ranked first."""
    found = spread.candidates
    assert found.minimum is not None
    owed = (found.minimum > 0) & (found.minimum <= found.cap)
    order = found.ranked(len(found))
    joined = list(holders)
    while True:
        waiting = order[(owed & _may_join(spread, joined))[order]]
        if not len(waiting):
            return joined
        joined.append(waiting.item(0))


def _may_join(spread: Spread, holders: list[int]) -> Mask:
    """The other candidates that would break no maxGroups, and for whose minimum enough replicas are left."""
    found = spread.candidates
    assert found.minimum is not None and found.floor is not None
    unclaimed = found.cycle.replicas - int(found.floor[holders].sum())
    return spread.admits(holders) & (found.minimum <= unclaimed)


def _takes_from_protected(found: Candidates, shares: Shares) -> bool:
    """Whether these shares take replicas that must not move, which would fail the whole placement.

    Those are on a frozen target, with the workload's data, or still running on a target that is being left.
    """
    cycle = found.cycle
    protected = cycle.fleet.named(cycle.request.leave)[found.slots]
    for column in (found.frozen, found.pinned):
        if column is not None:
            protected |= column
    staying = np.minimum(found.held, found.cap)
    return any(shares.get(position, 0) < staying[position] for position in where(protected).tolist())


def _names(found: Candidates, among: Mask) -> tuple[str, ...]:
    return tuple(found.name(position) for position in where(among).tolist())
