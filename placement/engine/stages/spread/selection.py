"""The select stage: tries ways of choosing clusters, cheapest first, until one divides into a valid placement."""

from collections.abc import Iterator

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, where, zeros
from placement.engine.stages.division import Shares, divide
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.exact import SearchCutShortError, solve
from placement.engine.stages.spread.greedy import cover, fill, grow
from placement.engine.stages.spread.regions import by_region


def select(spread: Spread) -> Shares | None:
    """The replicas of each chosen cluster, or None when no choice meets the constraints."""
    found, cycle = spread.candidates, spread.candidates.cycle
    # Karmada ignores spread under static weights. Where its answer happens to be valid, it is ours too.
    shares = divide(found) if cycle.divided and not cycle.votes_by_room else None
    if shares and spread.within(list(shares)) and spread.enough(list(shares), cycle.replicas):
        return shares
    for selection in _quick(spread):
        if selection is not None and (shares := _settle(spread, selection)) is not None:
            return shares
    if _too_small(spread) or (solution := solve(spread)) is None:
        return None
    selection, holders = solution
    shares = _settle(spread, np.array(fill(spread, found.ranked(len(found)), selection.tolist())))
    shares = shares or _settle(spread, selection, holders)
    if shares is None:
        raise SearchCutShortError  # The solver's tolerance let through what exact integers refuse.
    return shares


def _quick(spread: Spread) -> Iterator[Ints | None]:
    found = spread.candidates
    cycle = found.cycle
    if not spread.bounded:
        yield np.arange(len(found))
        if not spread.domains and found.floor is None:
            return
    if found.listed is not None and found.options.keep_held_replicas and cycle.steady:
        anchors = found.held > 0 if cycle.divided else found.listed
        if anchors.any():
            yield grow(spread, where(anchors).tolist())
    if not spread.domains:
        yield _by_cluster(spread)
        return
    first, *others = spread.domains
    if (
        first.name == "region"
        and first.most < UNLIMITED
        and not others
        and found.weight is None
        and found.pinned is None
    ):
        yield by_region(spread)
    yield grow(spread, [] if found.pinned is None else where(found.pinned).tolist())


def _by_cluster(spread: Spread) -> Ints:
    """The best-ranked, with the worst of them swapped for roomier ones while they are too small."""
    found = spread.candidates
    cap, replicas = found.cap, found.cycle.replicas
    taken = found.ranked(spread.most)
    if not found.cycle.divided or cap[taken].sum() >= replicas:
        return taken
    left = found.ranked(len(found))[len(taken) :]
    for index in reversed(range(len(taken) if len(left) else 0)):
        if cap[taken].sum() >= replicas:
            break
        roomiest = cap[left].argmax()
        if cap[left[roomiest]] > cap[taken[index]]:
            taken[index], left[roomiest] = left[roomiest], taken[index]
    return taken


def _too_small(spread: Spread) -> bool:
    """Spares the solver the common case of a fleet that is simply full."""
    found = spread.candidates
    if not found.cycle.divided:
        return False
    replicas, usable = found.cycle.replicas, where(found.cap > 0)
    bounds = [np.sort(found.cap)[-spread.most :].sum()]
    for domain in spread.domains:
        room = zeros(domain.size + 1)
        np.add.at(room, domain.codes, found.cap[:, None])
        bounds.append(np.sort(room[1:])[-domain.most :].sum())
    return min(bounds) < replicas or not spread.enough(usable, replicas)


def _settle(spread: Spread, selection: Ints, holders: Ints | None = None) -> Shares | None:
    """Divide among a selection, and verify the result."""
    if not (spread.within(selection) and spread.enough(selection)):
        return None
    found, selection = spread.candidates, np.sort(selection)
    divided = divide(found if len(selection) == len(found) else found.only(selection))
    if divided is None:
        return None
    positions = selection.tolist()
    shares = {positions[position]: count for position, count in divided.items()}
    if not found.cycle.divided or spread.enough(list(shares), found.cycle.replicas):
        return shares
    return _repair(spread, selection if holders is None else holders, shares)


def _repair(spread: Spread, pool: Ints, shares: Shares) -> Shares | None:
    """Move the fewest replicas that put one in every group that a minimum needs."""
    found = spread.candidates
    replicas, floor = found.cycle.replicas, zeros(len(found)) if found.floor is None else found.floor
    pool = pool[found.only(pool).ranked(len(pool))]
    pool = pool[found.cap[pool] > 0]
    order = pool[np.argsort([-shares.get(position, 0) for position in pool.tolist()], kind="stable")]
    seeds = cover(spread, order, [position for position in shares if floor[position]], replicas)
    if seeds is None:
        return None
    spare = [position for position in order.tolist() if position not in seeds]
    seeds += spare[: max(0, min(spread.least, replicas) - len(seeds))]
    keep = {position: max(1, floor.item(position)) for position in seeds}
    if sum(keep.values()) > replicas or not spread.enough(seeds, replicas):
        return None
    for seed in seeds:
        if seed not in shares:
            donors = [position for position, count in shares.items() if count > keep.get(position, 0)]
            # A replica that is only planned is cheaper to move than one that runs.
            donor = max(donors, key=lambda each: (shares[each] > found.held[each], shares[each], -each))
            shares[seed], shares[donor] = 1, shares[donor] - 1
    return {position: count for position, count in shares.items() if count}
