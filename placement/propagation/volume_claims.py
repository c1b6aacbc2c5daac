"""The volume claims of a workload, as entries of its binding's `extensions.volumeClaims`.

Each is named as Kubernetes would name it, less the part that tells one pod from another.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from placement.model.meta import Key
from placement.propagation import kubernetes as k8s
from placement.propagation.requirements import without_empty
from placement.propagation.resources import Resource
from placement.propagation.workloads.pods import ComponentSet, Pods


class _Claim(NamedTuple):
    name: str
    spec: k8s.ClaimSpec | None
    """None for a claim that is only mounted."""
    per_replica: int = 0
    """How many each replica has. With 0 there is one, which all share."""


def volume_claims(resource: Resource, known: Mapping[Key, k8s.ClaimSpec]) -> dict[str, dict[str, Any]]:
    """By name. A claim that is only mounted takes its size from `known`, the claims that have a manifest."""
    claims: list[_Claim] = []
    if resource.pods:
        claims += _of_replicas(resource, resource.pods)
    if resource.component_set:
        claims += _of_components(resource, resource.component_set)
    return {claim.name: _entry(claim, claim.spec or known.get(Key(resource.namespace, claim.name))) for claim in claims}


def _of_replicas(resource: Resource, pods: Pods) -> Iterator[_Claim]:
    for template in pods.claim_templates:
        yield _Claim(f"{template.metadata.name}-{resource.name}", template.spec, per_replica=1)
    if pods.template:
        replaced = resource.claim_template_names
        volumes = [volume for volume in pods.template.spec.volumes if volume.name not in replaced]
        yield from _of_volumes(volumes, resource.name, pods=1)


def _of_components(resource: Resource, component_set: ComponentSet) -> Iterator[_Claim]:
    """The whole set is one replica, which has a claim for each pod of a component."""
    for component in component_set.components:
        if component.replicas:
            pod_name = f"{resource.name}-{component.name}".lower().replace("_", "-")
            yield from _of_volumes(component.template.spec.volumes, pod_name, component.replicas)
            yield from (_Claim(name, spec, component.replicas) for name, spec in component.claims)
    yield from (_Claim(name, spec) for name, spec in component_set.shared_claims)


def _of_volumes(volumes: Iterable[k8s.Volume], pod_name: str, pods: int) -> Iterator[_Claim]:
    for volume in volumes:
        if volume.persistent_volume_claim:
            yield _Claim(volume.persistent_volume_claim.claim_name, None)
        elif volume.ephemeral:
            yield _Claim(f"{pod_name}-{volume.name}", volume.ephemeral.volume_claim_template.spec, pods)


def _entry(claim: _Claim, spec: k8s.ClaimSpec | None) -> dict[str, Any]:
    """Of a claim whose manifest was not given, only the name is known."""
    entry: dict[str, Any] = {"name": claim.name}
    if spec is not None:
        stated = {
            "size": spec.resources.requests.get("storage"),
            "accessModes": spec.access_modes,
            "volumeMode": spec.volume_mode,
            "volumeAttributesClassName": spec.volume_attributes_class_name,
        }
        entry |= without_empty(stated)
        if spec.storage_class_name is not None:  # An empty class means none, and a missing one the cluster's default.
            entry["storageClassName"] = spec.storage_class_name
    if claim.per_replica:
        entry["perReplica"] = True
    if claim.per_replica > 1:
        entry["count"] = claim.per_replica
    return entry
