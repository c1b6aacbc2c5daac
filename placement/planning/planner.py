"""Plans one binding and books the result in the fleet, with no I/O. The daemon and every preview go through here."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta

from placement.engine.framework.cycle import Request
from placement.engine.lacks import lack_of
from placement.model.binding import OVERCOMMITTED, Binding
from placement.model.demand import Demand
from placement.model.dependencies import needs
from placement.model.targets import BindingState, Target
from placement.model.work import SCHEDULER, Cause, Wakeups
from placement.planning import dependencies, rulings
from placement.planning.backoff import remembered_backoffs
from placement.planning.completions import completion_shares
from placement.planning.draining import Drains, drains
from placement.planning.evictions import NO_EVICTIONS, Evictions, evictions, may_outstay, outstayed, still_failing
from placement.planning.followers import followers
from placement.planning.outcomes import Outcome, recorded
from placement.planning.plans import Plan
from placement.planning.rulings import Ruling
from placement.planning.situation import Situation


def plan_binding(situation: Situation, state: BindingState, cause: Cause, actor: str, fresh: bool = False) -> Plan:
    """`cause` and `actor` say why it was queued. Call it in a trial of the fleet, which takes it back if it raises."""
    binding = state.binding
    # A binding that was never placed has no time to compare its reschedule trigger with.
    fresh = fresh or (cause is Cause.RESCHEDULED and binding.status.last_scheduled_time is None)
    parents, needed = situation.neighbours.parents(binding), situation.neighbours.dependencies(binding)

    if parents or binding.spec.required_by or binding.spec.extensions.attached or binding.status.extensions.inherited:
        plan = _plan_dependency(situation, state, cause, actor, fresh, parents, needed)
    else:
        plan = _plan_by_its_own_rules(situation, state, cause, actor, fresh, needed)
    if needed:
        plan.followers = followers(situation, plan, needed)
    return plan


def due_evictions(situation: Situation, state: BindingState) -> Evictions:
    if state.targets and situation.has_timers_for(state.binding):
        return evictions(situation, state)
    return NO_EVICTIONS


def request_for(
    situation: Situation, state: BindingState, due: Evictions, needed: Sequence[BindingState], fresh: bool = False
) -> Request:
    """What the engine is asked. It knows no time and no other binding, so what depends on those is worked out here."""
    binding = state.binding
    fresh = fresh or binding.fresh
    avoid = {each.cluster for each in remembered_backoffs(situation, binding, fresh) if each.until > situation.now}
    if may_outstay(binding) and situation.has_timers_for(binding):
        avoid |= outstayed(situation, binding) | still_failing(situation, state)
    request = Request(state, fresh, due.leave, frozenset(avoid))
    if needed:
        resources = (each.binding.spec.resource for each in needed if needs(binding, each.binding))
        request.dependency_kinds = frozenset((resource.api_version, resource.kind) for resource in resources)
    return request


def _plan_by_its_own_rules(
    situation: Situation, old: BindingState, cause: Cause, actor: str, fresh: bool, needed: Sequence[BindingState]
) -> Plan:
    state = _with_rows_as_listed(old) if old.targets else old
    due = due_evictions(situation, state)
    request = request_for(situation, state, due, needed, fresh)
    ruling = rulings.leave_alone(situation, request) or rulings.decide(situation, request, due.causes)
    draining = _drains(situation, state, ruling, due)
    new, overcommitted = _book(situation, state, _outcome(state.binding, ruling, draining, request.fresh))

    timers = due.timers + ruling.timers + draining.timers + _timers_on_new_targets(situation, state, new)
    if request.avoid and not still_failing(situation, state) <= new.targets.keys():
        timers += (situation.now,)  # A cluster was avoided for a drain that this very plan has ended.
    wakeups = _wakeups(situation, new, ruling, overcommitted, timers)
    cause, actor = _credit(ruling, cause, actor)
    victims = ruling.preemption.victims if ruling.preemption else ()
    note = f"Preempted {', '.join(str(victim.new.key) for victim in victims)}." if victims else ""
    return Plan(old, new, cause, actor, wakeups, ruling.decision, note, victims)


def _plan_dependency(
    situation: Situation,
    state: BindingState,
    cause: Cause,
    actor: str,
    fresh: bool,
    stored_parents: Sequence[Binding],
    needed: Sequence[BindingState],
) -> Plan:
    """Its own placement is planned as if nothing needed it, and its parents' clusters are then added."""
    binding, fleet = state.binding, situation.fleet
    parents = dependencies.current_parents(binding, stored_parents)
    if not binding.spec.only_follows:
        plan = _plan_by_its_own_rules(situation, dependencies.own_part(state), cause, actor, fresh, needed)
    elif dependencies.awaits_its_parents(binding, stored_parents):
        return Plan(state, state, cause, actor, Wakeups())
    else:
        lacks_a_cluster = not parents.clusters <= fleet.slots.keys()
        plan = Plan(state, state, cause, actor, Wakeups(extends=lacks_a_cluster))

    new = dependencies.following(state, plan.new, parents, fleet.slots, situation.now)
    fleet.book(new, state.targets)
    decision = plan.decision
    if binding.spec.only_follows:
        decision = dependencies.decision_of_a_follower(new.binding.spec.held, parents)
    return dataclasses.replace(plan, old=state, new=new, decision=decision)


def _with_rows_as_listed(state: BindingState) -> BindingState:
    """A resource that has turned into a workload has replicas in its document, and none in its rows. They run."""
    spec = state.binding.spec
    listed = {task.from_cluster: task.replicas or 0 for task in spec.graceful_eviction_tasks} | spec.held
    behind = [name for name, row in state.targets.items() if row.replicas < listed.get(name, 0)]
    if not behind:
        return state
    request = Demand.of(state.binding).request
    rows = {name: Target(listed[name], state.targets[name].state).released(request) for name in behind}
    return BindingState(state.binding, {**state.targets, **rows}, state.usage)


def _drains(situation: Situation, state: BindingState, ruling: Ruling, due: Evictions) -> Drains:
    binding = state.binding
    if state.targets and situation.has_timers_for(binding):
        targets = ruling.decision.targets if ruling.decision else binding.spec.held
        return drains(situation, state, targets, due.causes)
    return Drains(binding.spec.graceful_eviction_tasks, binding.status.extensions.arriving)


def _outcome(binding: Binding, ruling: Ruling, draining: Drains, fresh: bool) -> Outcome:
    extensions = ruling.extensions
    if draining.arriving != extensions.arriving:
        extensions = extensions.replace(arriving=draining.arriving)
    if binding.spec.extensions.completions is not None or extensions.completions:
        targets = ruling.decision.targets if ruling.decision else binding.spec.held
        leaving = {task.from_cluster for task in draining.tasks}
        extensions = extensions.updated(completions=completion_shares(binding, targets, leaving))
    nominated = ruling.preemption.nominated if ruling.preemption else {}
    return Outcome(ruling.decision, draining.tasks, extensions, nominated, fresh)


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


def _credit(ruling: Ruling, cause: Cause, actor: str) -> tuple[Cause, str]:
    """The cause and the actor for history. What planning did says more than why the binding was queued."""
    if ruling.taken_as_it_is and cause is Cause.CREATED:
        return Cause.ADOPTED, actor
    if ruling.moved_by is None:
        return cause, actor
    follows_an_edit = ruling.moved_by in (Cause.DRAINED, Cause.TAINTED)
    return ruling.moved_by, actor if follows_an_edit else SCHEDULER
