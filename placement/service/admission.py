"""What of a user's object is stored: the fields that are ours are set or kept, and credentials are left out.

These functions read and write nothing, so that previews admit an object exactly as `apply` does.
"""

import re
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from placement.model.base import Model
from placement.model.binding import Binding, BindingSpec, BindingStatus
from placement.model.cluster import Cluster, ClusterSpec, ClusterStatus
from placement.model.errors import InputError, Problem
from placement.model.extensions import BindingStatusExtensions
from placement.model.federated_quota import FederatedQuotaStatus, FederatedResourceQuota
from placement.model.meta import UNREADABLE, ObjectMeta, find_condition, without_condition
from placement.model.objects import Object, format_path, require_readable
from placement.model.quota_accounts import with_resize_noted
from placement.model.resource_checks import resource_warnings
from placement.model.work import Cause
from placement.propagation.names import identity_of
from placement.service.already_running import as_it_runs
from placement.service.uncounting import uncounting_warnings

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
    new = _mirrored_as(old, new)
    if old is None:
        created = new.replace(metadata=_first_metadata(new.metadata, now), status=first_status(new))
        return AdmittedBinding(created, Cause.CREATED, without_effect(new))

    require_readable(new)
    _require_same_resource(old, new)
    replaces_stand_in = old.unreadable
    if replaces_stand_in:
        old = _recovered_binding(old, now)
    wanted, kept_back = as_it_runs(old.spec, new.spec)
    spec = _with_what_is_ours(old.spec, wanted, unsized=unsized)
    cause = Cause.EDITED if replaces_stand_in else cause_of_edit(old.spec, spec)
    metadata = _next_metadata(old.metadata, new.metadata, now, edited=cause is not None)
    admitted = new.replace(metadata=metadata, spec=spec, status=_next_status(old, spec, metadata.generation))
    if cause and not replaces_stand_in:
        admitted = with_resize_noted(old, admitted)
    warnings = without_effect(new) + _overruled(old, new) + kept_back + uncounting_warnings(old, new)
    return AdmittedBinding(admitted, cause, warnings)


def admit_cluster(old: Cluster | None, new: Cluster, now: datetime) -> AdmittedCluster:
    new, warnings = _without_credentials(new)
    warnings += without_effect(new)
    spec = _with_taint_times(old, new.spec, now)
    if old is None:
        metadata, status = _first_metadata(new.metadata, now), _declared_status(None, new.status, now)
        return AdmittedCluster(new.replace(metadata=metadata, spec=spec, status=status), True, tuple(warnings))

    require_readable(new)
    spec = _with_what_commands_set(old, spec)
    status, status_warnings = _next_cluster_status(old, new, now)
    edited = old.unreadable or old.metadata.labels != new.metadata.labels or not same_meaning(old.spec, spec)
    metadata = _next_metadata(old.metadata, new.metadata, now, edited=edited)
    admitted = new.replace(metadata=metadata, spec=spec, status=status)
    return AdmittedCluster(admitted, edited, (*warnings, *status_warnings))


def admit_quota(
    old: FederatedResourceQuota | None, new: FederatedResourceQuota, now: datetime
) -> tuple[FederatedResourceQuota, tuple[str, ...]]:
    """The quota and the warnings. Its status is ours, so that of an export is left out."""
    require_readable(new)
    if old is None:
        metadata, status = _first_metadata(new.metadata, now), FederatedQuotaStatus()
    else:
        edited = old.unreadable or not same_meaning(old.spec, new.spec)
        metadata = _next_metadata(old.metadata, new.metadata, now, edited=edited)
        status = FederatedQuotaStatus() if old.unreadable else old.status
    return new.replace(metadata=metadata, status=status), without_effect(new)


def gives_status(given: Object) -> bool:
    """An empty `status: {}`, as generated manifests have, gives none."""
    return bool(given.status.model_fields_set)


def same_meaning(one: Model, other: Model) -> bool:
    """Whether they are equal once defaults are filled in."""
    if one is other or one == other:  # The usual case, when files are applied again, at a ninth of the cost.
        return True
    return one.model_dump(exclude_defaults=True) == other.model_dump(exclude_defaults=True)


def first_status(new: Binding) -> BindingStatus:
    """Of an export's status, what the next decision needs in order to carry on from its targets."""
    given = new.status
    status = BindingStatus().replace(
        last_scheduled_time=given.last_scheduled_time,
        scheduler_observing_affinity_name=given.scheduler_observing_affinity_name,
    )
    extensions = BindingStatusExtensions()
    if new.spec.clusters:
        extensions = extensions.replace(
            scheduled_placement=new.spec.placement_digest,
            inherited=tuple(name for name in given.extensions.inherited if name in new.spec.held),
            declared_by=given.extensions.declared_by,
            completions=given.extensions.completions,
            relaxed_spread=given.extensions.relaxed_spread,
        )
    if new.spec.clusters and given.extensions.moving:  # Without it, replicas that a move still needs would end at once.
        extensions = extensions.replace(moving=given.extensions.moving, arriving=given.extensions.arriving)
    if given.extensions.adopted_generation:
        extensions = extensions.replace(adopted_generation=given.extensions.adopted_generation)
    return status.replace(extensions=extensions) if extensions.model_fields_set else status


