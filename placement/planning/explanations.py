"""What would be decided for one binding now, and why. It changes nothing."""

from placement.engine.explain import explain
from placement.model.binding import SCHEDULED
from placement.model.reports import Explanation
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.planner import Planner
from placement.planning.plans import SCHEDULER


def explanation(planner: Planner, state: BindingState) -> Explanation:
    plan = planner.plan(state, Cause.RETRIED, SCHEDULER)
    planner.undo(plan)
    request, _ = planner.request(state)
    request.fail_back = plan.cause is Cause.FAIL_BACK
    decision, rows = explain(planner.engine, planner.fleet, request)

    binding = plan.new.binding
    targets, scheduled = binding.spec.held, binding.condition(SCHEDULED)
    message = f"{plan.decision.message} {plan.note}".strip() if plan.decision else "Scheduling is suspended."
    if targets != decision.targets:  # It is left alone, or it preempts.
        rows = [row.replace(chosen=row.name in targets, replicas=targets.get(row.name, 0), note="") for row in rows]
        rows.sort(key=lambda row: not row.chosen)
    profile = planner.engine.profile(binding.spec.scheduler_name)
    return Explanation(
        binding=binding,
        profile=profile.name if profile else binding.spec.scheduler_name,
        reason=scheduled.reason if scheduled else "Suspended",
        message=message,
        affinity_name=binding.status.scheduler_observing_affinity_name,
        clusters=tuple(rows),
    )
