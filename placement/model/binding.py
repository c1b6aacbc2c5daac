"""The ResourceBinding and ClusterResourceBinding objects."""

from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from placement.caching import cached_property
from placement.model.base import (
    Composite,
    Count,
    DnsLabel,
    Flag,
    FreeForm,
    Int64,
    Remembering,
    Shared,
    Time,
    Value,
    Word,
    shared,
)
from placement.model.binding_parts import (
    BindingSnapshot,
    Component,
    GracefulEvictionTask,
    ObjectReference,
    ReplicaRequirements,
    SchedulePriority,
    Suspension,
    TargetCluster,
    WorkloadAffinityGroups,
    listed_counts,
)
from placement.model.extensions import BindingExtensions, BindingStatusExtensions
from placement.model.inventory import Workload
from placement.model.meta import UNREADABLE, Condition, Key, ObjectMeta, find_condition, require_unique
from placement.model.placement import ClusterAffinity, Failover, Placement, Strategy

SCHEDULED = "Scheduled"
OVERCOMMITTED = "Overcommitted"
FINISHED = "Finished"
MAX_COMPONENTS = 64


_ANYWHERE = Placement()
_NO_REQUIREMENTS = ReplicaRequirements()


class BindingSpec(Composite, Remembering):
    """What to place and by which rules. After creation the engine owns `clusters` and `gracefulEvictionTasks`."""

    resource: ObjectReference
    """The workload, or other resource, that is placed."""
    propagate_deps: Flag | None = None
    """Keep the resources that it needs, such as ConfigMaps, wherever it is."""
    replica_requirements: Annotated[ReplicaRequirements, shared()] | None = None
    """What one replica needs of a node."""
    replicas: Count | None = None
    """How many replicas to place. A plain resource has none."""
    components: Annotated[tuple[Component, ...], Field(max_length=MAX_COMPONENTS)] = ()
    """For a workload with several pod templates, which are never split between clusters."""
    clusters: tuple[Annotated[TargetCluster, shared(65536)], ...] = ()
    """The decision. Targets that a new binding comes with count as running; after that the scheduler owns it."""
    placement: Annotated[Placement, shared()] | None = None
    """Which clusters may be used, and how replicas are spread and divided. With none, it goes everywhere."""
    graceful_eviction_tasks: tuple[GracefulEvictionTask, ...] = ()
    """Former targets that run until their replacements do. The scheduler owns them."""
    required_by: tuple[BindingSnapshot, ...] = ()
    """The bindings that need this one. It is wherever they are."""
    scheduler_name: Word = ""
    """The profile that decides it. Empty and `default-scheduler` mean the default one."""
    failover: Failover | None = None
    """Which failures move it. With none, it stays on a cluster that fails."""
    conflict_resolution: Literal["Abort", "Overwrite"] | None = None
    """Concerns delivery. Kept and not used."""
    reschedule_triggered_at: Time | None = None
    """A time later than `status.lastScheduledTime` asks for a fresh decision."""
    suspension: Suspension | None = None
    """Holds its scheduling, or its delivery, for the time being."""
    preserve_resources_on_deletion: Flag | None = None
    """Concerns delivery. Kept and not used."""
    schedule_priority: SchedulePriority | None = None
    """Its place in the queue, and its standing in preemption."""
    workload_affinity_groups: WorkloadAffinityGroups | None = None
    """The groups of bindings that it runs with, or apart from."""
    extensions: Annotated[BindingExtensions, shared()] = BindingExtensions()
    """Fields that Karmada does not have."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        require_unique([target.name for target in self.clusters], "cluster")
        if self.graceful_eviction_tasks:
            require_unique([task.from_cluster for task in self.graceful_eviction_tasks], "fromCluster")
        if self.components:
            self._check_components()
        elif self.extensions.indivisible:
            raise ValueError("extensions.indivisible needs components; give the replicas as one component")
        if self.extensions.attached and (self.placement is not None or self.is_workload):
            raise ValueError("extensions.attached is for a resource that has neither replicas nor a placement")
        if self.extensions.replica_limits and self.rules.strategy is Strategy.DUPLICATED:
            raise ValueError("extensions.replicaLimits needs Divided replicas; Duplicated gives each cluster all")
        if self.extensions.fail_back and not (self.rules.cluster_affinities or self.rules.strategy is Strategy.STATIC):
            raise ValueError(
                "extensions.failBack needs the fallback groups of placement.clusterAffinities, or static weights"
            )
        if self.extensions.pods:
            self._check_pods()
        return self._with_whole_sets() if self.components and self.is_indivisible else self

    def _with_whole_sets(self) -> Self:
        """Karmada gives no count for a target that runs a set of components. Here that is one replica."""
        uncounted = {target.name for target in self.clusters if "replicas" not in target.model_fields_set}
        if not uncounted:
            return self
        whole = self.replica_count
        clusters = tuple(each.replace(replicas=whole) if each.name in uncounted else each for each in self.clusters)
        return self.replace(clusters=clusters)

    def _check_components(self) -> None:
        if len(self.components) == 1 and self.replicas and self.replicas != self.components[0].replicas:
            raise ValueError("replicas and components[0].replicas differ; give one of them")
        if self.has_several_components:
            require_unique((component.name for component in self.components), "component")
        if self.is_indivisible and self.extensions.replica_limits:
            raise ValueError("extensions.replicaLimits cannot apply to components that are never split")

    def _check_pods(self) -> None:
        """Each entry of `extensions.pods` is about one component. Where there is only one, it need not be named."""
        if not self.is_workload:
            raise ValueError("extensions.pods needs a workload; give replicas or replicaRequirements")
        if len(self.extensions.pods) > max(1, len(self.components)):
            raise ValueError("extensions.pods has more entries than the binding has components; give one for each")
        require_unique((details.component for details in self.extensions.pods), "the pod of component")
        names = [component.name for component in self.components]
        for index, details in enumerate(self.extensions.pods):
            must_be_named = details.component or self.has_several_components
            if must_be_named and details.component not in names:
                raise ValueError(
                    f"extensions.pods[{index}].component {details.component!r} is not the name of one of the components"
                )
            others = set(names) - {details.component} if self.has_several_components else set()
            unknown = [name for rule in details.apart_from for name in rule.components if name not in others]
            if unknown:
                raise ValueError(f"extensions.pods[{index}].apartFrom: {unknown[0]!r} is not another of the components")

    @property
    def rules(self) -> Placement:
        """The placement in force. A dependency with none of its own follows the bindings that require it."""
        if self.placement is not None:
            return self.placement
        if not (self.required_by or self.extensions.attached):
            return _ANYWHERE
        names = sorted({target.name for binding in self.required_by for target in binding.clusters})
        return Placement(cluster_affinity=ClusterAffinity(cluster_names=tuple(names) or ("",)))

    @property
    def only_follows(self) -> bool:
        """Whether it is a plain resource with no placement of its own, that goes where its parents are."""
        is_a_dependency = self.extensions.attached or bool(self.required_by)
        return is_a_dependency and self.placement is None and not self.is_workload

    @property
    def is_ruled_by_parents(self) -> bool:
        """Whether it is a workload with no placement, whose rules are made from its `requiredBy`."""
        return self.is_workload and self.placement is None

    @property
    def has_several_components(self) -> bool:
        return len(self.components) > 1

    @property
    def is_indivisible(self) -> bool:
        """Whether all its pods must be in one cluster."""
        return self.has_several_components or self.extensions.indivisible

    @property
    def replica_count(self) -> int:
        """Components that are never split are together one replica, or none if they have no pods."""
        if self.is_indivisible:
            return int(any(component.replicas for component in self.components))
        if self.components:
            return self.components[0].replicas
        return self.replicas or 0

    @property
    def requirements(self) -> ReplicaRequirements:
        """Those of its one component, wherever the document gives them. `Demand` has all that a replica asks for."""
        own = self.components[0].replica_requirements if self.components else None
        return own or self.replica_requirements or _NO_REQUIREMENTS

    @property
    def is_workload(self) -> bool:
        """Whether it has replicas, even 0 of them. Otherwise it is a plain resource."""
        return self.replicas is not None or self.replica_requirements is not None or bool(self.components)

    @property
    def divided(self) -> bool:
        """Whether it has replicas that are shared out among clusters."""
        return self.replica_count > 0 and self.rules.strategy is not Strategy.DUPLICATED

    @property
    def priority(self) -> int:
        return self.schedule_priority.priority if self.schedule_priority else 0

    @property
    def suspended(self) -> bool:
        return bool(self.suspension and self.suspension.scheduling)

    @property
    def is_read_only(self) -> bool:
        """Whether it is mirrored, and its targets are whatever Karmada says."""
        return self.extensions.mirrored == "ReadOnly"

    @property
    def profile_name(self) -> str:
        """In Karmada, `schedulerName` says who decides a binding and not how. So a mirrored one gets the default."""
        return "" if self.extensions.mirrored else self.scheduler_name

    def is_dispatching_suspended(self, cluster: str) -> bool:
        if self.suspension is None:
            return False
        named = self.suspension.dispatching_on_clusters
        return bool(self.suspension.dispatching) or (named is not None and cluster in named.cluster_names)

    @property
    def held(self) -> dict[str, int]:
        """The replicas of each target."""
        return dict(self._held) if self.clusters else {}

    @cached_property
    def _held(self) -> dict[str, int]:
        """One plan asks many times, and a copy is quicker than reading the targets again."""
        return {target.name: target.replicas for target in self.clusters}

    @property
    def placement_digest(self) -> str:
        """Changes when the placement is edited."""
        return _digest(self.rules, self.extensions.replica_limits, self.extensions.cluster_preferences)

    @property
    def eligibility_digest(self) -> str:
        """Equal for bindings that any change to a cluster concerns in the same way."""
        return self._eligibility_digest

    @cached_property
    def _eligibility_digest(self) -> str:
        what = f"{self.resource.api_version} {self.resource.kind} {self.scheduler_name} {self.replica_count > 0}"
        return _digest(self.rules, self.extensions.replica_limits, what + (self.extensions.mirrored or ""))

    def with_targets(self, targets: Mapping[str, int], tasks: tuple[GracefulEvictionTask, ...] = ()) -> Self:
        """A copy with these targets, in order of name, and these eviction tasks."""
        counted = self.is_workload
        clusters = tuple([_target(name, targets[name], counted) for name in sorted(targets)])
        return self.replace(clusters=clusters, graceful_eviction_tasks=tasks)


@lru_cache(maxsize=2**17)
def _target(name: str, replicas: int, counted: bool) -> TargetCluster:
    """Shared among bindings. The target of a plain resource has no `replicas` in its document."""
    if counted:
        return TargetCluster(name=name, replicas=replicas)
    return TargetCluster(name=name)


@lru_cache(maxsize=8192)
def _digest(*parts: Value | tuple[Value, ...] | str) -> str:
    def content(part: Value | tuple[Value, ...] | str) -> bytes:
        if isinstance(part, tuple):
            return b"".join(map(content, part))
        return part.encode() if isinstance(part, str) else part.fingerprint

    return blake2b(b"\0".join(map(content, parts)), digest_size=8).hexdigest()


class BindingStatus(Shared):
    """The outcome of the last decision."""

    scheduler_observed_generation: Int64 = 0
    """The `metadata.generation` that was last decided."""
    scheduler_observing_affinity_name: Word = ""
    """The fallback group that it is in."""
    last_scheduled_time: Time | None = None
    """When a decision last placed it and changed anything."""
    conditions: tuple[Condition, ...] = ()
    """`Scheduled` has the result. Others, such as `Shortfall`, are there only while they hold."""
    aggregated_status: tuple[FreeForm, ...] = ()
    """Karmada's report of what it delivered."""
    extensions: BindingStatusExtensions = BindingStatusExtensions()
    """Fields that Karmada does not have."""


