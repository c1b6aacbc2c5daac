"""Mirrors Karmada's Clusters. Karmada says what a cluster is and whether it is ready; a collector may add its nodes."""

import logging
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from placement.collection.conditions import OWN_CONDITIONS, awaiting_first_listing
from placement.karmada import annotations
from placement.karmada.control_plane import CLUSTERS_PATH, Copy
from placement.model import kinds
from placement.model.base import Document
from placement.model.cluster import Cluster, ClusterSpecExtensions, ClusterStatus, ClusterStatusExtensions
from placement.model.errors import InputError
from placement.model.mirroring import KARMADA
from placement.service.admission import admit_cluster
from placement.service.writing import reads_the_same
from placement.settings import Settings
from placement.store import clusters, members
from placement.store.db.database import Transaction
from placement.store.members import Member
from placement.store.salvage import valid_part

logger = logging.getLogger(__name__)

_SPEC = ("id", "syncMode", "apiEndpoint", "provider", "region", "zone", "zones")
"""Nothing that names or holds a credential is mirrored, and so no annotation either."""
_STATUS = ("kubernetesVersion", "apiEnablements", "conditions", "nodeSummary")
_SUMMARY = ("allocatable", "allocated", "allocating")


class Mirrored(NamedTuple):
    """What became of one cluster."""

    is_a_member: bool
    """Karmada has it, and can deliver to it."""
    is_ready: bool = False
    has_new_figures: bool = False


def mirror_cluster(tx: Transaction, settings: Settings, name: str, copy: Copy | None) -> Mirrored:
    """Karmada ends a cluster's workloads as soon as its deletion begins, so from then on it counts as deleted."""
    old, document = clusters.get(tx, name), copy.document() if copy else None
    is_a_member = document is not None and not document["metadata"].get("deletionTimestamp")
    is_another_now = old is not None and copy is not None and not old.unreadable and old.metadata.uid != copy.uid
    if old and old.mirrored and (is_another_now or not is_a_member):
        old = _let_go(tx, old)
    if document is None or not is_a_member:
        return Mirrored(is_a_member=False)

    reported = _translated(document, old)
    new = _admitted(tx, old, reported, _put_proxy(tx, settings, old, name))
    if old is None or not reads_the_same(old, new):
        is_edited = old is None or old.metadata.generation != new.metadata.generation
        clusters.put(tx, old, new, KARMADA if is_edited else None)
    if new.joined and members.get(tx, name) is None:
        members.put(tx, _through_the_proxy(settings, name))
    has_new_figures = old is None or old.status.resource_summary != new.status.resource_summary
    return Mirrored(is_a_member=True, is_ready=new.ready, has_new_figures=has_new_figures)


def _let_go(tx: Transaction, cluster: Cluster) -> Cluster | None:
    """One that was joined directly stays as an ordinary joined cluster: bindings of our own may be on it."""
    member = members.get(tx, cluster.name)
    if member is None or member.proxy_path or cluster.unreadable:
        clusters.delete(tx, cluster, KARMADA)
        return None
    status = cluster.status.replace(extensions=cluster.status.extensions.replace(mirrored=None))
    return clusters.put(tx, cluster, cluster.replace(status=status), KARMADA)


def _translated(document: Document, old: Cluster | None) -> Cluster:
    """Whatever a newer Karmada adds is left out. Its name alone must do, or its targets would count as deleted."""
    metadata, spec, status = document["metadata"], document.get("spec") or {}, document.get("status") or {}
    taints = [taint for taint in spec.get("taints") or () if taint.get("effect") != "PreferNoSchedule"]
    summary = status.get("resourceSummary")
    kept = {
        "apiVersion": kinds.CLUSTER.api_version,
        "kind": kinds.CLUSTER.name,
        "metadata": _fields(metadata, ("name", "uid", "creationTimestamp", "labels")),
        "spec": _fields(spec, _SPEC) | {"taints": taints},
        "status": _fields(status, _STATUS) | ({"resourceSummary": _fields(summary, _SUMMARY)} if summary else {}),
    }
    named = {**_fields(kept, ("apiVersion", "kind")), "metadata": _fields(metadata, ("name", "uid"))}
    cluster = valid_part(Cluster, kept) or Cluster.model_validate(named)
    return cluster.replace(spec=cluster.spec.updated(extensions=_extensions(metadata, old)))


def _fields(document: Document, names: tuple[str, ...]) -> Document:
    return {name: document[name] for name in names if document.get(name) is not None}


def _extensions(metadata: Document, old: Cluster | None) -> ClusterSpecExtensions:
    text = (metadata.get("annotations") or {}).get(annotations.EXTENSIONS, "")
    try:
        return annotations.read_extensions(ClusterSpecExtensions, text, refused=("maintenance",))
    except InputError as error:
        _warn_once(metadata["name"], str(error))
        return old.spec.extensions if old else ClusterSpecExtensions()


@lru_cache(maxsize=4096)  # A cluster is mirrored again at each change of its status.
def _warn_once(cluster: str, cause: str) -> None:
    fields = {"cluster": cluster, "annotation": annotations.EXTENSIONS, "cause": cause}
    logger.warning("A cluster's annotation is not valid, so its last valid one counts", extra=fields)


def _put_proxy(tx: Transaction, settings: Settings, old: Cluster | None, name: str) -> bool:
    """Update or end the reading of it through the proxy. Says whether a collector is to read it, in any way."""
    member = members.get(tx, name) if old else None
    if member and not member.proxy_path:
        return True
    is_proxied = any(fnmatchcase(name, pattern) for pattern in settings.karmada_proxied_clusters)
    wanted = _through_the_proxy(settings, name)
    if member and not is_proxied:
        members.delete(tx, name)
    elif member and (member.kubeconfig, member.context) != (wanted.kubeconfig, wanted.context):
        members.put(tx, wanted._replace(uid=member.uid, measured_at=member.measured_at, probe_ok=member.probe_ok))
    return is_proxied


def _through_the_proxy(settings: Settings, name: str) -> Member:
    path = f"{CLUSTERS_PATH}/{name}/proxy"
    return Member(name, str(settings.karmada_kubeconfig), settings.karmada_context, proxy_path=path)


def _admitted(tx: Transaction, old: Cluster | None, reported: Cluster, is_collected: bool) -> Cluster:
    """A cordon or a drain stays in force, and so does what a collector has found."""
    as_declared = old and old.replace(status=old.status.replace(extensions=ClusterStatusExtensions()))
    admitted = admit_cluster(as_declared, reported, tx.now).cluster
    status = admitted.status if reported.status.model_fields_set else ClusterStatus()
    if is_collected and old and old.joined:
        status = _with_what_was_collected(status, old.status)
    elif is_collected:
        status = awaiting_first_listing(status)
    born = reported.metadata.creation_timestamp or admitted.metadata.creation_timestamp
    return admitted.replace(
        metadata=admitted.metadata.replace(uid=reported.metadata.uid, creation_timestamp=born),
        status=status.replace(extensions=status.extensions.replace(mirrored=True)),
    )


def _with_what_was_collected(status: ClusterStatus, collected: ClusterStatus) -> ClusterStatus:
    own_conditions = (each for each in collected.conditions if each.type in OWN_CONDITIONS)
    return status.replace(
        conditions=(*(each for each in status.conditions if each.type not in OWN_CONDITIONS), *own_conditions),
        node_summary=collected.node_summary,
        resource_summary=collected.resource_summary,
        extensions=collected.extensions,
    )
