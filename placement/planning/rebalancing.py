"""Carries out the stored steps of a rebalance. Each is judged again when its turn comes, and dropped if overtaken."""

import dataclasses
from collections.abc import Callable, Sequence
from datetime import timedelta

from placement.engine.attempt import PLACED
from placement.engine.framework.cycle import Decision
from placement.engine.verifying import Objection
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.moves import MOVE_STALLED
from placement.model.quantity import PODS
from placement.model.rebalancing import RebalanceStep
from placement.model.targets import BindingState
from placement.model.work import Cause, Wakeups
from placement.planning.alone import plan_alone
from placement.planning.moves.readiness import is_up
from placement.planning.orders import Occasion, Orders
from placement.planning.plans import Plan
from placement.planning.proposals import is_left_alone, is_moving, objection_to_proposal
from placement.planning.quotas import as_far_as_granted, waits_for_quota
from placement.planning.requests import request_now
from placement.planning.situation import Situation

_CHANGED_MEANWHILE = "its targets changed meanwhile"
_LEAVERS_AT_ONCE = 16
_LOOKED_AT_AGAIN = timedelta(minutes=2)


def plan_beside_a_rebalance(situation: Situation, state: BindingState, plan_as_usual: Callable[[], Plan]) -> Plan:
    """While any step is pending. A binding that is on a lost cluster may have the room that is earmarked for them."""
    earmarks = situation.fleet.earmarks

    def plan_by_itself() -> Plan:
        if all(is_up(situation, name) for name in state.binding.spec.held):
            return _with_a_later_look(situation, plan_as_usual())
        with earmarks.heeding_only_steps_before(0):
            plan = plan_as_usual()
        # A lack is held against the room that is not earmarked, and so would keep it from being retried.
        return dataclasses.replace(plan, wakeups=plan.wakeups._replace(lack=None))

    pending = earmarks.pending_of(state.key)
    if not pending:
        return plan_by_itself()

    step = pending[0]
    why = _why_overtaken(situation, state, step)
    if not why and not is_moving(state):
        with earmarks.heeding_only_steps_before(step.number):
            granted = as_far_as_granted(situation, state) or state
            objection = objection_to_proposal(situation, request_now(situation, granted), step.after, step.group)
            if objection is None:
                return _with_steps_followed(situation, _started(situation, state, granted, step), step, was_tried=True)
        why = "" if _may_yet_pass(situation, step, objection) else _in_words(situation, objection)
    if why:
        dropped = earmarks.drop(state.key, why, situation.now)
        return dataclasses.replace(plan_by_itself(), rebalance_steps=dropped)
    if not state.targets:  # It has nothing to look after, and other room must not draw it away from its own.
        return Plan(state, state, Cause.RETRIED, step.actor, Wakeups())
    return _with_steps_followed(situation, plan_by_itself(), step, was_tried=False)


def _with_a_later_look(situation: Situation, plan: Plan) -> Plan:
    """One that waits may say that room is kept for the rebalance, and must not go on saying so once that is over."""
    if plan.decision is None or plan.decision.reason != "Unschedulable":
        return plan
    return plan.reviewed_by(situation.now + _LOOKED_AT_AGAIN)


def _why_overtaken(situation: Situation, state: BindingState, step: RebalanceStep) -> str:
    binding = state.binding
    if binding.metadata.generation != step.generation:
        return "the binding was edited"
    if binding.spec.held != step.before:
        return _CHANGED_MEANWHILE
    if is_left_alone(situation, state):
        return "the binding may not be moved any more"
    if binding.condition(MOVE_STALLED):
        return "its earlier move has stalled"
    if step.reason == "MakesRoom" and not _is_its_room_wanted(situation, step):
        return "nothing needs the room any more"
    return ""


def _is_its_room_wanted(situation: Situation, step: RebalanceStep) -> bool:
    touched = (situation.fleet.earmarks.by_cluster[name] for name in step.shrinks_on)
    return any((each.is_pending & each.is_arrival & (each.numbers > step.number)).any() for each in touched)


def _started(situation: Situation, state: BindingState, granted: BindingState, step: RebalanceStep) -> Plan:
    """The binding looks again at once, since only a decision of the engine's says what else it waits for."""
    orders = Orders(decision=Decision("Success", PLACED, dict(step.after), step.group), may_preempt=False)
    if granted is not state:
        orders = orders._replace(over_quota=waits_for_quota(state.binding))
    plan = plan_alone(situation, state, Occasion(Cause.REBALANCED, step.actor), orders)
    return dataclasses.replace(plan, also_queued=(*plan.also_queued, state.key))


def _with_steps_followed(situation: Situation, plan: Plan, step: RebalanceStep, *, was_tried: bool) -> Plan:
    """The plan, with what it makes of the binding's next step."""
    earmarks, held = situation.fleet.earmarks, plan.new.binding.spec.held
    if held == step.after:
        started = earmarks.put(step._replace(state="Started", since=situation.now))
        return dataclasses.replace(plan, rebalance_steps=(started,))
    if held != step.before or was_tried:
        return dataclasses.replace(plan, rebalance_steps=earmarks.drop(step.key, _CHANGED_MEANWHILE, situation.now))
    if is_moving(plan.old) and not is_moving(plan.new):  # Its next step need not wait to be called.
        return dataclasses.replace(plan, also_queued=(*plan.also_queued, step.key))
    return plan


def _in_words(situation: Situation, objection: Objection) -> str:
    short = map(situation.fleet.get, objection.short_of_room[:1])
    is_declared = any(cluster and cluster.is_declared for cluster in short)
    return objection.why + (", going by the `allocated` that it last declared" if is_declared else "")


def _may_yet_pass(situation: Situation, step: RebalanceStep, objection: Objection) -> bool:
    """Whether it lacks only room, and earlier steps are still to free some on each cluster where it does."""
    clusters = objection.short_of_room
    return bool(clusters) and all(_is_room_coming(situation, step, name) for name in clusters)


def _is_room_coming(situation: Situation, step: RebalanceStep, cluster: str) -> bool:
    earmarks = situation.fleet.earmarks
    touching = earmarks.by_cluster.get(cluster)
    if touching is None:
        return False
    is_earlier = touching.numbers < step.number
    if (is_earlier & touching.is_pending).any():
        return True
    patience = situation.options.grace_period_seconds + situation.options.nomination_timeout_seconds
    leavers = [earmarks.steps[number] for number in touching.numbers[~touching.is_arrival].tolist()]
    started = [each for each in leavers if each.state == "Started"]
    recent = [each.key for each in started if situation.outlook.due(each.since, patience) > situation.now]
    return _is_any_still_there(situation, recent[::-1], cluster)


def _is_any_still_there(situation: Situation, leavers: Sequence[Key], cluster: str) -> bool:
    """Whether the cluster's figures may still include replicas that these bindings have given up."""
    member = situation.fleet.get(cluster)
    if member is None or not member.joined:  # Nothing tells which replicas the next report will lack.
        return member is not None and bool(leavers)
    for start in range(0, len(leavers), _LEAVERS_AT_ONCE):
        states = situation.neighbours.named(leavers[start : start + _LEAVERS_AT_ONCE])
        if any(_has_surplus(state, cluster) for state in states):
            return True
    return False


def _has_surplus(state: BindingState, cluster: str) -> bool:
    usage, share = state.usage.get(cluster), state.binding.spec.held.get(cluster, 0)
    has_more_pods = usage is not None and usage.requested.get(PODS, 0) > share * Demand.of(state.binding).request[PODS]
    return has_more_pods or cluster in state.binding.leaving
