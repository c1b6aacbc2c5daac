"""The select stage: tries ways of choosing clusters, cheapest first, until one divides into a valid placement."""

from collections.abc import Iterator

import numpy as np

from placement.engine.arrays import Ints, where, zeros
from placement.engine.stages.candidates import Candidates, Shares
from placement.engine.stages.division import divide
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.exact import SearchCutShortError, solve
from placement.engine.stages.spread.greedy import cover, fill, grow
from placement.engine.stages.spread.regions import by_region


def select(spread: Spread) -> Shares | None:
    """The replicas of each chosen cluster, or None when no choice meets the constraints."""
    found, cycle = spread.candidates, spread.candidates.cycle
    if cycle.divided and not cycle.votes_by_room:
        # Karmada ignores spread under static weights. Where its answer happens to be valid, it is ours too.
        shares = divide(found)
        if shares and spread.within(list(shares)) and spread.enough(list(shares), cycle.replicas):
            return shares
    for selection in _quick_selections(spread):
        shares = None if selection is None else divide_among(spread, selection)
        if shares is not None:
            return shares
    if cycle.divided and not could_hold(spread, found.cap):  # Spares the solver a fleet that is simply full.
        return None
    return _by_exact_search(spread)


def divide_among(spread: Spread, selection: Ints, holders: Ints | None = None) -> Shares | None:
    """Divide among a selection, or give None if the result cannot meet the constraints.

    A group that the division leaves empty gets a replica on one of `holders`, by default any of the selection.
    """
    if not (spread.within(selection) and spread.enough(selection)):
        return None
    found, cycle = spread.candidates, spread.candidates.cycle
    selection = np.sort(selection)
    divided = divide(found if len(selection) == len(found) else found.only(selection))
    if divided is None:
        return None
    positions = selection.tolist()
    shares = {positions[within_selection]: count for within_selection, count in divided.items()}
    if not cycle.divided or spread.enough(list(shares), cycle.replicas):
        return shares
    return _fill_empty_groups(spread, selection if holders is None else holders, shares)


def could_hold(spread: Spread, caps: Ints) -> bool:
    """A quick test that a Divided workload must pass to fit within these caps. Passing it proves nothing."""
    replicas = spread.candidates.cycle.replicas
    if _sum_of_largest(caps, spread.most) < replicas:
        return False
    for domain in spread.domains:
        room_by_code = zeros(domain.size + 1)
        np.add.at(room_by_code, domain.codes, caps[:, None])
        if _sum_of_largest(room_by_code[1:], domain.most) < replicas:
            return False
    return spread.enough(where(caps > 0), replicas)


def _sum_of_largest(values: Ints, count: int) -> int:
    largest = values if count >= len(values) else np.sort(values)[-count:]
    return int(largest.sum())


def _quick_selections(spread: Spread) -> Iterator[Ints | None]:
    """Selections that are worth trying, best first. None stands for a way that found nothing."""
    found, cycle = spread.candidates, spread.candidates.cycle
    if not spread.bounded:
        yield np.arange(len(found))
        if not spread.domains and found.floor is None:
            return  # What all the clusters cannot hold, fewer cannot either.
    if found.listed is not None and found.options.keep_held_replicas and cycle.steady:
        present_targets = where(found.held > 0 if cycle.divided else found.listed)
        if len(present_targets):
            yield grow(spread, present_targets.tolist())
    if not spread.domains:
        yield _by_cluster(spread)
        return
    if _suits_karmadas_region_rule(spread):
        yield by_region(spread)
    with_the_data = [] if found.pinned is None else where(found.pinned).tolist()
    yield grow(spread, with_the_data)


def _suits_karmadas_region_rule(spread: Spread) -> bool:
    """The rule needs a maxGroups of regions, and knows nothing of other domains, static weights or data."""
    found, domains = spread.candidates, spread.domains
    by_region_alone = len(domains) == 1 and domains[0].name == "region" and domains[0].bounded
    return by_region_alone and found.weight is None and found.pinned is None


def _by_cluster(spread: Spread) -> Ints:
    """The best-ranked clusters, with the worst of them swapped for roomier ones while they are too small."""
    found = spread.candidates
    cap, replicas = found.cap, found.cycle.replicas
    taken = found.ranked(spread.most)
    if not found.cycle.divided or cap[taken].sum() >= replicas or len(taken) == len(found):
        return taken
    rest = found.ranked(len(found))[len(taken) :]
    for worst in reversed(range(len(taken))):
        roomiest = cap[rest].argmax()
        if cap[rest[roomiest]] > cap[taken[worst]]:
            taken[worst], rest[roomiest] = rest[roomiest], taken[worst]
        if cap[taken].sum() >= replicas:
            break
    return taken


def _by_exact_search(spread: Spread) -> Shares | None:
    solution = solve(spread)
    if solution is None:
        return None
    # The solver takes as few clusters as it can, where the quick ways take as many as the constraints allow.
    found = spread.candidates
    widened = fill(spread, found.ranked(len(found)), solution.selection.tolist())
    shares = divide_among(spread, np.array(widened)) or divide_among(spread, solution.selection, solution.holders)
    if shares is None:
        raise SearchCutShortError  # The solver's tolerance let through what exact integers refuse.
    return shares


def _fill_empty_groups(spread: Spread, pool: Ints, shares: Shares) -> Shares | None:
    """Move the fewest replicas that put one in every group that a minGroups needs, onto clusters of `pool`."""
    found = spread.candidates
    needed = _needed_holders(spread, pool, shares)
    if needed is None:
        return None
    moved = dict(shares)
    for position in needed:
        if position not in moved:
            moved[_donor(found, moved, needed)] -= 1
            moved[position] = 1
    return {position: count for position, count in moved.items() if count}


def _needed_holders(spread: Spread, pool: Ints, shares: Shares) -> Shares | None:
    """Clusters that meet every minGroups between them, with the fewest replicas that each must have.

    Those that have the most replicas already are taken first, so that few need to move.
    """
    found, replicas = spread.candidates, spread.candidates.cycle.replicas
    floor = zeros(len(found)) if found.floor is None else found.floor
    ranked = pool[found.only(pool).ranked(len(pool))]
    usable = ranked[found.cap[ranked] > 0]
    order = usable[np.argsort([-shares.get(position, 0) for position in usable.tolist()], kind="stable")]

    with_floors = [position for position in shares if floor[position]]
    holders = cover(spread, order, with_floors, replicas)
    if holders is None:
        return None
    clusters_missing = max(0, min(spread.least, replicas) - len(holders))
    holders += order[~np.isin(order, holders)][:clusters_missing].tolist()
    needed = {position: max(1, floor.item(position)) for position in holders}
    if sum(needed.values()) > replicas or not spread.enough(holders, replicas):
        return None
    return needed


def _donor(found: Candidates, shares: Shares, needed: Shares) -> int:
    """The cluster that can best spare a replica. One that is only planned is cheaper to move than one that runs."""

    def ease(position: int) -> tuple[bool, int, int]:
        has_planned_replicas = shares[position] > found.held.item(position)
        return has_planned_replicas, shares[position], -position

    return max((position for position, count in shares.items() if count > needed.get(position, 0)), key=ease)
