"""Plans a rebalance: poses the problem, finds a goal, and has the engine verify steps that lead there."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.framework.cycle import Request
from placement.model.meta import Key
from placement.model.rebalancing import Rebalance, RebalanceStep
from placement.model.targets import BindingState
from placement.planning.situation import Situation
from placement.rebalance import exact
from placement.rebalance.improving import add_copies, polish
from placement.rebalance.items import is_waiting
from placement.rebalance.making_way import WayMaker
from placement.rebalance.ordering import walk_to
from placement.rebalance.posing import Tariff, pose
from placement.rebalance.problem import Problem, ShadowPrices
from placement.rebalance.relaxation import bound_at
from placement.rebalance.reporting import moves_of, steps_of
from placement.rebalance.route import Route
from placement.rebalance.search import search
from placement.rebalance.verifying import EngineVerifier

_VERIFIED_WORK = 2000
_MOST_MENDING_ROUNDS = 3
_WAVES = (2, 4, 8)

_MOST_STEPS_SHORTENED = 2000
"""One step that fails spoils the shorter way, and among more than these that is likely."""


class RebalancePlan(NamedTuple):
    report: Rebalance
    steps: Sequence[RebalanceStep]


def plan_rebalance(situation: Situation, selected: Sequence[BindingState], max_moves: int | None) -> RebalancePlan:
    """Only the selected bindings change. The fleet is left as it was."""
    states = {state.key: state for state in sorted(selected, key=lambda state: state.key)}
    problem, requests = pose(situation, list(states.values()), max_moves)
    route, lowest_cost = _best_route(situation, problem, requests) if problem.items else (Route(problem), 0.0)

    tariff = Tariff(situation.fleet)
    cost_before = sum(map(tariff.of, states.values()))
    score, steps = route.score(), steps_of(situation, route, states)
    cost_after = cost_before + sum(
        float(route.items[index].cost @ (route.placements[index] - route.items[index].held))
        for index in sorted(route.changed)
    )
    placed = {route.items[index].key for index in route.changed if route.items[index].is_waiting}
    waiting = [key for key, state in states.items() if state.binding.spec.is_workload and is_waiting(state.binding)]
    report = Rebalance(
        moves=tuple(moves_of(route, steps)),
        placed=tuple(str(key) for key in waiting if key in placed),
        still_waiting=tuple(str(key) for key in waiting if key not in placed),
        replicas_moved=score.moved,
        cost_before=cost_before,
        cost_after=cost_after,
        cost_bound=cost_after - max(0.0, score.cost - max(0.0, lowest_cost)),
    )
    return RebalancePlan(report, steps)


def _best_route(situation: Situation, problem: Problem, requests: Mapping[Key, Request]) -> tuple[Route, float]:
    """With a bound on what its items could cost."""
    goal, prices = search(problem)
    route = _verified_route(situation, goal.problem, [goal.placements], requests)
    went_astray = not all(map(np.array_equal, route.placements, goal.placements))
    if went_astray and len(route.changed) < len(route.steps) <= _MOST_STEPS_SHORTENED:
        route = _shortened(situation, route, requests)
    for waves in _WAVES:
        # The goal may need a swap for which there is no room. Then the order of the moves is solved for too.
        if goal.score().is_better_than(route.score()) and exact.is_small(goal.problem, waves):
            in_waves = _verified_route(situation, goal.problem, exact.best_waves(goal.problem, waves), requests)
            route = in_waves if in_waves.score().is_better_than(route.score()) else route
    settled = route.settled()
    return route, exact.lowest_cost(settled) if prices is None else bound_at(settled, prices)


def _verified_route(
    situation: Situation, problem: Problem, goals: Sequence[Sequence[Ints]], requests: Mapping[Key, Request]
) -> Route:
    """By way of each goal in turn. Where one cannot be reached, it does what it can. With no gain it has no steps."""
    staying = Route(problem)
    with situation.fleet.trial():
        route = Route(problem, EngineVerifier(situation, requests))
        if not all(walk_to(route, goal) for goal in goals):
            _mend(route)
        if not route.score().is_better_than(staying.score()):
            return staying
        add_copies(route)
    return route


def _mend(route: Route) -> None:
    """Each aim's moves may open a way for another, so it goes round until none gains."""
    maker = WayMaker(route, ShadowPrices.none(route.problem), _VERIFIED_WORK)
    for rounds_done in range(_MOST_MENDING_ROUNDS):
        before, steps = route.score(), len(route.steps)
        maker.place_waiting()
        maker.restore_weights()
        if not rounds_done or len(route.steps) > steps:
            polish(route)
        if not route.score().is_better_than(before):
            return


def _shortened(situation: Situation, route: Route, requests: Mapping[Key, Request]) -> Route:
    """Once the end is known there may be a shorter way there, on which nothing moves only to come back."""
    with situation.fleet.trial():
        direct = Route(route.problem.with_items(route.items), EngineVerifier(situation, requests))
        is_reached = walk_to(direct, route.placements)
    return direct if is_reached and len(direct.steps) < len(route.steps) else route
