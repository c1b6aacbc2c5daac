"""The tables of stored objects, as `get`, `schedule` and `render` print them."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from placement.api.wording import assigned_use, failure_of, in_reading_unit, notable_conditions, overall_use
from placement.cli.output import show_table
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import READY, Cluster
from placement.model.dependencies import listed_parents, some_of
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.kinds import CLUSTER, FEDERATED_QUOTA, RESOURCE_BINDING
from placement.model.meta import UNREADABLE, Condition
from placement.model.objects import Object
from placement.model.quantity import CPU, amount
from placement.model.states import CLUSTER_DOWN, PENDING, SUSPENDED, own_state, state_of

Row = tuple[object, ...]


def show_stored(noun: str, objects: Sequence[Any], ready_clusters: Container[str]) -> None:
    """Print the table of the kinds with this noun. Those with no table of their own are listed by name."""
    if noun == RESOURCE_BINDING.noun:
        show_bindings(objects, ready_clusters)
    else:
        _TABLES.get(noun, _show_names)(objects)


def _show_names(objects: Iterable[Object]) -> None:
    show_table(("NAMESPACE", "NAME"), (each.key for each in objects))


def targets_text(replicas: Mapping[str, int]) -> str:
    """As `east=3,west=2`, or names alone where none has replicas, as for a plain resource."""
    if not any(replicas.values()):
        return ",".join(sorted(replicas))
    return ",".join(f"{name}={count}" for name, count in sorted(replicas.items()))


def rounded_amount(resource: str, units: int) -> str:
    """As `1.25Gi`: at most two decimals, for reading and not for arithmetic."""
    value, suffix = in_reading_unit(resource, units, largest="Ti")
    return f"{value:.2f}".rstrip("0").rstrip(".") + suffix


_ROLES = {"ReadOnly": "read-only", "Shadowed": "in shadow"}
"""For the mirrored bindings whose targets are not a decision of ours that Karmada acts on."""


def show_bindings(bindings: Iterable[Binding], ready_clusters: Container[str] | None) -> None:
    """`ready_clusters` is None where the fleet is not known."""
    rows = (_binding_row(binding, ready_clusters) for binding in bindings)
    show_table(("NAMESPACE", "NAME", "REPLICAS", "STATUS", "CLUSTERS", "MESSAGE"), rows)


def _binding_row(binding: Binding, ready_clusters: Container[str] | None) -> Row:
    spec = binding.spec
    status = own_state(binding) if ready_clusters is None else state_of(binding, ready_clusters)
    failure = "" if status in (PENDING, SUSPENDED) else failure_of(binding)
    remarks = [failure] if failure else []
    if status == CLUSTER_DOWN and ready_clusters is not None:
        remarks.append(f"not ready or gone: {some_of(name for name in spec.held if name not in ready_clusters)}")
    remarks += [_condition_text(condition) for condition in notable_conditions(binding)]
    if binding.leaving:
        remarks.append(f"draining {targets_text(binding.leaving)}")
    if spec.extensions.mirrored in _ROLES:
        remarks.append(_ROLES[spec.extensions.mirrored])
    if spec.required_by:
        remarks.append(_following_text(binding))
    elif spec.only_follows and status == SCHEDULED:
        remarks.append("nothing needs it")
    replicas = spec.replica_count if spec.is_workload else None
    return binding.key.namespace, binding.key.name, replicas, status, targets_text(spec.held), "; ".join(remarks)


def _following_text(dependency: Binding) -> str:
    """Names its parents and, if it also has targets of its own, those that it has only because of them."""
    namespace = dependency.key.namespace
    parents = some_of(key.name if key.namespace == namespace else key for key in sorted(listed_parents(dependency)))
    inherited = dependency.status.extensions.inherited
    if inherited and not dependency.spec.only_follows:
        return f"follows {parents} to {','.join(inherited)}"
    return f"follows {parents}"


def show_clusters(clusters: Iterable[Cluster]) -> None:
    header = ("NAME", "STATUS", "SOURCE", "VERSION", "PROVIDER", "REGION", "NODES", "CPU", "MEMORY", "MESSAGE")
    show_table(header, map(_cluster_row, clusters))


def _cluster_row(cluster: Cluster) -> Row:
    status = _cluster_status(cluster)
    nodes = cluster.status.node_summary
    return (
        cluster.name,
        f"{status},{cluster.maintenance}" if cluster.maintenance else status,
        cluster.source,
        cluster.status.kubernetes_version,
        cluster.provider,
        cluster.region,
        f"{nodes.ready_num}/{nodes.total_num}" if nodes else None,
        _requested_of_allocatable(cluster, CPU),
        _requested_of_allocatable(cluster, "memory"),
        "; ".join(_cluster_remarks(cluster)),
    )


def _cluster_status(cluster: Cluster) -> str:
    if cluster.unreadable:
        return UNREADABLE
    if cluster.ready:
        return "Ready"
    ready = cluster.condition(READY)
    if ready is None:
        return "Unknown"
    return ready.reason or "NotReady"


def _cluster_remarks(cluster: Cluster) -> list[str]:
    """What is wrong with a cluster, and its taints."""
    unreadable = cluster.condition(UNREADABLE)
    if unreadable:
        return [unreadable.message]
    ready = cluster.condition(READY)
    failing = [condition for condition in cluster.status.conditions if condition.status != "True"]
    if not cluster.ready:  # The other conditions then fail for the same cause.
        failing = [condition for condition in failing if condition is ready]
    remarks = [_condition_text(condition) for condition in failing]
    if ready is None and cluster.joined:
        remarks.append("not collected yet")
    return remarks + [f"taint {taint}" for taint in cluster.spec.taints]


def _condition_text(condition: Condition) -> str:
    return f"{condition.type}: {condition.message or condition.reason or condition.status}"


def _requested_of_allocatable(cluster: Cluster, resource: str) -> str | None:
    summary = cluster.status.resource_summary
    if summary is None or resource not in summary.allocatable:
        return None
    requested = amount(resource, summary.allocated.get(resource, "0"))
    allocatable = amount(resource, summary.allocatable[resource])
    return f"{rounded_amount(resource, requested)}/{rounded_amount(resource, allocatable)}"


def show_quotas(quotas: Iterable[FederatedResourceQuota]) -> None:
    show_table(("NAMESPACE", "NAME", "OVERALL", "ASSIGNMENTS", "MESSAGE"), map(_quota_row, quotas))


def _quota_row(quota: FederatedResourceQuota) -> Row:
    remarks = [_condition_text(condition) for condition in quota.status.conditions]
    if quota.mirrored:
        remarks.append("mirrored")
    return *quota.key, overall_use(quota), assigned_use(quota), "; ".join(remarks)


_TABLES: dict[str, Callable[[Sequence[Any]], None]] = {
    CLUSTER.noun: show_clusters,
    FEDERATED_QUOTA.noun: show_quotas,
}
