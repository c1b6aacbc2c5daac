"""What marks a binding as a copy of one in a live Karmada, and what Karmada has reported of it."""

from typing import Literal

from placement.model.base import Count, Model, Time, Word
from placement.model.inventory import Workload

Role = Literal["Decided", "ReadOnly", "Shadowed"]
"""We decide it and write the result back; we only count its replicas; or we decide it and write nothing."""

KARMADA = "karmada"
"""The actor of what comes from Karmada."""

WRITE_REFUSED = "WriteRefused"
"""The condition of a binding whose result Karmada will not take."""

_COUNTED = {
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "ReplicaSet"),
    ("batch", "Job"),
    ("apps.kruise.io", "CloneSet"),
    ("apps.kruise.io", "StatefulSet"),
}


def is_counted_by_karmada(workload: Workload) -> bool:
    """Whether `aggregatedStatus` says how many pods it has. Of any other kind it only says whether it is healthy."""
    return (workload.group, workload.kind) in _COUNTED


class Healthy(Model):
    """Karmada has delivered this many replicas to a cluster, and calls them healthy."""

    cluster: Word
    """The cluster."""
    replicas: Count = 0
    """How many were delivered."""
    since: Time
    """Since when they have been healthy."""


class KarmadaReport(Model):
    """What planning must know of a mirrored binding beyond its spec and its pods."""

    evicted: tuple[Word, ...] = ()
    """The clusters that have an eviction task in Karmada. It ends those itself, and they must not be chosen."""
    healthy: tuple[Healthy, ...] = ()
    """Only for a kind whose pods Karmada does not count."""
    admitted_generation: Count = 0
    """The generation at which Karmada's quotas were found to allow all of its replicas."""

    def healthy_since(self, cluster: str, replicas: int) -> Time | None:
        """None unless at least this many replicas are healthy there."""
        for entry in self.healthy:
            if entry.cluster == cluster and entry.replicas >= replicas:
                return entry.since
        return None
