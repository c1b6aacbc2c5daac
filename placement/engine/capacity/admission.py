"""A replica as one member would create it: with LimitRange defaults, RuntimeClass overhead and added tolerations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pydantic import SkipValidation

from placement.engine.capacity.limit_ranges import Resources, container_defaults, request_violations, violations
from placement.model.base import Value
from placement.model.binding_parts import NodeClaim
from placement.model.demand import PodSet, sum_over_pods
from placement.model.inventory import LimitRangeItem, RuntimeClass
from placement.model.pod_details import ApartFrom, ContainerResources, PodDetails
from placement.model.pods import pod_total, poolable
from placement.model.ports import HostPort
from placement.model.quantity import (
    CPU,
    MAX_AMOUNT,
    PODS,
    Amounts,
    amounts,
    excess,
    is_extended,
    quantity,
    total,
)
from placement.model.quota_keys import LIMIT_KEYS
from placement.model.taints import Toleration

_CPU_AND_MEMORY = (CPU, "memory")
_BY_LIMIT_RANGE = "cluster(s) had a LimitRange that refuses the pod"
_BY_RUNTIME_CLASS = "cluster(s) had a RuntimeClass that refuses the pod"


class PodRules(Value):
    """Those of a member's rules that bear on one demand."""

    limit_ranges: SkipValidation[tuple[tuple[LimitRangeItem, ...], ...]] = ()
    """The items of each LimitRange of the namespace, in order of name."""
    runtime_classes: SkipValidation[tuple[RuntimeClass, ...] | None] = None
    """Those that the demand names and the member has. None where that is not known."""
    tolerates_extended_resources: bool = False


NO_RULES = PodRules()


class Rejection(NamedTuple):
    """Why an API server would not create a pod. The reason reads well after a count of clusters."""

    reason: str
    detail: str = ""


class PodTraits(NamedTuple):
    """All that a quota's scopes can tell of a pod."""

    priority_class: str
    best_effort: bool
    terminating: bool
    cross_namespace_affinity: bool


@dataclass(frozen=True, slots=True, eq=False)
class AdmittedPod:
    """The pod of one component. These are shared, and compare by identity."""

    component: str
    """Its name, in a set of components."""
    per_replica: int
    request: Amounts
    """The amounts above zero, and one of `pods`."""
    limits: Amounts | None
    """None where the binding does not give them."""
    unspecified: frozenset[str]
    """The quota keys for which some container gives no value. A quota that has one of them refuses the pod."""
    traits: PodTraits
    node_claim: NodeClaim
    host_ports: tuple[HostPort, ...]
    apart_by: tuple[str, ...]
    """The node labels in whose value any two of the workload's pods must differ."""
    apart_from: tuple[ApartFrom, ...]
    rejection: Rejection | None

    def keys_apart(self, other: "AdmittedPod") -> list[str]:
        """The node labels in which it must differ from a pod of another component. Either may ask for that."""
        own = [rule.topology_key for rule in self.apart_from if other.component in rule.components]
        return own + [rule.topology_key for rule in other.apart_from if self.component in rule.components]

    @property
    def is_exclusive(self) -> bool:
        """Whether something other than room keeps two of these off one node."""
        return bool(self.host_ports or self.apart_by)

    @property
    def quota_charge(self) -> Amounts:
        """A limit is never below its request, so where limits are not known the requests stand for them."""
        limits = self.request if self.limits is None else self.limits
        return {**self.request, **{key: limits[name] for name, key in LIMIT_KEYS.items() if limits.get(name)}}


@dataclass(frozen=True, slots=True, eq=False)
class Replica:
    """The pods of one replica. These are shared, and compare by identity."""

    pods: tuple[AdmittedPod, ...]
    request: Amounts
    added: Amounts
    """By how much `request` exceeds what the binding asks for."""
    is_exclusive: bool
    rejection: Rejection | None

    @property
    def is_set(self) -> bool:
        """Whether it has several pods."""
        return self.request[PODS] > 1


@lru_cache(maxsize=32768)
def admitted(components: tuple[PodSet, ...], rules: PodRules) -> Replica:
    pods = tuple(_admitted_pod(component, rules) for component in components)
    request = sum_over_pods((pod.request, pod.per_replica) for pod in pods)
    asked = sum_over_pods((component.requirements.request, component.pods) for component in components)
    rejection = next((pod.rejection for pod in pods if pod.rejection), None)
    return Replica(pods, request, excess(request, asked), any(pod.is_exclusive for pod in pods), rejection)


class _Sized(NamedTuple):
    """A pod after its LimitRanges, and before any overhead."""

    requests: Amounts
    limits: Amounts | None
    unspecified: frozenset[str]
    faults: list[str]


def _admitted_pod(component: PodSet, rules: PodRules) -> AdmittedPod:
    requirements, details = component.requirements, component.details
    sized = _with_defaults(details, rules) if component.containers_are_known else _as_requested(component, rules)
    runtime = next((each for each in rules.runtime_classes or () if each.name == details.runtime_class_name), None)
    overhead = runtime.overhead if runtime else amounts(details.overhead)

    request = {name: min(units, MAX_AMOUNT) for name, units in total([sized.requests, overhead]).items() if units}
    limits = None
    if sized.limits is not None:
        limits = {name: min(units + overhead.get(name, 0), MAX_AMOUNT) for name, units in sized.limits.items() if units}
    best_effort = not any(sized.requests.get(name) or (limits or {}).get(name) for name in _CPU_AND_MEMORY)
    traits = PodTraits(
        requirements.priority_class_name, best_effort, details.has_active_deadline, details.has_cross_namespace_affinity
    )
    rejection = _runtime_rejection(component, runtime, rules)
    if sized.faults:
        rejection = Rejection(_BY_LIMIT_RANGE, sized.faults[0])
    if rejection and component.name:
        rejection = rejection._replace(
            detail=", ".join(filter(None, (f"component {component.name}", rejection.detail)))
        )
    return AdmittedPod(
        component=component.name,
        per_replica=component.pods,
        request=request | {PODS: 1},
        limits=limits,
        unspecified=sized.unspecified,
        traits=traits,
        node_claim=_node_claim(requirements.node_claim, sized.requests, runtime, rules),
        host_ports=details.host_ports,
        apart_by=details.anti_affinity_topology_keys,
        apart_from=details.apart_from,
        rejection=rejection,
    )


