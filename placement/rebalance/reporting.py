"""Turns a route into the steps that are stored, and the report that says what each binding's move is good for."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from placement.engine.arrays import Ints
from placement.model.dependencies import some_of
from placement.model.meta import Key
from placement.model.rebalancing import MoveReason, RebalanceMove, RebalanceStep
from placement.model.targets import BindingState
from placement.planning.situation import Situation
from placement.rebalance.posing import live_size
from placement.rebalance.problem import Item
from placement.rebalance.route import Route
from placement.rebalance.verifying import named


def steps_of(situation: Situation, route: Route, states: Mapping[Key, BindingState]) -> list[RebalanceStep]:
    steps = []
    latest: dict[Key, Mapping[str, int]] = {}
    for number, (index, before, after) in enumerate(route.steps, 1):
        item = route.items[index]
        state, targets = states[item.key], named(situation, item, after)
        reason = _reason(route, item, before, after, is_first=item.key not in latest)
        request = {resource: math.ceil(units) for resource, units in live_size(state).items()}
        held = latest.get(item.key, state.binding.spec.held)  # It may have a target that no placement shows.
        generation = state.binding.metadata.generation
        steps.append(RebalanceStep(number, item.key, generation, held, targets, item.group, reason, request))
        latest[item.key] = targets
    return steps


def moves_of(route: Route, steps: Sequence[RebalanceStep]) -> list[RebalanceMove]:
    """One for each binding, in the order in which they begin."""
    by_item: dict[int, list[RebalanceStep]] = defaultdict(list)
    for (index, _, _), step in zip(route.steps, steps, strict=True):
        by_item[index].append(step)
    arrivals: dict[str, list[RebalanceStep]] = defaultdict(list)
    for step in steps:
        for name in step.grows_on:
            arrivals[name].append(step)

    moves = []
    for index, its_steps in by_item.items():
        item, placement, first = route.items[index], route.placements[index], its_steps[0]
        reason = _reason(route, item, item.held, placement, is_first=True)
        message = _room_made(first, arrivals) if reason == "MakesRoom" else _merit(item, placement, reason)
        moves.append(
            RebalanceMove(
                **item.key._asdict(),
                before=dict(first.before),
                after=dict(its_steps[-1].after),
                reason=reason,
                message=message,
                steps=len(its_steps),
            )
        )
    return moves


def _reason(route: Route, item: Item, before: Ints, after: Ints, *, is_first: bool) -> MoveReason:
    if (item.is_waiting and is_first) or after.sum() > before.sum():
        return "Placed"
    if item.misplaced(after) < item.misplaced(before):
        return "Weights"
    return "Cost" if item.cost @ (before - after) > route.problem.move_cost / 2 else "MakesRoom"


def _merit(item: Item, placement: Ints, reason: MoveReason) -> str:
    if reason == "Placed":
        return "it was waiting for room" if item.is_waiting else "it has room for a further copy"
    if reason == "Weights":
        return (
            f"it {'comes nearer to' if item.misplaced(placement) else 'returns to'} where its policy wants its replicas"
        )
    return f"it saves {item.cost @ (item.held - placement):.4g} an hour"


def _room_made(step: RebalanceStep, arrivals: Mapping[str, Sequence[RebalanceStep]]) -> str:
    """Names those that come later to the clusters that it leaves, the waiting ones if there are any."""
    later = [each for name in step.shrinks_on for each in arrivals[name] if each.number > step.number]
    others = [each for each in later if each.key != step.key]
    waiting = [each for each in others if each.reason == "Placed"]
    keys = dict.fromkeys(each.key for each in waiting or others)
    return f"it makes room on {', '.join(step.shrinks_on)}" + (f" for {some_of(keys)}" if keys else "")
