"""The shares that a binding's static weights ask for, and how far its replicas are from them."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, where
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.stages.candidates import Candidates
from placement.model.binding import Binding
from placement.model.placement import Strategy
from placement.planning.situation import Situation


class WantedShares(NamedTuple):
    """A range for each cluster. Five replicas on two clusters of equal weight may be 3 and 2, or 2 and 3."""

    lowest: Mapping[str, int]
    highest: Mapping[str, int]
    fewest_if_any: Mapping[str, int]
    """Where a maxGroups leaves a choice among clusters of one weight, the least that each chosen one gets."""

    def misplaced(self, targets: Mapping[str, int]) -> int:
        """The replicas that are missing below a range, and those that are beyond one."""
        missing = sum(max(0, count - targets.get(name, 0)) for name, count in self.lowest.items())
        return missing + sum(max(0, count - self.highest.get(name, 0)) for name, count in targets.items())


def has_static_weights(binding: Binding) -> bool:
    """With no list of weights, a Weighted binding has equal ones."""
    return binding.spec.divided and binding.spec.rules.strategy is Strategy.STATIC


def wanted_shares(situation: Situation, request: Request, group: str) -> WantedShares | None:
    """As if every cluster had room. None where the binding could not be placed in this fallback group even then."""
    state = request.state
    in_group = state.binding.replace(status=state.binding.status.updated(scheduler_observing_affinity_name=group))
    in_group = in_group.replace(spec=in_group.spec.updated(reschedule_triggered_at=None))
    anew = dataclasses.replace(
        request, state=dataclasses.replace(state, binding=in_group), fresh=False, redivide=True, ignores_room=True
    )
    ideal, attempt = situation.engine.trace(Cycle(situation.fleet, anew))
    if attempt is None or not ideal.placed or ideal.affinity_name != group:
        return None
    passed = attempt.passed
    shares = passed.counts(ideal.targets)
    weights = np.ones(len(passed), np.int64) if passed.weight is None else passed.weight
    is_bounded = any(constraint.max_groups for constraint in state.binding.spec.rules.spread_constraints)
    if not is_bounded:
        return _by_name(passed, *_with_ties(passed, weights, shares), np.zeros_like(shares))
    lowest, highest = _with_ties(passed, np.where(shares > 0, weights, 0), shares)
    return _by_name(passed, *_with_equals(passed, weights, shares, lowest, highest))


def _with_ties(passed: Candidates, weights: Ints, shares: Ints) -> tuple[Ints, Ints]:
    """By Webster's method each seat has a quotient. A last seat may go to any cluster whose next has the same."""
    floor = 0 if passed.floor is None else passed.floor
    may_lose, may_gain = (shares > floor) & (weights > 0), (shares < passed.cap) & (weights > 0)
    last_won, next_wanted = weights / (2 * shares - 1), weights / (2 * shares + 1)
    if not may_lose.any():
        return shares, shares
    cut = last_won[may_lose].min()
    gains = may_gain & (next_wanted == cut)
    if not gains.any():
        return shares, shares
    return shares - (may_lose & (last_won == cut)), shares + gains


def _with_equals(
    passed: Candidates, weights: Ints, shares: Ints, lowest: Ints, highest: Ints
) -> tuple[Ints, Ints, Ints]:
    """Under a maxGroups, a cluster that was left out may stand in for a chosen one of the same weight."""
    is_free = np.ones(len(passed), np.bool_) if passed.floor is None else passed.floor == 0
    lowest, highest, fewest_if_any = lowest.copy(), highest.copy(), np.zeros_like(shares)
    for weight in np.unique(weights[(shares > 0) & is_free]).tolist():
        alike = (weights == weight) & is_free
        chosen = alike & (shares > 0)
        if (alike & ~chosen).any():
            fewest_if_any[alike], highest[alike] = lowest[chosen].min(), highest[chosen].max()
            lowest[alike] = 0
    return lowest, highest, fewest_if_any


def _by_name(passed: Candidates, *columns: Ints) -> WantedShares:
    named = [passed.targets({each: column.item(each) for each in where(column > 0).tolist()}) for column in columns]
    return WantedShares(*named)
