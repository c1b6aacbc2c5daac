"""Keeps a binding from growing past its namespace's federated quota, and lets all else go on.

A binding that would pass a cap waits with the reason QuotaExceeded. Meanwhile it is planned as if it asked only for
the replicas that it holds, so it still shrinks, drains and fails over.
"""

import dataclasses
from collections.abc import Callable, Sequence, Set
from datetime import timedelta

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED, Binding, BindingSpec
from placement.model.federated_quota import OVERALL
from placement.model.lacks import Lack, QuotaLack
from placement.model.meta import with_condition
from placement.model.quantity import MAX_AMOUNT
from placement.model.quota_accounts import QUOTA_EXCEEDED, Excess, Holding, counted_request, describe
from placement.model.targets import BindingState
from placement.planning.assignments import beyond_assignments, must_leave
from placement.planning.orders import Orders
from placement.planning.plans import Plan
from placement.planning.requests import request_now
from placement.planning.situation import Situation

_COPIES_COUNTED_AGAIN = timedelta(minutes=2)
"""A Duplicated binding asks for less once a cluster is lost or full, and nothing else would wake it for that."""

Planner = Callable[[BindingState, Orders], Plan]
"""Plans a binding with no regard to the overall quota, and books the result."""


def plan_within_quota(situation: Situation, state: BindingState, orders: Orders, plan_freely: Planner) -> Plan:
    """For a binding in a namespace that has a quota."""
    leaving = must_leave(situation, state, orders)
    with situation.fleet.trial() as trial:
        plan = plan_freely(state, orders)
        excesses = _passed_caps(situation, plan, leaving) if plan.decision else []
        if not excesses and _falls_short(plan):
            excesses = _caps_in_the_way(situation, state, plan)
        if not excesses:
            trial.keep()
            return _with_quota_heeded(situation, plan, leaving)

    stays = " It keeps the replicas that it has." if state.binding.spec.clusters else ""
    waiting = orders._replace(over_quota=f"{describe(excesses)}.{stays}", decision=None)
    waiting = waiting._replace(may_preempt=orders.may_preempt and bool(leaving))
    plan = _at_its_held_size(situation, state, waiting, plan_freely, leaving) or _standing_still(
        state, waiting, plan_freely
    )
    return _waiting_for_quota(situation, plan, excesses, leaving)


def _passed_caps(situation: Situation, plan: Plan, leaving: Set[str]) -> list[Excess]:
    """Replicas that only leave a cluster may pass an assignment, as `assignments.py` allows."""
    granted, wanted = Holding.as_granted(plan.old.binding), _wanted(plan, leaving)
    excesses = situation.fleet.quotas.excesses(plan.old.key, granted, wanted)
    only_moves = bool(leaving) and wanted.total <= granted.total and wanted.request == granted.request
    return [each for each in excesses if each.cap.scope.cluster == OVERALL or not only_moves]


def _wanted(plan: Plan, leaving: Set[str]) -> Holding:
    """What the plan holds, or will once the room that its victims give up is free."""
    binding, nominated = plan.new.binding, plan.new.nominated
    if not nominated:
        return Holding.of(binding)
    held = {name: count for name, count in binding.spec.held.items() if name not in leaving}
    with_nominated = {name: held.get(name, 0) + nominated.get(name, 0) for name in held.keys() | nominated.keys()}
    return Holding(counted_request(binding), with_nominated)


def _falls_short(plan: Plan) -> bool:
    """Whether it lacks room, which is not the cause to give if the quota would refuse it anyway."""
    decision = plan.decision
    lacks_room = decision is not None and (decision.reason == "Unschedulable" or bool(decision.shortfall))
    return lacks_room and not plan.new.nominated


def _caps_in_the_way(situation: Situation, state: BindingState, plan: Plan) -> list[Excess]:
    """The overall caps that any placement would pass, or else the assignments that alone keep it from one."""
    binding, quotas = state.binding, situation.fleet.quotas
    granted, request = Holding.as_granted(binding), counted_request(binding)
    excesses = _overall_caps_in_the_way(situation, binding)
    if excesses or plan.decision is None:
        return excesses
    unassigned = beyond_assignments(situation, request_now(situation, state), plan.decision)
    return quotas.excesses(state.key, granted, Holding(request, unassigned.targets)) if unassigned else []


def _overall_caps_in_the_way(situation: Situation, binding: Binding) -> list[Excess]:
    copies = 1 if binding.spec.divided else max(1, len(binding.spec.clusters))
    at_the_least = Holding(counted_request(binding), {"(anywhere)": copies * binding.spec.replica_count})
    return situation.fleet.quotas.excesses(binding.key, Holding.as_granted(binding), at_the_least)


