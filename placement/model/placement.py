"""The rules of a placement: which clusters, how spread, and how replicas are divided."""

from enum import Enum, auto
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from placement.model.base import Count, Int64, LabelKey, Model, RequiredWord, Value, Word
from placement.model.meta import require_unique
from placement.model.selectors import LabelSelector
from placement.model.taints import Toleration

AffinityName = Annotated[RequiredWord, StringConstraints(max_length=32)]


class FieldRequirement(Value):
    """One test of where a cluster is."""

    key: Literal["provider", "region", "zone"]
    operator: Literal["In", "NotIn"]
    values: Annotated[tuple[Word, ...], Field(min_length=1)]


class FieldSelector(Value):
    """Matches the clusters that meet all of its tests."""

    match_expressions: tuple[FieldRequirement, ...] = ()


class ClusterAffinity(Value):
    """Matches a cluster that is not in `exclude` and meets each other part that is given."""

    label_selector: LabelSelector | None = None
    field_selector: FieldSelector | None = None
    cluster_names: tuple[Word, ...] = ()
    exclude: tuple[Word, ...] = ()


class OverflowAffinity(ClusterAffinity):
    """Clusters that take the replicas for which the ones before them have no room."""

    affinity_name: AffinityName


class AffinityTerm(ClusterAffinity):
    """One fallback group."""

    affinity_name: AffinityName
    overflow_affinities: tuple[OverflowAffinity, ...] = ()


class SpreadConstraint(Value):
    """How many groups of clusters hold the workload. A `maxGroups` that is missing or 0 sets no upper limit."""

    spread_by_field: Literal["", "cluster", "region", "zone", "provider"] = ""
    spread_by_label: LabelKey | Literal[""] = ""
    max_groups: Count = 0
    min_groups: Count = 1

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
    weight: Annotated[Int64, Field(ge=1)]


class WeightPreference(Value):
    """Where votes come from. `dynamicWeight` overrides the list."""

    static_weight_list: tuple[StaticWeight, ...] = ()
    dynamic_weight: Literal["", "AvailableReplicas"] = ""


class ReplicaScheduling(Value):
    """Whether each cluster runs all the replicas, or how they are divided."""

    replica_scheduling_type: Literal["Duplicated", "Divided"] = "Divided"
    replica_division_preference: Literal["", "Aggregated", "Weighted"] = "Weighted"
    weight_preference: WeightPreference = WeightPreference()


class GroupByLabel(Value):
    """The workload label whose value names its group."""

    group_by_label_key: LabelKey


class WorkloadAffinity(Value):
    """In a policy, gives each binding its `workloadAffinityGroups`."""

    affinity: GroupByLabel | None = None
    anti_affinity: GroupByLabel | None = None


class Strategy(Enum):
    """What the fields of `replicaScheduling` come to. All but DUPLICATED divide the replicas among clusters."""

    DUPLICATED = auto()
    STATIC = auto()
    DYNAMIC = auto()
    AGGREGATED = auto()


class Placement(Value):
    """Where a workload may run, and how it is spread and divided."""

    cluster_affinity: ClusterAffinity | None = None
    cluster_affinities: tuple[AffinityTerm, ...] = ()
    cluster_tolerations: tuple[Toleration, ...] = ()
    spread_constraints: tuple[SpreadConstraint, ...] = ()
    replica_scheduling: ReplicaScheduling | None = None
    workload_affinity: WorkloadAffinity | None = None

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
    json_path: Word


class StatePreservation(Model):
    """Concerns delivery. Kept and not used."""

    rules: tuple[StatePreservationRule, ...] = ()


class DecisionConditions(Model):
    """How long replicas may stay Pending."""

    toleration_seconds: Count = 300


_FORMER_PURGE_MODES = {"Graciously": "Gracefully", "Immediately": "Directly"}


def _by_current_name(mode: Any) -> Any:
    return _FORMER_PURGE_MODES.get(mode, mode) if isinstance(mode, str) else mode


PurgeMode = Annotated[Literal["Directly", "Gracefully", "Never"], BeforeValidator(_by_current_name)]


class ApplicationFailover(Model):
    """Move the replicas that stay Pending."""

    decision_conditions: DecisionConditions = DecisionConditions()
    purge_mode: PurgeMode = "Gracefully"
    grace_period_seconds: Count | None = None
    state_preservation: StatePreservation | None = None


class ClusterFailover(Model):
    """Leave a cluster that stays not ready."""

    purge_mode: Annotated[Literal["Directly", "Gracefully"], BeforeValidator(_by_current_name)] = "Gracefully"
    state_preservation: StatePreservation | None = None


class Failover(Model):
    """The failures that move a workload. Each is off unless given."""

    application: ApplicationFailover | None = None
    cluster: ClusterFailover | None = None
