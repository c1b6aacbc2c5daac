"""Improves a route by steps that each change one item, and that are better for that item at some prices."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from placement.engine.arrays import Ints
from placement.rebalance.choosing import cheapest
from placement.rebalance.problem import Floats, Item, ShadowPrices
from placement.rebalance.route import Route

_MOST_PASSES = 8


def place(route: Route, index: int, prices: ShadowPrices) -> bool:
    """Give a waiting item its cheapest placement in the room that there is now."""
    item = route.items[index]
    rates = item.cost + prices.of_a_replica(item)
    placement = cheapest(item, rates, route.most(index), route.problem.move_cost) if route.may_change(index) else None
    return placement is not None and not np.array_equal(placement, item.held) and route.move(index, placement)


def improve(route: Route, index: int, prices: ShadowPrices) -> bool:
    """Move a placed item if that misplaces fewer of its replicas, or is cheaper with these prices added to its cost."""
    better = _better_placement(route, index, prices, route.most_by_totals(index))
    if better and route.verifier:
        better = _better_placement(route, index, prices, route.most(index))
    return better is not None and route.move(index, better[1])


def improve_all(route: Route, prices: ShadowPrices, among: Iterable[int] | None = None) -> bool:
    """One pass, in which those that gain most go first. Says whether any moved."""
    gains = []
    for index in range(len(route.items)) if among is None else among:
        better = _better_placement(route, index, prices, route.most_by_totals(index))
        if better:
            gains.append((better[0], index))
    moved = [improve(route, index, prices) for _, index in sorted(gains)]
    return any(moved)


def polish(route: Route) -> None:
    """Go on at the true costs until no item gains by a step of its own. That also takes needless moves back."""
    none = ShadowPrices.none(route.problem)
    room_last_seen: dict[int, bytes] = {}
    for _ in range(_MOST_PASSES):
        room = {index: route.most_by_totals(index).tobytes() for index in range(len(route.items))}
        if not improve_all(route, none, [index for index in room if room[index] != room_last_seen.get(index)]):
            return
        room_last_seen = room


def add_copies(route: Route) -> None:
    """Give Duplicated items the further clusters that the scheduler would give them anyway, cheapest first."""
    for index, item in enumerate(route.items):
        while item.further_copy and not route.is_unplaced(index) and route.may_change(index):
            larger = dataclasses.replace(item, total=item.total + item.further_copy)
            placement = cheapest(larger, item.cost, route.most(index), 0, least=route.placements[index])
            if placement is None or not route.move(index, placement):
                break
            item = route.items[index] = larger


def _better_placement(
    route: Route, index: int, prices: ShadowPrices, most: Ints
) -> tuple[tuple[int, float], Ints] | None:
    """With by how much it is better: the further below zero, the more."""
    item, present = route.items[index], route.placements[index]
    if route.is_unplaced(index) or not (most > present).any():
        return None
    rates = item.cost + prices.of_a_replica(item)
    is_changed, misplaced = index in route.changed, item.misplaced(present)
    may_gain = is_changed or misplaced or rates[most > present].min() < rates[present > 0].max()
    if not (may_gain and route.may_change(index)):
        return None

    options = [cheapest(item, rates, most, route.problem.move_cost)]
    if is_changed and not item.is_waiting and (item.held <= most).all() and item.held.sum() == item.total:
        options.append(item.held)
    of_a_change = prices.of_a_change(item)
    now = _price(route, item, present, rates, of_a_change)
    changes = [
        ((item.misplaced(each) - misplaced, _price(route, item, each, rates, of_a_change) - now), each)
        for each in options
        if each is not None
    ]
    best = min(changes, key=lambda change: change[0], default=None)
    return best if best and best[0] < (0, -route.problem.move_cost / 2) else None


def _price(route: Route, item: Item, placement: Ints, rates: Floats, of_a_change: float) -> float:
    moved = item.moved(placement)
    return float(rates @ placement) + route.problem.move_cost * moved + (of_a_change if moved else 0)
