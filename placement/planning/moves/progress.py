"""Keeps the record of a move from one step to the next, and notices when it has stalled."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from placement.model.dependencies import some_of
from placement.model.moves import MOVE_STALLED, Move, MovingTarget, Partner
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.moves.arrivals import in_replicas
from placement.planning.moves.handover import Handover
from placement.planning.moves.live_size import LiveSize
from placement.planning.situation import Situation


class Progress(NamedTuple):
    move: Move | None = None
    is_stalled: bool = False
    timers: tuple[datetime, ...] = ()


NO_MOVE = Progress()


def progress(
    situation: Situation,
    state: BindingState,
    targets: Mapping[str, int],
    step: Handover,
    cause: Cause,
    live: LiveSize,
    partners: tuple[Partner, ...],
) -> Progress:
    """A move has stalled once it has made no step for a grace period, unless that period is all it waits for."""
    if not step.awaited:
        return NO_MOVE
    binding = state.binding
    move = binding.status.extensions.moving or _begun(situation, state, targets, cause)
    if _takes_more_away(binding.spec.held, targets):
        move = move.updated(cause=cause.value)
    is_a_step = listed_after(targets, step) != binding.listed
    if is_a_step:
        move = move.updated(progressed_at=situation.now)
    move = move.updated(
        waiting_for=some_of(step.awaited),
        targets=_moving_targets(situation, state, targets, step, cause),
        live_replicas=live.replicas,
        taken_over=live.taken_over,
        partners=partners,
    )

    if step.is_hopeless or step.only_awaits_time:
        return Progress(move, is_stalled=step.is_hopeless)
    stalls_at = situation.outlook.due(move.progressed_at, situation.options.grace_period_seconds)
    was_stalled = binding.condition(MOVE_STALLED) is not None
    if stalls_at <= situation.now or (was_stalled and not is_a_step):
        return Progress(move, is_stalled=True)
    return Progress(move, timers=(stalls_at,))


def listed_after(targets: Mapping[str, int], step: Handover) -> dict[str, int]:
    """What must run once the step is made."""
    return {task.from_cluster: task.replicas or 0 for task in step.tasks} | {**targets, **step.run_now}


def _begun(situation: Situation, state: BindingState, targets: Mapping[str, int], cause: Cause) -> Move:
    """Tasks that came with no record, as imported ones do, tell when the move began and why."""
    spec, group = state.binding.spec, state.binding.status.scheduler_observing_affinity_name
    since, why = situation.now, cause.value
    if spec.graceful_eviction_tasks and not _takes_more_away(spec.held, targets):
        first = spec.graceful_eviction_tasks[0]
        since, why = min(first.creation_timestamp or since, since), first.reason or why
    return Move(cause=why, since=since, progressed_at=since).replace(from_group=group)


def _takes_more_away(held: Mapping[str, int], targets: Mapping[str, int]) -> bool:
    return any(name not in targets or targets[name] < count for name, count in held.items())


def _moving_targets(
    situation: Situation, state: BindingState, targets: Mapping[str, int], step: Handover, cause: Cause
) -> tuple[MovingTarget, ...]:
    spec, move = state.binding.spec, state.binding.status.extensions.moving
    earlier = move.by_cluster if move else {}
    held, shares = in_replicas(spec, spec.held), in_replicas(spec, targets)
    was_listed, listed = in_replicas(spec, state.binding.listed), in_replicas(spec, listed_after(targets, step))
    names = {task.from_cluster for task in step.tasks} | step.run_now.keys() | step.arriving.keys()

    found = []
    for name in sorted(names | (earlier.keys() & listed.keys())):
        old_share, share = held.get(name, 0), shares.get(name, 0)
        entry = earlier.get(name) or _first_entry(state, name, was_listed.get(name, 0))
        # Taking back one drain is no new start: a second abort still has to know what each had at first.
        turns_round = share != old_share and (share - old_share) * (old_share - entry.before) <= 0
        if turns_round and cause is not Cause.DRAIN_ABORTED:
            entry = entry.updated(before=old_share)
        if share != old_share or listed[name] > was_listed.get(name, 0):
            entry = entry.updated(since=situation.now)
        established = min(step.arriving.get(name, entry.established), listed[name])
        found.append(entry.updated(established=established, replicas=step.run_now.get(name)))
    return tuple(found)


def _first_entry(state: BindingState, name: str, listed: int) -> MovingTarget:
    """Of a target that was arriving before there was a record, it is not known what it had."""
    had = 0 if name in state.binding.status.extensions.arriving else listed
    return MovingTarget(cluster=name).updated(before=had, established=had)
