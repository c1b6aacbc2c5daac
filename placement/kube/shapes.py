"""The fields that are read of each kind of list item. The parser steps over all others without building them.

Most of a pod is managedFields, environment and mounts. Building those would triple the cost of a listing.
"""

from typing import Any, TypedDict

from msgspec.json import Decoder

from placement.model.base import Document

Shape = Decoder[Document]


def _only(*whole: str, **nested: Any) -> Any:
    """An object's type: `whole` fields are taken as they come, and `nested` ones have types of their own."""
    fields = dict.fromkeys(whole, Any) | {name: kind | None for name, kind in nested.items()}
    return TypedDict("Fields", fields, total=False)  # type: ignore[operator]


def _each(*whole: str) -> Any:
    return list[_only(*whole)]  # type: ignore[misc]


_OWNERS = _each("apiVersion", "kind", "name", "controller")
_CONDITIONS = _each("type", "status", "reason")
_CONTAINERS = _each("name", "resources", "restartPolicy")
_CONTAINER_STATUSES = _each("name", "resources", "allocatedResources")

POD: Shape = Decoder(
    _only(
        metadata=_only(
            "namespace", "name", "deletionTimestamp", labels=_only("pod-template-hash"), ownerReferences=_OWNERS
        ),
        spec=_only("nodeName", "resources", "overhead", containers=_CONTAINERS, initContainers=_CONTAINERS),
        status=_only(
            "phase",
            "nominatedNodeName",
            conditions=_CONDITIONS,
            containerStatuses=_CONTAINER_STATUSES,
            initContainerStatuses=_CONTAINER_STATUSES,
        ),
    )
)
NODE: Shape = Decoder(
    _only("spec", metadata=_only("name", "labels"), status=_only("allocatable", conditions=_CONDITIONS))
)
OWNER: Shape = Decoder(
    _only(metadata=_only("namespace", "name", ownerReferences=_OWNERS), status=_only(conditions=_CONDITIONS))
)
WHOLE: Shape = Decoder()
