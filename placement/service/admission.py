"""What of a user's object is stored: the fields that are ours are set or kept, and credentials are left out."""

import re
import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from placement.model.base import Model
from placement.model.binding import Binding, BindingSpec, BindingStatus
from placement.model.cluster import Cluster, ClusterSpec, ClusterStatus
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import ObjectMeta, find_condition
from placement.model.work import Cause

Meta = TypeVar("Meta", bound=ObjectMeta)

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_USER_INFO = re.compile(r"^([A-Za-z][A-Za-z0-9+.-]*://)?.*@", re.DOTALL)


@dataclass(frozen=True, slots=True)
class AdmittedBinding:
    """`cause` says why it has to be decided, and is None where its spec means what it did."""

    binding: Binding
    cause: Cause | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class AdmittedCluster:
    """`edited` says that its labels or the meaning of its spec changed."""

    cluster: Cluster
    edited: bool
    warnings: tuple[str, ...] = ()


def admit_binding(old: Binding | None, new: Binding, now: datetime, *, unsized: bool = False) -> AdmittedBinding:
    """An `unsized` binding comes from a workload that gave no replica count, and keeps the stored one."""
    if old is None:
        created = new.replace(metadata=_metadata(None, new.metadata, now, edited=True), status=first_status(new))
        return AdmittedBinding(created, Cause.CREATED)

    was = old.spec
    spec = new.spec.replace(
        clusters=was.clusters,
        graceful_eviction_tasks=was.graceful_eviction_tasks,
        reschedule_triggered_at=new.spec.reschedule_triggered_at or was.reschedule_triggered_at,
    )
    if unsized and was.is_workload and not spec.components:
        spec = spec.replace(replicas=was.replica_count)
    cause = _cause(was, spec)
    metadata = _metadata(old.metadata, new.metadata, now, edited=cause is not None)
    return AdmittedBinding(new.replace(metadata=metadata, spec=spec, status=old.status), cause, _overruled(old, new))


def admit_cluster(old: Cluster | None, new: Cluster, now: datetime) -> AdmittedCluster:
    new, warnings = _without_credentials(new)
    spec = _with_taint_times(old, new.spec, now)
    if old and spec.extensions.maintenance is None and (maintenance := old.spec.extensions.maintenance):
        spec = spec.replace(extensions=spec.extensions.replace(maintenance=maintenance))

    if old and old.joined:
        spec = spec.replace(id=spec.id or old.spec.id, api_endpoint=spec.api_endpoint or old.spec.api_endpoint)
        status = old.status
        if gives_status(new) and not same_meaning(new.status, status):
            warnings.append("status is ignored: the collector owns that of a joined cluster")
    elif old and not gives_status(new):
        status = old.status
    else:
        status = _declared_status(old, new.status, now)

    edited = old is None or old.metadata.labels != new.metadata.labels or not same_meaning(old.spec, spec)
    metadata = _metadata(old.metadata if old else None, new.metadata, now, edited=edited)
    return AdmittedCluster(new.replace(metadata=metadata, spec=spec, status=status), edited, tuple(warnings))


def gives_status(given: Cluster | Binding) -> bool:
    """An empty `status: {}`, as generated manifests have, gives none."""
    return bool(given.status.model_fields_set)


def same_meaning(one: Model, other: Model) -> bool:
    """Whether they are equal once defaults are filled in."""
    return one is other or one.model_dump(exclude_defaults=True) == other.model_dump(exclude_defaults=True)


def _metadata(old: ObjectMeta | None, new: Meta, now: datetime, *, edited: bool) -> Meta:
    if old is None:
        born = now.replace(microsecond=0)
        return new.replace(uid=str(uuid.uuid4()), creation_timestamp=born, generation=1, resource_version="")
    return new.replace(
        uid=old.uid,
        creation_timestamp=old.creation_timestamp,
        generation=old.generation + edited,
        resource_version=old.resource_version,
    )


