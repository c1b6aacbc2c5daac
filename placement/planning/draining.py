"""Make before break: a target that is replaced stays listed, as draining, until its replacements run."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.model.binding import PRODUCER, BindingSpec, GracefulEvictionTask
from placement.model.demand import Demand
from placement.model.placement import PurgeMode
from placement.model.quantity import PODS
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.situation import Situation

_ALWAYS_TRACED = {
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "ReplicaSet"),
    ("batch", "Job"),
    ("", "Pod"),
    ("", "ReplicationController"),
    ("apps.kruise.io", "CloneSet"),
    ("apps.kruise.io", "StatefulSet"),
    ("argoproj.io", "Rollout"),
    ("batch.volcano.sh", "Job"),
    ("flink.apache.org", "FlinkDeployment"),
    ("jobset.x-k8s.io", "JobSet"),
    ("kubeflow.org", "MPIJob"),
    ("kubeflow.org", "PyTorchJob"),
    ("kubeflow.org", "TFJob"),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"),
    ("ray.io", "RayCluster"),
    ("ray.io", "RayJob"),
    ("ray.io", "RayService"),
    ("sparkoperator.k8s.io", "SparkApplication"),
}


class Drains(NamedTuple):
    """The former targets that go on running, each as an eviction task."""

    tasks: tuple[GracefulEvictionTask, ...] = ()
    arriving: tuple[str, ...] = ()
    """The targets that the tasks wait for."""
    timers: tuple[datetime, ...] = ()


def drains(
    situation: Situation, state: BindingState, targets: Mapping[str, int], causes: Mapping[str, Cause]
) -> Drains:
    """The tasks that go with these new targets: earlier ones that must go on, and one for each target now dropped.

    `causes` says why each evicted target is left.
    """
    spec = state.binding.spec
    scaled_to_zero = spec.is_workload and not spec.replica_count
    if scaled_to_zero or not (spec.clusters or spec.graceful_eviction_tasks):
        return Drains()

    dropped = _dropped(spec, targets)
    arriving = _arriving(situation, state, targets, dropped)
    tasks = [task for task in spec.graceful_eviction_tasks if task.from_cluster not in targets]
    if arriving:
        for name in dropped:
            task = _new_task(situation, state, name, causes.get(name))
            if task:
                tasks.append(task)
    return _without_ended_tasks(situation, state, targets, tasks, arriving)


def _dropped(spec: BindingSpec, targets: Mapping[str, int]) -> list[str]:
    """The targets that are given up, and where something runs. A plain resource is held with 0 replicas."""
    held = spec.held
    return [name for name in sorted(held.keys() - targets.keys()) if held[name] > 0 or not spec.is_workload]


def _arriving(
    situation: Situation, state: BindingState, targets: Mapping[str, int], dropped: Sequence[str]
) -> tuple[str, ...]:
    """The targets that take over: those that grow now or grew earlier in this move."""
    held = state.binding.spec.held
    growing = {name for name, count in targets.items() if name not in held or count > held[name]}
    grown_earlier = {name for name in state.binding.status.extensions.arriving if name in targets}
    if growing or grown_earlier:
        return tuple(sorted(growing | grown_earlier))
    # Nothing replaces a dropped target, yet it may be the only one that serves, as while the others are still starting.
    if any(_may_serve_alone(situation, state, name, targets) for name in dropped):
        return tuple(sorted(targets))
    return ()


def _may_serve_alone(situation: Situation, state: BindingState, leaving: str, targets: Mapping[str, int]) -> bool:
    usage = state.usage.get(leaving)
    serves_nothing = _is_traced(situation, state, leaving) and not (usage and usage.ready)
    if serves_nothing:
        return False
    return not any(_can_stand_in(situation, state, name, count, leaving) for name, count in targets.items())


def _can_stand_in(situation: Situation, state: BindingState, name: str, replicas: int, leaving: str) -> bool:
    """Whether a target serves already. Where its pods cannot be seen, its age has to tell."""
    if not _runs(situation, state, name, replicas):
        return False
    chosen_at, leaving_chosen_at = state.targets[name].grown_at, state.targets[leaving].grown_at
    if _is_traced(situation, state, name) or chosen_at is None:
        return True
    no_younger = leaving_chosen_at is not None and chosen_at <= leaving_chosen_at
    return no_younger or situation.outlook.due(chosen_at, situation.options.grace_period_seconds) <= situation.now


def _new_task(situation: Situation, state: BindingState, name: str, cause: Cause | None) -> GracefulEvictionTask | None:
    """None for a target that goes at once: its Job has ended, or the binding asks for that."""
    spec = state.binding.spec
    mode, grace_seconds = _purge_rule(spec, cause)
    if mode == "Directly" or state.targets[name].finished:
        return None
    return GracefulEvictionTask(
        from_cluster=name,
        purge_mode=mode,
        replicas=spec.held[name] if spec.is_workload else None,
        reason=cause.value if cause else "Replaced",
        producer=PRODUCER,
        grace_period_seconds=situation.options.grace_period_seconds if grace_seconds is None else grace_seconds,
        suppress_deletion=True if mode == "Never" else None,
        creation_timestamp=situation.now,
    )


def _purge_rule(spec: BindingSpec, cause: Cause | None) -> tuple[PurgeMode, int | None]:
    """The binding's purge mode and own grace period. `Never` and the period hold only after an application failure."""
    if spec.failover is None:
        return "Gracefully", None
    application = spec.failover.application
    if application and cause is Cause.APPLICATION_FAILURE:
        return application.purge_mode, application.grace_period_seconds
    rule = spec.failover.cluster or application
    if rule and rule.purge_mode == "Directly":
        return "Directly", None
    return "Gracefully", None