def _mirrored_as(old: Binding | None, new: Binding) -> Binding:
    """An export of a mirrored binding is an ordinary one, and an edit of it in a preview leaves it mirrored."""
    role = old.spec.extensions.mirrored if old and not old.unreadable else None
    if new.spec.extensions.mirrored == role:
        return new
    return new.replace(spec=new.spec.replace(extensions=new.spec.extensions.replace(mirrored=role)))


def _require_same_resource(old: Binding, new: Binding) -> None:
    """Refuse to hand a binding, and with it its targets, to a resource that merely looks like its own."""
    if old.spec.resource == new.spec.resource or not identity_of(old).is_mistakable_for(identity_of(new)):
        return
    held, given = old.spec.resource, new.spec.resource
    message = (
        f"{old.key} is the binding of {held.kind} {held.name} ({held.api_version}), which would lose it; "
        f"give that of {given.kind} {given.name} ({given.api_version}) another name, "
        f"such as {identity_of(new).qualified_name}, or delete this one first"
    )
    raise InputError([Problem(message, "spec.resource")])


def _first_metadata(new: Meta, now: datetime) -> Meta:
    born = now.replace(microsecond=0)
    return new.replace(uid=str(uuid.uuid4()), creation_timestamp=born, generation=1, resource_version="")


def _next_metadata(old: ObjectMeta, new: Meta, now: datetime, *, edited: bool) -> Meta:
    return new.replace(
        uid=old.uid or str(uuid.uuid4()),  # A stand-in may have lost these two.
        creation_timestamp=old.creation_timestamp or now.replace(microsecond=0),
        generation=old.generation + 1 if edited else old.generation,
        resource_version=old.resource_version,
    )


def _recovered_binding(stand_in: Binding, now: datetime) -> Binding:
    """What a replacement takes over from a stand-in. A grace period whose start was lost starts again."""
    tasks = tuple(
        task.replace(creation_timestamp=task.creation_timestamp or now.replace(microsecond=0))
        for task in stand_in.spec.graceful_eviction_tasks
    )
    return stand_in.replace(
        spec=stand_in.spec.replace(graceful_eviction_tasks=tasks), status=stand_in.status.replace(conditions=())
    )


def _with_what_is_ours(old: BindingSpec, new: BindingSpec, *, unsized: bool) -> BindingSpec:
    """The user's spec, with the scheduler's result and with what a manifest leaves to commands."""
    spec = new.replace(
        clusters=old.clusters,
        graceful_eviction_tasks=old.graceful_eviction_tasks,
        reschedule_triggered_at=new.reschedule_triggered_at or old.reschedule_triggered_at,
    )
    # With neither a placement nor the mark, leaving `requiredBy` out is how a user lets a resource go anywhere.
    keeps_its_parents = new.placement is not None or new.extensions.attached
    if keeps_its_parents and "required_by" not in new.model_fields_set:
        spec = spec.replace(required_by=old.required_by)
    if unsized and old.is_workload and not spec.components:
        return spec.replace(replicas=old.replica_count)
    if spec.is_workload and not old.is_workload:
        return _running_whole(spec)
    return spec


def _next_status(old: Binding, spec: BindingSpec, generation: int) -> BindingStatus:
    """An adopted binding stays adopted through an edit that only says more of what its pods need.

    Unchanged files make such an edit when a newer version reads more of them, and that must move nothing.
    """
    adopted_generation = old.status.extensions.adopted_generation
    if not 0 < adopted_generation == old.metadata.generation < generation:
        return old.status
    described = old.spec.extensions
    extensions = spec.extensions.replace(
        dependencies=described.dependencies,
        pods=described.pods,
        volume_claims=described.volume_claims,
        holds_data=described.holds_data,
        completions=described.completions,
    )
    if not same_meaning(old.spec, spec.replace(propagate_deps=old.spec.propagate_deps, extensions=extensions)):
        return old.status
    return old.status.replace(extensions=old.status.extensions.replace(adopted_generation=generation))


def _running_whole(spec: BindingSpec) -> BindingSpec:
    """For a resource that turns out to be a workload. Each target was given its whole manifest, and runs all of it."""
    tasks = tuple(task.replace(replicas=spec.replica_count) for task in spec.graceful_eviction_tasks)
    return spec.with_targets(dict.fromkeys(spec.held, spec.replica_count), tasks)


