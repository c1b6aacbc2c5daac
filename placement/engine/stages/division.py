"""The divide stage: how many replicas each selected cluster gets.

A Divided workload starts from the replicas that stay where they are, raised to each cluster's floor. If that is too
few, the rest are apportioned; if it is too many, those that stay are.
"""

import numpy as np

from placement.engine.arrays import Ints, first, where, zeros
from placement.engine.stages.apportion import apportion
from placement.engine.stages.candidates import Candidates, Shares
from placement.model.placement import Strategy

_LAST = 2**62
"""Sorts after every real key."""


def divide(selected: Candidates) -> Shares | None:
    """The replicas of each cluster, or None when the clusters cannot hold them all within their bounds."""
    cycle = selected.cycle
    if not cycle.divided:
        return _duplicate(selected)
    if selected.floor is not None and selected.floor.sum() > cycle.replicas:
        return None
    if selected.tier is None or _needs_no_change(selected):
        shares = _share_out(selected, cycle.replicas)
    else:
        shares = _fill_tiers(selected, selected.tier)
    return shares if sum(shares.values()) == cycle.replicas else None


def _duplicate(selected: Candidates) -> Shares:
    """Every cluster gets all the replicas. A target that cannot hold them all keeps what it has."""
    replicas = selected.cycle.replicas
    counts = np.where(selected.cap >= replicas, replicas, np.minimum(selected.held, selected.cap))
    return dict(enumerate(counts.tolist()))


def _needs_no_change(selected: Candidates) -> bool:
    """Whether a steady workload holds all its replicas already. Then overflow does not flow back unasked."""
    keeps_held = selected.options.keep_held_replicas and selected.cycle.steady
    return keeps_held and np.minimum(selected.held, selected.cap).sum() == selected.cycle.replicas


def _fill_tiers(selected: Candidates, tiers: Ints) -> Shares:
    """Fill each overflow tier before the next, holding back what the floors of later tiers need."""
    shares: Shares = {}
    left = selected.cycle.replicas
    for tier in np.unique(tiers).tolist():
        owed_to_later = 0 if selected.floor is None else int(selected.floor[tiers > tier].sum())
        positions = where(tiers == tier)
        amount = min(left - owed_to_later, int(selected.cap[positions].sum()))
        for within_tier, count in _share_out(selected.only(positions), amount).items():
            shares[positions.item(within_tier)] = count
        left -= amount
    return shares


def _share_out(selected: Candidates, amount: int) -> Shares:
    """Divide `amount` replicas by the binding's strategy. The shares add up to less if the caps are too low."""
    kept = _kept(selected)
    start = _larger(kept, selected.floor)
    missing = amount if start is None else amount - int(start.sum())
    if start is not None and missing < 0:
        return _scale_down(selected, amount, start)
    if missing == 0:
        further = {}
    elif selected.cycle.votes_by_room:
        further = _by_room(selected, missing, kept, start)
    else:
        further = _by_weight(selected, missing, selected.cap, start)
    return _on_top_of(start, further)


def _kept(selected: Candidates) -> Ints | None:
    """The held replicas that the division goes on from, or None when it starts from nothing."""
    if selected.listed is None:
        return None
    cycle = selected.cycle
    if cycle.votes_by_room:
        starts_anew = cycle.fresh
    else:  # Edited weights have to take effect, and Karmada always divides by them anew.
        starts_anew = not (selected.options.keep_held_replicas and cycle.steady)
    return None if starts_anew else np.minimum(selected.held, selected.cap)


def _by_weight(selected: Candidates, amount: int, caps: Ints, seats: Ints | None) -> Shares:
    """Further replicas by static weight. Clusters with none share equally what the others cannot take."""
    weight, ties = selected.weight, _ties(selected)
    if weight is None:
        return apportion(amount, np.ones(len(caps), np.int64), caps, ties, seats)
    shares = apportion(amount, weight, caps, ties, seats)
    left = amount - sum(shares.values())
    if left:
        shares |= apportion(left, np.where(weight == 0, 1, 0), caps, ties, seats)
    return shares


def _by_room(selected: Candidates, amount: int, kept: Ints | None, start: Ints | None) -> Shares:
    """Further replicas under dynamic weight and Aggregated, where a cluster's votes are its room beyond `kept`."""
    cap, floor = selected.cap, selected.floor
    votes = selected.room if kept is None else selected.vacant
    if selected.cycle.placement.strategy is Strategy.AGGREGATED:
        headroom = cap if start is None else cap - start
        order = _packing_order(selected, votes, headroom, amount, targets_first=kept is not None)
        votes = _votes_of_fewest(order, votes, headroom, amount)
    if kept is None:
        return apportion(amount, votes, cap, _ties(selected), floor)
    # Kept replicas earn no votes, so they are not seats either. Only what a floor adds to them is.
    seats = None if floor is None else np.maximum(floor - kept, 0)
    return apportion(amount, votes, cap - kept, _ties(selected), seats)


