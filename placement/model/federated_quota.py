"""The FederatedResourceQuota object, which caps what the bindings of one namespace hold."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from placement.model.base import Flag, Model, Name
from placement.model.binding import NamespacedMeta
from placement.model.meta import UNREADABLE, Condition, Key, find_condition, require_unique
from placement.model.quantity import ResourceList, amount, quantity
from placement.model.quota_keys import requested_resource

OVERALL = ""
"""Stands in place of a cluster's name for the whole fleet."""


class Scope(NamedTuple):
    """What a cap is on: one resource, in one cluster or `OVERALL`."""

    cluster: str
    resource: str


class Cap(NamedTuple):
    """One figure of one quota, in integer units."""

    quota: str
    scope: Scope
    hard: int


class StaticAssignment(Model):
    """The most that the namespace may hold on one cluster."""

    cluster_name: Name
    """The cluster."""
    hard: ResourceList = Field(default_factory=dict)
    """The most that may be held there, by resource."""


class FederatedQuotaSpec(Model):
    """`overall` caps the sum over all clusters. A cluster with no assignment is bounded by that alone."""

    overall: ResourceList = Field(default_factory=dict)
    """The most that the namespace may hold on all clusters together, by resource."""
    static_assignments: tuple[StaticAssignment, ...] = ()
    """The most that it may hold on single clusters."""

    @model_validator(mode="after")
    def _clusters_are_unique(self) -> Self:
        require_unique((each.cluster_name for each in self.static_assignments), "clusterName")
        return self


class AssignmentStatus(Model):
    """One static assignment, and how much of it is held."""

    cluster_name: Name
    """The cluster."""
    hard: ResourceList = Field(default_factory=dict)
    """Its caps, as in the spec."""
    used: ResourceList = Field(default_factory=dict)
    """What the namespace's bindings hold there."""


class FederatedQuotaStatusExtensions(Model):
    """Fields that Karmada does not have."""

    mirrored: Flag | None = None
    """It is a copy of a quota in Karmada. Only the bridge sets this."""


class FederatedQuotaStatus(Model):
    """What the namespace's bindings hold. It is written in the transaction that changes their targets."""

    overall: ResourceList = Field(default_factory=dict)
    """The caps, as in the spec."""
    overall_used: ResourceList = Field(default_factory=dict)
    """What is held of each."""
    aggregated_status: tuple[AssignmentStatus, ...] = ()
    """The same for each static assignment."""
    conditions: tuple[Condition, ...] = ()
    """`Unreadable`, if its stored row is damaged."""
    extensions: FederatedQuotaStatusExtensions = FederatedQuotaStatusExtensions()
    """Fields that Karmada does not have."""


class FederatedResourceQuota(Model):
    """Caps what the bindings of a namespace hold, across the fleet and on single clusters."""

    api_version: Literal["policy.karmada.io/v1alpha1"]
    """The API's group and version."""
    kind: Literal["FederatedResourceQuota"]
    """The kind of the object."""
    metadata: NamespacedMeta
    """Its name, and the namespace that it caps."""
    spec: FederatedQuotaSpec = FederatedQuotaSpec()
    """The caps."""
    status: FederatedQuotaStatus = FederatedQuotaStatus()
    """What is held under them."""

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def mirrored(self) -> bool:
        return bool(self.status.extensions.mirrored)

    @property
    def unreadable(self) -> bool:
        """Whether this only stands in for a stored quota that cannot be decoded."""
        return self.condition(UNREADABLE) is not None

    def condition(self, kind: str) -> Condition | None:
        return find_condition(self.status.conditions, kind)

    @property
    def caps(self) -> tuple[Cap, ...]:
        """One for each scope. Where a resource is given under both of its spellings, the lower figure holds."""
        lowest: dict[Scope, int] = {}
        for cluster, hard in self._lists():
            for key, scope in _scopes(cluster, hard):
                units = amount(scope.resource, hard[key])
                lowest[scope] = min(units, lowest.get(scope, units))
        return tuple(Cap(self.metadata.name, scope, units) for scope, units in sorted(lowest.items()))

    def showing(self, used: Mapping[Scope, int]) -> Self:
        """With a status that shows this use, under each key as the spec spells it."""

        def used_of(cluster: str, hard: ResourceList) -> ResourceList:
            return {key: quantity(scope.resource, used.get(scope, 0)) for key, scope in _scopes(cluster, hard)}

        assignments = tuple(
            AssignmentStatus(cluster_name=each.cluster_name, hard=each.hard, used=used_of(each.cluster_name, each.hard))
            for each in self.spec.static_assignments
        )
        overall = self.spec.overall
        status = self.status.updated(
            overall=overall, overall_used=used_of(OVERALL, overall), aggregated_status=assignments
        )
        return self.updated(status=status)

    def _lists(self) -> Iterator[tuple[str, ResourceList]]:
        yield OVERALL, self.spec.overall
        yield from ((each.cluster_name, each.hard) for each in self.spec.static_assignments)


def _scopes(cluster: str, hard: ResourceList) -> Iterator[tuple[str, Scope]]:
    """Each key that counts, with what it is a cap on."""
    for key in hard:
        if resource := requested_resource(key):
            yield key, Scope(cluster, resource)
