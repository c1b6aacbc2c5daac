"""The targets that a move must not take replicas from. Data is not among the reasons: a plugin pins that."""

import dataclasses
from collections.abc import Container

from placement.engine.framework.cycle import Decision
from placement.model.binding import Binding
from placement.model.jobs import is_seen_to_finish, runs_on_a_schedule, runs_once
from placement.model.targets import BindingState
from placement.planning.moves.readiness import has_no_unseen_pods, is_traced
from placement.planning.situation import Situation

_TO_ALLOW = "set spec.extensions.move to Allowed to start it again elsewhere."


def staying(situation: Situation, state: BindingState, forced: Container[str]) -> dict[str, str]:
    """Each with the reason. `forced` has the targets that a failure evicts altogether, which is no voluntary move."""
    reasons = {}
    for name in state.binding.spec.held if _may_have_to_stay(state.binding) else ():
        if name not in situation.fleet.slots:
            continue
        if _is_suspended(situation, state, name):
            reasons[name] = f"dispatching to {name} is suspended."
        elif name not in forced and (reason := _reason_not_to_volunteer(situation, state, name)):
            reasons[name] = reason
    return reasons


def keeping_suspended(situation: Situation, state: BindingState, decision: Decision) -> Decision:
    """Even a scale-down leaves a cluster listed while dispatching to it is suspended."""
    dropped = (state.binding.spec.held.keys() - decision.targets.keys()) & situation.fleet.slots.keys()
    kept = {name: 0 for name in sorted(dropped) if _is_suspended(situation, state, name)}
    return dataclasses.replace(decision, targets=decision.targets | kept) if kept else decision


def _may_have_to_stay(binding: Binding) -> bool:
    spec, workload = binding.spec, binding.workload
    is_a_job = runs_once(workload) or runs_on_a_schedule(workload)
    return is_a_job or spec.suspension is not None or spec.extensions.move == "Never"


def _is_suspended(situation: Situation, state: BindingState, name: str) -> bool:
    return state.binding.spec.is_dispatching_suspended(name) and situation.has_timers_for(state.binding)


def _reason_not_to_volunteer(situation: Situation, state: BindingState, name: str) -> str | None:
    move = state.binding.spec.extensions.move
    if move == "Allowed" or state.targets[name].finished:
        return None
    if state.job_is_running(name):
        return f"its Job is running on {name} and finishes there; {_TO_ALLOW}"
    if move == "Never":
        return f"spec.extensions.move is Never, so it stays on {name}."
    is_divided_by_karmada = state.binding.spec.extensions.mirrored and state.binding.spec.divided
    if is_divided_by_karmada and is_seen_to_finish(state.binding.workload):
        return f"Karmada would divide the Job's completions anew, which members refuse; it has to finish on {name}."
    if state.job_has_begun(name) and not is_seen_to_finish(state.binding.workload):
        return f"it has run on {name}, and may have finished; {_TO_ALLOW}"
    is_a_traced_job = runs_once(state.binding.workload) and is_traced(situation, state, name)
    if is_a_traced_job and situation.has_timers_for(state.binding) and not has_no_unseen_pods(situation, state, name):
        return f"it is not known whether its Job has begun on {name}; {_TO_ALLOW}"
    return None
