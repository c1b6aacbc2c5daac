"""The conditions that a binding has beside `Scheduled`. Each is there only while it is true."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision
from placement.model.binding import FINISHED, OVERCOMMITTED, Binding
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import Condition, with_condition, without_condition
from placement.model.moves import MOVE_STALLED
from placement.model.states import EVICTION_BLOCKED, NOT_OBSERVED, SHORTFALL, SPREAD_RELAXED, SUSPENDED
from placement.model.targets import Target
from placement.planning.completions import idle_shares
from placement.planning.finished_jobs import is_finished

_SIDE_CONDITIONS = (
    SHORTFALL,
    NOT_OBSERVED,
    EVICTION_BLOCKED,
    FINISHED,
    SUSPENDED,
    OVERCOMMITTED,
    MOVE_STALLED,
    SPREAD_RELAXED,
)


class Troubles(NamedTuple):
    """What planning has found that the decision does not say."""

    noted: BindingStatusExtensions
    is_stalled: bool
    overcommitted: tuple[str, ...]


def with_side_conditions(
    conditions: tuple[Condition, ...],
    binding: Binding,
    decision: Decision | None,
    targets: Mapping[str, Target],
    troubles: Troubles,
    now: datetime,
) -> tuple[Condition, ...]:
    """These conditions with each side condition that holds set, and each that does not removed."""
    holding = _holding(binding, decision, targets, troubles)
    only_scheduled = decision is not None and len(conditions) == 1
    if only_scheduled and not holding:
        return conditions
    for kind in _SIDE_CONDITIONS:
        if kind in holding:
            reason, message = holding[kind]
            conditions = with_condition(conditions, kind, True, reason, message, now, binding.metadata.generation)
        else:
            conditions = without_condition(conditions, kind)
    return conditions


def _holding(
    binding: Binding, decision: Decision | None, targets: Mapping[str, Target], troubles: Troubles
) -> dict[str, tuple[str, str]]:
    """The reason and the message of each side condition that holds."""
    spec, holding = binding.spec, {}
    noted, is_stalled, overcommitted = troubles
    if decision and decision.shortfall:
        short = ", ".join(f"{name} has {decision.targets[name]}" for name in decision.shortfall)
        holding[SHORTFALL] = ("CannotGrow", f"Of {spec.replica_count} replicas, {short}.")
    elif decision and decision.below_minimum:
        short = ", ".join(f"{name} has {decision.targets.get(name, 0)}" for name in decision.below_minimum)
        holding[SHORTFALL] = ("BelowMinimum", f"Fewer than minReplicas asks for: {short}.")
    elif decision and binding.status.extensions.completions:
        idle = ", ".join(name for name in idle_shares(binding, decision.targets) if not targets[name].finished)
        if idle:
            holding[SHORTFALL] = ("TooFewReplicas", f"The completions of {idle} wait for a higher parallelism.")
    if decision and decision.blocked:
        why = " ".join(f"Cannot leave {name}: {message}" for name, message in decision.blocked.items())
        holding[EVICTION_BLOCKED] = ("NoDestination", why)
    if overcommitted:
        message = f"At their present size its replicas do not all fit on {', '.join(overcommitted)}. They stay."
        holding[OVERCOMMITTED] = ("RequestsExceedRoom", message)
    if is_stalled and noted.moving:
        holding[MOVE_STALLED] = ("ReplacementsNotReady", f"The move is waiting for {noted.moving.waiting_for}.")
    if noted.relaxed_spread:
        lowered = ", ".join(f"{groups} by {domain}" for domain, groups in sorted(noted.relaxed_spread.items()))
        message = f"Since a cluster failed, minGroups counts as {lowered}. The spread is restored when it can be."
        holding[SPREAD_RELAXED] = ("ClusterFailure", message)
    if spec.suspended:
        holding[SUSPENDED] = ("SchedulingSuspended", "spec.suspension.scheduling is set, so the targets stay.")

    had_targets = bool(spec.clusters or spec.graceful_eviction_tasks)
    if had_targets:
        unseen = sorted(name for name, target in targets.items() if target.not_observed)
        if unseen:
            message = f"Its pods did not all show up on {', '.join(unseen)}, so their room is no longer reserved."
            holding[NOT_OBSERVED] = ("ReservationExpired", message)
    if (had_targets or binding.spec.resource.kind == "Job") and is_finished(targets):
        holding[FINISHED] = ("JobFinished", "The Job has ended on every target, and is not placed again.")
    return holding
