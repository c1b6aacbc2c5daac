"""Reads storage classes with their published capacity, the volumes that are free, and the claims that are bound."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

import orjson

from placement.collector.nodes import read_amount
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import ReadError, expecting
from placement.model.base import Document
from placement.model.inventory import BoundClaim, Storage, StorageCapacity, StorageClass, Volume
from placement.model.selectors import LabelSelector, NodeSelector

_GROUP = "/apis/storage.k8s.io/v1"
_DEFAULT = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
_NOWHERE = NodeSelector(node_selector_terms=())


def list_storage(connection: Connection, deadline: Deadline) -> Storage:
    free: list[Volume] = []
    affinities: dict[str, NodeSelector | None] = {}
    bound: dict[tuple[str, str], str] = {}

    def note_volume(item: Document) -> None:
        affinity = _node_selector((item["spec"].get("nodeAffinity") or {}).get("required"))
        affinities[item["metadata"]["name"]] = affinity
        if _phase(item) == "Available" and not item["metadata"].get("deletionTimestamp"):
            free.append(_volume(item, affinity))

    def note_claim(item: Document) -> None:
        if _phase(item) == "Bound":
            bound[item["metadata"]["namespace"], item["metadata"]["name"]] = item["spec"].get("volumeName", "")

    # Claims come first, so that the volume of each one that is bound is in the list that follows.
    connection.visit("/api/v1/persistentvolumeclaims", deadline, note_claim)
    connection.visit("/api/v1/persistentvolumes", deadline, note_volume)
    return Storage(
        classes=_classes(connection, deadline),
        volumes=tuple(sorted(free, key=lambda volume: volume.name)),
        bound_claims=tuple(BoundClaim(*claim, affinities.get(volume)) for claim, volume in sorted(bound.items())),
    )


def _classes(connection: Connection, deadline: Deadline) -> tuple[StorageClass, ...]:
    classes: list[Document] = []
    published: dict[str, list[StorageCapacity]] = defaultdict(list)
    publishes: dict[str, bool] = {}

    def note_capacity(item: Document) -> None:
        published[item["storageClassName"]] += _capacity(item)

    def note_driver(item: Document) -> None:
        publishes[item["metadata"]["name"]] = bool(item["spec"].get("storageCapacity"))

    connection.visit(f"{_GROUP}/storageclasses", deadline, classes.append)
    # Before Kubernetes 1.24 there is no such list. Without the drivers, what is published still counts.
    for path, note, harmless in (
        ("csistoragecapacities", note_capacity, (404,)),
        ("csidrivers", note_driver, (403, 404)),
    ):
        try:
            connection.visit(f"{_GROUP}/{path}", deadline, note)
        except ReadError as error:
            if error.status not in harmless:
                raise

    with expecting(f"{_GROUP}/storageclasses"):
        classes.sort(key=lambda item: item["metadata"]["name"])
        defaults = [item for item in classes if "true" in map(_annotations(item).get, _DEFAULT)]
        newest = max(defaults, key=lambda item: item["metadata"].get("creationTimestamp", ""), default=None)
        return tuple(
            StorageClass(
                name=item["metadata"]["name"],
                default=item is newest,
                provisions=item["provisioner"] != "kubernetes.io/no-provisioner",
                allowed_topologies=_allowed_topologies(item),
                capacities=_limits(item, published, publishes),
            )
            for item in classes
        )


def _limits(
    item: Document, published: Mapping[str, Sequence[StorageCapacity]], publishes: Mapping[str, bool]
) -> tuple[StorageCapacity, ...] | None:
    name, promised = item["metadata"]["name"], publishes.get(item["provisioner"])
    if name in published and promised is not False:
        return tuple(published[name])
    # Drivers publish only for classes that wait for a pod. There, silence means that no room is left.
    return () if promised and item.get("volumeBindingMode") == "WaitForFirstConsumer" else None


def _capacity(item: Document) -> list[StorageCapacity]:
    """None for an entry with no topology or no size: Kubernetes takes either to mean that no node can use it."""
    largest, topology = item.get("maximumVolumeSize"), item.get("nodeTopology")
    size = item.get("capacity") or largest
    if topology is None or not size:
        return []
    limit = read_amount("storage", largest) if largest else None
    return [StorageCapacity(read_amount("storage", size), limit, LabelSelector.model_validate(topology))]


def _volume(item: Document, affinity: NodeSelector | None) -> Volume:
    spec = item["spec"]
    claim = spec.get("claimRef")
    return Volume(
        name=item["metadata"]["name"],
        size=read_amount("storage", spec["capacity"]["storage"]),
        storage_class_name=_annotations(item).get(_LEGACY_CLASS) or spec.get("storageClassName") or "",
        access_modes=tuple(spec.get("accessModes") or ()),
        volume_mode=spec.get("volumeMode") or "Filesystem",
        node_affinity=affinity,
        reserved_for=f"{claim.get('namespace', '')}/{claim.get('name', '')}" if claim else "",
    )


def _allowed_topologies(item: Document) -> NodeSelector | None:
    terms = [
        {"matchExpressions": [{**test, "operator": "In"} for test in term.get("matchLabelExpressions") or ()]}
        for term in item.get("allowedTopologies") or ()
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


def _phase(item: Document) -> str | None:
    return (item.get("status") or {}).get("phase")


def _annotations(item: Document) -> Mapping[str, str]:
    return item["metadata"].get("annotations") or {}
