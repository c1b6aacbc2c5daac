"""Karmada's propagation policies, and which one of them places a resource."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from placement.model.base import Flag, Int32, Model, RequiredWord, Word
from placement.model.binding_parts import SuspendedClusters
from placement.model.extensions import BindingExtensions
from placement.model.meta import Key, ObjectMeta
from placement.model.objects import InvalidObjectError
from placement.model.placement import Failover, Placement
from placement.model.selectors import LabelSelector
from placement.propagation.kinds import Kind
from placement.propagation.resources import Resource

POLICY_GROUP = "policy.karmada.io"
POLICY_KINDS = ("PropagationPolicy", "ClusterPropagationPolicy")


class Closeness(IntEnum):
    """How exactly a selector names a resource."""

    NO_MATCH = 0
    BY_KIND = 1
    BY_LABEL = 2
    BY_NAME = 3


class ResourceSelector(Model):
    """Picks resources of one kind. A name overrides the label selector."""

    api_version: RequiredWord
    kind: Kind
    namespace: Word = ""
    name: Word = ""
    label_selector: LabelSelector | None = None

    def closeness(self, resource: Resource) -> Closeness:
        """For a resource of the selector's apiVersion and kind."""
        if self.namespace and self.namespace != resource.namespace:
            return Closeness.NO_MATCH
        if self.name:
            return Closeness.BY_NAME if self.name == resource.name else Closeness.NO_MATCH
        if self.label_selector is None:
            return Closeness.BY_KIND
        return Closeness.BY_LABEL if self.label_selector.matches(resource.metadata.labels) else Closeness.NO_MATCH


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
    """Which resources a policy selects, and what it puts into their bindings."""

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
    """A policy as it is written."""

    api_version: Literal["policy.karmada.io/v1alpha1"]
    kind: Literal["PropagationPolicy", "ClusterPropagationPolicy"]
    metadata: ObjectMeta
    spec: PolicySpec
    status: Any = None


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    """The namespace of a ClusterPropagationPolicy is empty."""

    kind: str
    key: Key
    spec: PolicySpec

    @property
    def priority_class(self) -> str:
        """The PriorityClass that it gives its bindings. It is empty if that is left to each workload's pod."""
        reference = self.spec.schedule_priority
        if reference and reference.priority_class_source == "KubePriorityClass":
            return reference.priority_class_name
        return ""

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


def policy_of(manifest: PolicyManifest, default_namespace: str) -> Policy:
    """Raises InvalidObjectError for a PropagationPolicy that selects in a namespace other than its own."""
    if manifest.kind == "ClusterPropagationPolicy":
        return Policy(manifest.kind, Key("", manifest.metadata.name), manifest.spec)
    namespace = manifest.metadata.namespace or default_namespace
    message = f"must be {namespace}, the policy's own; a ClusterPropagationPolicy can reach others"
    faults = [
        (("spec", "resourceSelectors", index, "namespace"), message)
        for index, selector in enumerate(manifest.spec.resource_selectors)
        if selector.namespace not in ("", namespace)
    ]
    if faults:
        raise InvalidObjectError(faults)
    return Policy(manifest.kind, Key(namespace, manifest.metadata.name), manifest.spec)


class _Reach(NamedTuple):
    """Which resources a selector could match. An empty namespace or name stands for any."""

    namespace: str
    api_version: str
    kind: str
    name: str


class _Rank(NamedTuple):
    """Of the policies that match a resource, the one whose rank sorts first applies."""

    is_cluster_wide: bool
    negated_priority: int
    negated_closeness: int
    name: str


class Matcher:
    """Indexes the selectors, so that a resource is tried only against those that could match it."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._selectors: dict[_Reach, list[tuple[Policy, ResourceSelector]]] = defaultdict(list)
        for policy in policies:
            for selector in policy.spec.resource_selectors:
                reach = _Reach(policy.key.namespace, selector.api_version, selector.kind, selector.name)
                self._selectors[reach].append((policy, selector))

    def policies_for(self, resource: Resource) -> list[Policy]:
        """The policy of each selector that matches the resource. The first is the one that applies."""
        matches = []
        for namespace, name in product({resource.namespace, ""}, {resource.name, ""}):
            reach = _Reach(namespace, resource.api_version, resource.kind, name)
            for policy, selector in self._selectors.get(reach, ()):
                closeness = selector.closeness(resource)
                if closeness is not Closeness.NO_MATCH:
                    rank = _Rank(not policy.key.namespace, -policy.spec.priority, -closeness, policy.key.name)
                    matches.append((rank, policy))
        matches.sort(key=itemgetter(0))
        return [policy for _, policy in matches]
