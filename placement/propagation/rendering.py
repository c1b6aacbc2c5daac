"""Makes the binding of each resource from its policy, and from the manifests that say something about it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from placement.model import kinds
from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.objects import InvalidObjectError, parse_object
from placement.model.placement import Strategy, WorkloadAffinity
from placement.propagation import kubernetes as k8s
from placement.propagation.cautions import cautions
from placement.propagation.findings import Finding
from placement.propagation.kinds import group_kind
from placement.propagation.names import binding_name
from placement.propagation.policies import Policy
from placement.propagation.requirements import component_fields, pod_annotations, pod_fields, without_empty
from placement.propagation.resources import Resource
from placement.propagation.storage_requests import holds_data
from placement.propagation.volume_claims import volume_claims
from placement.propagation.workloads.pods import ComponentSet, Pods

_COPIED_FROM_POLICY = (
    "schedulerName",
    "failover",
    "propagateDeps",
    "conflictResolution",
    "suspension",
    "preserveResourcesOnDeletion",
)
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Rendered(NamedTuple):
    """There is a binding unless there are errors."""

    binding: Binding | None
    errors: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()


class Renderer:
    """Knows the autoscalers, claims and priority classes among the resources."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        # By the namespace, kind and name of what they scale.
        self._autoscalers: dict[tuple[str, str, str], list[k8s.AutoscalerSpec]] = defaultdict(list)
        self._claims: dict[Key, k8s.ClaimSpec] = {}
        self._priorities = dict(_SYSTEM_PRIORITIES)
        default_priorities = []
        for resource in resources:
            match resource.excerpt:
                case k8s.Autoscaler(spec=spec):
                    target = spec.scale_target_ref
                    self._autoscalers[resource.namespace, target.kind, target.name].append(spec)
                case k8s.Claim(spec=claim):
                    self._claims[Key(resource.namespace, resource.name)] = claim
                case k8s.PriorityClass(value=value, global_default=is_default):
                    self._priorities[resource.name] = value
                    if is_default:
                        default_priorities.append(value)
        self._default_priority = min(default_priorities, default=None)  # Of several, Kubernetes takes the lowest.

    def is_unsized(self, resource: Resource) -> bool:
        """Whether it is a workload, and no resource gives its number of replicas."""
        pods = resource.pods
        return pods is not None and pods.replicas is None and self._autoscaled_minimum(resource) is None

    def render(self, resource: Resource, policy: Policy, extensions: Mapping[str, Any] | None = None) -> Rendered:
        """The binding of a resource under the policy that selects it. `extensions` are added to `spec.extensions`."""
        priority_class = _priority_class_of(resource, policy)
        warnings = cautions(resource, policy)
        if priority_class and priority_class not in self._priorities:
            if policy.priority_class:
                message = f"PriorityClass {priority_class} is not among the files; add it with -f"
                return Rendered(None, [Finding(policy, message, ("spec", "schedulePriority", "priorityClassName"))])
            message = f"{resource} has priority 0, because PriorityClass {priority_class} is not among the files"
            warnings.append(Finding(resource, message))
        spec = self._spec(resource, policy)
        if extensions:
            spec["extensions"] = {**spec.get("extensions", {}), **extensions}
        document = _document(resource, spec, _policy_annotations(policy))
        return _validated(document, resource, f"the binding of {resource} under {policy}")._replace(warnings=warnings)

    def render_attached(self, resource: Resource, fields: Mapping[str, Any] | None = None) -> Rendered:
        """The binding of a dependency that no policy selects. `fields` are added to its spec."""
        spec = {"resource": _reference(resource), **(fields or {})}
        spec["extensions"] = {**spec.get("extensions", {}), "attached": True}
        return _validated(_document(resource, spec, {}), resource, f"the binding of {resource}")

    def _spec(self, resource: Resource, policy: Policy) -> dict[str, Any]:
        given = policy.spec.document()
        spec: dict[str, Any] = {"resource": _reference(resource), "placement": given.get("placement", {})}
        spec |= {field: given[field] for field in _COPIED_FROM_POLICY if field in given}
        extensions = given.get("extensions", {})
        if resource.pods:
            counts, extensions = self._replica_fields(resource, resource.pods, policy, extensions)
            spec |= counts
        elif resource.component_set:
            spec["components"], extensions = _component_fields(resource, resource.component_set, extensions)
        if resource.is_workload:
            # A claim of the policy's replaces the workload's of the same name.
            claims = volume_claims(resource, self._claims)
            claims |= {claim["name"]: claim for claim in extensions.get("volumeClaims", ())}
            extensions |= without_empty({"volumeClaims": list(claims.values())})
        if holds_data(resource, policy):
            extensions |= {"holdsData": True}
        priority = self._priority(resource, policy)
        if priority is not None:
            spec["schedulePriority"] = {"priority": priority}
        groups = _affinity_groups(resource, policy.spec.placement.workload_affinity)
        return spec | without_empty({"workloadAffinityGroups": groups, "extensions": extensions})

    def _replica_fields(
        self, resource: Resource, pods: Pods, policy: Policy, of_policy: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """For a workload of one template: its fields of the spec, and the policy's extensions with its own."""
        fields: dict[str, Any] = {"replicas": self._replicas(resource, pods)}
        from_pod: dict[str, Any] = {}
        if pods.template:
            job_name = resource.name if resource.group_kind == "Job.batch" else ""
            fields["replicaRequirements"], from_pod = pod_fields(pods.template, resource.namespace, job_name)
        is_divided = policy.spec.placement.strategy is not Strategy.DUPLICATED
        own = {
            "autoscaled": self._autoscaled_minimum(resource) is not None,
            "completions": resource.divisible_completions if is_divided else 0,
        }
        return fields, from_pod | of_policy | without_empty(own)

    def _replicas(self, resource: Resource, pods: Pods) -> int:
        minimum = self._autoscaled_minimum(resource)
        if minimum is not None:
            return minimum
        return 1 if pods.replicas is None else pods.replicas

    def _autoscaled_minimum(self, resource: Resource) -> int | None:
        """None unless an autoscaler targets the resource. One that names no apiVersion targets any group."""
        minimums = []
        for autoscaler in self._autoscalers.get((resource.namespace, resource.kind, resource.name), ()):
            api_version = autoscaler.scale_target_ref.api_version
            if not api_version or group_kind(api_version, resource.kind) == resource.group_kind:
                minimums.append(autoscaler.min_replicas)
        return max(minimums, default=None)

    def _priority(self, resource: Resource, policy: Policy) -> int | None:
        priority_class = _priority_class_of(resource, policy)
        if priority_class:
            return self._priorities.get(priority_class)
        return self._default_priority if resource.is_workload else None


def _validated(document: dict[str, Any], resource: Resource, title: str) -> Rendered:
    try:
        binding = parse_object(document)
    except InvalidObjectError as error:
        return Rendered(None, [Finding(resource, f"{title} is not valid: {problem}") for problem in error.problems])
    assert isinstance(binding, Binding)
    return Rendered(binding)


def _document(resource: Resource, spec: dict[str, Any], annotations: dict[str, str]) -> dict[str, Any]:
    key = Key(resource.namespace, binding_name(resource.api_version, resource.kind, resource.name))
    kind = kinds.of_binding(key)
    metadata = {
        "name": key.name,
        "namespace": key.namespace,
        "labels": resource.metadata.labels,
        "annotations": annotations | pod_annotations(spec),
    }
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": without_empty(metadata), "spec": spec}


def _policy_annotations(policy: Policy) -> dict[str, str]:
    prefix = f"{policy.kind.lower()}.karmada.io"
    return without_empty({f"{prefix}/namespace": policy.key.namespace, f"{prefix}/name": policy.key.name})


def _reference(resource: Resource) -> dict[str, str]:
    reference = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "namespace": resource.namespace,
        "name": resource.name,
        "uid": resource.metadata.uid,
    }
    return without_empty(reference)


def _priority_class_of(resource: Resource, policy: Policy) -> str:
    """The class that the policy names, or else the first that a pod does. It is empty if none names one."""
    if policy.priority_class:
        return policy.priority_class
    named = (template.spec.priority_class_name for template in resource.counted_templates)
    return next(filter(None, named), "")


def _component_fields(
    resource: Resource, component_set: ComponentSet, of_policy: dict[str, Any]
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The spec's `components`, and the policy's extensions with their own. `cautions` warns of the limits left out."""
    components, own = component_fields(component_set, resource.namespace)
    applicable = {name: value for name, value in of_policy.items() if name != "replicaLimits"}
    return components, own | applicable


def _affinity_groups(resource: Resource, affinity: WorkloadAffinity | None) -> dict[str, str]:
    """The groups that the resource is in, each written as the label that its members share."""
    if affinity is None:
        return {}
    labels = resource.metadata.labels
    groups = {}
    for field, term in (("affinityGroup", affinity.affinity), ("antiAffinityGroup", affinity.anti_affinity)):
        if term and term.group_by_label_key in labels:
            groups[field] = f"{term.group_by_label_key}={labels[term.group_by_label_key]}"
    return groups
