"""Plans one binding by itself: asks for a ruling, makes the next step of its move, and books the result."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from placement.engine.framework.cycle import Request
from placement.engine.lacks import lack_of
from placement.model.binding import OVERCOMMITTED, Binding
from placement.model.demand import Demand
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause, Wakeups
from placement.planning import dependencies, rulings
from placement.planning.completions import completion_shares
from placement.planning.evictions import may_outstay, still_failing
from placement.planning.finished_jobs import runs_again
from placement.planning.moves.steps import Step, next_step
from placement.planning.orders import NO_ORDERS, Occasion, Orders
from placement.planning.outcomes import Outcome, recorded
from placement.planning.plans import Plan
from placement.planning.quotas import plan_within_quota
from placement.planning.requests import due_evictions, request_for
from placement.planning.rulings import Ruling
from placement.planning.situation import Situation


def plan_alone(situation: Situation, state: BindingState, occasion: Occasion, orders: Orders = NO_ORDERS) -> Plan:
    """Its plan with no followers yet. It changes no other binding, but for the victims of a preemption."""
    binding = state.binding
    if binding.spec.is_read_only:
        return Plan(state, state, occasion.cause, occasion.actor, Wakeups())
    if binding.spec.extensions.mirrored:  # Karmada itself adds the clusters of whatever needs it.
        return _plan_by_its_own_rules(situation, state, occasion, orders)
    parents = situation.neighbours.parents(binding)
    if parents or binding.spec.required_by or binding.spec.extensions.attached or binding.status.extensions.inherited:
        return _plan_dependency(situation, state, occasion, orders, parents)
    return _plan_by_its_own_rules(situation, state, occasion, orders)


def _plan_by_its_own_rules(situation: Situation, state: BindingState, occasion: Occasion, orders: Orders) -> Plan:
    if state.key.namespace in situation.fleet.quotas.accounts and state.binding.spec.is_workload:
        return plan_within_quota(situation, state, orders, partial(_plan_freely, situation, occasion))
    return _plan_freely(situation, occasion, state, orders)


def _plan_freely(situation: Situation, occasion: Occasion, old: BindingState, orders: Orders) -> Plan:
    state = old.with_rows_as_listed() if old.targets else old
    due = due_evictions(situation, state, orders)
    needed = situation.neighbours.dependencies(state.binding)
    request = request_for(situation, state, due, needed, occasion.fresh, orders)
    ruling = rulings.rule(situation, request, due, orders)
    cause, actor = _credit(ruling, occasion)
    step = next_step(situation, state, ruling, due, cause, orders)
    new, overcommitted = _book(situation, state, _outcome(request, ruling, step, orders.over_quota))

    timers = due.timers + ruling.timers + step.timers + _timers_on_new_targets(situation, state, new)
    if request.avoid and not still_failing(situation, state) <= new.targets.keys():
        timers += (situation.now,)  # A cluster was avoided for a drain that this very plan has ended.
    wakeups = _wakeups(situation, new, ruling, overcommitted, timers)
    victims = ruling.preemption.victims if ruling.preemption else ()
    note = f"Preempted {', '.join(str(victim.new.key) for victim in victims)}." if victims else ""
    plan = Plan(old, new, cause, actor, wakeups, ruling.decision, note, victims, also_queued=step.releases)
    return plan.retried_soon(situation.now) if step.awaits_others else plan


def _plan_dependency(
    situation: Situation, state: BindingState, occasion: Occasion, orders: Orders, stored_parents: Sequence[Binding]
) -> Plan:
    """Its own placement is planned as if nothing needed it, and its parents' clusters are then added."""
    binding, fleet = state.binding, situation.fleet
    parents = dependencies.current_parents(binding, stored_parents)
    if not binding.spec.only_follows:
        plan = _plan_by_its_own_rules(situation, dependencies.own_part(state), occasion, orders)
    elif dependencies.awaits_its_parents(binding, stored_parents):
        return Plan(state, state, occasion.cause, occasion.actor, Wakeups())
    else:
        lacks_a_cluster = not parents.clusters <= fleet.slots.keys()
        plan = Plan(state, state, occasion.cause, occasion.actor, Wakeups(extends=lacks_a_cluster))

    new = dependencies.following(state, plan.new, parents, fleet.slots, situation.now)
    fleet.book(new, state.targets)
    decision = plan.decision
    if binding.spec.only_follows:
        decision = dependencies.decision_of_a_follower(new.binding.spec.held, parents)
    return dataclasses.replace(plan, old=state, new=new, decision=decision)


