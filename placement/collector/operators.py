"""Finds the workload above a pod where the chain of owners passes through an object that the collector does not read.

Those are a RayCluster, whose kind it has no right to list, and a pod that owns other pods.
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

OPERATOR_LABELS = (*_KINDS_BY_LABEL, _RAY_SERVE)

# KubeRay adds five random characters, of those that Kubernetes uses for names. Older versions put `-raycluster` first.
_GENERATED_RAY_CLUSTER = re.compile(r"(.+?)(?:-raycluster)?-[bcdfghjklmnpqrstvwxz2456789]{5}")


def distant_owners(owner: Workload, labels: Document) -> tuple[Workload, ...]:
    """The workloads that a pod with this controller and these labels belongs to, whatever lies between."""
    if owner.kind == "RayCluster" and owner.group == "ray.io":
        return _makers_of_ray_cluster(owner, "RayService" if _RAY_SERVE in labels else "RayJob")
    for label, (group, kind) in _KINDS_BY_LABEL.items():
        if labels.get(label):
            return (Workload(owner.namespace, labels[label], group, kind),)
    return ()


@lru_cache(maxsize=4096)
def _makers_of_ray_cluster(cluster: Workload, kind: str) -> tuple[Workload, ...]:
    """`train-raycluster-x7k2p` may be of `train` or, with a newer KubeRay, of `train-raycluster`. Both get its pods."""
    generated = _GENERATED_RAY_CLUSTER.fullmatch(cluster.name)
    if generated is None:
        return ()
    names = {generated[1], cluster.name.rpartition("-")[0]}
    return tuple(cluster._replace(name=name, kind=kind) for name in sorted(names))
