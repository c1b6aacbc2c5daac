"""Lets replicas that have to leave a cluster pass a quota's `staticAssignments`, where they have nowhere else to go.

The engine keeps every other decision within them. So a team cannot get round one by editing its placement, and yet no
assignment holds up a drain or a failover.
"""

import dataclasses

from placement.engine.framework.cycle import Decision, Request
from placement.model.targets import BindingState
from placement.planning.orders import Orders
from placement.planning.requests import due_evictions
from placement.planning.situation import Situation


def must_leave(situation: Situation, state: BindingState, orders: Orders) -> set[str]:
    """The targets that it is evicted from, or whose cluster was deleted."""
    return _deleted(situation, state).union(due_evictions(situation, state, orders).leave)


def with_evictions_unhindered(situation: Situation, request: Request, decision: Decision) -> Decision:
    """The decision, or one that passes assignments if only that lets the binding leave. That one adds no replica."""
    if not (request.leave or _deleted(situation, request.state)):
        return decision
    unassigned = beyond_assignments(situation, request, decision)
    held = sum(request.state.binding.spec.held.values())
    return unassigned if unassigned and sum(unassigned.targets.values()) <= held else decision


def beyond_assignments(situation: Situation, request: Request, decision: Decision) -> Decision | None:
    """What would be decided with no assignments, if that is any better than `decision`."""
    if not situation.fleet.quotas.assigns_clusters(request.state.key.namespace) or not any(_failings(decision)):
        return None
    unassigned = situation.engine.decide(situation.fleet, dataclasses.replace(request, ignores_assignments=True))
    return unassigned if unassigned.placed and _failings(unassigned) < _failings(decision) else None


def _failings(decision: Decision) -> tuple[bool, int, int]:
    return not decision.placed, len(decision.blocked), len(decision.shortfall)


def _deleted(situation: Situation, state: BindingState) -> set[str]:
    return state.binding.spec.held.keys() - situation.fleet.slots.keys()
