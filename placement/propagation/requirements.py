"""What one replica of a workload asks of a cluster, in the fields of a binding."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from placement.model.pod_details import POD_ANNOTATION, REQUESTS_ONLY
from placement.model.pods import pod_host_ports, pod_requests
from placement.model.quantity import amounts, quantities
from placement.propagation import kubernetes as k8s
from placement.propagation.workloads.pods import Component, ComponentSet

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_JOB_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")
_LABELS_UNIQUE_TO_A_POD = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)


def pod_fields(template: k8s.PodTemplate, namespace: str, job_name: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """The binding's `spec.replicaRequirements`, and the entries that the pod adds to its `spec.extensions`.

    A Job gives its name, because its controller labels the pods with it.
    """
    labels = dict(template.metadata.labels)
    if job_name:
        labels |= dict.fromkeys(_JOB_NAME_LABELS, job_name)
    requirements, details = _requirements(template.spec, namespace), _details(template.spec, labels, namespace)
    says_no_more = details == {"containers": [without_empty({"requests": requirements.get("resourceRequest")})]}
    return requirements, {} if says_no_more else {"pods": [details]}


def component_fields(component_set: ComponentSet, namespace: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The binding's `spec.components`, and the entries that they add to its `spec.extensions`."""
    components, pods = [], []
    for component in component_set.components:
        pod, labels = component.template.spec, component.template.metadata.labels
        requirements = _requirements(pod, namespace)
        components.append({"name": component.name, "replicas": component.replicas, "replicaRequirements": requirements})
        apart = without_empty({"apartFrom": _apart_from(component, component_set, namespace)})
        pods.append({"component": component.name, **_details(pod, labels, namespace), **apart})
    # Without the mark, a single component would be taken for replicas that can be divided.
    return components, without_empty({"pods": pods, "indivisible": len(components) == 1})


def pod_annotations(spec: Mapping[str, Any]) -> dict[str, str]:
    """For a rendered binding with this spec, the mark which says that its requirements are all there is to its pod."""
    is_plain = "replicaRequirements" in spec and "pods" not in spec.get("extensions", {})
    return {POD_ANNOTATION: REQUESTS_ONLY} if is_plain else {}


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that say something, as a person would write the binding."""
    return {name: value for name, value in fields.items() if value}


def _requirements(pod: k8s.PodSpec, namespace: str) -> dict[str, Any]:
    """Karmada's `replicaRequirements`."""
    required = pod.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    node_claim = {
        "hardNodeAffinity": required and required.document(),
        "nodeSelector": pod.node_selector,
        "tolerations": [toleration.document() for toleration in pod.tolerations],
    }
    requirements = {
        "nodeClaim": without_empty(node_claim),
        "resourceRequest": quantities(pod_requests(pod.document())),
        "namespace": namespace,
        "priorityClassName": pod.priority_class_name,
    }
    return without_empty(requirements)


def _details(pod: k8s.PodSpec, labels: Mapping[str, str], namespace: str) -> dict[str, Any]:
    """The pod's entry in `spec.extensions.pods`."""
    repelling = pod.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
    terms = (*pod.affinity.pod_affinity.terms, *pod.affinity.pod_anti_affinity.terms)
    details = {
        "containers": [_resources(each.resources) for each in pod.containers],
        "initContainers": [
            _resources(each.resources) | without_empty({"sidecar": each.restart_policy == "Always"})
            for each in pod.init_containers
        ],
        "resources": _resources(pod.resources),
        "overhead": quantities(amounts(pod.overhead)),
        "runtimeClassName": pod.runtime_class_name,
        "hostPorts": [port.document() for port in pod_host_ports(pod.document())],
        "antiAffinityTopologyKeys": sorted(
            {term.topology_key for term in repelling if _selects_own_pods(term, labels, namespace)}
        ),
        "hasActiveDeadline": pod.active_deadline_seconds is not None,
        "hasCrossNamespaceAffinity": any(term.namespaces or term.namespace_selector is not None for term in terms),
    }
    return without_empty(details)


def _apart_from(own: Component, component_set: ComponentSet, namespace: str) -> list[dict[str, Any]]:
    """For each topology key, the other components that this one's required anti-affinity selects."""
    selected: dict[str, set[str]] = defaultdict(set)
    labels = own.template.metadata.labels
    for term in own.template.spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution:
        for other in component_set.components:
            if other is not own and _selects_other_pods(term, labels, other.template.metadata.labels, namespace):
                selected[term.topology_key].add(other.name)
    return [{"topologyKey": key, "components": sorted(selected[key])} for key in sorted(selected)]


def _selects_other_pods(
    term: k8s.PodAffinityTerm, own: Mapping[str, str], labels: Mapping[str, str], namespace: str
) -> bool:
    """Whether the term of a pod with its `own` labels is about the pods that have these."""
    if term.label_selector is None or not term.label_selector.matches(labels):
        return False
    are_alike = all(labels.get(key) == own[key] for key in term.match_label_keys if key in own)
    differ = all(labels.get(key) != own[key] for key in term.mismatch_label_keys if key in own)
    return are_alike and differ and _covers(term, namespace)


def _resources(given: k8s.Resources | None) -> dict[str, Any]:
    """A zero is kept: it stops a LimitRange's default, and a quota takes it as specified."""
    if given is None:
        return {}
    return without_empty({"requests": quantities(amounts(given.requests)), "limits": quantities(amounts(given.limits))})


def _selects_own_pods(term: k8s.PodAffinityTerm, labels: Mapping[str, str], namespace: str) -> bool:
    """Whether one of the workload's pods, which have these labels, is among those that another's term is about."""
    if term.label_selector is None or not term.label_selector.matches(labels):
        return False
    needs_another_value = any(key in labels or key == "pod-template-hash" for key in term.mismatch_label_keys)
    needs_the_same_pod = any(key in _LABELS_UNIQUE_TO_A_POD for key in term.match_label_keys)
    return not (needs_another_value or needs_the_same_pod) and _covers(term, namespace)


def _covers(term: k8s.PodAffinityTerm, namespace: str) -> bool:
    """Of a namespace's labels only its name is known. A test of any other is taken to pass, which places fewer."""
    if namespace in term.namespaces:
        return True
    if term.namespace_selector is None:
        return not term.namespaces
    by_name = [test for test in term.namespace_selector.requirements if test.key == _NAMESPACE_NAME]
    return all(test.matches({_NAMESPACE_NAME: namespace}) for test in by_name)
