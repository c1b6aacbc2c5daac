"""How many of a workload's replicas serve on a cluster, as far as can be told."""

from collections.abc import Mapping
from datetime import datetime

from placement.model.demand import Demand
from placement.model.jobs import runs_on_a_schedule
from placement.model.mirroring import is_counted_by_karmada
from placement.model.moves import GivenUp
from placement.model.quantity import PODS
from placement.model.targets import BindingState
from placement.planning.situation import Situation

_SETTLING_SECONDS = 60
"""The longest that a consumer is taken to need from reading a lower count to ending pods, and we to see that."""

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


def is_traced(situation: Situation, state: BindingState, name: str) -> bool:
    """Whether the workload's pods would be seen in this cluster if they were there."""
    cluster, workload = situation.fleet.get(name), state.binding.workload
    keeps_pods = state.binding.spec.replica_count > 0 and not runs_on_a_schedule(workload)
    if cluster is None or not keeps_pods:
        return False
    if not cluster.joined:
        return cluster.mirrored and bool(state.binding.spec.extensions.mirrored) and is_counted_by_karmada(workload)
    seen_somewhere = bool(state.usage)
    return (workload.group, workload.kind) in _ALWAYS_TRACED or seen_somewhere


def is_in_sight(situation: Situation, state: BindingState, name: str) -> bool:
    """Whether its pods are traced there, and what was last seen of them is current."""
    cluster = situation.fleet.get(name)
    is_current = cluster is not None and cluster.figures_current and not cluster.unreadable
    return is_current and is_traced(situation, state, name)


def has_no_unseen_pods(situation: Situation, state: BindingState, name: str) -> bool:
    """Whether a pod that was not seen on this target is not there. An imported one is taken to run until then."""
    target = state.targets[name]
    is_taken_to_run = bool(target.assumed) and not target.not_observed and name not in state.usage
    if is_taken_to_run or not is_in_sight(situation, state, name):
        return False
    return not situation.fleet.capacity.unknown[situation.fleet.slots[name]]


def is_up(situation: Situation, name: str) -> bool:
    cluster = situation.fleet.get(name)
    return cluster is not None and cluster.ready and not cluster.unreadable


def awaits_karmadas_word(state: BindingState, name: str, replicas: int) -> bool:
    """For pods that cannot be traced: time proves nothing until Karmada has delivered them and calls them healthy."""
    binding = state.binding
    is_delivered_by_karmada = binding.spec.extensions.mirrored == "Decided"
    return is_delivered_by_karmada and not binding.status.extensions.karmada.healthy_since(name, replicas)


def ready_replicas(state: BindingState, name: str) -> int:
    """By the pods that were last seen there. A set of components counts only while all of its pods are Ready."""
    usage, demand = state.usage.get(name), Demand.of(state.binding)
    if usage is None:
        return 0
    if usage.finished:
        return state.binding.spec.replica_count
    if demand.is_set:  # A further pod of one component must not make up for one of another that is not Ready.
        return int(usage.ready >= max(demand.request[PODS], usage.replicas))
    return usage.ready


def dependable_replicas(situation: Situation, state: BindingState, name: str) -> int:
    """The Ready replicas that can stand in for others. Any that a consumer may be ending just now cannot."""
    if not is_in_sight(situation, state, name):
        return 0
    lowered_to = [entry.replicas for entry in still_going(situation, state) if entry.cluster == name]
    return min([ready_replicas(state, name), *lowered_to])


def still_going(situation: Situation, state: BindingState) -> tuple[GivenUp, ...]:
    """The targets that were lowered a moment ago, and whose pods have not been seen to follow."""
    return tuple(
        entry
        for entry in state.binding.status.extensions.given_up
        if _has_more_pods(state, entry.cluster, entry.replicas) and settled_at(situation, entry) > situation.now
    )


def settled_at(situation: Situation, entry: GivenUp) -> datetime:
    """If the pods are still there then, the consumer never saw the lower count."""
    return situation.outlook.due(entry.at, min(_SETTLING_SECONDS, situation.options.grace_period_seconds))


def given_up(situation: Situation, state: BindingState, listed: Mapping[str, int]) -> tuple[GivenUp, ...]:
    """What to remember of lowered targets, once `listed` is what must run."""
    entries = {entry.cluster: entry for entry in still_going(situation, state)}
    is_autoscaled = state.binding.spec.extensions.autoscaled
    for name, row in state.targets.items():
        replicas = listed.get(name, 0)
        ends_pods = name not in listed if is_autoscaled else replicas < row.replicas
        if ends_pods and _has_more_pods(state, name, replicas):
            lowest = min(replicas, entries[name].replicas) if name in entries else replicas
            entries[name] = GivenUp(cluster=name, replicas=lowest, at=situation.now)
    return tuple(entries[name] for name in sorted(entries))


def _has_more_pods(state: BindingState, name: str, replicas: int) -> bool:
    usage = state.usage.get(name)
    return usage is not None and usage.replicas > replicas * Demand.of(state.binding).request[PODS]
