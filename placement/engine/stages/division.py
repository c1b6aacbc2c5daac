"""The divide stage: how many replicas each selected cluster gets."""

import dataclasses

import numpy as np

from placement.engine.arrays import Ints, first, where, zeros
from placement.engine.stages.apportion import apportion
from placement.engine.stages.candidates import Candidates
from placement.model.placement import Strategy

Shares = dict[int, int]
"""Replicas by position among the candidates."""


def divide(selected: Candidates) -> Shares | None:
    """None when the selected clusters cannot hold the replicas within their bounds."""
    cycle, replicas = selected.cycle, selected.cycle.replicas
    if not cycle.divided:
        # A Duplicated target that cannot hold all the replicas keeps what it has.
        counts = np.where(selected.cap >= replicas, replicas, np.minimum(selected.held, selected.cap))
        return dict(enumerate(counts.tolist()))
    if selected.floor is not None and selected.floor.sum() > replicas:
        return None
    if selected.tier is None or _settled(selected):
        return _divide(selected, replicas)
    shares: Shares = {}
    for tier in np.unique(selected.tier).tolist():
        owed = 0 if selected.floor is None else int(selected.floor[selected.tier > tier].sum())
        positions = where(selected.tier == tier)
        amount = min(replicas - owed, int(selected.cap[positions].sum()))
        found = _divide(selected.only(positions), amount)
        shares |= {positions.item(position): count for position, count in (found or {}).items()}
        replicas -= amount
    return shares if sum(shares.values()) == cycle.replicas else None


def _settled(selected: Candidates) -> bool:
    """Overflow does not flow back unasked."""
    keeps = selected.options.keep_held_replicas and selected.cycle.steady
    return keeps and np.minimum(selected.held, selected.cap).sum() == selected.cycle.replicas


def _divide(selected: Candidates, amount: int) -> Shares | None:
    cycle, cap, floor = selected.cycle, selected.cap, selected.floor
    static = cycle.placement.strategy is Strategy.STATIC
    keeps = selected.options.keep_held_replicas and cycle.steady if static else not cycle.fresh
    kept = np.minimum(selected.held, cap) if keeps and selected.listed is not None else None
    start = kept if floor is None else floor if kept is None else np.maximum(kept, floor)
    have = 0 if start is None else int(start.sum())
    if start is not None and have > amount:
        extra = _shrink(selected, amount, start)
        if selected.frozen is not None and floor is not None:
            floor, extra = _serving(selected, amount, start, floor, extra)
        start = floor
    elif have == amount:
        extra = {}
    elif static:
        extra = _by_weight(selected, amount - have, cap, start)
    else:
        votes = selected.vacant if keeps else selected.room
        if cycle.placement.strategy is Strategy.AGGREGATED:
            votes = _aggregate(selected, votes, cap if start is None else cap - start, amount - have, keeps)
        # What is held is outside the count: the votes are for the room beyond it.
        seats = None if floor is None else floor if kept is None else np.maximum(floor - kept, 0)
        extra = apportion(amount - have, votes, cap if kept is None else cap - kept, _ties(selected), seats)
    if start is not None:
        for position in where(start > 0).tolist():
            extra[position] = extra.get(position, 0) + start.item(position)
    return extra if sum(extra.values()) == amount else None


def _shrink(selected: Candidates, amount: int, start: Ints) -> Shares:
    """Choose the replicas that stay, beyond the floors. No cluster grows."""
    cycle, floor = selected.cycle, selected.floor
    amount -= 0 if floor is None else int(floor.sum())
    if cycle.placement.strategy is Strategy.STATIC:
        return _by_weight(selected, amount, start, floor)
    votes = start
    if cycle.placement.strategy is Strategy.AGGREGATED:
        holders, listing = where(start > 0), {name: index for index, name in enumerate(cycle.held)}
        order = np.array([listing.get(selected.name(position), len(listing)) for position in holders], np.int64)
        by_name = selected.options.ties == "Name"
        keys = [-start[holders], order if by_name else selected.ties()[holders]]
        keys = keys if selected.preference is None else [-selected.preference[holders], *keys]
        votes = _prefix(holders[first(len(holders), *keys)], start, start if floor is None else start - floor, amount)
    return apportion(amount, votes, start, _ties(selected), floor)


def _serving(selected: Candidates, amount: int, start: Ints, floor: Ints, extra: Shares) -> tuple[Ints, Shares]:
    """A scale-down must not leave replicas only on clusters that are down. Then the ready ones shrink last."""
    ready = selected.cycle.fleet.having("ready")[selected.slots] & (start > 0)
    if not ready.any() or floor[ready].any() or ready[list(extra)].any():
        return floor, extra
    spared = np.where(ready, start, floor)
    if spared.sum() >= amount:
        return floor, _shrink(selected, amount, spared)
    return spared, _shrink(dataclasses.replace(selected, floor=spared), amount, start)


def _by_weight(selected: Candidates, amount: int, caps: Ints, seats: Ints | None) -> Shares:
    """Clusters with no weight get only what the others cannot take, and their caps allow little."""
    weight, ties = selected.weight, _ties(selected)
    shares = {} if weight is None else apportion(amount, weight, caps, ties, seats)
    if left := amount - sum(shares.values()):
        votes = np.ones(len(caps), np.int64) if weight is None else (weight == 0).astype(np.int64)
        shares |= apportion(left, votes, caps, ties, seats)
    return shares


def _aggregate(selected: Candidates, votes: Ints, headroom: Ints, amount: int, targets_first: bool) -> Ints:
    """Silence all but the fewest voters that can take the amount."""
    if not amount:
        return votes
    usable = headroom > 0
    keys = [-selected.preference] if selected.preference is not None else []
    if targets_first and selected.listed is not None:
        keys.insert(0, (~selected.listed).astype(np.int64))
    keys = [np.where(usable, keys[0], 1 << 62), *keys[1:], -votes] if keys else [np.where(usable, -votes, 1)]
    if selected.listed is not None:
        keys += [-each for each in (selected.score, selected.room) if each is not None]
    if selected.options.ties == "Hash":
        keys.append(selected.ties())
    return _prefix(first(amount, *keys), votes, headroom, amount)


def _prefix(order: Ints, votes: Ints, headroom: Ints, amount: int) -> Ints:
    speaking = order[: int(headroom[order].cumsum().searchsorted(amount)) + 1]
    heard = zeros(len(votes))
    heard[speaking] = votes[speaking]
    return heard


def _ties(selected: Candidates) -> list[Ints]:
    return [selected.ties()] if selected.preference is None else [-selected.preference, selected.ties()]
