"""Keeps the parts of a Job that have ended from being placed, and so run, a second time."""

import dataclasses
from collections.abc import Mapping

from placement.engine.framework.cycle import Decision, Request
from placement.engine.reach import open_names
from placement.model.jobs import runs_once
from placement.model.targets import BindingState, Target
from placement.planning.first_listings import choice_is_final
from placement.planning.shares import shared_by_weight
from placement.planning.situation import Situation


def is_finished(targets: Mapping[str, Target]) -> bool:
    """Whether the Job has ended on every active target."""
    active = [target for target in targets.values() if target.state == "Active"]
    return bool(active) and all(target.finished for target in active)


def has_fixed_shares(state: BindingState) -> bool:
    """Whether it is a Job whose parts would run again if they were divided anew."""
    return bool(state.binding.status.extensions.completions) or any(each.finished for each in state.targets.values())


def runs_again(request: Request) -> bool:
    """Whether a Job that has ended is to start anew. A reschedule alone does not ask for that: it may be of all."""
    return request.fresh and request.state.binding.spec.extensions.move == "Allowed"


def where_it_has_begun(situation: Situation, state: BindingState) -> dict[str, int]:
    """The targets for a new binding whose Job is on some clusters already, as after its binding was deleted."""
    binding, spec = state.binding, state.binding.spec
    if not runs_once(binding.workload) or spec.extensions.move == "Allowed":
        return {}
    usable = situation.fleet.slots.keys() - set(binding.status.extensions.karmada.evicted)
    seen = {name: state.usage[name] for name in sorted(state.usage.keys() & usable)}
    finished = [name for name, pods in seen.items() if pods.finished]
    running = {name: pods.replicas for name, pods in seen.items() if pods.running and not pods.finished}
    takes_every_cluster = not (finished or choice_is_final(binding))
    if takes_every_cluster and running.keys() <= open_names(situation.engine, situation.fleet, binding):
        return {}  # It goes to every cluster that qualifies, and these are among them.
    if not spec.divided:
        return dict.fromkeys([*finished, *running], spec.replica_count)
    if not finished:
        return shared_by_weight(spec.replica_count, running)
    # A part that runs shows its size. The rest was that of the parts that have finished.
    shown = shared_by_weight(max(0, spec.replica_count - len(finished)), running, caps=running)
    return shown | shared_by_weight(spec.replica_count - sum(shown.values()), dict.fromkeys(finished, 1))


def keeping_finished_parts(situation: Situation, request: Request, decision: Decision) -> Decision:
    """The decision itself if it leaves every finished target as it is, and otherwise one that places only the rest."""
    state = request.state
    done = {name: count for name, count in state.binding.spec.held.items() if state.targets[name].finished}
    if done.items() <= decision.targets.items():
        return decision
    rest = dataclasses.replace(request, state=_without(state, done), fresh=False, avoid=request.avoid.union(done))
    decision = situation.engine.decide(situation.fleet, rest)
    decision.targets |= done
    return decision


def _without(state: BindingState, done: Mapping[str, int]) -> BindingState:
    """The binding as if it had never had these targets and their replicas."""
    spec = state.binding.spec
    rest = spec.with_targets({name: count for name, count in spec.held.items() if name not in done})
    if spec.divided:
        left = max(0, spec.replica_count - sum(done.values()))
        if not (spec.is_indivisible and left):  # Its components are one replica, and stay whole.
            components = tuple(component.replace(replicas=left) for component in spec.components)
            rest = rest.replace(replicas=left, components=components)
    return BindingState(state.binding.replace(spec=rest), state.targets, state.usage)