def _as_requested(component: PodSet, rules: PodRules) -> _Sized:
    """With only the pod's request to go by, no default is added. It is refused only where that is certain."""
    requests = excess(component.requirements.request, amounts(component.details.overhead))
    pod_bounds = [item for items in rules.limit_ranges for item in items if item.type == "Pod"]
    faults = [fault for item in pod_bounds for fault in request_violations(item, requests)]
    return _Sized(requests, None, frozenset(), faults)


def _with_defaults(details: PodDetails, rules: PodRules) -> _Sized:
    # A limit stands for a missing request before any LimitRange is looked at.
    written = [_resources(each) for each in (*details.containers, *details.init_containers)]
    written = [Resources({**each.limits, **each.requests}, each.limits) for each in written]
    default = container_defaults(rules.limit_ranges)
    containers = [
        Resources({**default.requests, **each.requests}, {**default.limits, **each.limits}) for each in written
    ]
    summed, own = _summed(details, containers), _pod_level(details, _summed(details, written))
    pod = Resources({**summed.requests, **own.requests}, {**summed.limits, **own.limits})

    faults = list(_contradictions(containers, summed, own)) if rules.limit_ranges else []
    bounded = {"Container": containers, "Pod": [pod]}
    for items in rules.limit_ranges:
        faults += [fault for item in items for each in bounded.get(item.type, ()) for fault in violations(item, each)]
    # A quota asks nothing of the containers of a pod that has resources of its own.
    unspecified = frozenset() if own.requests or own.limits else frozenset(_unspecified(containers))
    return _Sized(pod.requests, pod.limits, unspecified, faults)


def _resources(given: ContainerResources) -> Resources:
    return Resources(amounts(given.requests), amounts(given.limits))


def _summed(details: PodDetails, containers: Sequence[Resources]) -> Resources:
    """What a pod's containers, followed by its init containers, add up to."""
    count, sidecars = len(details.containers), [each.sidecar for each in details.init_containers]

    def of_pod(asked: list[Amounts]) -> Amounts:
        return pod_total(asked[:count], zip(asked[count:], sidecars, strict=True))

    return Resources(of_pod([each.requests for each in containers]), of_pod([each.limits for each in containers]))


def _pod_level(details: PodDetails, written: Resources) -> Resources:
    """The pod's own resources. If it has limits, its requests default to those of its containers, or else to them."""
    if details.resources is None:
        return Resources({}, {})
    requests, limits = map(poolable, _resources(details.resources))
    if limits:
        requests = limits | poolable(written.requests) | requests
    return Resources(requests, limits)


def _contradictions(containers: Sequence[Resources], summed: Resources, own: Resources) -> Iterator[str]:
    """The ways in which defaults have made the pod invalid."""
    for requests, limits in containers:
        for name, limit in limits.items():
            must_be_equal = is_extended(name) or name.startswith("hugepages-")
            if requests[name] > limit or (must_be_equal and requests[name] != limit):
                yield f"a request of {quantity(name, requests[name])} {name} meets a limit of {quantity(name, limit)}"
            if limit > own.limits.get(name, limit):
                yield f"a container's {name} limit of {quantity(name, limit)} exceeds the pod's"
    for name, units in own.requests.items():
        if summed.requests.get(name, 0) > units:
            yield f"with their defaults, the containers request more {name} than the pod"


def _unspecified(containers: Sequence[Resources]) -> Iterator[str]:
    for name in _CPU_AND_MEMORY:
        if any(name not in each.requests for each in containers):
            yield name
        if any(name not in each.limits for each in containers):
            yield LIMIT_KEYS[name]


def _runtime_rejection(component: PodSet, runtime: RuntimeClass | None, rules: PodRules) -> Rejection | None:
    name = component.details.runtime_class_name
    if runtime is None:
        is_missing = name and rules.runtime_classes is not None
        return Rejection(f"cluster(s) did not have the RuntimeClass {name}") if is_missing else None
    if component.details.overhead and amounts(component.details.overhead) != runtime.overhead:
        return Rejection(_BY_RUNTIME_CLASS, f"the pod's overhead is not that of {name}")
    for key, value in component.requirements.node_claim.node_selector.items():
        if runtime.node_selector.get(key, value) != value:
            return Rejection(_BY_RUNTIME_CLASS, f"{name} selects {key}={runtime.node_selector[key]}, and not {value}")
    return None


def _node_claim(claim: NodeClaim, requests: Amounts, runtime: RuntimeClass | None, rules: PodRules) -> NodeClaim:
    tolerations = list(claim.tolerations)
    if rules.tolerates_extended_resources:
        devices = sorted(filter(is_extended, requests))
        tolerations += [Toleration(key=name, operator="Exists", effect="NoSchedule") for name in devices]
    selector = claim.node_selector
    if runtime:
        tolerations += runtime.tolerations
        selector = runtime.node_selector | selector
    return claim.updated(node_selector=selector, tolerations=tuple(tolerations))
