"""Carries a preemption out: victims shrink at once, and their room is kept for the preemptor while their pods end."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.engine.lacks import beyond_victims
from placement.engine.preemption import may_preempt, preempt
from placement.engine.reach import reachable_names
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.extensions import Nomination
from placement.model.lacks import Lack
from placement.model.meta import Key
from placement.model.moves import Move
from placement.model.preemption import AwaitedRoom, Preemption
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause, Wakeups
from placement.planning import awaited_room
from placement.planning.outcomes import Outcome, recorded
from placement.planning.plans import Plan
from placement.planning.situation import Situation


class PreemptionStep(NamedTuple):
    """`decision` is the one to go on with. The victims' plans are booked already."""

    decision: Decision
    victims: tuple[Plan, ...] = ()
    nominated: Mapping[str, int] = {}
    """The replicas for which room is kept, by cluster."""
    nomination: Nomination | None = None
    record: Preemption | None = None
    counts_on_victims: bool = False
    """There are bindings that it could preempt, so free room alone does not tell when it would fit."""
    lack: Lack | None = None
    """What it lacks even with all of them gone, where that is known."""

    @property
    def timers(self) -> tuple[datetime, ...]:
        moments = (self.nomination and self.nomination.until, self.record and self.record.not_before)
        return tuple(moment for moment in moments if moment)


def preemption(situation: Situation, request: Request, decision: Decision) -> PreemptionStep:
    """Keep a nomination that stands, give up one that has run out, or else shrink victims if that helps."""
    state, binding = request.state, request.state.binding
    if not may_preempt(binding, decision):
        return _without_preempting(situation, binding, decision)

    nomination, record = binding.status.extensions.nomination, binding.status.extensions.preemption
    if nomination and nomination.until <= situation.now:
        return PreemptionStep(decision, record=_record_after_timeout(situation, binding))
    if binding.edited:
        return _preempt(situation, request, decision)
    if nomination:
        kept = _with_nomination_message(decision, nomination)
        return PreemptionStep(kept, (), state.nominated, nomination, record, counts_on_victims=True)
    if record and record.not_before and record.not_before > situation.now:
        return PreemptionStep(decision, record=record)
    return _preempt(situation, request, decision)


def record_while_idle(situation: Situation, binding: Binding) -> Preemption | None:
    """For a preemptor that is suspended or scaled to 0. Its victims must not go twice when that is undone."""
    return _record(awaited_room.still_owed(situation.fleet, binding))


def _without_preempting(situation: Situation, binding: Binding, decision: Decision) -> PreemptionStep:
    """An edit may leave it waiting for something other than room, and may be undone too."""
    if not binding.spec.replica_count:
        return PreemptionStep(decision, record=record_while_idle(situation, binding))
    if decision.placed:
        return PreemptionStep(decision)
    return PreemptionStep(decision, record=_record(awaited_room.awaited_by(binding)))


def _record_after_timeout(situation: Situation, binding: Binding) -> Preemption:
    """The room is released, and the binding rests for as long again, so that it and its victims do not take turns.

    Where pods are traced, victims may take their own room back, and the next search sees what is really there. A
    declared cluster shows no pods, so what it owes is remembered.
    """
    owed = awaited_room.still_owed(situation.fleet, binding)
    return Preemption(not_before=_after_a_timeout(situation)).replace(awaited=owed)


