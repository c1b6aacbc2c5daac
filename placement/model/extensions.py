"""A binding's fields that Karmada does not have."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from placement.model.base import Count, Flag, LabelKey, Model, Name, RequiredWord, Time, Value, Word
from placement.model.export_marks import ExportedBinding
from placement.model.inventory import AccessMode, VolumeMode
from placement.model.meta import require_unique
from placement.model.mirroring import KarmadaReport, Role
from placement.model.moves import Disruption, GivenUp, GroupObstacle, Move
from placement.model.placement import ClusterAffinity
from placement.model.pod_details import PodDetails
from placement.model.preemption import Preemption
from placement.model.quantity import Quantity, ResourceList, amount
from placement.model.selectors import LabelSelector

MAX_DEPENDENCIES = 1000


class ReplicaLimit(Value):
    """Bounds on the replicas of each cluster that matches."""

    target_cluster: ClusterAffinity = ClusterAffinity()
    min_replicas: Count = 0
    max_replicas: Count | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError(f"maxReplicas {self.max_replicas} is less than minReplicas {self.min_replicas}")
        return self


class NumericLabel(Value):
    """A cluster label that holds a number, and which end of its range is best."""

    key: LabelKey
    prefer: Literal["Lowest", "Highest"] = "Lowest"


class ClusterPreference(Value):
    """Adds up to `weight` to a cluster's score."""

    weight: Annotated[Count, Field(ge=1, le=100)]
    label_selector: LabelSelector | None = None
    numeric_label: NumericLabel | None = None

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.label_selector is None) == (self.numeric_label is None):
            raise ValueError("give exactly one of labelSelector and numericLabel")
        return self


class VolumeClaim(Value):
    """A claim that the workload mounts. With `perReplica`, a template whose claims are `<name>-<ordinal>`.

    No `storageClassName` means the cluster's default class, and an empty one means no class. With no `size` the claim
    must already be bound.
    """

    name: Name
    size: Quantity | None = None
    storage_class_name: Word | None = None
    access_modes: tuple[AccessMode, ...] = ("ReadWriteOnce",)
    volume_mode: VolumeMode = "Filesystem"
    per_replica: Flag = False
    volume_attributes_class_name: Word = ""
    count: Annotated[Count, Field(ge=1)] = 1
    """With `perReplica`, how many each replica has. A set of components has one for each pod that mounts it."""

    @model_validator(mode="after")
    def _counts_only_a_template(self) -> Self:
        if self.count > 1 and not self.per_replica:
            raise ValueError("count needs perReplica: true")
        return self

    @property
    def size_bytes(self) -> int:
        return amount("storage", self.size or "0")


class FailBack(Value):
    """Return to an earlier fallback group, or to the static weights, once that has been possible for this long."""

    after_seconds: Count = 300


class Dependency(Value):
    """A resource in the workload's own namespace that has to be wherever the workload is."""

    api_version: RequiredWord
    kind: RequiredWord
    name: RequiredWord


class BindingExtensions(Value):
    """Fields that Karmada does not have."""

    replica_limits: tuple[ReplicaLimit, ...] = ()
    cluster_preferences: tuple[ClusterPreference, ...] = ()
    volume_claims: Annotated[tuple[VolumeClaim, ...], Field(max_length=64)] = ()
    allow_leaving_data: Flag = False
    holds_data: Flag = False
    """It has data on each of its targets, in volumes whose claims need not be known by name."""
    preemption_policy: Literal["Never", "PreemptLowerPriority"] = "Never"
    fail_back: FailBack | None = None
    autoscaled: Flag = False
    pods: tuple[PodDetails, ...] = ()
    dependencies: Annotated[tuple[Dependency, ...], Field(max_length=MAX_DEPENDENCIES)] | None = None
    """What it needs, with `propagateDeps`. Where this is not given, any binding whose `requiredBy` names it counts."""
    attached: Flag = False
    """It has no placement of its own, and is only where the workloads that need it are."""
    completions: Count | None = None
    """A Job's completions, to be divided along with its replicas."""
    indivisible: Flag = False
    """Its pods stay together though it has only one component. Several components always do."""
    move: Literal["Never", "Allowed"] | None = None
    """`Never` keeps its targets through every voluntary move. `Allowed` lets even a running Job, or data, be left."""
    disruption: Disruption | None = None
    relax_spread_on_failure: Flag = False
    """It leaves a dead cluster even if too few groups remain for `minGroups`."""
    mirrored: Role | None = None
    """It is a copy of a binding in Karmada. Only the bridge sets this."""

    @model_validator(mode="after")
    def _claims_are_unique(self) -> Self:
        require_unique((claim.name for claim in self.volume_claims), "volume claim")
        return self

    @property
    def may_leave_data(self) -> bool:
        return self.allow_leaving_data or self.move == "Allowed"


class Backoff(Model):
    """A cluster where the workload failed takes no more of it until this time."""

    cluster: Word
    failures: Count
    until: Time


class Nomination(Model):
    """Room that preemption freed is kept for the binding on these clusters until this time."""

    clusters: tuple[Word, ...]
    until: Time


class CompletionShare(Model):
    """The completions of a Divided Job that one cluster runs. Kubernetes lets no Job's count change."""

    cluster: Word
    completions: Count


class BindingStatusExtensions(Model):
    """Fields that Karmada does not have."""

    scheduled_placement: Word = ""
    adopted_generation: Count = 0
    arriving: tuple[Word, ...] = ()
    preferred_since: Time | None = None
    backoffs: tuple[Backoff, ...] = ()
    nomination: Nomination | None = None
    preemption: Preemption | None = None
    inherited: tuple[Word, ...] = ()
    """The targets that it has only because a workload that needs it is there."""
    declared_by: tuple[Word, ...] = ()
    """Those of the bindings in `requiredBy` that declare it. The other entries were imported."""
    completions: tuple[CompletionShare, ...] = ()
    moving: Move | None = None
    given_up: tuple[GivenUp, ...] = ()
    group_obstacle: GroupObstacle | None = None
    cramped: Flag | None = None
    """For lack of room, its replicas do not follow its static weights yet. It is divided anew when it is retried."""
    relaxed_spread: dict[Word, Count] | None = None
    """By domain, the number that counts in place of its `minGroups` since a failure."""
    resized_from: ResourceList | None = None
    """What a replica requested before an edit raised that, until the namespace's quota has granted the new size."""
    karmada: KarmadaReport = KarmadaReport()
    exported: ExportedBinding | None = None
    """Only in the output of `placement export`."""
