"""Reads storage classes with their published capacity, the volumes that are free, and the claims."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import orjson

from placement.collector.nodes import read_amount
from placement.kube.lists import Kind
from placement.kube.shapes import metadata, only, shape
from placement.model.base import Document
from placement.model.inventory import BoundClaim, Storage, StorageCapacity, StorageClass, UnboundClaim, Volume
from placement.model.selectors import LabelSelector, NodeSelector

_GROUP = "/apis/storage.k8s.io/v1"
_DEFAULT = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
_NOWHERE = NodeSelector(node_selector_terms=())


class SeenVolume(NamedTuple):
    """Any PersistentVolume. `free` is None unless it can still be claimed."""

    node_affinity: NodeSelector | None
    free: Volume | None


class SeenClass(NamedTuple):
    """A class on its own. Whether it is the default, and its capacity, depend on other objects."""

    bare: StorageClass
    provisioner: str
    waits_for_a_pod: bool
    marked_default: bool
    created: str


class SeenCapacity(NamedTuple):
    """`capacity` is None for an entry with no topology or no size: to Kubernetes, no node can use it."""

    class_name: str
    capacity: StorageCapacity | None


def storage_of(
    claims: Mapping[str, str],
    volumes: Mapping[str, SeenVolume],
    classes: Mapping[str, SeenClass],
    capacities: Mapping[str, SeenCapacity],
    drivers: Mapping[str, bool],
) -> Storage:
    """Each argument holds what is kept of one of the kinds below, by the objects' keys."""
    bound, unbound = [], []
    for key in sorted(claims, key=lambda key: key.split("/")):
        namespace, _, name = key.partition("/")
        volume = volumes.get(claims[key])
        if claims[key]:
            bound.append(BoundClaim(namespace, name, volume.node_affinity if volume else None))
        else:
            unbound.append(UnboundClaim(namespace, name))
    free = [volume.free for volume in volumes.values() if volume.free]
    return Storage(
        classes=_classes(classes, capacities, drivers),
        volumes=tuple(sorted(free, key=lambda volume: volume.name)),
        bound_claims=tuple(bound),
        unbound_claims=tuple(unbound),
    )


def _classes(
    classes: Mapping[str, SeenClass], capacities: Mapping[str, SeenCapacity], drivers: Mapping[str, bool]
) -> tuple[StorageClass, ...]:
    published: dict[str, list[StorageCapacity | None]] = defaultdict(list)
    for key in sorted(capacities):
        published[capacities[key].class_name].append(capacities[key].capacity)
    in_order = [classes[name] for name in sorted(classes)]
    marked = [seen for seen in in_order if seen.marked_default]
    default = max(marked, key=lambda seen: seen.created, default=None)  # Of several, Kubernetes takes the newest.
    return tuple(
        replace(
            seen.bare,
            default=seen is default,
            capacities=_limits(seen, published.get(seen.bare.name, ()), drivers.get(seen.provisioner)),
        )
        for seen in in_order
    )


def _limits(
    seen: SeenClass, published: Sequence[StorageCapacity | None], driver_publishes: bool | None
) -> tuple[StorageCapacity, ...] | None:
    """None for no limit. Where the driver is not known, what is published still counts."""
    if published and driver_publishes is not False:
        return tuple(capacity for capacity in published if capacity)
    # Drivers publish only for classes that wait for a pod. There, silence means that no room is left.
    if driver_publishes and seen.waits_for_a_pod:
        return ()
    return None


def _read_claim(document: Document) -> str:
    """The name of its volume. Empty unless it is bound."""
    if _phase(document) != "Bound":
        return ""
    return str(document["spec"].get("volumeName") or "")


def _read_volume(document: Document) -> SeenVolume:
    spec = document["spec"]
    affinity = _node_selector((spec.get("nodeAffinity") or {}).get("required"))
    if _phase(document) != "Available" or document["metadata"].get("deletionTimestamp"):
        return SeenVolume(affinity, None)
    claim = spec.get("claimRef")
    free = Volume(
        name=document["metadata"]["name"],
        size=read_amount("storage", spec["capacity"]["storage"]),
        storage_class_name=_annotations(document).get(_LEGACY_CLASS) or spec.get("storageClassName") or "",
        access_modes=tuple(spec.get("accessModes") or ()),
        volume_mode=spec.get("volumeMode") or "Filesystem",
        node_affinity=affinity,
        reserved_for=f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else "",
    )
    return SeenVolume(affinity, free)


def _read_class(document: Document) -> SeenClass:
    bare = StorageClass(
        name=document["metadata"]["name"],
        provisions=document["provisioner"] != "kubernetes.io/no-provisioner",
        allowed_topologies=_allowed_topologies(document),
    )
    return SeenClass(
        bare,
        provisioner=document["provisioner"],
        waits_for_a_pod=document.get("volumeBindingMode") == "WaitForFirstConsumer",
        marked_default=any(_annotations(document).get(key) == "true" for key in _DEFAULT),
        created=document["metadata"].get("creationTimestamp") or "",
    )


def _read_capacity(document: Document) -> SeenCapacity:
    class_name, topology = document["storageClassName"], document.get("nodeTopology")
    largest = document.get("maximumVolumeSize")
    size = document.get("capacity") or largest
    if topology is None or not size:
        return SeenCapacity(class_name, None)
    limit = read_amount("storage", largest) if largest else None
    capacity = StorageCapacity(read_amount("storage", size), limit, LabelSelector.model_validate(topology))
    return SeenCapacity(class_name, capacity)


def _read_driver(document: Document) -> bool:
    """Whether it publishes its capacity."""
    return bool(document["spec"].get("storageCapacity"))


_PHASE = only("phase")

CLAIM_KIND = Kind(
    "/api/v1/persistentvolumeclaims", _read_claim, shape(metadata=metadata(), spec=only("volumeName"), status=_PHASE)
)
VOLUME_KIND = Kind(
    "/api/v1/persistentvolumes",
    _read_volume,
    shape("spec", metadata=metadata("annotations", "deletionTimestamp"), status=_PHASE),
)
CLASS_KIND = Kind(f"{_GROUP}/storageclasses", _read_class)
CAPACITY_KIND = Kind(f"{_GROUP}/csistoragecapacities", _read_capacity)
DRIVER_KIND = Kind(f"{_GROUP}/csidrivers", _read_driver)


def _allowed_topologies(document: Document) -> NodeSelector | None:
    terms = [
        {"matchExpressions": [{**test, "operator": "In"} for test in term.get("matchLabelExpressions") or ()]}
        for term in document.get("allowedTopologies") or ()
    ]
    return _node_selector({"nodeSelectorTerms": terms}) if terms else None


def _node_selector(document: Document | None) -> NodeSelector | None:
    return _shared_selector(orjson.dumps(document)) if document else None


@lru_cache(maxsize=8192)
def _shared_selector(text: bytes) -> NodeSelector:
    try:
        return NodeSelector.model_validate_json(text)
    except ValueError:
        return _NOWHERE  # Such as Gt with a word, which an API server stores and kube-scheduler matches to no node.


def _phase(document: Document) -> str | None:
    return (document.get("status") or {}).get("phase")


def _annotations(document: Document) -> Mapping[str, str]:
    return document["metadata"].get("annotations") or {}
