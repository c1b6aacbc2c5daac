"""Turns what was planned into a binding's new document and target rows."""

from collections.abc import Hashable, Mapping
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED, BindingStatus
from placement.model.binding_parts import GracefulEvictionTask, listed_counts
from placement.model.demand import Demand
from placement.model.extensions import BindingStatusExtensions
from placement.model.inventory import Usage
from placement.model.meta import with_condition
from placement.model.quantity import Amounts, excess, times
from placement.model.quota_accounts import QUOTA_EXCEEDED
from placement.model.targets import BindingState, Target, listed_rows
from placement.planning.conditions import Troubles, with_side_conditions


class Outcome(NamedTuple):
    """All that a binding is to become. With no decision, its targets and its Scheduled condition stay."""

    decision: Decision | None
    tasks: tuple[GracefulEvictionTask, ...]
    extensions: BindingStatusExtensions
    nominated: Mapping[str, int] = {}
    fresh: bool = False
    runs_again: bool = False
    """What is known of its Job's earlier run is forgotten."""
    is_stalled: bool = False
    overcommitted: tuple[str, ...] = ()
    """Targets whose held replicas no longer fit, now that each asks for more."""
    over_quota: str = ""
    """Why it waits for quota. The decision is then only that for the replicas which it holds."""


def recorded(state: BindingState, outcome: Outcome, now: datetime) -> BindingState:
    """The binding with the outcome written into it, or the very same state where that changes nothing."""
    binding = state.binding
    spec, held = binding.spec, binding.spec.held
    active = outcome.decision.targets if outcome.decision else held
    targets_changed = active != held
    if targets_changed or outcome.tasks != spec.graceful_eviction_tasks:
        spec = spec.with_targets(active, outcome.tasks)
    targets = _target_rows(state, outcome, active, now)
    status = _status(state, outcome, targets, targets_changed, now)

    if spec is not binding.spec or status is not binding.status:
        return BindingState(binding.replace(spec=spec, status=status), targets, state.usage)
    if targets != state.targets:
        return BindingState(binding, targets, state.usage)
    return state


def _target_rows(state: BindingState, outcome: Outcome, active: Mapping[str, int], now: datetime) -> dict[str, Target]:
    """A row for each cluster that is active, draining or nominated, with its reservation."""
    request = Demand.of(state.binding).request
    first_placement = not (state.targets or state.usage or outcome.nominated or outcome.tasks)
    if first_placement:
        return first_rows(active, request, now)

    wanted = {name: Target(0, "Nominated") for name in outcome.nominated}
    wanted |= listed_rows(listed_counts(active, outcome.tasks, outcome.extensions.moving), active)

    rows: dict[str, Target] = {}
    alike: dict[Hashable, Target] = {}  # Targets with one row and no pods are worked out once, and share the new row.
    for name in sorted(wanted):
        new, old, usage = wanted[name], state.targets.get(name), state.usage.get(name)
        likeness = name if usage or name in outcome.nominated else (id(old), id(new))
        if likeness not in alike:
            if name in outcome.nominated:
                new = new._replace(nominated=new.nominated + outcome.nominated[name])
            alike[likeness] = _row(old, new, usage, request, outcome.runs_again, now)
        rows[name] = alike[likeness]
    return rows


def _row(
    old: Target | None, new: Target, usage: Usage | None, request: Amounts, runs_again: bool, now: datetime
) -> Target:
    """A target with the counts and the state of `new`, and with all that was known of it so far."""
    row = old or new._replace(finished=usage is not None and usage.finished)
    if (row.replicas, row.state, row.nominated, row.desired) != (new.replicas, new.state, new.nominated, new.desired):
        row = row._replace(replicas=new.replicas, state=new.state, nominated=new.nominated, desired=new.desired)
    if runs_again:
        row = row._replace(finished=False, started=False)
    row = row.reserving(request, usage)
    has_grown = old is None or excess(row.reserved, old.reserved)
    return row._replace(grown_at=now, waited=0) if has_grown else row


def first_rows(active: Mapping[str, int], request: Amounts, now: datetime) -> dict[str, Target]:
    """Nothing runs yet, so each target reserves all that it needs. Targets with equal counts share one row."""
    by_count = {count: Target(count, "Active", times(request, count), grown_at=now) for count in set(active.values())}
    return {name: by_count[count] for name, count in active.items()}


def _status(
    state: BindingState, outcome: Outcome, targets: Mapping[str, Target], targets_changed: bool, now: datetime
) -> BindingStatus:
    binding, decision = state.binding, outcome.decision
    status, generation = binding.status, binding.metadata.generation
    troubles = Troubles(outcome.extensions, outcome.is_stalled, outcome.overcommitted)
    if decision is None:
        conditions = with_side_conditions(status.conditions, binding, None, targets, troubles, now)
        return status.updated(extensions=outcome.extensions, conditions=conditions)

    reason, message = (
        (QUOTA_EXCEEDED, outcome.over_quota) if outcome.over_quota else (decision.reason, decision.message)
    )
    conditions = with_condition(status.conditions, SCHEDULED, reason == "Success", reason, message, now, generation)
    scheduled_at = status.last_scheduled_time
    is_news = targets_changed or outcome.fresh or conditions != status.conditions
    if decision.placed and is_news:
        # A trigger from a clock that runs ahead must not leave the binding fresh for ever.
        this_second = now.replace(microsecond=0)
        scheduled_at = max(this_second, binding.spec.reschedule_triggered_at or this_second)
    return status.updated(
        extensions=outcome.extensions,
        scheduler_observed_generation=generation,
        scheduler_observing_affinity_name=decision.affinity_name,
        last_scheduled_time=scheduled_at,
        conditions=with_side_conditions(conditions, binding, decision, targets, troubles, now),
    )