def _outcome(request: Request, ruling: Ruling, step: Step, over_quota: str) -> Outcome:
    binding, extensions = request.state.binding, step.extensions
    if binding.spec.extensions.completions is not None or extensions.completions:
        targets = ruling.decision.targets if ruling.decision else binding.spec.held
        leaving = {task.from_cluster for task in step.tasks}
        extensions = extensions.updated(completions=completion_shares(binding, targets, leaving))
    nominated = ruling.preemption.nominated if ruling.preemption else {}
    if extensions.resized_from is not None and ruling.decision and not over_quota:
        extensions = extensions.replace(resized_from=None)
    reruns = runs_again(request) and not over_quota
    return Outcome(
        ruling.decision, step.tasks, extensions, nominated, request.fresh, reruns, step.is_stalled, (), over_quota
    )


def _book(situation: Situation, state: BindingState, outcome: Outcome) -> tuple[BindingState, bool]:
    """The binding's new state, and whether it is overcommitted, which shows only once its reservations are booked."""
    new = recorded(state, outcome, situation.now)
    situation.fleet.book(new, state.targets)
    may_have_outgrown = state.targets and (state.binding.edited or state.binding.condition(OVERCOMMITTED))
    overcommitted = _overcommitted_targets(situation, new) if may_have_outgrown else ()
    if overcommitted:
        new = recorded(state, outcome._replace(overcommitted=overcommitted), situation.now)
    return new, bool(overcommitted)


def _overcommitted_targets(situation: Situation, state: BindingState) -> tuple[str, ...]:
    fleet = situation.fleet
    found = []
    for name, target in sorted(state.targets.items()):
        # A nomination is expected not to fit yet, and a draining target is on its way out.
        should_fit = target.state == "Active" and not target.nominated and name in fleet.slots
        if not should_fit:
            continue
        slot = fleet.slots[name]
        is_refused = target.replicas and not target.finished and fleet.capacity.refuses(slot, Demand.of(state.binding))
        if is_refused or fleet.capacity.overcommitted(slot, state.key, state.usage.get(name)):
            found.append(name)
    return tuple(found)


def _timers_on_new_targets(situation: Situation, old: BindingState, new: BindingState) -> tuple[datetime, ...]:
    """A cluster that was just chosen may have a taint that is tolerated only for a while."""
    if new is old or not may_outstay(new.binding):
        return ()
    return due_evictions(situation, new).timers


def _wakeups(
    situation: Situation, new: BindingState, ruling: Ruling, overcommitted: bool, timers: tuple[datetime, ...]
) -> Wakeups:
    """What should bring the binding back into the queue."""
    extends = ruling.decision is not None and ruling.decision.extends
    review_at = min(timers) if timers else None
    if overcommitted or ruling.awaits_figures:
        return Wakeups("capacity", extends, review_at)
    if ruling.waits_for != "capacity":
        return Wakeups(ruling.waits_for, extends, review_at)
    if not (ruling.preemption and ruling.preemption.counts_on_victims):
        return Wakeups("capacity", extends, review_at, lack_of(situation.engine, situation.fleet, new))
    if ruling.preemption.lack:
        # Victims can grow with no plan of ours, as under an autoscaler, and the lack would then be too high.
        look_again = situation.now + timedelta(seconds=situation.options.nomination_timeout_seconds)
        review_at = min(review_at or look_again, look_again)
    return Wakeups("capacity", extends, review_at, ruling.preemption.lack)


def _credit(ruling: Ruling, occasion: Occasion) -> tuple[Cause, str]:
    """The cause and the actor for history. What planning did says more than why the binding was queued."""
    cause, actor, _ = occasion
    if ruling.taken_as_it_is and cause is Cause.CREATED:
        return Cause.ADOPTED, actor
    if ruling.moved_by is None:
        return cause, actor
    follows_an_edit = ruling.moved_by in (Cause.DRAINED, Cause.DRAIN_ABORTED, Cause.TAINTED, Cause.WITH_GROUP)
    return ruling.moved_by, actor if follows_an_edit else SCHEDULER
