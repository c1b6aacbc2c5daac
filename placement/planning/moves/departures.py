"""The replicas that a move takes away: on targets that are dropped, and beyond the share of those that shrink."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.model.binding import BindingSpec
from placement.model.binding_parts import PRODUCER, GracefulEvictionTask
from placement.model.jobs import runs_on_a_schedule, runs_once
from placement.model.placement import PurgeMode
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.moves.readiness import has_no_unseen_pods, is_in_sight, is_up, ready_replicas
from placement.planning.situation import Situation


class Departure(NamedTuple):
    """Replicas that still run on one cluster, and that the decision does not want there."""

    cluster: str
    replicas: int
    serving: int
    """Those of them that are Ready, or may be."""
    grace_seconds: int
    grace_ends: datetime
    """A grace period after it began, or after the latest replacement that cannot be seen did."""
    task: GracefulEvictionTask | None
    """None for a target that only shrinks."""
    in_steps: bool
    """Its count can be lowered a replica at a time. Otherwise it stays whole or goes."""


def departures(
    situation: Situation,
    state: BindingState,
    targets: Mapping[str, int],
    causes: Mapping[str, Cause],
    is_replaced: bool,
) -> list[Departure]:
    """Those that are to wait, with shrinking targets before dropped ones. All others go at once.

    `causes` says why each evicted target is left. Unless something `is_replaced`, only earlier tasks go on.
    """
    spec = state.binding.spec
    tasks = [task for task in spec.graceful_eviction_tasks if task.from_cluster not in targets]
    shrinking = []
    for name in _losing(state, targets) if is_replaced else ():
        if _goes_at_once(situation, state, name, causes.get(name)):
            continue
        if name in targets:
            shrinking.append(_shrinking(situation, state, name, targets[name]))
        else:
            tasks.append(_new_task(situation, state, name, causes.get(name)))
    dropped = [_dropped(situation, state, task) for task in tasks]
    return [each for each in (*shrinking, *dropped) if each.cluster in situation.fleet.slots]


def _losing(state: BindingState, targets: Mapping[str, int]) -> Sequence[str]:
    """The present targets that are to run less than they do, and the draining ones that are chosen again for less."""
    spec, listed = state.binding.spec, state.binding.listed

    def loses(name: str) -> bool:
        if name in targets:
            return listed[name] > targets[name]
        runs_with_no_count = not spec.is_workload or (spec.extensions.autoscaled and name in state.usage)
        return listed[name] > 0 or runs_with_no_count

    chosen_again = listed.keys() & targets.keys()
    return sorted(filter(loses, spec.held.keys() | chosen_again))


def _goes_at_once(situation: Situation, state: BindingState, name: str, cause: Cause | None) -> bool:
    """The binding asks for that, or keeping the target would only let a Job run on two clusters."""
    workload = state.binding.workload
    mode, _ = _purge_rule(state.binding.spec, cause)
    is_a_job_in_sight = runs_once(workload) and has_no_unseen_pods(situation, state, name)
    has_not_begun = is_a_job_in_sight and not state.job_has_begun(name)
    return mode == "Directly" or state.targets[name].finished or has_not_begun or runs_on_a_schedule(workload)


def _shrinking(situation: Situation, state: BindingState, name: str, share: int) -> Departure:
    binding, move = state.binding, state.binding.status.extensions.moving
    noted = move.by_cluster.get(name) if move else None
    since = noted.since if noted and binding.spec.held.get(name) == share else situation.now
    seconds = situation.options.grace_period_seconds
    grace_ends = situation.outlook.due(since, seconds)
    replicas = binding.listed[name] - share
    serving = _serving(situation, state, name, share, replicas)
    return Departure(
        name, replicas, serving, seconds, grace_ends, None, in_steps=not binding.spec.extensions.autoscaled
    )


def _dropped(situation: Situation, state: BindingState, task: GracefulEvictionTask) -> Departure:
    binding, name = state.binding, task.from_cluster
    seconds = situation.options.grace_period_seconds if task.grace_period_seconds is None else task.grace_period_seconds
    grace_ends = situation.outlook.due(task.creation_timestamp or binding.metadata.creation_timestamp, seconds)
    replicas = task.replicas or 1
    in_steps = bool(task.replicas) and not (binding.spec.extensions.autoscaled or runs_once(binding.workload))
    serving = _serving(situation, state, name, 0, replicas)
    return Departure(name, replicas, serving, seconds, grace_ends, task, in_steps)


def _serving(situation: Situation, state: BindingState, name: str, share: int, beyond_it: int) -> int:
    if is_in_sight(situation, state, name):
        return min(beyond_it, max(0, ready_replicas(state, name) - share))
    return beyond_it if is_up(situation, name) else 0


def _new_task(situation: Situation, state: BindingState, name: str, cause: Cause | None) -> GracefulEvictionTask:
    spec = state.binding.spec
    mode, grace_seconds = _purge_rule(spec, cause)
    return GracefulEvictionTask(
        from_cluster=name,
        purge_mode=mode,
        replicas=state.binding.listed[name] if spec.is_workload else None,
        reason=cause.value if cause else "Replaced",
        producer=PRODUCER,
        grace_period_seconds=situation.options.grace_period_seconds if grace_seconds is None else grace_seconds,
        suppress_deletion=True if mode == "Never" else None,
        creation_timestamp=situation.now,
    )


def _purge_rule(spec: BindingSpec, cause: Cause | None) -> tuple[PurgeMode, int | None]:
    """The binding's purge mode and own grace period. `Never` and the period hold only after an application failure."""
    if spec.failover is None:
        return "Gracefully", None
    application = spec.failover.application
    if application and cause is Cause.APPLICATION_FAILURE:
        return application.purge_mode, application.grace_period_seconds
    rule = spec.failover.cluster or application
    if rule and rule.purge_mode == "Directly":
        return "Directly", None
    return "Gracefully", None
