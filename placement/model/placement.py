"""The rules of a placement: which clusters, how spread, and how replicas are divided."""

from enum import Enum, auto
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from placement.caching import cached_property
from placement.model.base import Count, Int64, LabelKey, Model, RequiredWord, Value, Word
from placement.model.meta import require_unique
from placement.model.selectors import LabelSelector
from placement.model.taints import Toleration

AffinityName = Annotated[RequiredWord, StringConstraints(max_length=32)]


class FieldRequirement(Value):
    """One test of where a cluster is."""

    key: Literal["provider", "region", "zone"]
    """The field to test."""
    operator: Literal["In", "NotIn"]
    """Whether it must have one of the values, or none of them."""
    values: Annotated[tuple[Word, ...], Field(min_length=1)]
    """The values."""


class FieldSelector(Value):
    """Matches the clusters that meet all of its tests."""

    match_expressions: tuple[FieldRequirement, ...] = ()
    """The tests."""


class ClusterAffinity(Value):
    """Matches a cluster that is not in `exclude` and meets each other part that is given."""

    label_selector: LabelSelector | None = None
    """Tests of a cluster's labels."""
    field_selector: FieldSelector | None = None
    """Tests of a cluster's provider, region and zones."""
    cluster_names: tuple[Word, ...] = ()
    """If given, only these clusters match."""
    exclude: tuple[Word, ...] = ()
    """These clusters never match."""


class OverflowAffinity(ClusterAffinity):
    """Clusters that take the replicas for which the ones before them have no room."""

    affinity_name: AffinityName
    """Names the entry."""


class AffinityTerm(ClusterAffinity):
    """One fallback group."""

    affinity_name: AffinityName
    """Names the group in the status, in explanations and in messages."""
    overflow_affinities: tuple[OverflowAffinity, ...] = ()
    """Further clusters, used in order, for the replicas that the group has no room for."""


class SpreadConstraint(Value):
    """How many groups of clusters hold the workload. A `maxGroups` that is missing or 0 sets no upper limit."""

    spread_by_field: Literal["", "cluster", "region", "zone", "provider"] = ""
    """What makes a group. With neither this nor `spreadByLabel`, each cluster is one."""
    spread_by_label: LabelKey | Literal[""] = ""
    """A label of clusters, whose values make the groups."""
    max_groups: Count = 0
    """The most groups to use. 0 sets no limit."""
    min_groups: Count = 1
    """The fewest. If that cannot be met, the binding is not placed."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.spread_by_field and self.spread_by_label:
            raise ValueError("give spreadByField or spreadByLabel, not both")
        if 0 < self.max_groups < self.min_groups:
            raise ValueError(f"maxGroups {self.max_groups} is less than minGroups {self.min_groups}")
        return self

    @cached_property
    def domain(self) -> str:
        """What it groups by: a field's name, or `label ` and the key."""
        return f"label {self.spread_by_label}" if self.spread_by_label else self.spread_by_field or "cluster"


class StaticWeight(Value):
    """The votes of each cluster that matches."""

    target_cluster: ClusterAffinity
    """The clusters that get this weight. One that several entries match gets the largest."""
    weight: Annotated[Int64, Field(ge=1)]
    """Replicas are divided in proportion to it."""


class WeightPreference(Value):
    """Where votes come from. `dynamicWeight` overrides the list."""

    static_weight_list: tuple[StaticWeight, ...] = ()
    """Fixed weights. A cluster that no entry matches gets no replicas."""
    dynamic_weight: Literal["", "AvailableReplicas"] = ""
    """`AvailableReplicas` weighs each cluster by how many replicas fit there."""


class ReplicaScheduling(Value):
    """Whether each cluster runs all the replicas, or how they are divided."""

    replica_scheduling_type: Literal["Duplicated", "Divided"] = "Divided"
    """`Duplicated` gives each cluster all the replicas, and `Divided` shares them out."""
    replica_division_preference: Literal["", "Aggregated", "Weighted"] = "Weighted"
    """`Aggregated` packs them onto few clusters, and `Weighted` divides them by weight."""
    weight_preference: WeightPreference = WeightPreference()
    """The weights. With none, all clusters count equally."""


class GroupByLabel(Value):
    """The workload label whose value names its group."""

    group_by_label_key: LabelKey
    """The label's key."""


class WorkloadAffinity(Value):
    """In a policy, gives each binding its `workloadAffinityGroups`."""

    affinity: GroupByLabel | None = None
    """Workloads with the same value run on the same clusters."""
    anti_affinity: GroupByLabel | None = None
    """Workloads with the same value share no cluster."""


