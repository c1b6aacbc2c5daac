"""Quick ways to meet spread constraints of any kind. They may miss a solution, so the caller verifies."""

from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, zeros
from placement.engine.stages.spread.constraints import Spread


def grow(spread: Spread, anchors: Sequence[int]) -> Ints | None:
    """A selection around the anchors: the best clusters that complete the minimums, then more until they suffice."""
    if not spread.within(anchors):
        return None
    found, cycle = spread.candidates, spread.candidates.cycle
    # With only a number of clusters to keep to, none beyond the best `most` can be chosen.
    order = found.ranked(len(found) if spread.domains else spread.most + len(anchors))
    order = order[np.argsort(found.cap[order] == 0, kind="stable")]  # Full clusters go last.
    chosen = cover(spread, order, anchors)
    if chosen is None:
        return None
    while True:
        chosen = fill(spread, order, chosen)
        holds_the_replicas = not cycle.divided or found.cap[chosen].sum() >= cycle.replicas
        if holds_the_replicas and len(chosen) >= spread.least:
            return np.array(chosen)
        # The groups that are in use have no more to offer, so open another.
        admitted = spread.admits(chosen)[order]
        if not admitted.any():
            return None
        chosen.append(order.item(admitted.argmax()))


def cover(spread: Spread, order: Ints, chosen: Sequence[int], replicas: int = UNLIMITED) -> list[int] | None:
    """`chosen` with the first of `order` that bring a missing group, until every domain has its minGroups.

    None if that would break a maxGroups, or take more clusters than there are replicas.
    """
    covering = list(chosen)
    most_clusters = min(spread.most, replicas)
    while True:
        missing = [max(0, min(domain.least, replicas) - domain.count(covering)) for domain in spread.domains]
        if not any(missing):
            return covering
        gains = _gains(spread, covering, missing)[order]
        clusters_left = most_clusters - len(covering)
        if clusters_left <= 0 or not gains.any():
            return None
        one_group_each_will_do = clusters_left >= sum(missing)
        if one_group_each_will_do:
            covering.append(order.item((gains > 0).argmax()))  # The first that helps at all.
        else:
            covering.append(order.item(gains.argmax()))  # The first of those that help most.


def fill(spread: Spread, order: Ints, chosen: Sequence[int]) -> list[int]:
    """`chosen` with the first of `order` that open no new group where a maxGroups applies, up to the most clusters."""
    fits = np.ones(len(spread.candidates), np.bool_)
    fits[list(chosen)] = False
    for domain in spread.domains:
        if domain.bounded:
            fits &= domain.added(chosen) == 0
    clusters_left = max(0, spread.most - len(chosen))
    return [*chosen, *order[fits[order]][:clusters_left].tolist()]


def _gains(spread: Spread, chosen: list[int], missing: list[int]) -> Ints:
    """For each candidate, how many of the missing groups it would bring; 0 if a maxGroups keeps it out."""
    gains = zeros(len(spread.candidates))
    for domain, lacking in zip(spread.domains, missing, strict=True):
        if lacking:
            gains += np.minimum(domain.added(chosen), lacking)
    return np.where(spread.admits(chosen), gains, 0)
