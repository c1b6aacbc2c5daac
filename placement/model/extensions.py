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
    """The clusters that it bounds. If not given, every one."""
    min_replicas: Count = 0
    """The fewest on each."""
    max_replicas: Count | None = None
    """The most on each."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError(f"maxReplicas {self.max_replicas} is less than minReplicas {self.min_replicas}")
        return self


class NumericLabel(Value):
    """A cluster label that holds a number, and which end of its range is best."""

    key: LabelKey
    """The label's key."""
    prefer: Literal["Lowest", "Highest"] = "Lowest"
    """Which end is best."""


class ClusterPreference(Value):
    """Adds up to `weight` to a cluster's score."""

    weight: Annotated[Count, Field(ge=1, le=100)]
    """The most points that it gives."""
    label_selector: LabelSelector | None = None
    """A cluster that matches gets them all."""
    numeric_label: NumericLabel | None = None
    """The best value gets them all, the worst 1, and a cluster with no number none."""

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
    """The claim's name or, with `perReplica`, the start of each."""
    size: Quantity | None = None
    """The storage that it requests. With none, it must be bound already."""
    storage_class_name: Word | None = None
    """If not given, the cluster's default class. If empty, no class."""
    access_modes: tuple[AccessMode, ...] = ("ReadWriteOnce",)
    """The ways in which it is mounted."""
    volume_mode: VolumeMode = "Filesystem"
    """Whether it is a file system or a raw device."""
    per_replica: Flag = False
    """Each replica has its own, named `<name>-<ordinal>`."""
    volume_attributes_class_name: Word = ""
    """Its VolumeAttributesClass, which the scopes of a ResourceQuota may test."""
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
    """For how long returning must have been possible."""


class Dependency(Value):
    """A resource in the workload's own namespace that has to be wherever the workload is."""

    api_version: RequiredWord
    """Such as `v1`."""
    kind: RequiredWord
    """Such as `ConfigMap`."""
    name: RequiredWord
    """The resource's name."""


class BindingExtensions(Value):
    """Fields that Karmada does not have."""

    replica_limits: tuple[ReplicaLimit, ...] = ()
    """For Divided replicas: the fewest and the most on each cluster."""
    cluster_preferences: tuple[ClusterPreference, ...] = ()
    """Points for some clusters. They never move a binding that is placed."""
    volume_claims: Annotated[tuple[VolumeClaim, ...], Field(max_length=64)] = ()
    """The claims that its pods mount. It goes only where they can be bound, and stays with their data."""
    allow_leaving_data: Flag = False
    """It may be moved off a cluster where its claims are bound. No data is copied."""
    holds_data: Flag = False
    """It has data on each of its targets, in volumes whose claims need not be known by name."""
    preemption_policy: Literal["Never", "PreemptLowerPriority"] = "Never"
    """Whether it may take the room of bindings with a lower priority."""
    fail_back: FailBack | None = None
    """Return to an earlier fallback group, or to the static weights, when that is possible."""
    autoscaled: Flag = False
    """`replicas` is an autoscaler's minimum, and it moves at the size that really runs."""
    pods: tuple[PodDetails, ...] = ()
    """For each component, what a member looks at in its pod beyond `replicaRequirements`."""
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
    """How many replicas a move may give up before their replacements are Ready."""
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
    """The cluster."""
    failures: Count
    """How often the workload has failed there lately. Each failure lengthens the wait."""
    until: Time
    """When the cluster may be chosen again."""


class Nomination(Model):
    """Room that preemption freed is kept for the binding on these clusters until this time."""

    clusters: tuple[Word, ...]
    """Where the room is."""
    until: Time
    """When it is given up, if the victims' pods have not ended."""


class CompletionShare(Model):
    """The completions of a Divided Job that one cluster runs. Kubernetes lets no Job's count change."""

    cluster: Word
    """The cluster."""
    completions: Count
    """Its share."""


class BindingStatusExtensions(Model):
    """Fields that Karmada does not have."""

    scheduled_placement: Word = ""
    """A digest of the placement that was last decided, which tells an edit from scaling."""
    adopted_generation: Count = 0
    """The generation at which it was adopted, while it is still left alone."""
    arriving: tuple[Word, ...] = ()
    """The targets whose pods the draining ones wait for."""
    preferred_since: Time | None = None
    """Since when it could have failed back."""
    backoffs: tuple[Backoff, ...] = ()
    """The clusters where it has lately failed."""
    nomination: Nomination | None = None
    """Where preemption has freed room for it."""
    preemption: Preemption | None = None
    """The room that it has preempted and still waits for."""
    inherited: tuple[Word, ...] = ()
    """The targets that it has only because a workload that needs it is there."""
    declared_by: tuple[Word, ...] = ()
    """Those of the bindings in `requiredBy` that declare it. The other entries were imported."""
    completions: tuple[CompletionShare, ...] = ()
    """For a Divided Job, each cluster's share."""
    moving: Move | None = None
    """The move that is under way."""
    given_up: tuple[GivenUp, ...] = ()
    """The targets that were lowered a moment ago."""
    group_obstacle: GroupObstacle | None = None
    """Why its affinity group cannot leave some clusters."""
    cramped: Flag | None = None
    """For lack of room, its replicas do not follow its static weights yet. It is divided anew when it is retried."""
    relaxed_spread: dict[Word, Count] | None = None
    """By domain, the number that counts in place of its `minGroups` since a failure."""
    resized_from: ResourceList | None = None
    """What a replica requested before an edit raised that, until the namespace's quota has granted the new size."""
    karmada: KarmadaReport = KarmadaReport()
    """For a mirrored binding, what Karmada has reported of it."""
    exported: ExportedBinding | None = None
    """Only in the output of `placement export`."""
