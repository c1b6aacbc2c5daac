"""What would be decided for one binding now, and why. It changes nothing."""

import math
from collections.abc import Callable, Set

from placement.engine.explain import explain
from placement.engine.stages.filtering import FLEET
from placement.model.binding import SCHEDULED, Binding
from placement.model.dependencies import some_of
from placement.model.mirrored_objects import why_read_only
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED
from placement.model.reports import ClusterExplanation, Explanation, Finding, GroupExplanation, Verdict, Victim
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause
from placement.planning.dependencies import Parents, own_part
from placement.planning.planner import plan_binding
from placement.planning.plans import Plan
from placement.planning.quotas import waits_for_quota
from placement.planning.requests import request_now
from placement.planning.situation import Situation
from placement.planning.suggestions.search import suggestions

_A_STRANGER = "a binding of another namespace"
"""Teams read explanations, and must not learn each other's names from them."""


def explanation(situation: Situation, state: BindingState, has_time: Callable[[], bool]) -> Explanation:
    """The result is that of a real plan. The engine is then asked once more, for its view of each cluster.

    The search for suggestions ends early once `has_time` says no.
    """
    with situation.fleet.trial():
        plan = plan_binding(situation, state, Cause.RETRIED, SCHEDULER)
    binding = plan.new.binding
    rows, groups = _rows_and_groups(situation, plan)
    rows = _with_draining(_with_parents_named(rows, binding), binding)
    profile = situation.engine.profile(binding.spec.profile_name)
    scheduled = binding.condition(WRITE_REFUSED) or binding.condition(SCHEDULED)
    return Explanation(
        binding=binding,
        profile=profile.name if profile else binding.spec.profile_name,
        reason=scheduled.reason if scheduled else ("ReadOnly" if binding.spec.is_read_only else "Suspended"),
        message=_message(plan),
        affinity_name=binding.status.scheduler_observing_affinity_name,
        clusters=tuple(sorted(rows, key=_nearest_first)),
        groups=tuple(groups),
        victims=tuple(map(_victim, plan.victims)),
        suggestions=tuple(suggestions(situation, plan, has_time)),
    )


def _message(plan: Plan) -> str:
    binding = plan.new.binding
    if binding.spec.is_read_only:
        return why_read_only(binding)
    if plan.decision is None:
        return "Scheduling is suspended." if binding.spec.suspended else "What needs it has not been decided yet."
    sentences = [waits_for_quota(binding) or plan.decision.message]
    if plan.victims:
        sentences.append(f"It would preempt {', '.join(str(victim.new.key) for victim in plan.victims)}.")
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


def _victim(plan: Plan) -> Victim:
    before, after = plan.old.binding.listed, plan.new.binding.listed
    lost = {name: count - after.get(name, 0) for name, count in sorted(before.items()) if count > after.get(name, 0)}
    namespace, name = plan.old.key
    return Victim(namespace=namespace, name=name, priority=plan.old.binding.spec.priority, replicas=lost)


def _nearest_first(row: ClusterExplanation) -> tuple[object, ...]:
    """The targets, then the clusters that the binding selects by how little they lack, and then all others."""
    is_in_use = row.chosen or row.draining is not None
    if is_in_use:
        return (0, not row.chosen, row.verdict != "Success", row.name)
    is_refused = row.score is None
    room = (row.room or 0) if row.findings else math.inf
    return (1, not row.selected, is_refused, row.verdict != "Success", -room, len(row.findings), row.name)


def _rows_and_groups(situation: Situation, plan: Plan) -> tuple[list[ClusterExplanation], list[GroupExplanation]]:
    binding = plan.new.binding
    if binding.spec.only_follows:
        return [_row_of_a_follower(name, plan) for name in {*situation.fleet.slots, *binding.spec.held}], []

    request = request_now(situation, own_part(plan.old))
    request.fewest_groups = binding.status.extensions.relaxed_spread or {}
    request.fail_back = plan.cause is Cause.FAIL_BACK
    decision, rows, groups = explain(situation.engine, situation.fleet, request)
    if binding.spec.held == decision.targets:
        return rows, groups
    # It is left alone, it waits for quota, it preempts, or it inherits targets.
    if waits_for_quota(binding):
        groups = [group.replace(chosen=False, message="It has room.") if group.chosen else group for group in groups]
    freed = {name for victim in plan.victims for name in _victim(victim).replicas}
    return [_with_targets(row, binding, freed) for row in rows], groups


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


def _with_targets(row: ClusterExplanation, binding: Binding, freed: Set[str]) -> ClusterExplanation:
    """The row for the binding's real targets, which are not those that the engine gave."""
    held, note = binding.spec.held, ""
    if row.replicas > held.get(row.name, 0) and waits_for_quota(binding):
        note = "has room, but the namespace's quota does not allow more"
    elif row.name in freed:
        note = "preemption would make the room"
    return row.replace(chosen=row.name in held, replicas=held.get(row.name, 0), note=note)


def _with_draining(rows: list[ClusterExplanation], binding: Binding) -> list[ClusterExplanation]:
    leaving = binding.leaving
    noted = []
    for row in rows:
        if row.name in leaving:
            count = leaving[row.name]
            what = f"{count} old replica(s) run here until their" if count else "it stays here until its"
            note = "; ".join(filter(None, (f"{what} replacements are ready", row.note)))
            row = row.replace(draining=count, note=note)
        noted.append(row)
    return noted
