"""Makes the binding of each resource from its policy, and from the manifests that say something about it."""

from collections.abc import Iterator, Sequence
from typing import Any

from placement.model.errors import InputError, Problem
from placement.model.objects import API_VERSIONS, InvalidObjectError, Object, parse_object
from placement.model.placement import WorkloadAffinity
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import group_kind
from placement.propagation.policies import Policy
from placement.propagation.requirements import pod_fields, without_empty
from placement.propagation.resources import Pods, Resource

_COPIED = (
    "schedulerName",
    "failover",
    "propagateDeps",
    "conflictResolution",
    "suspension",
    "preserveResourcesOnDeletion",
)
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Renderer:
    """Knows the autoscalers, claims and priority classes among the resources."""

    def __init__(self, resources: Sequence[Resource], warnings: list[Problem]) -> None:
        self._warnings = warnings
        self._autoscalers: dict[tuple[str, str, str], list[k8s.AutoscalerSpec]] = {}
        self._claims: dict[tuple[str, str], k8s.ClaimSpec] = {}
        self._priorities = dict(_SYSTEM_PRIORITIES)
        defaults = []
        for resource in resources:
            match resource.detail:
                case k8s.Autoscaler(spec=spec):
                    target = (resource.namespace, spec.scale_target_ref.kind, spec.scale_target_ref.name)
                    self._autoscalers.setdefault(target, []).append(spec)
                case k8s.Claim(spec=claim):
                    self._claims[resource.namespace, resource.name] = claim
                case k8s.PriorityClass(value=value, global_default=is_default):
                    self._priorities[resource.name] = value
                    defaults += [value] if is_default else []
        self._default_priority = min(defaults, default=None)

    def is_unsized(self, resource: Resource) -> bool:
        """Whether nothing in the files gives the workload's number of replicas."""
        pods = resource.detail
        return isinstance(pods, Pods) and pods.replicas is None and self._autoscaled_minimum(resource) is None

    def binding(self, resource: Resource, policy: Policy) -> Object:
        """Raises InputError."""
        kind = "ResourceBinding" if resource.namespace else "ClusterResourceBinding"
        prefix = f"{policy.kind.lower()}.karmada.io"
        metadata = {
            "name": f"{resource.name}-{resource.kind}".replace(":", ".").lower(),
            "namespace": resource.namespace,
            "labels": resource.metadata.labels,
            "annotations": without_empty(
                {f"{prefix}/namespace": policy.key.namespace, f"{prefix}/name": policy.key.name}
            ),
        }
        spec = self._spec(resource, policy)
        try:
            return parse_object(
                {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": without_empty(metadata), "spec": spec}
            )
        except InvalidObjectError as error:
            about = f"the binding of {resource} under {policy} is not valid"
            raise InputError(resource.document.problem(f"{about}: {each}") for each in error.problems) from None

    def _spec(self, resource: Resource, policy: Policy) -> dict[str, Any]:
        given = policy.spec.document()
        reference = {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": resource.namespace,
            "name": resource.name,
            "uid": resource.metadata.uid,
        }
        spec = {"resource": without_empty(reference), "placement": given.get("placement", {})}
        spec |= {field: given[field] for field in _COPIED if field in given}
        extensions = given.get("extensions", {})
        if isinstance(pods := resource.detail, Pods):
            minimum = self._autoscaled_minimum(resource)
            spec["replicas"] = next(count for count in (minimum, pods.replicas, 1) if count is not None)
            spec["replicaRequirements"], from_pod = pod_fields(pods.template, resource.namespace)
            extensions = from_pod | extensions
            claims = (*self._volume_claims(resource, pods), *extensions.get("volumeClaims", ()))
            extensions |= without_empty({"volumeClaims": list({claim["name"]: claim for claim in claims}.values())})
            extensions |= without_empty({"autoscaled": minimum is not None})
        if (priority := self._priority(resource, policy)) is not None:
            spec["schedulePriority"] = {"priority": priority}
        groups = _affinity_groups(resource, policy.spec.placement.workload_affinity)
        return spec | without_empty({"workloadAffinityGroups": groups, "extensions": extensions})

    def _autoscaled_minimum(self, resource: Resource) -> int | None:
        minimums = [
            spec.min_replicas
            for spec in self._autoscalers.get((resource.namespace, resource.kind, resource.name), ())
            if not (version := spec.scale_target_ref.api_version)
            or group_kind(version, resource.kind) == resource.group_kind
        ]
        return max(minimums, default=None)

    def _volume_claims(self, resource: Resource, pods: Pods) -> Iterator[dict[str, Any]]:
        templated = {template.metadata.name for template in pods.claim_templates}
        for template in pods.claim_templates:
            yield _claim(f"{template.metadata.name}-{resource.name}", template.spec) | {"perReplica": True}
        for volume in pods.template.spec.volumes:
            if volume.name in templated:
                continue  # A StatefulSet's template takes the place of a volume with its name.
            if source := volume.persistent_volume_claim:
                yield _claim(source.claim_name, self._claims.get((resource.namespace, source.claim_name)))
            elif volume.ephemeral:
                claim = _claim(f"{resource.name}-{volume.name}", volume.ephemeral.volume_claim_template.spec)
                yield claim | {"perReplica": True}

    def _priority(self, resource: Resource, policy: Policy) -> int | None:
        reference = policy.spec.schedule_priority
        if reference and reference.priority_class_source == "KubePriorityClass":
            if reference.priority_class_name not in self._priorities:
                message = f"PriorityClass {reference.priority_class_name} is not among the files; add it with -f"
                raise InputError([policy.document.problem(message, ("spec", "schedulePriority", "priorityClassName"))])
            return self._priorities[reference.priority_class_name]
        if not isinstance(resource.detail, Pods):
            return None
        name = resource.detail.template.spec.priority_class_name
        if name and name not in self._priorities:
            message = f"{resource} has priority 0, because PriorityClass {name} is not among the files"
            self._warnings.append(resource.document.problem(message))
        return self._priorities.get(name) if name else self._default_priority


def _claim(name: str, spec: k8s.ClaimSpec | None) -> dict[str, Any]:
    if spec is None:
        return {"name": name}
    size = spec.resources.requests.get("storage")
    claim = without_empty(
        {"name": name, "size": size, "accessModes": spec.access_modes, "volumeMode": spec.volume_mode}
    )
    # An empty class means no class, and a missing one the cluster's default.
    return claim if spec.storage_class_name is None else claim | {"storageClassName": spec.storage_class_name}


def _affinity_groups(resource: Resource, affinity: WorkloadAffinity | None) -> dict[str, str]:
    terms = {"affinityGroup": affinity.affinity, "antiAffinityGroup": affinity.anti_affinity} if affinity else {}
    labels = resource.metadata.labels
    return {
        field: f"{term.group_by_label_key}={labels[term.group_by_label_key]}"
        for field, term in terms.items()
        if term and term.group_by_label_key in labels
    }