class Binding(Composite):
    """A resource, the rules for placing it, and the result."""

    api_version: Literal["work.karmada.io/v1alpha2"]
    """The API's group and version."""
    kind: Literal["ResourceBinding", "ClusterResourceBinding"]
    """Whether it has a namespace, or is cluster-scoped."""
    metadata: ObjectMeta
    """Its name, namespace, labels and annotations."""
    spec: BindingSpec
    """What to place, by which rules, and where it is placed."""
    status: BindingStatus = BindingStatus()
    """The outcome of the last decision. The scheduler writes it."""

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def workload(self) -> Workload:
        """The owner of its pods in a member cluster."""
        resource = self.spec.resource
        return Workload(self.workload_namespace, resource.name, resource.api_version.rpartition("/")[0], resource.kind)

    @property
    def workload_namespace(self) -> str:
        return self.spec.resource.namespace or self.spec.requirements.namespace or self.metadata.namespace

    @property
    def edited(self) -> bool:
        """Whether its spec has changed since the last decision."""
        return self.metadata.generation != self.status.scheduler_observed_generation

    @property
    def awaits_leave_to_preempt(self) -> bool:
        """Whether it is written back to a Karmada that may yet refuse it, so that its victims would go for nothing."""
        own, admitted = self.spec.extensions, self.status.extensions.karmada.admitted_generation
        return own.mirrored == "Decided" and own.preemption_policy != "Never" and admitted != self.metadata.generation

    @property
    def fresh(self) -> bool:
        """Whether a reschedule was asked for since the last decision."""
        asked, last = self.spec.reschedule_triggered_at, self.status.last_scheduled_time
        return asked is not None and last is not None and asked > last

    @property
    def listed(self) -> dict[str, int]:
        """What must run now, by cluster. Outside a move, that is the decision."""
        return listed_counts(self.spec.held, self.spec.graceful_eviction_tasks, self.status.extensions.moving)

    @property
    def leaving(self) -> dict[str, int]:
        """The replicas that only run until their replacements do, by cluster. A plain resource counts 0."""
        held, listed = self.spec.held, self.listed
        # An autoscaled target that is listed with more than its share is taking replicas over, not giving them up.
        raised = self.status.extensions.arriving if self.spec.extensions.autoscaled else ()
        return {
            name: count - held.get(name, 0)
            for name, count in sorted(listed.items())
            if name not in held or (count > held[name] and name not in raised)
        }

    @property
    def unreadable(self) -> bool:
        """Whether this only stands in for a stored binding that cannot be decoded."""
        return self.condition(UNREADABLE) is not None

    def condition(self, kind: str) -> Condition | None:
        return find_condition(self.status.conditions, kind)


class NamespacedMeta(ObjectMeta):
    """Standard Kubernetes metadata."""

    namespace: DnsLabel


class ClusterScopedMeta(ObjectMeta):
    """Standard Kubernetes metadata, with no namespace."""

    namespace: Literal[""] = ""


class ResourceBinding(Binding):
    """A namespaced resource, the rules for placing it, and the result."""

    kind: Literal["ResourceBinding"]
    metadata: NamespacedMeta


class ClusterResourceBinding(Binding):
    """A cluster-scoped resource, the rules for placing it, and the result."""

    kind: Literal["ClusterResourceBinding"]
    metadata: ClusterScopedMeta
