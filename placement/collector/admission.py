"""Reads the objects by which a member changes or refuses a new pod: LimitRanges and RuntimeClasses."""

from placement.collector.nodes import read_amount, read_amounts
from placement.model.base import Document
from placement.model.inventory import LimitRange, LimitRangeItem, RuntimeClass
from placement.model.quantity import CPU
from placement.model.taints import Toleration

_BOUNDED = ("Container", "Pod", "PersistentVolumeClaim")


def read_limit_range(document: Document) -> LimitRange:
    """Bounds on other things are left out, such as those that OpenShift sets on images."""
    metadata, items = document["metadata"], (document.get("spec") or {}).get("limits") or ()
    limits = tuple(_item(each) for each in items if each.get("type") in _BOUNDED)
    return LimitRange(metadata["namespace"], metadata["name"], limits)


def read_runtime_class(document: Document) -> RuntimeClass:
    scheduling = document.get("scheduling") or {}
    # Newer servers also take tolerations that compare numbers. Leaving one out can only rule more nodes out.
    tolerations = [each for each in scheduling.get("tolerations") or () if each.get("operator") not in ("Gt", "Lt")]
    return RuntimeClass(
        name=document["metadata"]["name"],
        overhead=read_amounts((document.get("overhead") or {}).get("podFixed")),
        node_selector=scheduling.get("nodeSelector") or {},
        tolerations=tuple(Toleration.model_validate(each) for each in tolerations),
    )


def _item(item: Document) -> LimitRangeItem:
    ratios = item.get("maxLimitRequestRatio") or {}
    return LimitRangeItem(
        type=item["type"],
        min=read_amounts(item.get("min")),
        max=read_amounts(item.get("max")),
        default=read_amounts(item.get("default")),
        default_request=read_amounts(item.get("defaultRequest")),
        # A ratio is kept in thousandths, as CPU is.
        max_limit_request_ratio={resource: read_amount(CPU, str(text)) for resource, text in ratios.items()},
    )
