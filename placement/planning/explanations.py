"""What would be decided for one binding now, and why. It changes nothing."""

from collections.abc import Mapping

from placement.engine.explain import explain
from placement.engine.stages.filtering import FLEET
from placement.model.binding import SCHEDULED, Binding
from placement.model.dependencies import some_of
from placement.model.mirrored_objects import why_read_only
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED
from placement.model.reports import ClusterExplanation, Explanation, Finding, Verdict
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause
from placement.planning.dependencies import Parents, own_part
from placement.planning.planner import plan_binding
from placement.planning.plans import Plan
from placement.planning.quotas import waits_for_quota
from placement.planning.requests import request_now
from placement.planning.situation import Situation

_A_STRANGER = "a binding of another namespace"
"""Teams read explanations, and must not learn each other's names from them."""


def explanation(situation: Situation, state: BindingState) -> Explanation:
    """The result is that of a real plan. The engine is then asked once more, for its view of each cluster."""
    with situation.fleet.trial():
        plan = plan_binding(situation, state, Cause.RETRIED, SCHEDULER)
    binding = plan.new.binding
    rows = _rows(situation, plan)
    profile = situation.engine.profile(binding.spec.profile_name)
    scheduled = binding.condition(WRITE_REFUSED) or binding.condition(SCHEDULED)
    return Explanation(
        binding=binding,
        profile=profile.name if profile else binding.spec.profile_name,
        reason=scheduled.reason if scheduled else ("ReadOnly" if binding.spec.is_read_only else "Suspended"),
        message=_message(plan),
        affinity_name=binding.status.scheduler_observing_affinity_name,
        clusters=tuple(rows),
    )


def _message(plan: Plan) -> str:
    binding = plan.new.binding
    if binding.spec.is_read_only:
        return why_read_only(binding)
    if plan.decision is None:
        return "Scheduling is suspended." if binding.spec.suspended else "What needs it has not been decided yet."
    sentences = [waits_for_quota(binding) or plan.decision.message, plan.note]
    stalled = binding.condition(MOVE_STALLED)
    if stalled:
        sentences.append(f"{MOVE_STALLED}: {stalled.message}")
    refused = binding.condition(WRITE_REFUSED)
    if refused:
        sentences.append(f"Karmada does not have this result. {refused.message}")
    if plan.companions:
        keys = [each.new.key for each in plan.companions]
        names = [key.name if key.namespace == binding.key.namespace else _A_STRANGER for key in keys]
        sentences.append(f"It moves together with {some_of(names)}.")
    if binding.spec.required_by and not binding.spec.only_follows:
        sentences.append(f"It is also wherever what needs it is: {Parents.as_recorded(binding)}.")
    return " ".join(filter(None, sentences))


def _rows(situation: Situation, plan: Plan) -> list[ClusterExplanation]:
    binding = plan.new.binding
    if binding.spec.only_follows:
        rows = [_row_of_a_follower(name, plan) for name in sorted({*situation.fleet.slots, *binding.spec.held})]
        return _with_parents_named(sorted(rows, key=lambda row: not row.chosen), binding)

    request = request_now(situation, own_part(plan.old))
    request.fewest_groups = binding.status.extensions.relaxed_spread or {}
    request.fail_back = plan.cause is Cause.FAIL_BACK
    engines_decision, rows = explain(situation.engine, situation.fleet, request)
    if binding.spec.held != engines_decision.targets:  # It is left alone, it preempts, or it inherits targets.
        rows = _with_targets(rows, binding.spec.held)
    return _with_parents_named(rows, binding)


def _row_of_a_follower(name: str, plan: Plan) -> ClusterExplanation:
    chosen = name in plan.new.targets
    findings = () if chosen else (Finding(plugin=FLEET, reason="cluster(s) had no workload that needs this resource"),)
    verdict: Verdict = "Success" if chosen else "UnschedulableAndUnresolvable"
    return ClusterExplanation(
        name=name, chosen=chosen, replicas=0, held=0, verdict=verdict, sticky=False, findings=findings
    )


def _with_parents_named(rows: list[ClusterExplanation], binding: Binding) -> list[ClusterExplanation]:
    """Each chosen cluster's note says which of the binding's parents are there."""
    parents = Parents.as_recorded(binding)
    noted = []
    for row in rows:
        there = parents.on(row.name)
        noted.append(row.replace(note=f"needed by {there}") if row.chosen and there.entries else row)
    return noted


def _with_targets(rows: list[ClusterExplanation], targets: Mapping[str, int]) -> list[ClusterExplanation]:
    """The rows with these as the chosen clusters, which come first."""
    marked = [row.replace(chosen=row.name in targets, replicas=targets.get(row.name, 0), note="") for row in rows]
    return sorted(marked, key=lambda row: not row.chosen)
