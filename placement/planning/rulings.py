"""Says where a binding belongs now: by leaving it alone, or by asking the engine and then the rules that follow it."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.engine.preemption import may_preempt
from placement.model.binding import Binding
from placement.model.extensions import BindingStatusExtensions
from placement.model.quota_accounts import QUOTA_EXCEEDED
from placement.model.work import Cause, WaitsFor
from placement.planning.assignments import with_evictions_unhindered
from placement.planning.backoff import remembered_backoffs, with_failures
from placement.planning.completions import keeping_completions
from placement.planning.evictions import Evictions
from placement.planning.fail_back import FailBackStep, fail_back
from placement.planning.finished_jobs import (
    has_fixed_shares,
    is_finished,
    keeping_finished_parts,
    runs_again,
    where_it_has_begun,
)
from placement.planning.first_listings import awaited_listings
from placement.planning.moves.cramped import is_cramped
from placement.planning.moves.live_size import LiveSize, at_live_size, taking_over
from placement.planning.moves.pending_replicas import with_pending_moved
from placement.planning.moves.staying import keeping_suspended
from placement.planning.moves.taking_back import take_back
from placement.planning.orders import Orders
from placement.planning.preempting import PreemptionStep, preemption, record_while_idle
from placement.planning.relaxed_spread import relaxing_spread
from placement.planning.scale_downs import scaled_down
from placement.planning.situation import Situation

_FAILURES = (Cause.CLUSTER_FAILURE, Cause.APPLICATION_FAILURE)
_FINISHED = "The Job has finished, and is not placed again."
_BEGUN = "The Job was found where it runs or has run, and is not started again."
_UNREADABLE = "the stored cluster {} cannot be read; apply it again. The present targets stay."
_ADOPTED = "Adopted where it runs. It stays there until it is edited or rescheduled."


class Ruling(NamedTuple):
    """Where a binding belongs, before draining and reservations are worked out."""

    decision: Decision | None
    extensions: BindingStatusExtensions
    waits_for: WaitsFor | None = None
    timers: tuple[datetime, ...] = ()
    moved_by: Cause | None = None
    """The eviction or the fail-back that it carries out, if any."""
    preemption: PreemptionStep | None = None
    taken_as_it_is: bool = False
    """The engine was not asked, and its present targets count as its decision."""
    awaits_figures: bool = False
    """It is to be looked at again after any report of more room, however little."""
    live_size: LiveSize | None = None
    """For an autoscaled workload whose targets change."""
    is_a_move: bool = False
    """It follows an eviction, an edit of the placement or a reschedule, and so is more than a change of size."""


def rule(situation: Situation, request: Request, due: Evictions, orders: Orders) -> Ruling:
    """Where the binding belongs. Whatever the answer, a scale-down applies and what has to stay is kept."""
    ruling = _leave_alone(situation, request, orders) or _decide(situation, request, due, orders)
    decision, state = ruling.decision, request.state
    if decision is None or not state.targets:
        return ruling
    if not decision.placed:
        decision = scaled_down(situation, request, decision)
        if ruling.decision and decision.targets != ruling.decision.targets:
            ruling = ruling._replace(timers=(*ruling.timers, situation.now))  # From its new size it may be placed.
    if request.stay:
        refused = {name: request.stay[name] for name in due.leave if name not in request.leave}
        awaits_a_listing = any(situation.fleet.capacity.unknown[situation.fleet.slots[name]] for name in refused)
        ruling = ruling._replace(awaits_figures=ruling.awaits_figures or awaits_a_listing)
        decision = dataclasses.replace(decision, blocked={**decision.blocked, **refused})
        decision = keeping_suspended(situation, state, decision)
    obstacle = orders.group_obstacle if decision.blocked or not decision.placed else None
    return ruling._replace(decision=decision, extensions=ruling.extensions.updated(group_obstacle=obstacle))


def _leave_alone(situation: Situation, request: Request, orders: Orders) -> Ruling | None:
    """The ruling for a binding that the engine is not to be asked about, or None for one that it is."""
    state, binding = request.state, request.state.binding
    status, fleet = binding.status, situation.fleet
    if binding.spec.suspended:
        record = record_while_idle(situation, binding)
        noted = status.extensions.updated(nomination=None, preemption=record, group_obstacle=None)
        return Ruling(None, noted, awaits_figures=bool(record))
    if not state.targets:
        begun = where_it_has_begun(situation, state) if state.usage and not orders.over_quota else None
        if begun:
            noted = status.extensions.updated(scheduled_placement=binding.spec.placement_digest)
            return Ruling(Decision("Success", _BEGUN, begun), noted, taken_as_it_is=True)
        return _wait_for_first_listings(situation, binding) if situation.options.waits and not orders.decision else None

    held, group = binding.spec.held, status.scheduler_observing_affinity_name
    if is_finished(state.targets) and not runs_again(request):
        return Ruling(Decision("Success", _FINISHED, held, group), status.extensions, taken_as_it_is=True)

    unreadable = sorted(state.targets.keys() & fleet.names_having("unreadable"))
    if unreadable:
        message = _UNREADABLE.format(", ".join(unreadable))
        return Ruling(Decision("SchedulerError", message, held, group), status.extensions, waits_for="eligibility")

    unedited_since_adoption = 0 < status.extensions.adopted_generation == binding.metadata.generation
    can_stay = not request.leave and held.keys() <= fleet.slots.keys()
    if unedited_since_adoption and can_stay and not (request.fresh or orders.decision):
        return Ruling(Decision("Success", _ADOPTED, held, group), status.extensions, taken_as_it_is=True)
    return None


def _wait_for_first_listings(situation: Situation, binding: Binding) -> Ruling | None:
    awaited = awaited_listings(situation, binding)
    if not awaited:
        return None
    message = (
        f"{len(awaited)} cluster(s) that it could use, such as {min(awaited)}, are being listed for the first time."
    )
    decision = Decision("Unschedulable", message, {}, binding.status.scheduler_observing_affinity_name)
    return Ruling(decision, binding.status.extensions, timers=(min(awaited.values()),), awaits_figures=True)


def _decide(situation: Situation, request: Request, due: Evictions, orders: Orders) -> Ruling:
    """Ask the engine, then let each rule amend the decision in turn."""
    binding = request.state.binding
    taken_back = _taken_back(situation, request)
    decision = orders.decision or taken_back or orders.answer or situation.engine.decide(situation.fleet, request)
    cramped = False
    is_anew = bool(request.state.targets) and _is_divided_anew(situation, request)
    if request.state.targets and not orders.decision:
        decision = with_evictions_unhindered(situation, request, decision)
        if binding.spec.extensions.relax_spread_on_failure:
            request, decision = relaxing_spread(situation, request, decision, due.forced)
        if decision.placed and is_anew:
            cramped = is_cramped(situation, request, decision)
            decision = with_pending_moved(situation, request, decision)
        decision = _with_jobs_kept(situation, request, decision)
    returning = _fail_back_step(situation, request, decision)
    preempting = _preemption_step(situation, request, returning.decision, orders)
    decision, live_size, lacks_live_room = _live_size_step(situation, request, preempting)

    evicted = _carried_out(due.causes, request, decision)
    backoffs = remembered_backoffs(situation, binding, request.fresh)
    timers = returning.timers
    if evicted or backoffs:
        backoffs = with_failures(situation, backoffs, [name for name in evicted if evicted[name] in _FAILURES])
        timers += tuple(backoff.until for backoff in backoffs if backoff.until > situation.now)
    if preempting.nomination or preempting.record:
        timers += preempting.timers

    extensions = binding.status.extensions.updated(
        adopted_generation=0,
        preferred_since=returning.preferred_since,
        backoffs=backoffs,
        nomination=preempting.nomination,
        preemption=preempting.record,
        **_noted_of_a_success(request, cramped) if decision.placed else {},
    )
    waits_for = "capacity" if returning.still_away else decision.waits_for
    is_owed_room = preempting.record is not None and not binding.spec.replica_count
    return Ruling(
        decision,
        extensions,
        waits_for,
        timers,
        moved_by=Cause.DRAIN_ABORTED if taken_back else _moved_by(evicted, returning),
        preemption=preempting,
        awaits_figures=is_owed_room or lacks_live_room or cramped,
        live_size=live_size,
        is_a_move=decision.placed and (bool(evicted) or is_anew),
    )


def _taken_back(situation: Situation, request: Request) -> Decision | None:
    move = request.state.binding.status.extensions.moving
    return take_back(situation, request, move) if move and move.take_back_to else None


def _is_divided_anew(situation: Situation, request: Request) -> bool:
    """Whether a user has asked for a new placement, by an edit of it or a reschedule."""
    binding = request.state.binding
    is_edited = binding.status.extensions.scheduled_placement not in ("", binding.spec.placement_digest)
    return (is_edited or request.fresh or request.redivide) and situation.has_timers_for(binding)


def _with_jobs_kept(situation: Situation, request: Request, decision: Decision) -> Decision:
    if not runs_again(request):
        decision = keeping_finished_parts(situation, request, decision)
    if request.state.binding.status.extensions.completions:
        decision = keeping_completions(situation, request, decision)
    return decision


def _live_size_step(
    situation: Situation, request: Request, preempting: PreemptionStep
) -> tuple[Decision, LiveSize | None, bool]:
    """The decision to go on with, its raises if they change, and whether a move was refused for lack of room."""
    state, decision = request.state, preempting.decision
    moves_live_pods = state.binding.spec.extensions.autoscaled and state.usage and decision.placed
    if not moves_live_pods or decision.targets == state.binding.spec.held:
        return decision, None, False
    if preempting.victims:  # They have given way for this very decision.
        return decision, taking_over(situation, state, decision), False
    decision, live_size = at_live_size(situation, request, decision)
    return decision, live_size, live_size is None


def _noted_of_a_success(request: Request, cramped: bool) -> dict[str, object]:
    return {
        "scheduled_placement": request.state.binding.spec.placement_digest,
        "cramped": cramped or None,
        "relaxed_spread": dict(request.fewest_groups) or None,
    }


def _fail_back_step(situation: Situation, request: Request, decision: Decision) -> FailBackStep:
    binding = request.state.binding
    may_go_back = binding.spec.extensions.fail_back and decision.reason != QUOTA_EXCEEDED
    if may_go_back and not has_fixed_shares(request.state) and situation.has_timers_for(binding):
        return fail_back(situation, request, decision)
    return FailBackStep(decision)


def _preemption_step(situation: Situation, request: Request, decision: Decision, orders: Orders) -> PreemptionStep:
    binding = request.state.binding
    if not orders.may_preempt:
        return PreemptionStep(decision)
    if binding.status.extensions.completions:  # Room that it could not give a share of its completions to is no use.
        return PreemptionStep(decision)
    if binding.status.extensions.preemption or (may_preempt(binding, decision) and not binding.awaits_leave_to_preempt):
        return preemption(situation, request, decision)
    return PreemptionStep(decision)


def _carried_out(eviction_causes: Mapping[str, Cause], request: Request, decision: Decision) -> Mapping[str, Cause]:
    """Those of the evictions that found a destination."""
    if not (eviction_causes and decision.placed):
        return {}
    attempted = request.leave.keys() - decision.blocked.keys()
    return {name: cause for name, cause in eviction_causes.items() if name in attempted}


def _moved_by(evicted: Mapping[str, Cause], returning: FailBackStep) -> Cause | None:
    """History has room for one cause. A drain goes first, because a user asked for it."""
    if Cause.DRAINED in evicted.values():
        return Cause.DRAINED
    if evicted:
        return next(iter(evicted.values()))
    return Cause.FAIL_BACK if returning.returned else None
