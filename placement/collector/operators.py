"""Finds the workload above a pod where the chain of owners passes through an object that the collector does not read.

Those are custom resources such as a RayCluster or a StrimziPodSet, which it has no right to list, and a pod that owns
other pods. Some operators also leave a link of the chain out.
"""

import re
from functools import lru_cache

from placement.model.base import Document
from placement.model.inventory import Workload

_KINDS_BY_LABEL = {
    # The StatefulSet of a group's workers is owned by its leader pod.
    "leaderworkerset.sigs.k8s.io/name": ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"),
    # Executors are owned by the driver pod.
    "sparkoperator.k8s.io/app-name": ("sparkoperator.k8s.io", "SparkApplication"),
}
_RAY_SERVE = "ray.io/serve"
"""Only the pods of a RayService have it."""

_STRIMZI_KIND, _STRIMZI_NAME, _STRIMZI_POOL = "strimzi.io/kind", "strimzi.io/cluster", "strimzi.io/pool-name"
_KUBEBLOCKS_NAME = "app.kubernetes.io/instance"
_ZALANDO_APPLICATION, _ZALANDO_NAME = "application", "cluster-name"

OPERATOR_LABELS = (
    *_KINDS_BY_LABEL,
    _RAY_SERVE,
    *(_STRIMZI_KIND, _STRIMZI_NAME, _STRIMZI_POOL),
    _KUBEBLOCKS_NAME,
    *(_ZALANDO_APPLICATION, _ZALANDO_NAME),
)

# KubeRay adds five random characters, of those that Kubernetes uses for names. Older versions put `-raycluster` first.
_GENERATED_RAY_CLUSTER = re.compile(r"(.+?)(?:-raycluster)?-[bcdfghjklmnpqrstvwxz2456789]{5}")


def distant_owners(owner: Workload, labels: Document) -> tuple[Workload, ...]:
    """The workloads that a pod with this controller and these labels belongs to, whatever lies between."""
    match owner.kind, owner.group:
        case "RayCluster", "ray.io":
            return _makers_of_ray_cluster(owner, "RayService" if _RAY_SERVE in labels else "RayJob")
        case "StrimziPodSet", "core.strimzi.io":
            # A broker belongs to its Kafka and to its node pool, and each of those has a binding of its own.
            group = "kafka.strimzi.io"
            whole = _named(owner, labels.get(_STRIMZI_NAME), group, labels.get(_STRIMZI_KIND) or "Kafka")
            return whole + _named(owner, labels.get(_STRIMZI_POOL), group, "KafkaNodePool")
        case "InstanceSet", "workloads.kubeblocks.io":
            return _named(owner, labels.get(_KUBEBLOCKS_NAME), "apps.kubeblocks.io", "Cluster")
        case "VirtualMachineInstance", "kubevirt.io":
            return (owner._replace(kind="VirtualMachine"),)
        case "StatefulSet", "apps" if labels.get(_ZALANDO_APPLICATION) == "spilo":
            # By default, Zalando's operator gives its StatefulSets no owner.
            return _named(owner, labels.get(_ZALANDO_NAME), "acid.zalan.do", "postgresql")
    for label, (group, kind) in _KINDS_BY_LABEL.items():
        if labels.get(label):
            return (Workload(owner.namespace, labels[label], group, kind),)
    return ()


def _named(owner: Workload, name: str | None, group: str, kind: str) -> tuple[Workload, ...]:
    """The workload in the owner's namespace, or none if the label with its name is missing."""
    return (Workload(owner.namespace, name, group, kind),) if name else ()


@lru_cache(maxsize=4096)
def _makers_of_ray_cluster(cluster: Workload, kind: str) -> tuple[Workload, ...]:
    """`train-raycluster-x7k2p` may be of `train` or, with a newer KubeRay, of `train-raycluster`. Both get its pods."""
    generated = _GENERATED_RAY_CLUSTER.fullmatch(cluster.name)
    if generated is None:
        return ()
    names = {generated[1], cluster.name.rpartition("-")[0]}
    return tuple(cluster._replace(name=name, kind=kind) for name in sorted(names))
