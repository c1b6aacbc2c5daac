"""Karmada's rule for spread by region, found by dynamic programming where Karmada tries every combination."""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.stages.spread.constraints import Spread
from placement.model.placement import Strategy

_MAX_STEPS = 300_000


class _Region(NamedTuple):
    """Sorts into Karmada's list: fewer clusters, then more weight, then name."""

    size: int
    lightness: int
    code: int
    members: Ints


def by_region(spread: Spread) -> Ints | None:
    found, (domain,) = spread.candidates, spread.domains
    ranked = found.ranked(len(found))
    codes = domain.codes[ranked, 0]
    grouped = ranked[np.argsort(codes, kind="stable")]
    sizes = np.bincount(codes)
    members = np.split(grouped, sizes.cumsum()[:-1])
    room = found.room
    regions = sorted(
        _Region(len(each), -_weight(spread, each, room), code, each) for code, each in enumerate(members) if len(each)
    )
    winner = _best(regions, domain.least, domain.most, spread.least)
    if winner is None:
        return None
    winner.sort(key=lambda region: (region.lightness, region.code))
    for length in range(domain.least, len(winner)):
        prefix = winner[:length]
        clusters = sum(region.size for region in prefix)
        last = max(prefix, key=lambda region: region[:3])
        if clusters >= spread.least and (length == domain.least or clusters - last.size < spread.least):
            winner = prefix
            break
    heads = np.array([region.members[0] for region in winner])
    others = ranked[np.isin(codes, [region.code for region in winner]) & ~np.isin(ranked, heads)]
    return np.concatenate((heads, others[: max(0, spread.most - len(heads))]))


def _weight(spread: Spread, members: Ints, room: Ints) -> int:
    found, regions = spread.candidates, spread.domains[0].least
    replicas = found.cycle.replicas
    if found.cycle.placement.strategy is Strategy.DUPLICATED:
        counted = members[room[members] >= replicas]
        points = len(counted)
    else:
        share, sums = -(-replicas // regions), room[members].cumsum()
        counted = members[: max(int(sums.searchsorted(share)) + 1, regions, spread.least)]
        points = min(share, sums.item(len(counted) - 1))
    mean = int(found.score[counted].sum()) // len(counted) if found.score is not None and len(counted) else 0
    return 1000 * points + mean


def _best(regions: list[_Region], fewest: int, most: int, clusters: int) -> list[_Region] | None:
    """The heaviest set that is enough, and would not be without its last-listed region."""
    if len(regions) * min(most, len(regions), max(fewest, clusters)) * clusters > _MAX_STEPS:
        return None
    # Sets that are not yet enough, by their size and their clusters so far: only the best of each can win.
    growing: dict[tuple[int, int], tuple[int, int, tuple[int, ...]]] = {(0, 0): (0, 0, ())}
    best = None
    for index, region in enumerate(regions):
        for (size, _), (lightness, minus_clusters, chosen) in list(growing.items()):
            grown = (lightness + region.lightness, minus_clusters - region.size, (*chosen, index))
            if size + 1 >= fewest and -grown[1] >= clusters:
                best = grown if best is None else min(best, grown)
            elif size + 1 < most:
                state = (size + 1, min(-grown[1], clusters))
                growing[state] = min(growing.get(state, grown), grown)
    return best and [regions[index] for index in best[2]]
