"""Karmada's propagation policies, and which one of them places a resource."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from placement.manifests.document import Document
from placement.model.base import Flag, Int32, Model, RequiredWord, Word
from placement.model.binding import SuspendedClusters
from placement.model.extensions import BindingExtensions
from placement.model.meta import Key, ObjectMeta
from placement.model.placement import Failover, Placement
from placement.model.selectors import LabelSelector
from placement.propagation.kinds import Kind
from placement.propagation.resources import Resource

POLICY_KINDS = ("PropagationPolicy", "ClusterPropagationPolicy")
_BY_KIND, _BY_LABEL, _BY_NAME = 1, 2, 3


class ResourceSelector(Model):
    """Picks resources of one kind. A name overrides the label selector."""

    api_version: RequiredWord
    kind: Kind
    namespace: Word = ""
    name: Word = ""
    label_selector: LabelSelector | None = None

    def closeness(self, resource: Resource) -> int:
        """How exactly it names a resource of its kind, or 0 if it does not match."""
        if self.namespace and self.namespace != resource.namespace:
            return 0
        if self.name:
            return _BY_NAME if self.name == resource.name else 0
        if self.label_selector is None:
            return _BY_KIND
        return _BY_LABEL if self.label_selector.matches(resource.metadata.labels) else 0


class PolicySuspension(Model):
    """Concerns delivery. Copied and not used."""

    dispatching: Flag | None = None
    dispatching_on_clusters: SuspendedClusters | None = None


class PriorityReference(Model):
    """Names the PriorityClass of the bindings, or leaves that to each workload's pod."""

    priority_class_source: Literal["KubePriorityClass", "PodPriorityClass"]
    priority_class_name: Word = ""

    @model_validator(mode="after")
    def _names_a_class(self) -> Self:
        if self.priority_class_source == "KubePriorityClass" and not self.priority_class_name:
            raise ValueError("KubePriorityClass needs a priorityClassName")
        return self


class PolicySpec(Model):
    resource_selectors: Annotated[tuple[ResourceSelector, ...], Field(min_length=1)]
    priority: Int32 = 0
    placement: Placement = Placement()
    scheduler_name: Word = ""
    failover: Failover | None = None
    schedule_priority: PriorityReference | None = None
    extensions: BindingExtensions = BindingExtensions()
    propagate_deps: Flag | None = None
    conflict_resolution: Literal["Abort", "Overwrite"] | None = None
    suspension: PolicySuspension | None = None
    preserve_resources_on_deletion: Flag | None = None
    # These steer Karmada's own controllers. Here every policy is matched afresh whenever the files are read.
    association: Flag | None = None
    preemption: Literal["Always", "Never"] | None = None
    activation_preference: Literal["", "Lazy"] = ""
    dependent_overrides: tuple[Word, ...] = ()


class PolicyManifest(Model):
    api_version: Literal["policy.karmada.io/v1alpha1"]
    kind: Literal["PropagationPolicy", "ClusterPropagationPolicy"]
    metadata: ObjectMeta
    spec: PolicySpec
    status: Any = None


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    """The namespace of a ClusterPropagationPolicy is empty."""

    document: Document
    kind: str
    key: Key
    spec: PolicySpec

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class Matcher:
    """Finds each resource's policy, and remembers which policies matched anything."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.matched: set[Policy] = set()
        self._selectors: dict[tuple[str, ...], list[tuple[Policy, ResourceSelector]]] = defaultdict(list)
        for policy in policies:
            for selector in policy.spec.resource_selectors:
                index = (policy.key.namespace, selector.api_version, selector.kind, selector.name)
                self._selectors[index].append((policy, selector))

    def policy_for(self, resource: Resource) -> Policy | None:
        """A namespaced policy before a cluster one, then by priority, name over label over kind, and own name."""
        ranked = [
            ((not namespace, -policy.spec.priority, -closeness, policy.key.name), policy)
            for namespace in {resource.namespace, ""}
            for name in {resource.name, ""}
            for policy, selector in self._selectors.get((namespace, resource.api_version, resource.kind, name), ())
            if (closeness := selector.closeness(resource))
        ]
        self.matched.update(policy for _, policy in ranked)
        return min(ranked, key=lambda entry: entry[0])[1] if ranked else None