def first_status(new: Binding) -> BindingStatus:
    """Of an export's status, what the next decision needs in order to carry on from its targets."""
    given = new.status
    status = BindingStatus().replace(
        last_scheduled_time=given.last_scheduled_time,
        scheduler_observing_affinity_name=given.scheduler_observing_affinity_name,
    )
    extensions = BindingStatusExtensions()
    if new.spec.clusters:
        extensions = extensions.replace(scheduled_placement=new.spec.placement_digest)
    if given.extensions.adopted_generation:
        extensions = extensions.replace(adopted_generation=given.extensions.adopted_generation)
    return status.replace(extensions=extensions) if extensions.model_fields_set else status


def _cause(old: BindingSpec, new: BindingSpec) -> Cause | None:
    if not same_meaning(old, new.replace(reschedule_triggered_at=old.reschedule_triggered_at)):
        return Cause.EDITED
    return None if old.reschedule_triggered_at == new.reschedule_triggered_at else Cause.RESCHEDULED


def _overruled(old: Binding, new: Binding) -> tuple[str, ...]:
    given, fields = new.spec.model_fields_set, []
    if "clusters" in given and new.spec.held != old.spec.held:
        fields.append("spec.clusters")
    if "graceful_eviction_tasks" in given and new.spec.graceful_eviction_tasks != old.spec.graceful_eviction_tasks:
        fields.append("spec.gracefulEvictionTasks")
    if gives_status(new) and not same_meaning(new.status, old.status):
        fields.append("status")
    return tuple(f"{field} is ignored: the scheduler owns it once the binding exists" for field in fields)


def _without_credentials(cluster: Cluster) -> tuple[Cluster, list[str]]:
    spec, warnings = cluster.spec, []
    if spec.proxy_header:
        spec = spec.replace(proxy_header=dict.fromkeys(spec.proxy_header, ""))
        if spec.proxy_header != cluster.spec.proxy_header:
            warnings.append("spec.proxyHeader: its values may be credentials, and are not stored")
    for field, name in (("api_endpoint", "apiEndpoint"), ("proxy_url", "proxyURL")):
        if "@" in (url := getattr(spec, field)):
            spec = spec.replace(**{field: _USER_INFO.sub(r"\1", url)})
            warnings.append(f"spec.{name}: its user name and password are not stored")
    if not warnings:
        return cluster, warnings
    # kubectl repeats the whole manifest in this annotation.
    annotations = {key: value for key, value in cluster.metadata.annotations.items() if key != _LAST_APPLIED}
    if len(annotations) < len(cluster.metadata.annotations):
        cluster = cluster.replace(metadata=cluster.metadata.replace(annotations=annotations))
    return cluster.replace(spec=spec), warnings


def _with_taint_times(old: Cluster | None, spec: ClusterSpec, now: datetime) -> ClusterSpec:
    """`tolerationSeconds` counts from `timeAdded`, so writing the same taint again must not restart it."""
    known = {str(taint): taint.time_added for taint in old.spec.taints} if old else {}
    taints = tuple(
        taint.replace(time_added=taint.time_added or known.get(str(taint)) or now.replace(microsecond=0))
        for taint in spec.taints
    )
    return spec.replace(taints=taints)


def _declared_status(old: Cluster | None, status: ClusterStatus, now: datetime) -> ClusterStatus:
    if status.extensions.joined:
        status = status.replace(extensions=status.extensions.replace(joined=False))
    # Failover counts from when a cluster turned unready, so every condition needs its time.
    conditions = []
    for condition in status.conditions:
        before = find_condition(old.status.conditions, condition.type) if old else None
        kept = before.last_transition_time if before and before.status == condition.status else None
        since = condition.last_transition_time or kept or now.replace(microsecond=0)
        conditions.append(condition.replace(last_transition_time=since))
    return status.replace(conditions=tuple(conditions)) if conditions else status
