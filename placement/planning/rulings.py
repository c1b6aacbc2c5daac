"""Says where a binding belongs now: by leaving it alone, or by asking the engine and then the rules that follow it."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.engine.preemption import may_preempt
from placement.model.binding import Binding
from placement.model.extensions import BindingStatusExtensions
from placement.model.work import Cause, WaitsFor
from placement.planning.backoff import remembered_backoffs, with_failures
from placement.planning.completions import keeping_completions
from placement.planning.fail_back import FailBackStep, fail_back
from placement.planning.finished_jobs import is_finished, keeping_finished_parts
from placement.planning.first_listings import awaited_listings
from placement.planning.preempting import PreemptionStep, preemption, record_while_idle
from placement.planning.situation import Situation

_FAILURES = (Cause.CLUSTER_FAILURE, Cause.APPLICATION_FAILURE)
_FINISHED = "The Job has finished, and is not placed again unless it is rescheduled."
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


def leave_alone(situation: Situation, request: Request) -> Ruling | None:
    """The ruling for a binding that the engine is not to be asked about, or None for one that it is."""
    state, binding = request.state, request.state.binding
    status, fleet = binding.status, situation.fleet
    if binding.spec.suspended:
        record = record_while_idle(situation, binding)
        return Ruling(None, status.extensions.updated(nomination=None, preemption=record), awaits_figures=bool(record))
    if not state.targets:
        return _wait_for_first_listings(situation, binding) if situation.options.waits else None

    held, group = binding.spec.held, status.scheduler_observing_affinity_name
    if is_finished(state.targets) and not request.fresh:
        return Ruling(Decision("Success", _FINISHED, held, group), status.extensions, taken_as_it_is=True)

    unreadable = sorted(name for name in state.targets if _is_unreadable(situation, name))
    if unreadable:
        message = _UNREADABLE.format(", ".join(unreadable))
        return Ruling(Decision("SchedulerError", message, held, group), status.extensions, waits_for="eligibility")

    unedited_since_adoption = 0 < status.extensions.adopted_generation == binding.metadata.generation
    can_stay = not request.leave and held.keys() <= fleet.slots.keys()
    if unedited_since_adoption and can_stay and not request.fresh:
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


def _is_unreadable(situation: Situation, name: str) -> bool:
    cluster = situation.fleet.get(name)
    return cluster is not None and cluster.unreadable


def decide(situation: Situation, request: Request, eviction_causes: Mapping[str, Cause]) -> Ruling:
    """Ask the engine, then let Jobs, fail-back and preemption each amend the decision, in that order."""
    binding = request.state.binding
    decision = situation.engine.decide(situation.fleet, request)
    if request.state.targets and not request.fresh:
        decision = keeping_finished_parts(situation, request, decision)
    if binding.status.extensions.completions:
        decision = keeping_completions(situation, request, decision)
    returning = _fail_back_step(situation, request, decision)
    preempting = _preemption_step(situation, request, returning.decision)
    decision = preempting.decision

    evicted = _carried_out(eviction_causes, decision)
    backoffs = remembered_backoffs(situation, binding, request.fresh)
    timers = returning.timers
    if evicted or backoffs:
        backoffs = with_failures(situation, backoffs, [name for name in evicted if evicted[name] in _FAILURES])
        timers += tuple(backoff.until for backoff in backoffs if backoff.until > situation.now)
    if preempting.nomination or preempting.record:
        timers += preempting.timers

    before = binding.status.extensions
    extensions = before.updated(
        scheduled_placement=binding.spec.placement_digest if decision.placed else before.scheduled_placement,
        adopted_generation=0,
        preferred_since=returning.preferred_since,
        backoffs=backoffs,
        nomination=preempting.nomination,
        preemption=preempting.record,
    )
    waits_for = "capacity" if returning.still_away else decision.waits_for
    is_owed_room = preempting.record is not None and not binding.spec.replica_count
    moved_by = _moved_by(evicted, returning)
    return Ruling(decision, extensions, waits_for, timers, moved_by, preempting, awaits_figures=is_owed_room)


def _fail_back_step(situation: Situation, request: Request, decision: Decision) -> FailBackStep:
    binding = request.state.binding
    has_fixed_shares = bool(binding.status.extensions.completions)  # Going back would only start its work again.
    if binding.spec.extensions.fail_back and not has_fixed_shares and situation.has_timers_for(binding):
        return fail_back(situation, request, decision)
    return FailBackStep(decision)


def _preemption_step(situation: Situation, request: Request, decision: Decision) -> PreemptionStep:
    binding = request.state.binding
    if binding.status.extensions.completions:  # Room that it could not give a share of its completions to is no use.
        return PreemptionStep(decision)
    if binding.status.extensions.preemption or may_preempt(binding, decision):
        return preemption(situation, request, decision)
    return PreemptionStep(decision)


def _carried_out(eviction_causes: Mapping[str, Cause], decision: Decision) -> Mapping[str, Cause]:
    """Those of the evictions that found a destination."""
    if not (eviction_causes and decision.placed):
        return {}
    return {name: cause for name, cause in eviction_causes.items() if name not in decision.blocked}


def _moved_by(evicted: Mapping[str, Cause], returning: FailBackStep) -> Cause | None:
    """History has room for one cause. A drain goes first, because a user asked for it."""
    if Cause.DRAINED in evicted.values():
        return Cause.DRAINED
    if evicted:
        return next(iter(evicted.values()))
    return Cause.FAIL_BACK if returning.returned else None
