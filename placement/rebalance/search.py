"""Finds where the items should end, going by the clusters' totals."""

from typing import NamedTuple

import numpy as np

from placement.rebalance import exact
from placement.rebalance.improving import improve_all, polish
from placement.rebalance.making_way import WayMaker
from placement.rebalance.problem import Problem, ShadowPrices
from placement.rebalance.relaxation import relax
from placement.rebalance.route import Route

_WORK = 60_000
_MOST_FALLBACK_ROUNDS = 6

_WORTH_REARRANGING = 0.005
"""Items are moved for each other's sake only if that saves this share of the cost. So a second run moves little."""

_NEXT_PRIORITY = 10.0
_MOST_PRIORITIES = 5


class Goal(NamedTuple):
    route: Route
    prices: ShadowPrices | None
    """Those at which the cost is best bounded. None for a small problem, whose bound is exact."""


def search(problem: Problem) -> Goal:
    """A waiting item is tried in its next fallback group only once it has failed in the one before."""
    route = _with_waiting_placed(problem)
    for _ in range(_MOST_FALLBACK_ROUNDS):
        items = [
            item.fallback if item.fallback and route.is_unplaced(i) else item for i, item in enumerate(route.items)
        ]
        if all(new is old for new, old in zip(items, route.items, strict=True)):
            break
        route = _with_waiting_placed(problem.with_items(items))
    return Goal(route, None) if exact.is_small(route.problem) else _with_cost_lowered(route)


def _with_waiting_placed(problem: Problem) -> Route:
    route = Route(problem)
    if exact.is_small(problem):
        route.jump_to(exact.best_placements(problem))
        return route
    prices = ShadowPrices.none(problem)
    if problem.priorities:
        scarcity = relax(problem, route.placements, _rewards(problem)).prices
        prices = _outweighing_cost(problem, scarcity)
    WayMaker(route, prices, _WORK).place_waiting()
    if any(route.score().unplaced) and problem.budgets[0] == np.inf:
        _place_after_clearing(route, prices)
    WayMaker(route, ShadowPrices.none(problem), _WORK).restore_weights()
    return route


def _rewards(problem: Problem) -> dict[int, float]:
    """The solver cannot tell many orders of magnitude apart, so the lowest of many priorities count alike."""
    return {each: _NEXT_PRIORITY ** -min(rank, _MOST_PRIORITIES) for rank, each in enumerate(problem.priorities)}


def _outweighing_cost(problem: Problem, scarcity: ShadowPrices) -> ShadowPrices:
    """Prices in rewards as prices in money, so high that cost only chooses among clusters that are equally scarce."""
    return scarcity.times(problem.usual_cost * _NEXT_PRIORITY ** (_MOST_PRIORITIES + 1))


def _place_after_clearing(route: Route, prices: ShadowPrices) -> None:
    """For room that only a chain of moves can free: whatever can leave scarce room does, and the rest try again."""
    before = route.score()
    with route.attempt() as attempt:
        for _ in range(3):
            improve_all(route, prices)
        WayMaker(route, prices, _WORK).place_waiting()
        attempt.is_kept = route.score().unplaced < before.unplaced


def _with_cost_lowered(route: Route) -> Goal:
    none = ShadowPrices.none(route.problem)
    if not any(item.cost.any() for item in route.items):
        polish(route)
        return Goal(route, none)

    relaxed, before = relax(route.settled(), route.placements), route.score()
    if before.cost * (1 - _WORTH_REARRANGING) > relaxed.bound:
        with route.attempt() as attempt:
            improve_all(route, _charging_for_stranded_room(route, relaxed.prices))
            improve_all(route, relaxed.prices)
            polish(route)
            attempt.is_kept = route.score().is_better_than(before, _WORTH_REARRANGING)
        if attempt.is_kept:
            return Goal(route, relaxed.prices)
    polish(route)
    return Goal(route, relaxed.prices)


def _charging_for_stranded_room(route: Route, prices: ShadowPrices) -> ShadowPrices:
    """Adds to each cluster's fullest pool the worth of the room that nobody can use while that one is full.

    At the relaxation's own prices, a binding that takes the CPUs beside idle GPUs is no worse off there than elsewhere,
    and so would never make way.
    """
    is_limited = route.problem.room < np.inf
    room = np.where(is_limited, route.problem.room, 1).clip(1)
    share_free = np.where(is_limited & (route.problem.room > 0), route.free, room) / room
    fullest, slots = share_free.argmin(axis=0), np.arange(room.shape[1])
    stranded = (prices.room * room * (share_free - share_free.min(axis=0))).sum(axis=0)
    raised = prices.room.copy()
    raised[fullest, slots] += stranded / room[fullest, slots]
    return ShadowPrices(raised, prices.budgets)
