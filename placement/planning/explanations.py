"""What would be decided for one binding now, and why. It changes nothing."""

from collections.abc import Mapping

from placement.engine.explain import explain
from placement.model.binding import SCHEDULED
from placement.model.reports import ClusterExplanation, Explanation
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause
from placement.planning.planner import due_evictions, plan_binding, request_for
from placement.planning.situation import Situation


def explanation(situation: Situation, state: BindingState) -> Explanation:
    """The result is that of a real plan. The engine is then asked once more, for its view of each cluster."""
    with situation.fleet.trial():
        plan = plan_binding(situation, state, Cause.RETRIED, SCHEDULER)
    request = request_for(situation, state, due_evictions(situation, state))
    request.fail_back = plan.cause is Cause.FAIL_BACK
    engines_decision, rows = explain(situation.engine, situation.fleet, request)

    binding = plan.new.binding
    if binding.spec.held != engines_decision.targets:  # It is left alone, or it preempts.
        rows = _with_targets(rows, binding.spec.held)
    profile = situation.engine.profile(binding.spec.scheduler_name)
    scheduled = binding.condition(SCHEDULED)
    return Explanation(
        binding=binding,
        profile=profile.name if profile else binding.spec.scheduler_name,
        reason=scheduled.reason if scheduled else "Suspended",
        message=f"{plan.decision.message} {plan.note}".strip() if plan.decision else "Scheduling is suspended.",
        affinity_name=binding.status.scheduler_observing_affinity_name,
        clusters=tuple(rows),
    )


def _with_targets(rows: list[ClusterExplanation], targets: Mapping[str, int]) -> list[ClusterExplanation]:
    """The rows with these as the chosen clusters, which come first."""
    marked = [row.replace(chosen=row.name in targets, replicas=targets.get(row.name, 0), note="") for row in rows]
    return sorted(marked, key=lambda row: not row.chosen)