def _preempt(situation: Situation, request: Request, failure: Decision) -> PreemptionStep:
    engine, fleet, binding = situation.engine, situation.fleet, request.state.binding
    clusters = reachable_names(engine, fleet, binding)
    residents = situation.neighbours.residents(clusters, binding.spec.priority)
    coming = awaited_room.on_its_way(fleet, situation.neighbours.preemptors())
    leaving = awaited_room.less_visible_surplus(coming, residents)
    earlier = awaited_room.awaited_by(binding)

    is_hopeless, lack = beyond_victims(engine, fleet, request.state, residents, leaving)
    wanted = None
    if not is_hopeless:
        wanted = preempt(engine, fleet, request, residents, heartbeat=situation.heartbeat, leaving=leaving)
    if wanted is None:
        if not (residents or leaving):
            return PreemptionStep(failure, record=_record(earlier))
        return PreemptionStep(failure, record=_record(earlier), counts_on_victims=True, lack=lack)

    victims = _shrink_victims(situation, binding.key, residents, wanted.victims)
    if not situation.options.waits:
        _suppose_ended(situation, binding.key, victims)
        return PreemptionStep(wanted, victims, counts_on_victims=True)

    decision = engine.decide(fleet, request)
    if decision.placed and not decision.shortfall:  # The victims had only reservations.
        return PreemptionStep(decision, victims, counts_on_victims=True)

    nominated = _growth(decision.targets, wanted.targets)
    nomination = Nomination(clusters=tuple(sorted(nominated)), until=_after_a_timeout(situation))
    record = _record(awaited_room.awaited_after(fleet, earlier, coming, victims))
    decision = _with_nomination_message(decision, nomination)
    return PreemptionStep(decision, victims, nominated, nomination, record, counts_on_victims=True)


def _shrink_victims(
    situation: Situation, preemptor: Key, residents: Sequence[BindingState], losses: Mapping[Key, Mapping[str, int]]
) -> tuple[Plan, ...]:
    by_key = {state.key: state for state in residents}
    return tuple(_shrink(situation, by_key[key], lost, preemptor) for key, lost in losses.items())


def _shrink(situation: Situation, state: BindingState, lost: Mapping[str, int], preemptor: Key) -> Plan:
    """A victim stays listed on each of its targets, even with no replicas, and is queued to be placed elsewhere."""
    binding, noted = state.binding, state.binding.status.extensions
    held, was_listed = binding.spec.held, binding.listed
    listed = {name: was_listed[name] - lost.get(name, 0) for name in held}
    # Replicas that a move was only keeping for the time being go first, and cost it no share.
    targets = {name: min(count, listed[name] + max(0, count - was_listed[name])) for name, count in held.items()}
    note = f"Preempted by {preemptor} on {', '.join(lost)}."
    decision = Decision("Unschedulable", note, targets, binding.status.scheduler_observing_affinity_name)
    extensions = noted.updated(adopted_generation=0, moving=noted.moving and _listing(noted.moving, listed, targets))
    outcome = Outcome(decision, binding.spec.graceful_eviction_tasks, extensions, state.nominated)
    new = recorded(state, outcome, situation.now)
    situation.fleet.book(new, state.targets)
    return Plan(state, new, Cause.PREEMPTED, SCHEDULER, Wakeups("capacity"), decision, note)


def _listing(move: Move, listed: Mapping[str, int], shares: Mapping[str, int]) -> Move:
    """A victim's move, with these replicas as those that must run now."""
    differing = {name: count for name, count in listed.items() if count != shares[name]}
    return move.updated(targets=tuple(each.updated(replicas=differing.get(each.cluster)) for each in move.targets))


def _suppose_ended(situation: Situation, preemptor: Key, victims: Sequence[Plan]) -> None:
    """In a preview, take the victims' pods out of the figures, so that later bindings do not find them still there."""
    fleet = situation.fleet
    for victim in victims:
        for name in sorted(victim.old.binding.spec.held.keys() & fleet.slots.keys()):
            gone = awaited_room.given_up_untraced(victim, name)
            if gone:
                fleet.suppose_ended(name, f"{victim.old.key} for {preemptor}", Demand.of(victim.old.binding), gone)


def _growth(held: Mapping[str, int], wanted: Mapping[str, int]) -> dict[str, int]:
    return {name: count - held.get(name, 0) for name, count in wanted.items() if count > held.get(name, 0)}


def _record(awaited: tuple[AwaitedRoom, ...]) -> Preemption | None:
    return Preemption(awaited=awaited) if awaited else None


def _after_a_timeout(situation: Situation) -> datetime:
    return situation.now + timedelta(seconds=situation.options.nomination_timeout_seconds)


def _with_nomination_message(decision: Decision, nomination: Nomination) -> Decision:
    where = ", ".join(nomination.clusters)
    message = f"{decision.message} Room is kept for it on {where} while preempted pods end."
    return dataclasses.replace(decision, message=message)
