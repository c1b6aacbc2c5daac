"""Karmada's rule for spread by region, found by dynamic programming where Karmada tries every combination.

Each region gets a weight for what it can hold. The heaviest set of regions that has enough regions and clusters wins.
Each of those gives its best cluster, and the best of their other clusters fill the selection.
"""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.stages.spread.constraints import Spread
from placement.model.placement import Strategy

_MAX_STEPS = 300_000
"""A larger search is not begun, and selection goes on to its next way."""

_POINTS_OVER_SCORE = 1000
"""In a region's weight, what it can hold counts this many times as much as its clusters' mean score."""


class _Region(NamedTuple):
    code: int
    weight: int
    members: Ints
    """Its candidates, best first."""


_Set = tuple[int, int, tuple[int, ...]]
"""Some regions: minus their weight, minus their clusters, and their indexes. So the best set is the smallest tuple."""


def by_region(spread: Spread) -> Ints | None:
    """The selection that Karmada would make, for a binding whose only domain is the region."""
    found, (domain,) = spread.candidates, spread.domains
    ranked = found.ranked(len(found))
    codes = domain.codes[ranked, 0]
    regions = sorted(_regions(spread, ranked, codes), key=_listing_order)
    heaviest = _heaviest_set(regions, domain.least, domain.most, spread.least)
    if heaviest is None:
        return None
    chosen = _without_spare_regions(heaviest, domain.least, spread.least)
    best_of_each = np.array([region.members[0] for region in chosen])
    in_chosen_region = np.isin(codes, [region.code for region in chosen])
    others = ranked[in_chosen_region & ~np.isin(ranked, best_of_each)]
    return np.concatenate((best_of_each, others[: max(0, spread.most - len(best_of_each))]))


def _regions(spread: Spread, ranked: Ints, codes: Ints) -> list[_Region]:
    """Group the ranked candidates by their region `codes`, keeping their order within each."""
    grouped = ranked[np.argsort(codes, kind="stable")]
    members_by_code = np.split(grouped, np.bincount(codes).cumsum()[:-1])
    room = spread.candidates.room
    return [
        _Region(code, _weight(spread, members, room), members)
        for code, members in enumerate(members_by_code)
        if len(members)
    ]


def _listing_order(region: _Region) -> tuple[int, int, int]:
    """Karmada lists regions by fewer clusters, then more weight, then name. Its ties between sets follow from that."""
    return len(region.members), -region.weight, region.code


def _weight(spread: Spread, members: Ints, room: Ints) -> int:
    """Points for what the region can hold, and then the mean score of the clusters that would hold it."""
    found, fewest_regions = spread.candidates, spread.domains[0].least
    replicas = found.cycle.replicas
    if found.cycle.placement.strategy is Strategy.DUPLICATED:
        counted = members[room[members] >= replicas]
        points = len(counted)
    else:
        even_share = (replicas + fewest_regions - 1) // fewest_regions
        room_so_far = room[members].cumsum()
        clusters_for_share = int(room_so_far.searchsorted(even_share)) + 1
        counted = members[: max(clusters_for_share, fewest_regions, spread.least)]
        points = min(even_share, room_so_far.item(len(counted) - 1))
    mean_score = 0
    if found.score is not None and len(counted):
        mean_score = int(found.score[counted].sum()) // len(counted)
    weight = _POINTS_OVER_SCORE * points + mean_score
    if found.listed is None or not found.targets_only_break_ties:
        return weight
    # Scaled up so far that one more for each region with a target decides only between sets of equal weight.
    return weight * (spread.domains[0].size + 1) + int(found.listed[members].any())


def _heaviest_set(regions: list[_Region], fewest: int, most: int, fewest_clusters: int) -> list[_Region] | None:
    """The heaviest set of `fewest` to `most` regions with enough clusters.

    Karmada builds sets in listing order and stops adding to one as soon as it is enough, so only such sets count.
    """
    largest_set = min(most, len(regions), max(fewest, fewest_clusters))
    if len(regions) * largest_set * fewest_clusters > _MAX_STEPS:
        return None
    # Sets that are not yet enough, by their number of regions and of clusters. Only the best of each kind can win.
    unfinished: dict[tuple[int, int], _Set] = {(0, 0): (0, 0, ())}
    best: _Set | None = None
    for index, (_, weight, members) in enumerate(regions):
        for (size, _), (minus_weight, minus_clusters, indexes) in list(unfinished.items()):
            clusters = len(members) - minus_clusters
            grown = (minus_weight - weight, -clusters, (*indexes, index))
            if size + 1 >= fewest and clusters >= fewest_clusters:
                if best is None or grown < best:
                    best = grown
            elif size + 1 < most:
                kind = (size + 1, min(clusters, fewest_clusters))
                if kind not in unfinished or grown < unfinished[kind]:
                    unfinished[kind] = grown
    if best is None:
        return None
    return [regions[index] for index in best[2]]


def _without_spare_regions(regions: list[_Region], fewest: int, fewest_clusters: int) -> list[_Region]:
    """Karmada prefers the heaviest few of the winning regions, if those are a set that it would have built too."""
    by_weight = sorted(regions, key=lambda region: (-region.weight, region.code))
    for length in range(fewest, len(by_weight)):
        few = by_weight[:length]
        clusters = sum(len(region.members) for region in few)
        last_listed = max(few, key=_listing_order)
        needs_its_last = length == fewest or clusters - len(last_listed.members) < fewest_clusters
        if clusters >= fewest_clusters and needs_its_last:
            return few
    return by_weight
