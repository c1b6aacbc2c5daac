"""A rebalance in plain numbers. Each binding that may change is an *item*, and each thing that runs out is a *pool*."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from placement.caching import cached_property
from placement.engine.arrays import UNLIMITED, Ints, where
from placement.model.meta import Key
from placement.model.work import Group

Floats = NDArray[np.float64]

_MOVE_OVER_COST = 1e-6
"""Moving a replica counts for this share of what a usual one costs. That only breaks ties."""


class GroupRule(NamedTuple):
    """The clusters that have replicas must be in `least` to `most` groups."""

    groups: Sequence[frozenset[int]]
    """For each of the item's clusters, the groups that it is in."""
    least: int
    most: int
    counts_clusters: bool = False
    """Each cluster is a group by itself."""

    def count(self, positions: Sequence[int]) -> int:
        return len(frozenset[int]().union(*(self.groups[position] for position in positions)))


class Offers(NamedTuple):
    """Runs of replicas above an item's floors. Each is on one cluster, and its replicas are all equally good."""

    position: Ints
    start: Ints
    end: Ints
    is_new: Ints
    """1 where the replicas are beyond those that it holds there, so that they have to move."""
    misplaces: Ints
    """What each replica adds to those that are misplaced: -1, 0 or 1."""


@dataclass(frozen=True)
class Item:
    """One binding. Each array has an entry for each cluster that it may have, or has. A *placement* is such an array.

    A Duplicated binding is no special case: its `total` is that of all copies, and a cluster has a whole one or none.
    """

    key: Key
    priority: int
    group: str
    """The fallback group that it would be in."""
    is_waiting: bool
    """What it holds is no placement, and it may be left as it is."""
    slots: Ints
    held: Ints
    total: int
    floor: Ints
    cap: Ints
    fewest_if_any: Ints
    rules: tuple[GroupRule, ...]
    lowest: Ints
    highest: Ints
    """Replicas that are missing below `lowest`, or are beyond this, are misplaced."""
    cost: Floats
    """Of one replica, by the hour."""
    pools: Ints
    size: Floats
    """What one replica takes from each of `pools`, on whichever cluster it is."""
    budgets: Ints
    spends: Floats
    """What any change of its targets takes from each of `budgets`."""
    apart: Group | None = None
    """Its anti-affinity group."""
    further_copy: int = 0
    """For a Duplicated binding that would take a further cluster, the replicas that it would put there."""
    fallback: "Item | None" = None
    """For one that waits: the same binding on more clusters, or in its next fallback group."""

    def misplaced(self, placement: Ints) -> int:
        if not self._has_wanted_shares:
            return 0
        return int(np.abs(placement - placement.clip(self.lowest, self.highest)).sum())

    @cached_property
    def _has_wanted_shares(self) -> bool:
        return bool(self.lowest.any() or (self.highest < UNLIMITED).any())

    @cached_property
    def misplaced_now(self) -> int:
        return self.misplaced(self.held)

    def moved(self, placement: Ints) -> int:
        return int(np.maximum(placement - self.held, 0).sum())

    def allows(self, placement: Ints) -> bool:
        used = where(placement > 0)
        is_within_bounds = (self.floor <= placement).all() and (placement <= self.cap).all()
        if not is_within_bounds or placement.sum() != self.total or (placement < self.fewest_if_any)[used].any():
            return False
        return all(rule.least <= rule.count(used.tolist()) <= rule.most for rule in self.rules)

    @cached_property
    def offers(self) -> Offers:
        marks = [each.clip(self.floor, self.cap) for each in (self.held, self.lowest, self.highest)]
        bounds = np.sort(np.stack([self.floor, *marks, self.cap], axis=1), axis=1)
        position, run = (bounds[:, 1:] > bounds[:, :-1]).nonzero()
        start, end = bounds[position, run], bounds[position, run + 1]
        misplaces = (start >= self.highest[position]).astype(np.int64) - (end <= self.lowest[position])
        return Offers(position, start, end, (start >= self.held[position]).astype(np.int64), misplaces)

    def settled_at(self, placement: Ints) -> "Item":
        """The item with only its cost left to choose: it stays placed or unplaced, and no more of it is misplaced."""
        if self.is_waiting and np.array_equal(placement, self.held):
            held = self.held
            as_it_is = {"total": int(held.sum()), "floor": held, "cap": held, "fewest_if_any": np.zeros_like(held)}
            return dataclasses.replace(self, is_waiting=False, rules=(), **as_it_is)  # type: ignore[arg-type]
        floor = np.maximum(self.floor, np.minimum(placement, self.lowest))
        cap = np.minimum(self.cap, np.maximum(placement, self.highest))
        is_the_same = np.array_equal(floor, self.floor) and np.array_equal(cap, self.cap) and not self.is_waiting
        return self if is_the_same else dataclasses.replace(self, is_waiting=False, floor=floor, cap=cap)


@dataclass(frozen=True)
class Problem:
    items: Sequence[Item]
    room: Floats
    """By pool and slot, what the items may take together. It is infinite where nothing limits them."""
    budgets: Floats
    """What is left of the caps that are on no cluster: the moves that are allowed, and overall quotas."""

    @cached_property
    def usual_cost(self) -> float:
        """Of a replica. Solvers are given costs as multiples of it, whatever the currency."""
        costs = [float(item.cost.mean()) for item in self.items]
        return sum(costs) / len(costs) if any(costs) else 1.0

    @property
    def move_cost(self) -> float:
        return _MOVE_OVER_COST * self.usual_cost

    @cached_property
    def priorities(self) -> list[int]:
        """Those of the waiting items, highest first."""
        return sorted({item.priority for item in self.items if item.is_waiting}, reverse=True)

    def with_items(self, items: Sequence[Item]) -> "Problem":
        return Problem(items, self.room, self.budgets)


class ShadowPrices(NamedTuple):
    """What one unit of each pool on each cluster, and of each budget, is worth to the other items."""

    room: Floats
    budgets: Floats

    @classmethod
    def none(cls, problem: Problem) -> "ShadowPrices":
        return cls(np.zeros_like(problem.room), np.zeros_like(problem.budgets))

    def of_a_replica(self, item: Item) -> Floats:
        return np.asarray(item.size @ self.room[item.pools[:, None], item.slots])

    def of_a_change(self, item: Item) -> float:
        return float(item.spends @ self.budgets[item.budgets])

    def times(self, factor: float) -> "ShadowPrices":
        return ShadowPrices(self.room * factor, self.budgets * factor)
