"""The short way for a new binding to which none of the rules around the engine has anything to add.

Most bindings of a large import are such. Each is decided and booked in its turn, and their documents are made later,
many in a row. That takes a third off planning them. The result is the one that `plan_binding` gives.
"""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED, Binding, BindingStatus
from placement.model.demand import Demand
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import with_condition
from placement.model.targets import BindingState, Target
from placement.model.work import Queued, Wakeups
from placement.planning.evictions import NO_EVICTIONS, clusters_in_trouble, may_outstay
from placement.planning.first_listings import awaited_listings
from placement.planning.orders import occasion_of
from placement.planning.outcomes import first_rows
from placement.planning.plans import Plan
from placement.planning.requests import request_for
from placement.planning.situation import Situation


class FirstPlacement(NamedTuple):
    """A decision that is booked in the fleet, and not yet written into its binding."""

    queued: Queued
    state: BindingState
    decision: Decision
    rows: dict[str, Target]

    def plan(self, now: datetime) -> Plan:
        queued, state, decision, rows = self
        binding, spec = state.binding, state.binding.spec
        generation, second = binding.metadata.generation, now.replace(microsecond=0)
        status = _first_status(spec.placement_digest, decision.affinity_name, decision.message, generation, second)
        placed = BindingState(binding.replace(spec=spec.with_targets(decision.targets), status=status), rows)
        return Plan(state, placed, queued.cause, queued.actor, Wakeups(extends=decision.extends), decision)


def is_plainly_new(situation: Situation, state: BindingState) -> bool:
    """Whether the engine alone has a say in where it goes."""
    binding, fleet, neighbours = state.binding, situation.fleet, situation.neighbours
    if state.targets or state.usage or _has_a_past(binding) or _has_rules_beyond_the_engine(binding):
        return False
    if fleet.earmarks.pending or state.key.namespace in fleet.quotas.accounts:
        return False
    has_relatives = neighbours.parents(binding) or neighbours.dependencies(binding)
    return not (has_relatives or awaited_listings(situation, binding))


def first_decision(situation: Situation, queued: Queued, state: BindingState) -> Decision:
    """For a binding that is plainly new."""
    fresh = occasion_of(state.binding, queued.cause, queued.actor, queued.fresh).fresh
    return situation.engine.decide(situation.fleet, request_for(situation, state, NO_EVICTIONS, (), fresh))


def is_plain_success(situation: Situation, state: BindingState, decision: Decision) -> bool:
    """Whether it leaves nothing to note or to wait for, and starts no timer."""
    if not decision.placed or decision.shortfall or decision.below_minimum or decision.waits_for:
        return False
    return not may_outstay(state.binding) or clusters_in_trouble(situation.fleet).isdisjoint(decision.targets)


def booked(situation: Situation, queued: Queued, state: BindingState, decision: Decision) -> FirstPlacement:
    """Reserve the room for a plain success."""
    demand, fleet = Demand.of(state.binding), situation.fleet
    rows = first_rows(decision.targets, demand.request, situation.now)
    with fleet.trial() as trial:
        fleet.reserve_for(state.key, demand, rows)
        trial.keep()
    return FirstPlacement(queued, state, decision, rows)


def _has_a_past(binding: Binding) -> bool:
    spec = binding.spec
    return bool(
        binding.status.model_fields_set or spec.clusters or spec.graceful_eviction_tasks or spec.reschedule_triggered_at
    )


def _has_rules_beyond_the_engine(binding: Binding) -> bool:
    spec, own = binding.spec, binding.spec.extensions
    is_tied_to_others = spec.required_by or own.attached or spec.workload_affinity_groups
    return bool(is_tied_to_others or own.fail_back or spec.suspension or own.mirrored or own.completions is not None)


@lru_cache(maxsize=4096)
def _first_status(placement_digest: str, group: str, message: str, generation: int, second: datetime) -> BindingStatus:
    """Many in one batch get the same one, so it is made once and encoded once."""
    return _success(group, message, generation, second).replace(extensions=_first_notes(placement_digest))


@lru_cache(maxsize=64)
def _success(group: str, message: str, generation: int, second: datetime) -> BindingStatus:
    return BindingStatus().updated(
        scheduler_observed_generation=generation,
        scheduler_observing_affinity_name=group,
        last_scheduled_time=second,
        conditions=with_condition((), SCHEDULED, True, "Success", message, second, generation),
    )


@lru_cache(maxsize=4096)
def _first_notes(placement_digest: str) -> BindingStatusExtensions:
    return BindingStatusExtensions().replace(scheduled_placement=placement_digest)
