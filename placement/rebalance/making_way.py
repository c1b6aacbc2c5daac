"""Moves other items off a cluster, so that a waiting item can be placed there or one can follow its weights."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.rebalance.choosing import cheapest
from placement.rebalance.improving import improve, place
from placement.rebalance.problem import Floats, Item, ShadowPrices
from placement.rebalance.route import Route

_MOST_CLUSTERS = 6
"""For one item, unless it needs more copies than that."""

_MOST_RESIDENTS = 100
"""On one cluster."""


class WayMaker:
    """`work` is how many items it may try to move in all. Beyond that it uses only the room that is free."""

    def __init__(self, route: Route, prices: ShadowPrices, work: int) -> None:
        self._route, self._prices, self._work = route, prices, work

    def place_waiting(self) -> None:
        """By priority, and within one those first that take the least of what is scarce."""
        route = self._route
        waiting = [index for index in range(len(route.items)) if route.is_unplaced(index)]
        for index in sorted(waiting, key=lambda index: (-route.items[index].priority, self._scarcity(index), index)):
            if route.may_change(index) and not place(route, index, self._prices):
                item = route.items[index]
                self._make_way(index, item.cap, lambda index=index: place(route, index, self._prices))  # type: ignore[misc]

    def restore_weights(self) -> None:
        route = self._route
        for index, item in enumerate(route.items):
            if route.is_unplaced(index) or not item.misplaced(route.placements[index]) or not route.may_change(index):
                continue
            improve(route, index, self._prices)
            while item.misplaced(route.placements[index]):
                wanted = np.minimum(item.highest, item.cap)
                if not self._make_way(index, wanted, lambda index=index: self._comes_nearer(index)):  # type: ignore[misc]
                    break

    def _comes_nearer(self, index: int) -> bool:
        item, placements = self._route.items[index], self._route.placements
        misplaced = item.misplaced(placements[index])
        with self._route.attempt() as attempt:
            attempt.is_kept = (
                improve(self._route, index, self._prices) and item.misplaced(placements[index]) < misplaced
            )
        return attempt.is_kept

    def _scarcity(self, index: int) -> tuple[float, float]:
        """What its replicas are worth to others where they are worth least, and then their share of that cluster."""
        item = self._route.items[index]
        usable = item.cap > 0
        room = self._route.problem.room[item.pools[:, None], item.slots[usable]]
        share = (item.size[:, None] / np.maximum(room, 1)).max(axis=0).min()
        return float(self._prices.of_a_replica(item)[usable].min()) * item.total, float(share) * item.total

    def _make_way(self, index: int, wanted: Ints, succeeds: Callable[[], bool]) -> bool:
        """Clear its clusters one by one towards `wanted` until it `succeeds`. If it never does, all is taken back."""
        route, item = self._route, self._route.items[index]
        if self._work <= 0:
            return False
        with route.attempt() as attempt:
            most = route.most(index)
            closed = np.zeros(route.free.shape[1], np.bool_)  # By slot, the clusters whose room it may need.
            closed[item.slots[(most > route.placements[index]) & (wanted > 0)]] = True
            copies = item.total // max(1, int(wanted.max()))
            for position in self._nearest_to_enough(index, wanted, most)[: _MOST_CLUSTERS + copies]:
                closed[item.slots[position]] = True
                enough = self._enough_on(index, position, wanted)
                if self._clear(index, position, enough, closed) and succeeds():
                    attempt.is_kept = True
                    break
        return attempt.is_kept

    def _enough_on(self, index: int, position: int, wanted: Ints) -> int:
        """One that may be divided freely needs only what its other clusters cannot hold."""
        item, most = self._route.items[index], np.minimum(self._route.most(index), wanted)
        missing = item.total - int(most.sum())
        may_be_divided = missing > 0 and not item.rules
        enough = most.item(position) + missing if may_be_divided else item.total
        return min(wanted.item(position), max(enough, item.fewest_if_any.item(position)))

    def _nearest_to_enough(self, index: int, wanted: Ints, most: Ints) -> list[int]:
        """Its clusters that cannot hold what it wants there, those first of which the least has to be cleared."""
        route, item = self._route, self._route.items[index]
        rows = item.pools[:, None], item.slots
        lacking = np.outer(item.size, wanted - route.placements[index]) - route.free[rows]
        share = (lacking.clip(0) / np.maximum(route.problem.room[rows], 1).clip(max=np.finfo(float).max)).sum(axis=0)
        short = where(wanted > most)
        is_owed = item.floor[short] > most[short]
        return list(short[np.lexsort((share[short] / wanted[short], ~is_owed))].tolist())

    def _clear(self, index: int, position: int, enough: int, closed: Mask) -> bool:
        """Move others off one of its clusters until it could have `enough` there. Says whether it could have more."""
        route, item = self._route, self._route.items[index]
        slot, at_first = item.slots.item(position), route.most(index).item(position)
        with route.attempt() as attempt:
            now = at_first
            for other in self._residents(index, position, enough):
                if now >= enough or self._work <= 0:
                    break
                lacking = item.size * (enough - route.placements[index].item(position)) - route.free[item.pools, slot]
                if self._move_off(other, slot, _replicas_that_free(route.items[other], item, lacking), closed):
                    now = route.most(index).item(position)
            attempt.is_kept = now > at_first and now >= item.fewest_if_any.item(position)
        return attempt.is_kept

    def _residents(self, index: int, position: int, enough: int) -> Iterator[int]:
        """Those first that have moved anyway, and then those that free most of what it lacks with each replica."""
        route, item = self._route, self._route.items[index]
        slot = item.slots.item(position)
        lacking = item.size * (enough - route.placements[index].item(position)) - route.free[item.pools, slot]
        needed = dict(zip(item.pools.tolist(), (lacking if (lacking > 0).any() else item.size).tolist(), strict=True))

        def usefulness(other: Item) -> float:
            freed = zip(other.pools.tolist(), other.size.tolist(), strict=True)
            return sum(min(1.0, units / needed[pool]) for pool, units in freed if needed.get(pool, 0) > 0)

        ranked = [
            (other not in route.changed, -useful, other)
            for other in route.residents[slot]
            if other != index and not route.is_unplaced(other) and (useful := usefulness(route.items[other]))
        ]
        return islice((other for *_, other in sorted(ranked) if self._can_leave(other, slot)), _MOST_RESIDENTS)

    def _can_leave(self, index: int, slot: int) -> bool:
        item = self._route.items[index]
        position = int(np.argmax(item.slots == slot))
        return self._route.placements[index].item(position) > item.floor.item(position)

    def _move_off(self, index: int, slot: int, replicas: int, closed: Mask) -> bool:
        """Take up to so many of an item's replicas off a cluster, or all if it can give up no part."""
        route, item, present = self._route, self._route.items[index], self._route.placements[index]
        if not (replicas and route.may_change(index)):
            return False
        self._work -= 1
        most = np.where(closed[item.slots], present, route.most(index))
        position = int(np.argmax(item.slots == slot))
        spare = int((most - present).clip(0).sum())
        fewest = max(item.floor.item(position), present.item(position) - min(replicas, spare))
        rates = item.cost + self._prices.of_a_replica(item)
        for keeps in dict.fromkeys((fewest, item.floor.item(position))):
            most[position] = keeps
            placement = _with_few_moves(item, rates, most, present, route.problem.move_cost)
            is_of_use = placement is not None and placement.item(position) < present.item(position)
            if placement is not None and is_of_use and item.misplaced(placement) <= item.misplaced(present):
                return route.move(index, placement)
        return False


def _with_few_moves(item: Item, rates: Floats, most: Ints, present: Ints, move_cost: float) -> Ints | None:
    """Its other replicas stay where they are, unless its rules need them to move too."""
    staying = np.minimum(present, most)
    staying = np.where(staying >= item.fewest_if_any, staying, 0)
    placement = cheapest(item, rates, most, move_cost, least=staying)
    return cheapest(item, rates, most, move_cost) if placement is None and item.rules else placement


def _replicas_that_free(other: Item, item: Item, lacking: Floats) -> int:
    """How many replicas of `other` would make up for what `item` lacks. Where it lacks only nodes, nobody knows."""
    if not (lacking > 0).any():
        return other.total
    sizes = dict(zip(other.pools.tolist(), other.size.tolist(), strict=True))
    needs = zip(item.pools.tolist(), lacking.tolist(), strict=True)
    return max((int(np.ceil(units / sizes[pool])) for pool, units in needs if units > 0 and pool in sizes), default=0)