def _packing_order(selected: Candidates, votes: Ints, headroom: Ints, amount: int, targets_first: bool) -> Ints:
    """The order in which Aggregated fills clusters: present targets, then preferred ones, then the roomiest.

    Each takes a replica at least, so the first `amount` are enough.
    """
    keys = []
    if targets_first and selected.listed is not None:
        keys.append(np.where(selected.listed, 0, 1))
    if selected.preference is not None:
        keys.append(-selected.preference)
    keys.append(-votes)
    if selected.listed is not None:  # As in Karmada, equal votes go by rank.
        keys += [-column for column in (selected.score, selected.room) if column is not None]
    if selected.targets_only_break_ties:
        keys.append(selected.held_first)
    if selected.options.ties == "Hash":
        keys.append(selected.ties())
    keys[0] = np.where(headroom > 0, keys[0], _LAST)
    return first(amount, *keys)


def _votes_of_fewest(order: Ints, votes: Ints, headroom: Ints, amount: int) -> Ints:
    """Keep the votes of the first clusters of `order` that can take `amount` together, so that Aggregated packs."""
    needed = int(headroom[order].cumsum().searchsorted(amount)) + 1
    packed = order[:needed]
    kept_votes = zeros(len(votes))
    kept_votes[packed] = votes[packed]
    return kept_votes


def _scale_down(selected: Candidates, amount: int, start: Ints) -> Shares:
    """Choose the `amount` replicas of `start` that stay, and never only ones on clusters that are down."""
    floor = selected.floor
    shares = _shrink(selected, amount, start, floor)
    if selected.frozen is None or floor is None:  # A target that is down is frozen, and that brings floors.
        return shares
    serving = selected.cycle.fleet.having("ready")[selected.slots] & (start > 0)
    if not serving.any() or serving[list(shares)].any():
        return shares
    # Nothing that serves would be left. So the clusters that are down shrink first, and the ready ones last.
    with_serving_intact = np.where(serving, start, floor)
    if with_serving_intact.sum() >= amount:
        return _shrink(selected, amount, with_serving_intact, floor)
    return _shrink(selected, amount, start, with_serving_intact)


def _shrink(selected: Candidates, amount: int, start: Ints, floor: Ints | None) -> Shares:
    """Shares that add up to `amount`, each between the cluster's `floor` and its `start`."""
    above_floors = amount if floor is None else amount - int(floor.sum())
    strategy = selected.cycle.placement.strategy
    if strategy is Strategy.STATIC:
        return _on_top_of(floor, _by_weight(selected, above_floors, start, floor))
    votes = start
    if strategy is Strategy.AGGREGATED:
        headroom = start if floor is None else start - floor
        votes = _votes_of_fewest(_keeping_order(selected, start), votes, headroom, above_floors)
    return _on_top_of(floor, apportion(above_floors, votes, start, _ties(selected), floor))


def _keeping_order(selected: Candidates, start: Ints) -> Ints:
    """The order in which Aggregated keeps clusters in a scale-down: preferred ones, then the fullest."""
    holders = where(start > 0)
    keys = []
    if selected.preference is not None:
        keys.append(-selected.preference[holders])
    keys.append(-start[holders])
    if selected.options.ties == "Hash":
        keys.append(selected.ties()[holders])
    else:  # Karmada keeps equal clusters in the order of `spec.clusters`.
        listing = {name: index for index, name in enumerate(selected.cycle.held)}
        keys.append(np.array([listing.get(selected.name(each), len(listing)) for each in holders], np.int64))
    return holders[first(len(holders), *keys)]


def _ties(selected: Candidates) -> list[Ints]:
    """What decides between equal claims to a replica: the preference, then the profile's own order."""
    ties = [] if selected.preference is None else [-selected.preference]
    if selected.targets_only_break_ties:
        ties.append(selected.held_first)
    return [*ties, selected.ties()]


def _larger(one: Ints | None, other: Ints | None) -> Ints | None:
    if one is None:
        return other
    return one if other is None else np.maximum(one, other)


def _on_top_of(base: Ints | None, further: Shares) -> Shares:
    """The sum of a column of replicas and some shares."""
    if base is None:
        return further
    return further | {each: further.get(each, 0) + base.item(each) for each in where(base > 0).tolist()}
