"""Checks on the resources that a user's object names. They apply to input: a stored object always reads back."""

from collections.abc import Iterator, Mapping
from typing import assert_never

from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.demand import Demand, components_of
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.inventory import Inventory, Quota
from placement.model.quota_keys import counted, requested_resource

MAX_RESOURCES = 256
"""The different resources that one object may name. Each that a cluster offers is a column over the whole fleet."""

_Object = Cluster | Binding | FederatedResourceQuota
_Path = tuple[str | int, ...]
_Lists = Iterator[tuple[_Path, Mapping[str, object]]]

_INVENTORY = ("status", "extensions", "inventory")
_SCOPES = (
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
)


def too_many_resources(given: _Object) -> list[tuple[_Path, str]]:
    """The list at which the object passes the limit, if it does, with the words for it."""
    names: set[str] = set()
    for path, resources in _resource_lists(given):
        names.update(resources)
        if len(names) > MAX_RESOURCES:
            return [(path, f"one object may name at most {MAX_RESOURCES} different resources")]
    return []


def resource_warnings(given: _Object) -> list[tuple[_Path, str]]:
    """What the object says of resources that will have no effect."""
    if isinstance(given, Binding):
        return list(_unused_containers(given))
    if isinstance(given, Cluster):
        quotas = enumerate((given.status.extensions.inventory or Inventory()).quotas)
        of_quotas = [each for index, quota in quotas for each in _uncounted(quota, (*_INVENTORY, "quotas", index))]
        return [*of_quotas, *_unpriced(given)]
    if isinstance(given, FederatedResourceQuota):
        message = "has no effect: a federated quota counts only pods and what they request"
        lists = _of_federated_quota(given)
        return [((*path, key), message) for path, hard in lists for key in hard if not requested_resource(key)]
    assert_never(given)


def _resource_lists(given: _Object) -> _Lists:
    if isinstance(given, Binding):
        return _of_binding(given)
    if isinstance(given, Cluster):
        return _of_cluster(given)
    if isinstance(given, FederatedResourceQuota):
        return _of_federated_quota(given)
    assert_never(given)


def _unused_containers(binding: Binding) -> Iterator[tuple[_Path, str]]:
    if not binding.spec.extensions.pods:
        return
    components = components_of(binding) or Demand.of(binding).components
    for index, details in enumerate(binding.spec.extensions.pods):
        component = next(each for each in components if each.details is details)
        lists_any = details.containers or details.init_containers or details.resources
        if lists_any and not component.containers_are_known:
            message = "they do not add up to resourceRequest, so they are not used and the pod's limits are not known"
            yield ("spec", "extensions", "pods", index, "containers"), message


def _uncounted(quota: Quota, path: _Path) -> Iterator[tuple[_Path, str]]:
    for key in quota.hard:
        if not counted(key):
            yield (*path, "hard", key), "has no effect: only the resources and the numbers of pods and claims count"
    for index, scope in enumerate(quota.scopes):
        if scope.key not in _SCOPES:
            yield (*path, "scopes", index, "key"), f"no pod or claim has this scope; use one of {', '.join(_SCOPES)}"


def _unpriced(cluster: Cluster) -> Iterator[tuple[_Path, str]]:
    for key in cluster.spec.extensions.prices:
        if requested_resource(key) != key:
            message = "has no effect: name a resource as pods request it, such as cpu, memory or nvidia.com/gpu"
            yield ("spec", "extensions", "prices", key), message


def _of_federated_quota(quota: FederatedResourceQuota) -> _Lists:
    yield ("spec", "overall"), quota.spec.overall
    for index, assignment in enumerate(quota.spec.static_assignments):
        yield ("spec", "staticAssignments", index, "hard"), assignment.hard


def _of_binding(binding: Binding) -> _Lists:
    spec = binding.spec
    if spec.replica_requirements:
        yield ("spec", "replicaRequirements", "resourceRequest"), spec.replica_requirements.resource_request
    for index, component in enumerate(spec.components):
        if component.replica_requirements:
            path = ("spec", "components", index, "replicaRequirements", "resourceRequest")
            yield path, component.replica_requirements.resource_request
    for index, pod in enumerate(spec.extensions.pods):
        pod_path = ("spec", "extensions", "pods", index)
        yield pod_path, pod.overhead
        for resources in (*pod.containers, *pod.init_containers, pod.resources):
            if resources:
                yield pod_path, resources.requests | resources.limits


def _of_cluster(cluster: Cluster) -> _Lists:
    yield ("spec", "extensions", "prices"), cluster.spec.extensions.prices
    for index, pool in enumerate(cluster.spec.extensions.node_pools):
        yield ("spec", "extensions", "nodePools", index, "allocatable"), pool.allocatable
    summary = cluster.status.resource_summary
    if summary:
        for name in ("allocatable", "allocated", "allocating"):
            yield ("status", "resourceSummary", name), getattr(summary, name)
    if cluster.status.extensions.inventory:
        yield from _of_inventory(cluster.status.extensions.inventory)


def _of_inventory(inventory: Inventory) -> _Lists:
    for index, node in enumerate(inventory.nodes):
        yield (*_INVENTORY, "nodes", index, "allocatable"), node.allocatable
        yield (*_INVENTORY, "nodes", index, "requested"), node.requested
    for index, quota in enumerate(inventory.quotas):
        yield (*_INVENTORY, "quotas", index, "hard"), quota.hard
        yield (*_INVENTORY, "quotas", index, "used"), quota.used
    for index, limit_range in enumerate(inventory.limit_ranges or ()):
        for item in limit_range.limits:
            for bounds in (item.min, item.max, item.default, item.default_request, item.max_limit_request_ratio):
                yield (*_INVENTORY, "limitRanges", index), bounds
    for index, runtime_class in enumerate(inventory.runtime_classes or ()):
        yield (*_INVENTORY, "runtimeClasses", index, "overhead"), runtime_class.overhead
