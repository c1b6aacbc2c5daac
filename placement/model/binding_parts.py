"""The smaller objects in a binding's spec: its resource, what a replica needs, its targets, and the like."""

from collections.abc import Iterable, Mapping

from pydantic import Field

from placement.caching import cached_property
from placement.model.base import (
    AnyText,
    Count,
    Flag,
    FreeForm,
    Int32,
    Labels,
    Model,
    Name,
    RequiredWord,
    Shared,
    Text,
    Time,
    Value,
    Word,
)
from placement.model.moves import Move
from placement.model.placement import PurgeMode
from placement.model.quantity import PODS, Amounts, ResourceList, amounts
from placement.model.selectors import NodeSelector
from placement.model.taints import PodToleration

PRODUCER = "placement"
"""Of the eviction tasks that we make."""


class ObjectReference(Model):
    """The resource that is being placed."""

    api_version: RequiredWord
    """Such as `apps/v1`. A cluster must serve it."""
    kind: RequiredWord
    """Such as `Deployment`."""
    namespace: Word = ""
    """Its namespace in the member clusters."""
    name: RequiredWord
    """Its name, by which its pods are traced."""
    uid: Word = ""
    """Its UID in Karmada. The profile `karmada` breaks ties by it."""
    resource_version: Word = ""
    """Its version in Karmada."""


class NodeClaim(Value):
    """Which nodes a replica may run on."""

    hard_node_affinity: NodeSelector | None = None
    """The pod's required node affinity."""
    node_selector: Labels = Field(default_factory=dict)
    """Labels that its node must have."""
    tolerations: tuple[PodToleration, ...] = ()
    """The node taints that it tolerates."""


class ReplicaRequirements(Value):
    """What one replica needs."""

    node_claim: NodeClaim = NodeClaim()
    """Which nodes it may run on."""
    resource_request: ResourceList = Field(default_factory=dict)
    """What its pod requests, by resource."""
    namespace: Word = ""
    """Whose ResourceQuotas it counts against, if `resource` names no namespace."""
    priority_class_name: Word = ""
    """Its pod's PriorityClass, which the scopes of a ResourceQuota may test."""

    @cached_property
    def request(self) -> Amounts:
        """The amounts above zero, and one of `pods`."""
        return {name: units for name, units in amounts(self.resource_request).items() if units} | {PODS: 1}


class Component(Model):
    """A part of a workload with its own pod template."""

    name: Word
    """Unique among the components."""
    replicas: Count = 0
    """How many pods it has."""
    replica_requirements: ReplicaRequirements | None = None
    """What each of them needs. If not given, those of the binding."""


class TargetCluster(Shared):
    """A chosen cluster and its replicas."""

    name: Name
    """The cluster."""
    replicas: Count = 0
    """Its share. A plain resource has none."""
    components: tuple[FreeForm, ...] = ()
    """Karmada's count of each component there."""


class GracefulEvictionTask(Model):
    """A former target that still runs the workload while its replacement starts."""

    from_cluster: Name
    """The cluster that is being left."""
    purge_mode: PurgeMode | None = None
    """How the old replicas go, as in `failover`."""
    replicas: Count | None = None
    """How many still run there."""
    reason: Word = ""
    """Why it leaves, such as `ClusterDrained`."""
    message: Text = ""
    """The same in words."""
    producer: Word = ""
    """Who made the task. Ours say `placement`."""
    grace_period_seconds: Count | None = None
    """How long they stay where their replacements' pods cannot be traced."""
    suppress_deletion: Flag | None = None
    """They stay even once they have been replaced."""
    preserved_label_state: dict[AnyText, AnyText] = Field(default_factory=dict)
    """Concerns delivery. Kept and not used."""
    creation_timestamp: Time | None = None
    """When the eviction began."""
    clusters_before_failover: tuple[Word, ...] = ()
    """The targets that the binding had before."""

    @property
    def reversible(self) -> bool:
        """Whether the workload may go back. For our own tasks, filters and backoff already say when it may not."""
        return self.producer == PRODUCER and not self.suppress_deletion


def listed_counts(held: Mapping[str, int], tasks: Iterable[GracefulEvictionTask], move: Move | None) -> dict[str, int]:
    """What must run now, by cluster, given the decision and the two records of a move."""
    listed = {task.from_cluster: task.replicas or 0 for task in tasks} | dict(held)
    for target in move.targets if move else ():
        if target.replicas is not None and target.cluster in held:
            listed[target.cluster] = target.replicas
    return listed


class BindingSnapshot(Model):
    """The targets of a binding that depends on this one."""

    namespace: Word = ""
    """That of the binding which needs this one. If empty, this one's own."""
    name: Word
    """The name of that binding."""
    clusters: tuple[TargetCluster, ...] = ()
    """Where that binding is."""


class SuspendedClusters(Model):
    """The clusters to which nothing is delivered for now."""

    cluster_names: tuple[Word, ...] = ()
    """The clusters."""


class Suspension(Model):
    """With `scheduling`, the binding is not decided and its targets stay. The rest keeps targets from being left."""

    scheduling: Flag | None = None
    """It is not decided, and its targets stay."""
    dispatching: Flag | None = None
    """Nothing is delivered, so no target is left."""
    dispatching_on_clusters: SuspendedClusters | None = None
    """The same, for some clusters only."""


class SchedulePriority(Model):
    """Higher priorities are decided first."""

    priority: Int32 = 0
    """Higher goes first, and may preempt lower if `extensions.preemptionPolicy` allows."""


class WorkloadAffinityGroups(Model):
    """Bindings of a namespace run together with their affinity group, and apart from their anti-affinity group."""

    affinity_group: Word = ""
    """It goes only where all the other members are."""
    anti_affinity_group: Word = ""
    """It goes only where no other member is."""
