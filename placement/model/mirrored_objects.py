"""Tells users why a mirrored object is not ours to change, and where to change it."""

from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import ConflictError
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.kinds import label
from placement.model.objects import Object

POLICY_NAME = "propagationpolicy.karmada.io/name"
POLICY_NAMESPACE = "propagationpolicy.karmada.io/namespace"
CLUSTER_POLICY_NAME = "clusterpropagationpolicy.karmada.io/name"


def require_not_mirrored(*stored: Object) -> None:
    """Raises ConflictError for the first that is. One that cannot be read is a fault that anyone may repair."""
    for each in stored:
        is_mirrored = each.spec.extensions.mirrored if isinstance(each, Binding) else each.mirrored
        if is_mirrored and not each.unreadable:
            raise ConflictError(f"{label(each)} is mirrored from Karmada; {_where_to_edit(each)}")


def why_read_only(binding: Binding) -> str:
    """A sentence, for a binding whose targets are whatever Karmada says."""
    spec, scheduled = binding.spec, binding.condition(SCHEDULED)
    if scheduled and scheduled.reason == "SchedulerError":
        return scheduled.message
    if spec.suspended:
        return "Its scheduling is suspended in Karmada."
    if spec.only_follows:
        return "Karmada keeps it wherever what needs it is."
    if spec.placement is None or not policy_of(binding):
        return "No policy in Karmada claims it, so no scheduler decides it."
    return f"It is decided in Karmada, by {spec.scheduler_name or 'default-scheduler'}."


def policy_of(binding: Binding) -> str:
    """As `PropagationPolicy shop/web`, or empty."""
    annotations = binding.metadata.annotations
    if POLICY_NAME in annotations:
        return f"PropagationPolicy {annotations.get(POLICY_NAMESPACE, '')}/{annotations[POLICY_NAME]}"
    if CLUSTER_POLICY_NAME in annotations:
        return f"ClusterPropagationPolicy {annotations[CLUSTER_POLICY_NAME]}"
    return ""


def _where_to_edit(mirrored: Object) -> str:
    if isinstance(mirrored, FederatedResourceQuota):
        return "edit or delete it there"
    if isinstance(mirrored, Cluster):
        return "edit or unjoin the Cluster there. Only cordon, drain and uncordon work here"
    resource = mirrored.spec.resource
    sources = filter(None, (f"{resource.kind} {resource.name}", policy_of(mirrored)))
    return f"edit or delete {' or '.join(sources)} there. To have it decided afresh, create a WorkloadRebalancer"
