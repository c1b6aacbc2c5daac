"""Carries a preemption out: victims shrink at once, and their room is kept for the preemptor."""

from collections.abc import Mapping
from datetime import timedelta

from placement.engine.framework.cycle import Decision
from placement.engine.preemption import may_preempt, preempt
from placement.model.extensions import Nomination
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.outcomes import Outcome, recorded
from placement.planning.plans import SCHEDULER, Context, Draft, Plan


def with_preemption(context: Context, draft: Draft, decision: Decision) -> Decision:
    """Keep a nomination that stands, or else shrink victims if that helps. Their plans are booked."""
    plan, request, due, outcome = draft
    state = request.state
    nomination, outcome.extensions = outcome.extensions.nomination, outcome.extensions.updated(nomination=None)
    if not may_preempt(state.binding, decision) or (nomination and nomination.until <= context.now):
        return decision
    if nomination and not state.binding.edited:
        outcome.nominated = state.nominated
    else:
        residents = {each.key: each for each in context.residents(state.binding)}
        if (wanted := preempt(context.engine, context.fleet, request, residents.values())) is None:
            return decision
        plan.victims += (_shrink(context, residents[key], lost, state.key) for key, lost in wanted.victims.items())
        plan.freed.update(*(victim.freed for victim in plan.victims))
        plan.note = f"Preempted {', '.join(map(str, wanted.victims))}."
        decision = context.engine.decide(context.fleet, request) if context.nominates else wanted
        if decision.placed and not decision.shortfall:
            return decision
        growth = {name: count - decision.targets.get(name, 0) for name, count in wanted.targets.items()}
        outcome.nominated = {name: count for name, count in growth.items() if count > 0}
        until = context.now + timedelta(seconds=context.settings.nomination_timeout_seconds)
        nomination = Nomination(clusters=tuple(sorted(outcome.nominated)), until=until)
    outcome.extensions = outcome.extensions.updated(nomination=nomination)
    due.upcoming.append(nomination.until)
    decision.message += f" Room is kept for it on {', '.join(nomination.clusters)} while preempted pods end."
    return decision


def _shrink(context: Context, state: BindingState, lost: Mapping[str, int], preemptor: Key) -> Plan:
    binding = state.binding
    targets = {name: count - lost.get(name, 0) for name, count in binding.spec.held.items()}
    note = f"Preempted by {preemptor} on {', '.join(lost)}."
    decision = Decision("Unschedulable", note, targets, binding.status.scheduler_observing_affinity_name)
    extensions = binding.status.extensions.updated(adopted_generation=0)
    outcome = Outcome(decision, binding.spec.graceful_eviction_tasks, extensions, state.nominated)
    new = recorded(state, outcome, context.now)
    freed = context.fleet.book(new, state.targets)
    return Plan(state, new, Cause.PREEMPTED, SCHEDULER, decision, note, "capacity", freed=freed)
