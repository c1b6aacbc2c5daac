"""Turns a decision into a binding's new document and target rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from placement.engine.framework.cycle import Decision
from placement.model.binding import OVERCOMMITTED, SCHEDULED, BindingStatus, GracefulEvictionTask
from placement.model.demand import Demand
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import Condition, with_condition, without_condition
from placement.model.quantity import excess, times
from placement.model.targets import BindingState, Target

SHORTFALL, NOT_OBSERVED, EVICTION_BLOCKED = "Shortfall", "NotObserved", "EvictionBlocked"
FINISHED, SUSPENDED = "Finished", "Suspended"
_WHILE_TRUE = (SHORTFALL, NOT_OBSERVED, EVICTION_BLOCKED, FINISHED, SUSPENDED, OVERCOMMITTED)


@dataclass(slots=True)
class Outcome:
    """All that a binding is to become. With no decision its targets and its Scheduled condition stay."""

    decision: Decision | None
    tasks: tuple[GracefulEvictionTask, ...]
    extensions: BindingStatusExtensions
    nominated: Mapping[str, int] = field(default_factory=dict)
    fresh: bool = False
    overcommitted: tuple[str, ...] = ()
    """Targets whose held replicas no longer fit, now that each asks for more."""


def recorded(state: BindingState, outcome: Outcome, now: datetime) -> BindingState:
    """The state itself where nothing changes."""
    binding, decision = state.binding, outcome.decision
    spec, held = binding.spec, binding.spec.held
    active = decision.targets if decision else held
    targets = _targets(state, outcome, active, now)
    moved = active != held
    if moved or outcome.tasks != spec.graceful_eviction_tasks:
        spec = spec.with_targets(active, outcome.tasks)
    status = _status(state, outcome, targets, moved, now)
    if spec is not binding.spec or status is not binding.status:
        binding = binding.replace(spec=spec, status=status)
    elif targets == state.targets:
        return state
    return BindingState(binding, targets, state.usage)


def _targets(state: BindingState, outcome: Outcome, active: Mapping[str, int], now: datetime) -> dict[str, Target]:
    request = Demand.of(state.binding).request
    if not (state.targets or state.usage or outcome.nominated or outcome.tasks):
        fresh = {count: Target(count, "Active", times(request, count), grown_at=now) for count in set(active.values())}
        return {name: fresh[count] for name, count in active.items()}
    shapes = {name: Target(0, "Nominated") for name in outcome.nominated}
    shapes |= {task.from_cluster: Target(task.replicas or 0, "Draining") for task in outcome.tasks}
    shapes |= {name: Target(count) for name, count in active.items()}
    targets = {}
    for name, shape in shapes.items():
        old = state.targets.get(name, shape)
        target = old._replace(
            replicas=shape.replicas,
            state=shape.state,
            nominated=outcome.nominated.get(name, 0),
            finished=old.finished and not outcome.fresh,
        ).reserving(request, state.usage.get(name))
        grown = name not in state.targets or excess(target.reserved, old.reserved)
        targets[name] = target._replace(grown_at=now, waited=0) if grown else target
    return targets


def _status(
    state: BindingState, outcome: Outcome, targets: Mapping[str, Target], moved: bool, now: datetime
) -> BindingStatus:
    binding, decision = state.binding, outcome.decision
    status, generation = binding.status, binding.metadata.generation
    conditions = status.conditions
    changes: dict[str, object] = {"extensions": outcome.extensions}
    if decision:
        reason, message = decision.reason, decision.message
        conditions = with_condition(conditions, SCHEDULED, decision.placed, reason, message, now, generation)
        changes["scheduler_observed_generation"] = generation
        changes["scheduler_observing_affinity_name"] = decision.affinity_name
        if decision.placed and (moved or outcome.fresh or conditions != status.conditions):
            # A trigger from a clock that runs ahead must not leave the binding fresh for ever.
            second = now.replace(microsecond=0)
            changes["last_scheduled_time"] = max(second, binding.spec.reschedule_triggered_at or second)
    changes["conditions"] = _side_conditions(state, outcome, targets, conditions, now)
    return status.updated(**changes)


def _side_conditions(
    state: BindingState,
    outcome: Outcome,
    targets: Mapping[str, Target],
    conditions: tuple[Condition, ...],
    now: datetime,
) -> tuple[Condition, ...]:
    spec, decision, holding = state.binding.spec, outcome.decision, {}
    if decision and decision.shortfall:
        short = ", ".join(f"{name} has {decision.targets[name]}" for name in decision.shortfall)
        holding[SHORTFALL] = ("CannotGrow", f"Of {spec.replica_count} replicas, {short}.")
    if decision and decision.blocked:
        why = " ".join(f"Cannot leave {name}: {message}" for name, message in decision.blocked.items())
        holding[EVICTION_BLOCKED] = ("NoDestination", why)
    if outcome.overcommitted:
        message = f"At their present size its replicas do not all fit on {', '.join(outcome.overcommitted)}. They stay."
        holding[OVERCOMMITTED] = ("RequestsExceedRoom", message)
    if spec.suspended:
        holding[SUSPENDED] = ("SchedulingSuspended", "spec.suspension.scheduling is set, so the targets stay.")
    if state.targets:
        if unseen := sorted(name for name, target in targets.items() if target.not_observed):
            message = f"Its pods did not all show up on {', '.join(unseen)}, so their room is no longer reserved."
            holding[NOT_OBSERVED] = ("ReservationExpired", message)
        if is_finished(targets):
            holding[FINISHED] = ("JobFinished", "The Job has ended on every target, and is not placed again.")
    for kind in _WHILE_TRUE if holding or len(conditions) > 1 or not decision else ():
        if kind in holding:
            conditions = with_condition(conditions, kind, True, *holding[kind], now, state.binding.metadata.generation)
        else:
            conditions = without_condition(conditions, kind)
    return conditions


def is_finished(targets: Mapping[str, Target]) -> bool:
    active = [target.finished for target in targets.values() if target.state == "Active"]
    return bool(active) and all(active)
