"""What a namespace's LimitRanges do to a container, a pod or a claim, as the admission plugin LimitRanger does it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placement.model.inventory import LimitRangeItem
from placement.model.quantity import Amounts, quantity


class Resources(NamedTuple):
    """Requests and limits. A resource that is not set is absent, which is not the same as zero."""

    requests: Amounts
    limits: Amounts


def container_defaults(limit_ranges: Iterable[Iterable[LimitRangeItem]]) -> Resources:
    """Where several LimitRanges give a default, a member takes any one. Here it is the first."""
    requests: dict[str, int] = {}
    limits: dict[str, int] = {}
    for items in limit_ranges:
        for item in items:
            if item.type == "Container":
                # An API server fills these in when the LimitRange is created. A declared one has not been through it.
                default = {**item.max, **item.default}
                requests = {**item.min, **default, **item.default_request, **requests}
                limits = default | limits
    return Resources(requests, limits)


def violations(item: LimitRangeItem, given: Resources) -> Iterator[str]:
    """Each of the item's bounds that a container or a pod breaks."""
    requests, limits = given
    for resource, least in item.min.items():
        if resource not in requests or min(requests[resource], limits.get(resource, least)) < least:
            yield f"a {item.type} must request at least {quantity(resource, least)} {resource}"
    for resource, most in item.max.items():
        if resource not in limits or max(limits[resource], requests.get(resource, 0)) > most:
            yield f"a {item.type} must have a limit of at most {quantity(resource, most)} {resource}"
    for resource, thousandths in item.max_limit_request_ratio.items():
        request, limit = requests.get(resource, 0), limits.get(resource, 0)
        if not request or not limit or limit * 1000 > request * thousandths:
            ratio = f"{thousandths / 1000:g}"
            yield f"a {item.type} must have a {resource} limit of at most {ratio} times its request"


def request_violations(item: LimitRangeItem, requests: Amounts) -> Iterator[str]:
    """Each maximum that the requests alone break, whatever the limits may be."""
    for resource, most in item.max.items():
        if requests.get(resource, 0) > most:
            yield f"a {item.type} may request at most {quantity(resource, most)} {resource}"


def claim_violations(item: LimitRangeItem, size: int) -> Iterator[str]:
    if item.type == "PersistentVolumeClaim":
        if size < item.min.get("storage", 0):
            yield f"a {item.type} must request at least {quantity('storage', item.min['storage'])} storage"
        yield from request_violations(item, {"storage": size})
