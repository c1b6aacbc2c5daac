"""Bindings in Karmada's first version, which keeps the replicas inside `resource` and has no field for a placement."""

from typing import Literal

from pydantic import Field

from placement.model import kinds
from placement.model.base import Count, Document, Model, Name
from placement.model.binding import Binding, BindingStatus, ClusterScopedMeta, NamespacedMeta
from placement.model.binding_parts import ObjectReference
from placement.model.meta import ObjectMeta
from placement.model.quantity import ResourceList

API_VERSION = "work.karmada.io/v1alpha1"


class SizedReference(ObjectReference):
    """The resource that is being placed, with its replicas and what each requests."""

    replicas: Count | None = None
    resource_per_replicas: ResourceList = Field(default_factory=dict)


class OldTarget(Model):
    name: Name
    replicas: Count = 0


class OldSpec(Model):
    resource: SizedReference
    clusters: tuple[OldTarget, ...] = ()


class OldBinding(Model):
    """Only ever input: it is stored and shown as v1alpha2."""

    api_version: Literal["work.karmada.io/v1alpha1"]
    kind: Literal["ResourceBinding", "ClusterResourceBinding"]
    metadata: ObjectMeta
    spec: OldSpec
    status: BindingStatus = BindingStatus()

    def as_v1alpha2(self) -> Document:
        document = self.document()
        spec = document["spec"]
        resource = spec["resource"]
        if "replicas" in resource:
            spec["replicas"] = resource.pop("replicas")
        if "resourcePerReplicas" in resource:
            spec["replicaRequirements"] = {"resourceRequest": resource.pop("resourcePerReplicas")}
        return document | {"apiVersion": kinds.named(self.kind).api_version}


class OldResourceBinding(OldBinding):
    metadata: NamespacedMeta


class OldClusterResourceBinding(OldBinding):
    metadata: ClusterScopedMeta


MODELS: dict[str, type[OldBinding]] = {
    kinds.RESOURCE_BINDING.name: OldResourceBinding,
    kinds.CLUSTER_RESOURCE_BINDING.name: OldClusterResourceBinding,
}


def staying_put(binding: Binding) -> Document:
    """The placement that keeps a binding on the clusters that it lists, with the replicas that it has on each."""
    held, replicas = binding.spec.held, binding.spec.replica_count
    placement: Document = {"clusterAffinity": {"clusterNames": list(held)}}
    shares = {name: count for name, count in held.items() if count}
    each_runs_all = not shares or all(count == replicas for count in held.values())
    if not each_runs_all:
        weights = [{"targetCluster": {"clusterNames": [name]}, "weight": count} for name, count in shares.items()]
        placement["replicaScheduling"] = {
            "replicaSchedulingType": "Divided",
            "weightPreference": {"staticWeightList": weights},
        }
    return placement