def cause_of_edit(old: BindingSpec, new: BindingSpec) -> Cause | None:
    """Why the change of spec calls for a decision, if it does."""
    if not same_meaning(old, new.replace(reschedule_triggered_at=old.reschedule_triggered_at)):
        return Cause.EDITED
    if old.reschedule_triggered_at != new.reschedule_triggered_at:
        return Cause.RESCHEDULED
    return None


def without_effect(given: Object) -> tuple[str, ...]:
    """A warning for each thing that the object says of resources and that will have no effect."""
    return tuple(f"{format_path(path)}: {message}" for path, message in resource_warnings(given))


def lost_to_manifest(old: Cluster | None, new: Cluster) -> tuple[str, ...]:
    """A warning, if one is due. What `join` set is in no manifest, so it is easily lost to one."""
    if old is None or not old.joined:
        return ()
    lost = [f"label {key}" for key in sorted(old.metadata.labels.keys() - new.metadata.labels.keys())]
    for field in ("provider", "region", "zones"):
        if getattr(old.spec, field) and not getattr(new.spec, field):
            lost.append(f"spec.{field}")
    if not lost:
        return ()
    return (f"removed what the manifest leaves out: {', '.join(lost)}",)


def of_unregistered_targets(created: Binding, unregistered: set[str]) -> tuple[str, ...]:
    """A warning, if a new binding comes with targets on any of these clusters."""
    if not unregistered or unregistered.isdisjoint(created.spec.held):
        return ()
    names = ", ".join(sorted(unregistered.intersection(created.spec.held)))
    return (f"spec.clusters: {names} is not registered, so it counts as a deleted cluster",)


def of_unregistered_assignments(quota: FederatedResourceQuota, fleet: Collection[str]) -> tuple[str, ...]:
    """A misspelt name leaves the real cluster with no cap. With no cluster at all, the fleet is not known yet."""
    unknown = [each.cluster_name for each in quota.spec.static_assignments if each.cluster_name not in fleet]
    return (f"spec.staticAssignments: {', '.join(unknown)} is not registered",) if unknown and fleet else ()


def _overruled(old: Binding, new: Binding) -> tuple[str, ...]:
    """A warning for each field of the scheduler's that the user gave another value."""
    given, fields = new.spec.model_fields_set, []
    if "clusters" in given and new.spec.held != old.spec.held:
        fields.append("spec.clusters")
    if "graceful_eviction_tasks" in given and new.spec.graceful_eviction_tasks != old.spec.graceful_eviction_tasks:
        fields.append("spec.gracefulEvictionTasks")
    if gives_status(new) and not same_meaning(new.status, old.status):
        fields.append("status")
    return tuple(f"{field} is ignored: the scheduler owns it once the binding exists" for field in fields)


def _without_credentials(cluster: Cluster) -> tuple[Cluster, list[str]]:
    """The cluster less anything that may be a credential, and a warning for each thing left out."""
    spec, warnings = cluster.spec, []
    if spec.proxy_header:
        spec = spec.replace(proxy_header=dict.fromkeys(spec.proxy_header, ""))
        if spec.proxy_header != cluster.spec.proxy_header:
            warnings.append("spec.proxyHeader: its values may be credentials, and are not stored")
    for field, name in (("api_endpoint", "apiEndpoint"), ("proxy_url", "proxyURL")):
        url = getattr(spec, field)
        if "@" in url:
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


def _with_what_commands_set(old: Cluster, spec: ClusterSpec) -> ClusterSpec:
    """What `cordon`, `drain` and `join` set stays, unless the manifest says otherwise."""
    maintenance = old.spec.extensions.maintenance
    if maintenance and spec.extensions.maintenance is None:
        spec = spec.replace(extensions=spec.extensions.replace(maintenance=maintenance))
    if old.joined:
        spec = spec.replace(id=spec.id or old.spec.id, api_endpoint=spec.api_endpoint or old.spec.api_endpoint)
    return spec


def _next_cluster_status(old: Cluster, new: Cluster, now: datetime) -> tuple[ClusterStatus, list[str]]:
    """The status to store for a cluster that exists, and any warning about it."""
    if gives_status(new) and not old.joined:
        return _declared_status(old, new.status, now), []

    kept, warnings = old.status, []
    if old.unreadable:
        kept = kept.replace(conditions=without_condition(kept.conditions, UNREADABLE))
        if not old.joined:
            warnings.append("status: what could be saved of it is kept, and may lack nodes and quotas; give it again")
    if gives_status(new) and not same_meaning(new.status, kept):
        warnings.append("status is ignored: the collector owns that of a joined cluster")
    return kept, warnings


def _declared_status(old: Cluster | None, status: ClusterStatus, now: datetime) -> ClusterStatus:
    """The status that a user gave, which cannot make a cluster a joined or a mirrored one."""
    mirrored = old.status.extensions.mirrored if old else None
    status = status.updated(extensions=status.extensions.updated(mirrored=mirrored, exported=None))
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
