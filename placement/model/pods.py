"""What a pod asks of a node, by kube-scheduler's arithmetic. It reads raw JSON, for pods and for pod templates."""

from collections.abc import Iterable, Mapping
from typing import Any

from placement.model.ports import HostPort, host_port, in_order
from placement.model.quantity import CPU, MAX_AMOUNT, Amounts, amount

_Json = Mapping[str, Any]


def pod_requests(pod_spec: _Json, pod_status: _Json | None = None) -> dict[str, int]:
    """The amounts above zero, without `pods`. Raises ValueError for a malformed quantity.

    A limit stands for a missing request, as it will once an API server has seen the pod. The status matters only
    while the pod is being resized in place.
    """
    granted = _granted(pod_status) if pod_status else {}
    resize_refused = bool(granted) and _resize_is_infeasible(pod_status or {})

    def request(container: _Json) -> dict[str, int]:
        asked = _requests(container.get("resources"))
        actual = granted.get(container.get("name"))
        if actual is None:
            return asked
        return actual if resize_refused else _raise_to(asked, actual)

    init_containers = [
        (request(each), True) if _is_sidecar(each) else (_requests(each.get("resources")), False)
        for each in pod_spec.get("initContainers") or ()
    ]
    total = pod_total(map(request, pod_spec.get("containers") or ()), init_containers)
    pod_level = pod_spec.get("resources")
    if pod_level:
        # A pod's limit stands for its request only where no container has one.
        total = poolable(_amounts(pod_level.get("limits"))) | total | poolable(_amounts(pod_level.get("requests")))
    _add(total, _amounts(pod_spec.get("overhead")))
    return {name: min(units, MAX_AMOUNT) for name, units in total.items() if units}


def pod_total(containers: Iterable[Amounts], init_containers: Iterable[tuple[Amounts, bool]]) -> dict[str, int]:
    """The most that a pod's containers ask for at one time. Each init container comes with whether it is a sidecar."""
    running: dict[str, int] = {}
    for asked in containers:
        _add(running, asked)
    sidecars: dict[str, int] = {}
    peak: dict[str, int] = {}
    for asked, is_sidecar in init_containers:
        if is_sidecar:
            _add(sidecars, asked)
        else:
            # An init container runs beside the sidecars that started before it, and no others.
            _raise_to(peak, _add(dict(asked), sidecars))
    return _raise_to(_add(running, sidecars), peak)


def poolable(asked: Amounts) -> dict[str, int]:
    """Those of the resources that can be set for a pod as a whole."""
    return {name: units for name, units in asked.items() if name in (CPU, "memory") or name.startswith("hugepages-")}


def pod_host_ports(pod_spec: _Json) -> tuple[HostPort, ...]:
    """The ports of its node that a pod holds for as long as it runs, in order. An init container's do not count."""
    sidecars = [each for each in pod_spec.get("initContainers") or () if _is_sidecar(each)]
    held = []
    for container in (*(pod_spec.get("containers") or ()), *sidecars):
        for port in container.get("ports") or ():
            number = port.get("hostPort")
            if not number and pod_spec.get("hostNetwork"):
                number = port.get("containerPort")
            if number:
                held.append(host_port(number, port.get("protocol") or "TCP", port.get("hostIP") or ""))
    return in_order(held) if held else ()


def _is_sidecar(init_container: _Json) -> bool:
    return bool(init_container.get("restartPolicy") == "Always")


def _amounts(quantities: _Json | None) -> dict[str, int]:
    return {name: amount(name, str(text)) for name, text in quantities.items()} if quantities else {}


def _requests(resources: _Json | None) -> dict[str, int]:
    if not resources:
        return {}
    requests, limits = resources.get("requests") or {}, resources.get("limits")
    return _amounts({**limits, **requests} if limits else requests)


def _granted(pod_status: _Json) -> dict[str | None, dict[str, int]]:
    """What the node holds for each container that reports it."""
    granted = {}
    for field in ("containerStatuses", "initContainerStatuses"):
        for status in pod_status.get(field) or ():
            resources = status.get("resources")
            if resources is not None:
                actual = _amounts(resources.get("requests"))
                granted[status.get("name")] = _raise_to(actual, _amounts(status.get("allocatedResources")))
    return granted


def _resize_is_infeasible(pod_status: _Json) -> bool:
    return any(
        condition.get("type") == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in pod_status.get("conditions") or ()
    )


def _add(total: dict[str, int], more: Amounts) -> dict[str, int]:
    for name, units in more.items():
        total[name] = total.get(name, 0) + units
    return total


def _raise_to(total: dict[str, int], floor: Amounts) -> dict[str, int]:
    for name, units in floor.items():
        if units > total.get(name, -1):  # An explicit zero is kept.
            total[name] = units
    return total
