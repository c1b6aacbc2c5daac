"""Reads of each pod the little that the sums need. Pods that are alike share all of it but their node and claims."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

import msgspec

from placement.collector.nodes import CONDITIONS, holds
from placement.collector.operators import OPERATOR_LABELS, distant_owners
from placement.collector.owners import OWNER_REFERENCES, owner_of
from placement.kube.lists import Kind
from placement.kube.shapes import each, metadata, only, shape
from placement.model.base import Document
from placement.model.inventory import Workload
from placement.model.pods import pod_host_ports, pod_requests
from placement.model.ports import HostPort
from placement.model.quantity import PODS

Request = tuple[tuple[str, int], ...]
"""Resources with their amounts, and 1 under `pods`."""

_CLAIM_NAME = re.compile(r"[a-z0-9.-]{1,253}")


class Traits(NamedTuple):
    """What a pod has in common with the other replicas of its owner."""

    owner: Workload
    """Its own controller. A pod that has none stands for itself."""
    request: Request
    host_ports: tuple[HostPort, ...]
    terminating: bool
    pending: bool
    ready: bool
    from_deployment: bool
    """Its `pod-template-hash` is the end of its owner's name, which is how a Deployment names its ReplicaSets."""
    distant_owners: tuple[Workload, ...]
    """Those that its operator's labels and names point to."""


class Pod(msgspec.Struct, frozen=True, gc=False):
    """An unfinished pod. One is kept for each, and a Struct takes 48 bytes where a NamedTuple would take 80."""

    node: str
    """The one that it is bound or nominated to, or empty."""
    traits: Traits
    claims: tuple[str, ...] = ()
    """The PersistentVolumeClaims that it mounts. That of an ephemeral volume goes with the pod, and is not one."""


def read_pod(document: Document) -> Pod | None:
    """None for one that has finished."""
    about, spec = document["metadata"], document["spec"]
    status = document.get("status") or {}
    phase = status.get("phase") or "Pending"
    if phase in ("Succeeded", "Failed"):
        return None
    owner = owner_of(about) or Workload(about["namespace"], about["name"], "", "Pod")
    labels = about.get("labels") or {}
    traits = _shared_traits(
        owner,
        _request(spec, status),
        pod_host_ports(spec),
        bool(about.get("deletionTimestamp")),
        phase == "Pending",
        holds(status, "Ready"),
        owner.name.rpartition("-")[2] == labels.get("pod-template-hash"),
        distant_owners(owner, labels),
    )
    node = sys.intern(spec.get("nodeName") or status.get("nominatedNodeName") or "")
    return Pod(node, traits, _claims(spec))


_shared_traits = lru_cache(maxsize=4096)(Traits)


def _claims(spec: Document) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    for volume in spec.get("volumes") or ():
        source = volume.get("persistentVolumeClaim")
        # An API server takes any text here, though no claim can have such a name.
        if source and _CLAIM_NAME.fullmatch(source.get("claimName") or ""):
            names += (source["claimName"],)
    return names


def _request(spec: Document, status: Document) -> Request:
    try:
        request = pod_requests(spec, status)
    except ValueError:
        request = {}  # It asks for something like 1e999, and no kubelet will run it.
    request[PODS] = 1
    return tuple(request.items())


_LABELS = only("pod-template-hash", *OPERATOR_LABELS)
_PORTS = each("containerPort", "hostPort", "hostIP", "protocol")
_CONTAINERS = each("name", "resources", "restartPolicy", ports=_PORTS)
_VOLUMES = each(persistentVolumeClaim=only("claimName"))
_CONTAINER_STATUSES = each("name", "resources", "allocatedResources")

POD_KIND = Kind(
    "/api/v1/pods",
    read_pod,
    shape(
        metadata=metadata("deletionTimestamp", labels=_LABELS, ownerReferences=OWNER_REFERENCES),
        spec=only(
            "nodeName",
            "hostNetwork",
            "resources",
            "overhead",
            containers=_CONTAINERS,
            initContainers=_CONTAINERS,
            volumes=_VOLUMES,
        ),
        status=only(
            "phase",
            "nominatedNodeName",
            conditions=CONDITIONS,
            containerStatuses=_CONTAINER_STATUSES,
            initContainerStatuses=_CONTAINER_STATUSES,
        ),
    ),
    # To a watch, a pod that finishes is then a pod that is deleted.
    field_selector="status.phase!=Succeeded,status.phase!=Failed",
)
