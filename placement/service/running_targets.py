"""Works out a binding's targets from its collected pods. The record stands wherever the pods cannot tell."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.model.binding import Binding, BindingSpec
from placement.model.inventory import Usage
from placement.model.jobs import is_seen_to_finish, runs_on_a_schedule, runs_once
from placement.model.targets import BindingState
from placement.service.sight import Sight

_ONE_POD_A_REPLICA = {
    ("", "Pod"),
    ("", "ReplicationController"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("apps.kruise.io", "CloneSet"),
    ("apps.kruise.io", "StatefulSet"),
    ("argoproj.io", "Rollout"),
}
"""The kinds of which fewer pods mean fewer replicas. The view `drift` has the same list."""

_NO_PODS = Usage()


class RunningTargets(NamedTuple):
    """Where a workload is taken to be."""

    replicas: dict[str, int]
    finished: set[str]
    """The targets where its Job has ended."""
    doubts: tuple[str, ...]
    """A warning for each target that no pod vouches for."""


def running_targets(state: BindingState, sight: Sight) -> RunningTargets | None:
    """None if there is no sign of the workload anywhere."""
    record = _record(state.binding, sight)
    pods = {name: usage.replicas for name, usage in state.usage.items() if usage.replicas and name in sight.current}
    finished = _finished(state, record, pods, sight)
    if not (pods or finished):
        return None

    # A Job that has ended on a cluster that is no target has no pods there to be counted.
    found = dict.fromkeys(finished - record.keys(), 1) | pods
    unseen = _unseen(state, record, sight)
    idle = {name: count for name, count in record.items() if name not in found and name not in unseen}
    reasons = {name: _why_unseen(name, sight) for name in unseen if name not in finished}

    kept = unseen | {name: count for name, count in idle.items() if name in finished or not count}
    empty = {name: count for name, count in idle.items() if name not in kept}
    may_run_unseen = bool(unseen or sight.stale) and _falls_short(state.binding.spec, found | kept)
    was_taken_over = _was_taken_over(record, found, empty)
    for name, count in empty.items():
        reason = _why_empty_stays(state, name, may_run_unseen=may_run_unseen, was_taken_over=was_taken_over)
        if reason:
            kept[name], reasons[name] = count, reason

    doubts = tuple(f"{name} is kept: {reasons[name]}" for name in sorted(reasons))
    replicas = kept | _replicas(state, record, found, sum(kept.values()))
    return RunningTargets(dict(sorted(replicas.items())), finished, doubts)


def _record(binding: Binding, sight: Sight) -> dict[str, int]:
    """The recorded replicas by cluster. A move's old target on a deleted cluster is not worth bringing back."""
    held = binding.spec.held
    listed = {name: count for name, count in binding.listed.items() if name in held or sight.is_registered(name)}
    # A move raises an autoscaled target above its share of the minimum, and only for as long as it lasts.
    return listed | held if binding.spec.extensions.autoscaled else listed


def _finished(state: BindingState, record: Mapping[str, int], pods: Mapping[str, int], sight: Sight) -> set[str]:
    """Where its Job has ended. A row remembers that after the Job is deleted, unless it has begun to run again."""
    seen = {name for name, usage in state.usage.items() if usage.finished and name in sight.current}
    remembered = {name for name, row in state.targets.items() if row.finished and name not in pods}
    on_targets = (seen | remembered) & record.keys()
    # Elsewhere it is a leftover of an earlier run, unless it explains why a target shows nothing.
    is_accounted_for = bool(record) and record.keys() <= on_targets | pods.keys()
    return on_targets if is_accounted_for else on_targets | seen


def _unseen(state: BindingState, record: Mapping[str, int], sight: Sight) -> dict[str, int]:
    """The replicas on clusters whose pods are not known: those recorded, or those last seen there if that is more."""
    unseen = {name: count for name, count in record.items() if name not in sight.current}
    for name, usage in state.usage.items():
        if usage.replicas and name in sight.stale:
            last_seen = usage.replicas if _counts_by_pods(state.binding) else unseen.get(name, 1)
            unseen[name] = max(unseen.get(name, 0), last_seen) if state.binding.spec.is_workload else 0
    return unseen


def _why_unseen(name: str, sight: Sight) -> str:
    if name in sight.stale:
        return "there is no current listing of its pods"
    if name in sight.declared:
        return "the pods of a declared cluster cannot be seen"
    return "it is not registered, so the scheduler will decide this binding again"


def _falls_short(spec: BindingSpec, replicas: Mapping[str, int]) -> bool:
    return spec.divided and sum(replicas.values()) < spec.replica_count


