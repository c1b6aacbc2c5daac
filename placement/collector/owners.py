"""Reads the objects that own pods, for who owns them in turn and whether a Job has ended."""

from functools import lru_cache
from typing import NamedTuple

from placement.collector.nodes import CONDITIONS, holds
from placement.kube.lists import Kind
from placement.kube.shapes import each, metadata, only, shape
from placement.model.base import Document
from placement.model.inventory import Workload

GroupKind = tuple[str, str]

JOB: GroupKind = ("batch", "Job")
REPLICA_SET: GroupKind = ("apps", "ReplicaSet")
OWNER_REFERENCES = each("apiVersion", "kind", "name", "controller")

_MAX_REFERENCE_LENGTH = 600


class Owner(NamedTuple):
    """What is kept of an object that may own pods."""

    parent: Workload | None
    finished: bool = False


def owner_of(object_metadata: Document) -> Workload | None:
    """The object's controller or, where no reference is marked as that, its first owner."""
    references = object_metadata.get("ownerReferences")
    if not references:
        return None
    owner = next((reference for reference in references if reference.get("controller")), references[0])
    return _referenced(object_metadata["namespace"], owner["name"], owner["apiVersion"], owner["kind"])


@lru_cache(maxsize=4096)  # The pods of one owner come together in a list, and then share one object.
def _referenced(namespace: str, name: str, api_version: str, kind: str) -> Workload | None:
    group = api_version.rpartition("/")[0]
    # An API server takes any text in a reference, and PostgreSQL could not index all of it.
    text = name + group + kind
    if len(text) > _MAX_REFERENCE_LENGTH or not text.isprintable():
        return None
    return Workload(_shared(namespace), name, _shared(group), _shared(kind))


@lru_cache(maxsize=4096)
def _shared(word: str) -> str:
    return word


def _read_replica_set(document: Document) -> Owner:
    """One with no parent is kept too: while a ReplicaSet is unknown, its name is taken to point to a Deployment."""
    return Owner(owner_of(document["metadata"]))


def _read_owner(document: Document) -> Owner | None:
    """None for the many that have nothing to tell."""
    status = document.get("status") or {}
    owner = Owner(owner_of(document["metadata"]), finished=holds(status, "Complete") or holds(status, "Failed"))
    if owner.parent or owner.finished:
        return owner
    return None


_METADATA = metadata(ownerReferences=OWNER_REFERENCES)
_NO_STATUS = shape(metadata=_METADATA)

OWNER_KINDS: dict[GroupKind, Kind[Owner]] = {
    REPLICA_SET: Kind("/apis/apps/v1/replicasets", _read_replica_set, _NO_STATUS, metadata_only=True),
    JOB: Kind("/apis/batch/v1/jobs", _read_owner, shape(metadata=_METADATA, status=only(conditions=CONDITIONS))),
    ("apps", "Deployment"): Kind("/apis/apps/v1/deployments", _read_owner, _NO_STATUS, metadata_only=True),
    ("apps", "StatefulSet"): Kind("/apis/apps/v1/statefulsets", _read_owner, _NO_STATUS, metadata_only=True),
    ("apps", "DaemonSet"): Kind("/apis/apps/v1/daemonsets", _read_owner, _NO_STATUS, metadata_only=True),
    ("batch", "CronJob"): Kind("/apis/batch/v1/cronjobs", _read_owner, _NO_STATUS, metadata_only=True),
}