def _at_its_held_size(
    situation: Situation, state: BindingState, orders: Orders, plan_freely: Planner, leaving: Set[str]
) -> Plan | None:
    """Its plan with no more replicas than it holds, booked. None if there is no such plan."""
    smaller, holding = _with_held_size(state.binding), Holding.of(state.binding)
    if smaller is None:
        return None
    as_smaller = BindingState(smaller, state.targets, state.usage)

    for most_copies in _copies_to_try(smaller.spec, leaving):
        with situation.fleet.trial() as trial:
            plan = plan_freely(as_smaller, orders._replace(most_copies=most_copies))
            wanted = _wanted(plan, leaving)
            gives_up_a_sound_copy = bool(holding.replicas.keys() - leaving - wanted.replicas.keys())
            has_fewer_copies = most_copies is not None and most_copies < len(holding.replicas)
            adds_a_copy = not smaller.spec.divided and len(wanted.replicas) > len(holding.replicas)
            has_grown = wanted.total > holding.total or adds_a_copy
            if not (has_grown or (has_fewer_copies and gives_up_a_sound_copy)):
                trial.keep()
                return _with_its_own_size(state, plan)
    return None


def _copies_to_try(spec: BindingSpec, leaving: Set[str]) -> list[int | None]:
    """None is for no limit. Where some copies are smaller than the rest, it can afford fewer whole ones than it has."""
    if spec.divided:
        return [None]
    whole_copies = max(1, sum(spec.held.values()) // spec.replica_count) if spec.replica_count else len(spec.held)
    return [None, len(spec.held), *([whole_copies] if leaving and whole_copies < len(spec.held) else [])]


def as_far_as_granted(situation: Situation, state: BindingState) -> BindingState | None:
    """For a rebalance. One that no move would bring quota for counts as placed with what it holds, or is None."""
    binding = state.binding
    if not waits_for_quota(binding) or (binding.spec.divided and not _overall_caps_in_the_way(situation, binding)):
        return state
    smaller = _with_held_size(binding)
    if smaller is None:
        return None
    conditions = with_condition(binding.status.conditions, SCHEDULED, True, "Success", "", situation.now)
    return dataclasses.replace(state, binding=smaller.replace(status=binding.status.replace(conditions=conditions)))


def waits_for_quota(binding: Binding) -> str:
    """The message with which it does, if it does."""
    scheduled = binding.condition(SCHEDULED)
    return scheduled.message if scheduled and scheduled.reason == QUOTA_EXCEEDED else ""


def _with_held_size(binding: Binding) -> Binding | None:
    """None where it holds nothing that could be planned at a smaller size."""
    spec = binding.spec
    if not (spec.clusters and counted_request(binding)):
        return None
    held = sum(spec.held.values()) if spec.divided else max(spec.held.values())
    if held >= spec.replica_count:
        return binding
    return None if spec.is_indivisible else binding.replace(spec=_sized(spec, held))


def _sized(spec: BindingSpec, replicas: int) -> BindingSpec:
    components = tuple(component.replace(replicas=replicas) for component in spec.components)
    return spec.replace(replicas=replicas, components=components)


def _with_its_own_size(state: BindingState, plan: Plan) -> Plan:
    """A plan that was made at a smaller size, for the binding as it really is."""
    if not plan.changes_binding:
        return dataclasses.replace(plan, old=state, new=state)
    planned = plan.new.binding
    spec = state.binding.spec.updated(
        clusters=planned.spec.clusters, graceful_eviction_tasks=planned.spec.graceful_eviction_tasks
    )
    new = BindingState(state.binding.updated(spec=spec, status=planned.status), plan.new.targets, plan.new.usage)
    return dataclasses.replace(plan, old=state, new=new)


def _standing_still(state: BindingState, orders: Orders, plan_freely: Planner) -> Plan:
    binding = state.binding
    group = binding.status.scheduler_observing_affinity_name
    refusal = Decision(QUOTA_EXCEEDED, orders.over_quota, binding.spec.held, group)
    return plan_freely(state, orders._replace(decision=refusal, may_preempt=False))


def _with_quota_heeded(situation: Situation, plan: Plan, leaving: Set[str]) -> Plan:
    """A lack is measured in room, and says nothing of when an assignment will have enough."""
    if not situation.fleet.quotas.assigns_clusters(plan.old.key.namespace):
        return plan
    return dataclasses.replace(plan, wakeups=plan.wakeups._replace(lack=None), may_pass_assignments=bool(leaving))


def _waiting_for_quota(situation: Situation, plan: Plan, excesses: Sequence[Excess], leaving: Set[str]) -> Plan:
    """If the overall quota is all that it waits for, it records how much of that it lacks."""
    lack = None
    if plan.wakeups.waits_for is None and all(each.cap.scope.cluster == OVERALL for each in excesses):
        holding = Holding.as_claimed(plan.new)
        lacking = [
            QuotaLack(cap.scope.resource, min(asked - holding.units(cap.scope), MAX_AMOUNT), cap.hard)
            for cap, _, asked in excesses
        ]
        lack = Lack("", quota=tuple(lacking))
    wakeups = plan.wakeups._replace(waits_for="capacity", lack=lack)
    waiting = dataclasses.replace(plan, wakeups=wakeups, may_pass_assignments=bool(leaving))
    return waiting if plan.new.binding.spec.divided else waiting.reviewed_by(situation.now + _COPIES_COUNTED_AGAIN)