def _was_taken_over(record: Mapping[str, int], found: Mapping[str, int], empty: Mapping[str, int]) -> bool:
    """Whether other clusters have gained the work of the empty targets. Of several, all of it must show."""
    gained = sum(max(0, count - record.get(name, 0)) for name, count in found.items())
    return gained > 0 if len(empty) == 1 else gained >= sum(empty.values())


def _why_empty_stays(state: BindingState, name: str, *, may_run_unseen: bool, was_taken_over: bool) -> str:
    """Why a target stays though its cluster's current listing has no pod of it. Nothing, if it is to go."""
    workload = state.binding.workload
    if _ending(state.usage.get(name, _NO_PODS)):
        return "its pods there are ending, and may be about to be replaced"
    extensions = state.binding.spec.extensions
    still_has_claims = bool(state.usage.get(name, _NO_PODS).claims)
    if (still_has_claims or extensions.holds_data or extensions.volume_claims) and not extensions.may_leave_data:
        return "its data may be there; if it had moved away, it will run there again"
    if state.binding.spec.is_dispatching_suspended(name):
        return "dispatching to it is suspended"
    if runs_on_a_schedule(workload):
        return "it may be between two runs there; if it had moved away, each run will now start there as well"
    if runs_once(workload) and not is_seen_to_finish(workload):
        return "it may have finished there; if it had moved away, it will run there again"
    was_leaving = name not in state.binding.spec.held
    if runs_once(workload) and not (was_taken_over or was_leaving):
        return "its Job may be between two pods there; if it had moved away, it will run there again"
    if may_run_unseen:
        return "it has no pods there, but its replicas may have gone to a cluster whose pods cannot be seen"
    return ""


def _ending(usage: Usage) -> int:
    """Its terminating pods, which are still on their nodes and are no replicas."""
    return max(0, sum(usage.nodes.values()) - (usage.replicas - usage.unbound))


def _counts_by_pods(binding: Binding) -> bool:
    spec, workload = binding.spec, binding.workload
    has_a_fixed_count = not (spec.extensions.autoscaled or spec.is_indivisible)
    return has_a_fixed_count and (workload.group, workload.kind) in _ONE_POD_A_REPLICA


def _replicas(state: BindingState, record: Mapping[str, int], pods: Mapping[str, int], kept: int) -> dict[str, int]:
    """The replicas of each cluster that has pods. `kept` is how many the other targets have."""
    binding, spec = state.binding, state.binding.spec
    if not spec.is_workload:
        return dict.fromkeys(pods, 0)
    if spec.is_indivisible:
        return dict.fromkeys(pods, 1)
    if _counts_by_pods(binding):
        # A StatefulSet replaces a pod only once it has gone, and that must not be taken for a scale-down.
        with_ending = {name: count + _ending(state.usage.get(name, _NO_PODS)) for name, count in pods.items()}
        return {name: max(count, min(record.get(name, 0), with_ending[name])) for name, count in pods.items()}

    shares = _likely_shares(spec, record, pods, kept)
    pods_come_and_go = spec.extensions.autoscaled or runs_on_a_schedule(binding.workload)
    if pods_come_and_go:
        return shares
    # A Job near its end has fewer pods than replicas, and so has a kind of which only some pods are traced.
    all_are_seen = spec.divided and sum(pods.values()) + kept == spec.replica_count
    return dict(pods) if all_are_seen else {name: max(count, shares[name]) for name, count in pods.items()}


def _likely_shares(spec: BindingSpec, record: Mapping[str, int], pods: Mapping[str, int], kept: int) -> dict[str, int]:
    """For pods that do not give the count. Each target keeps its share, and that of a dropped one follows the pods."""
    if not spec.divided:
        whole = spec.replica_count
        return {name: max(record.get(name, whole), min(count, whole)) for name, count in pods.items()}

    shares = {name: record.get(name, 0) for name in pods}
    # Replicas that were never placed, and do not run, may have no room.
    placed = max(sum(record.values()), sum(pods.values()) + kept) if record else spec.replica_count
    unassigned = max(0, min(placed, spec.replica_count) - kept - sum(shares.values()))
    newcomers = {name: count for name, count in pods.items() if name not in record}
    for name, more in _in_proportion(unassigned, newcomers or pods).items():
        shares[name] += more
    return shares | {name: max(1, shares[name]) for name in newcomers}


def _in_proportion(replicas: int, weights: Mapping[str, int]) -> dict[str, int]:
    """Whole numbers that add up to `replicas`."""
    shares, weight_left = {}, sum(weights.values())
    for name, weight in sorted(weights.items()):
        shares[name] = replicas * weight // weight_left
        replicas, weight_left = replicas - shares[name], weight_left - weight
    return shares
