"""What one replica of a workload asks of a cluster, in the fields of a binding."""

from typing import Any

from placement.model.pods import pod_requests
from placement.model.quantity import quantities
from placement.propagation import kubernetes as k8s


def pod_fields(template: k8s.PodTemplate, namespace: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The binding's `spec.replicaRequirements`, and the entries that the pod adds to its `spec.extensions`."""
    pod = template.spec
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
    return without_empty(requirements), {}


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that say something, as a person would write the binding."""
    return {name: value for name, value in fields.items() if value}