def _without_ended_tasks(
    situation: Situation,
    state: BindingState,
    targets: Mapping[str, int],
    tasks: Sequence[GracefulEvictionTask],
    arriving: tuple[str, ...],
) -> Drains:
    """A task ends once the replacements run and, if their pods cannot be seen, its grace period has passed."""
    pods_tell = bool(arriving) and all(_is_traced(situation, state, name) for name in arriving)
    replaced = _holds_all_replicas(state.binding.spec, targets) and all(
        _runs(situation, state, name, targets[name]) for name in arriving
    )
    kept, timers = [], []
    for task in tasks:
        if task.from_cluster not in situation.fleet.slots:
            continue
        grace_ends = situation.now if pods_tell else _end_of_grace(situation, state, task)
        if grace_ends > situation.now:
            timers.append(grace_ends)
        elif replaced and not task.suppress_deletion:
            continue
        elif task.producer != PRODUCER:
            # Another producer's task bars its cluster. It has had its time, and must not bar the only one for ever.
            task = task.replace(producer=PRODUCER)
            timers.append(situation.now)
        kept.append(task)
    return Drains(tuple(kept), arriving if kept else (), tuple(timers))


def _holds_all_replicas(spec: BindingSpec, targets: Mapping[str, int]) -> bool:
    if not targets:
        return False
    held = sum(targets.values()) if spec.divided else max(targets.values())
    return held >= spec.replica_count


def _end_of_grace(situation: Situation, state: BindingState, task: GracefulEvictionTask) -> datetime:
    seconds = situation.options.grace_period_seconds if task.grace_period_seconds is None else task.grace_period_seconds
    return situation.outlook.due(task.creation_timestamp or state.binding.metadata.creation_timestamp, seconds)


def _is_traced(situation: Situation, state: BindingState, name: str) -> bool:
    """Whether the workload's pods would be seen in this cluster if they were there."""
    cluster, workload = situation.fleet.get(name), state.binding.workload
    keeps_pods = state.binding.spec.replica_count > 0 and workload.kind != "CronJob"
    if cluster is None or not cluster.joined or not keeps_pods:
        return False
    seen_somewhere = bool(state.usage)
    return (workload.group, workload.kind) in _ALWAYS_TRACED or seen_somewhere


def _runs(situation: Situation, state: BindingState, name: str, replicas: int) -> bool:
    """Whether these replicas are Ready, as far as can be told. Where pods are not traced, that the cluster is up."""
    cluster, usage = situation.fleet.get(name), state.usage.get(name)
    if cluster is None or cluster.unreadable:
        return False
    if not _is_traced(situation, state, name):
        return cluster.ready
    if usage is None or not cluster.figures_current:
        return False
    demand = Demand.of(state.binding)
    pods = replicas * demand.request[PODS]
    if pods and demand.is_set:  # A further pod of one component must not make up for one of another that is not Ready.
        pods = max(pods, usage.replicas)
    return usage.finished or usage.ready >= pods