class Strategy(Enum):
    """What the fields of `replicaScheduling` come to. All but DUPLICATED divide the replicas among clusters."""

    DUPLICATED = auto()
    STATIC = auto()
    DYNAMIC = auto()
    AGGREGATED = auto()


class Placement(Value):
    """Where a workload may run, and how it is spread and divided."""

    cluster_affinity: ClusterAffinity | None = None
    """The clusters that it may use. With neither this nor `clusterAffinities`, any."""
    cluster_affinities: tuple[AffinityTerm, ...] = ()
    """Fallback groups, in place of `clusterAffinity`. The first that can take it is used."""
    cluster_tolerations: tuple[Toleration, ...] = ()
    """The cluster taints that it tolerates."""
    spread_constraints: tuple[SpreadConstraint, ...] = ()
    """Over how many clusters, regions, zones, providers or label values it must run."""
    replica_scheduling: ReplicaScheduling | None = None
    """Whether its replicas are duplicated or divided. With none, they are duplicated."""
    workload_affinity: WorkloadAffinity | None = None
    """In a policy, the labels that put workloads into groups."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.cluster_affinity is not None and self.cluster_affinities:
            raise ValueError("give clusterAffinity or clusterAffinities, not both")
        require_unique((term.affinity_name for term in self.cluster_affinities), "affinityName")
        require_unique((constraint.domain for constraint in self.spread_constraints), "spread constraint")
        overflows = any(term.overflow_affinities for term in self.cluster_affinities)
        if overflows and self.strategy not in (Strategy.DYNAMIC, Strategy.AGGREGATED):
            raise ValueError("overflowAffinities needs Divided replicas with dynamicWeight or Aggregated")
        return self

    @cached_property
    def tolerates_for_a_time(self) -> bool:
        return any(each.toleration_seconds is not None for each in self.cluster_tolerations)

    @cached_property
    def strategy(self) -> Strategy:
        """With no `replicaScheduling` it is Duplicated, and with no weights at all, static with equal ones."""
        scheduling = self.replica_scheduling
        if scheduling is None or scheduling.replica_scheduling_type == "Duplicated":
            return Strategy.DUPLICATED
        if scheduling.replica_division_preference == "Aggregated":
            return Strategy.AGGREGATED
        return Strategy.DYNAMIC if scheduling.weight_preference.dynamic_weight else Strategy.STATIC


class StatePreservationRule(Model):
    """Concerns delivery. Kept and not used."""

    alias_label_name: Word
    """Kept and not used."""
    json_path: Word
    """Kept and not used."""


class StatePreservation(Model):
    """Concerns delivery. Kept and not used."""

    rules: tuple[StatePreservationRule, ...] = ()
    """Kept and not used."""


class DecisionConditions(Model):
    """How long replicas may stay Pending."""

    toleration_seconds: Count = 300
    """After this long they count as failed."""


_FORMER_PURGE_MODES = {"Graciously": "Gracefully", "Immediately": "Directly"}


def _by_current_name(mode: Any) -> Any:
    return _FORMER_PURGE_MODES.get(mode, mode) if isinstance(mode, str) else mode


PurgeMode = Annotated[Literal["Directly", "Gracefully", "Never"], BeforeValidator(_by_current_name)]


class ApplicationFailover(Model):
    """Move the replicas that stay Pending."""

    decision_conditions: DecisionConditions = DecisionConditions()
    """When replicas count as failed."""
    purge_mode: PurgeMode = "Gracefully"
    """`Gracefully` keeps old replicas until they are replaced, `Directly` does not, and `Never` keeps them."""
    grace_period_seconds: Count | None = None
    """How long old replicas stay where their replacements' pods cannot be traced."""
    state_preservation: StatePreservation | None = None
    """Concerns delivery. Kept and not used."""


class ClusterFailover(Model):
    """Leave a cluster that stays not ready."""

    purge_mode: Annotated[Literal["Directly", "Gracefully"], BeforeValidator(_by_current_name)] = "Gracefully"
    """`Gracefully` keeps the old target listed until it is replaced, and `Directly` drops it at once."""
    state_preservation: StatePreservation | None = None
    """Concerns delivery. Kept and not used."""


class Failover(Model):
    """The failures that move a workload. Each is off unless given."""

    application: ApplicationFailover | None = None
    """Move the replicas that fail on a healthy cluster."""
    cluster: ClusterFailover | None = None
    """Leave a cluster that stays not ready."""
