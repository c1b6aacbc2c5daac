"""The conditions that a binding has beside `Scheduled`. Each is there only while it is true."""

from collections.abc import Mapping
from datetime import datetime

from placement.engine.framework.cycle import Decision
from placement.model.binding import OVERCOMMITTED, Binding
from placement.model.meta import Condition, with_condition, without_condition
from placement.model.targets import Target
from placement.planning.completions import idle_shares
from placement.planning.finished_jobs import is_finished

SHORTFALL = "Shortfall"
NOT_OBSERVED = "NotObserved"
EVICTION_BLOCKED = "EvictionBlocked"
FINISHED = "Finished"
SUSPENDED = "Suspended"

_SIDE_CONDITIONS = (SHORTFALL, NOT_OBSERVED, EVICTION_BLOCKED, FINISHED, SUSPENDED, OVERCOMMITTED)


def with_side_conditions(
    conditions: tuple[Condition, ...],
    binding: Binding,
    decision: Decision | None,
    targets: Mapping[str, Target],
    overcommitted: tuple[str, ...],
    now: datetime,
) -> tuple[Condition, ...]:
    """These conditions with each side condition that holds set, and each that does not removed."""
    holding = _holding(binding, decision, targets, overcommitted)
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
    binding: Binding, decision: Decision | None, targets: Mapping[str, Target], overcommitted: tuple[str, ...]
) -> dict[str, tuple[str, str]]:
    """The reason and the message of each side condition that holds."""
    spec, holding = binding.spec, {}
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
    if spec.suspended:
        holding[SUSPENDED] = ("SchedulingSuspended", "spec.suspension.scheduling is set, so the targets stay.")

    had_targets = bool(spec.clusters or spec.graceful_eviction_tasks)
    if had_targets:
        unseen = sorted(name for name, target in targets.items() if target.not_observed)
        if unseen:
            message = f"Its pods did not all show up on {', '.join(unseen)}, so their room is no longer reserved."
            holding[NOT_OBSERVED] = ("ReservationExpired", message)
        if is_finished(targets):
            holding[FINISHED] = ("JobFinished", "The Job has ended on every target, and is not placed again.")
    return holding
