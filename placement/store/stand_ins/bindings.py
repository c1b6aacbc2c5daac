"""The stand-in for a binding. It keeps its labels, its resource, its size and every one of its targets."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, select

from placement.model import kinds
from placement.model.binding import SCHEDULED, Binding, BindingSpec, BindingStatus, ClusterScopedMeta, NamespacedMeta
from placement.model.binding_parts import (
    PRODUCER,
    Component,
    GracefulEvictionTask,
    ObjectReference,
    ReplicaRequirements,
    SchedulePriority,
    Suspension,
    TargetCluster,
    WorkloadAffinityGroups,
)
from placement.model.extensions import BindingExtensions, BindingStatusExtensions
from placement.model.inventory import Workload
from placement.model.meta import Condition, Key
from placement.model.moves import Move, MovingTarget
from placement.model.quantity import PODS, quantities
from placement.store import documents, tables, unreadable, workloads
from placement.store.db.transaction import Transaction
from placement.store.salvage import part_at, valid_part
from placement.store.stand_ins.metadata import rebuilt_metadata

_COLUMNS = tables.bindings.c[
    "id",
    "revision",
    "generation",
    "api_version",
    "api_group",
    "kind",
    "workload_namespace",
    "workload_name",
    "replicas",
    "priority",
    "affinity_group",
    "anti_affinity_group",
]


def binding_stand_in(tx: Transaction, key: Key) -> Binding:
    """For a binding whose document or footprint cannot be decoded."""
    kind, row = kinds.of_binding(key), _binding_row(tx, key)
    try:
        whole = documents.decode(kind, key, row.document)
    except documents.UndecodableError as error:
        cause, spec = str(error), _spec_from_rows(tx, row)
    else:
        assert isinstance(whole, Binding)
        cause, spec = "its footprint, the record of what one replica takes up, is damaged", whole.spec

    metadata_model = NamespacedMeta if kind.namespaced else ClusterScopedMeta
    parts = {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": rebuilt_metadata(metadata_model, key, row, _labels(tx, row.id)),
        # Suspended, so that even code which knows nothing of stand-ins leaves its targets alone.
        "spec": spec.replace(suspension=Suspension(scheduling=True)),
        "status": _status(tx, row, unreadable.report(tx, kind.name, key, row.revision, cause)),
    }
    stand_in = kind.model.model_validate(parts)
    assert isinstance(stand_in, Binding)
    return stand_in


def _labels(tx: Transaction, binding_id: int) -> dict[str, str]:
    of = tables.binding_labels.c
    rows = tx.execute(select(of.key, of.value).where(of.binding_id == binding_id).order_by(of.key))
    return {label.key: label.value for label in rows}


def _binding_row(tx: Transaction, key: Key) -> Row[Any]:
    of = tables.bindings.c
    texts = (documents.raw(of.document).label("document"), documents.raw(of.footprint).label("footprint"))
    return tx.execute(select(*_COLUMNS, *texts).where(of.namespace == key.namespace, of.name == key.name)).one()


def _status(tx: Transaction, row: Row[Any], condition: Condition) -> BindingStatus:
    """What the scheduler had noted, for the replacement to carry on from. No earlier condition can be vouched for."""
    status = valid_part(BindingStatus, part_at(row.document, "status")) or BindingStatus()
    if status.extensions.moving is None:
        status = status.updated(extensions=_with_move_from_rows(tx, row, status.extensions))
    return status.replace(conditions=(condition.replace(type=SCHEDULED, status="False"), condition))


def _with_move_from_rows(tx: Transaction, row: Row[Any], noted: BindingStatusExtensions) -> BindingStatusExtensions:
    """Where a target runs other than its share, a move was under way. Any of the targets may be taking over."""
    of = tables.targets.c
    query = select(of.cluster, of.replicas, of.desired).where(of.binding_id == row.id, of.state == "Active")
    active = tx.execute(query.order_by(of.cluster)).all()
    differing = tuple(
        MovingTarget(cluster=name, replicas=now, since=tx.now) for name, now, share in active if share is not None
    )
    if not differing:
        return noted
    move = Move(since=tx.now, progressed_at=tx.now, targets=differing)
    return noted.replace(moving=move, arriving=tuple(target.cluster for target in active))


def _spec_from_rows(tx: Transaction, row: Row[Any]) -> BindingSpec:
    of = tables.targets.c
    amounts = (documents.raw(of.reserved).label("reserved"), documents.raw(of.assumed).label("assumed"))
    query = select(of.cluster, of.replicas, of.state, of.nominated, of.desired, *amounts).where(of.binding_id == row.id)
    targets = tx.execute(query.order_by(of.cluster)).all()

    resource = ObjectReference.model_construct(
        api_version=row.api_version, kind=row.kind, namespace=row.workload_namespace, name=row.workload_name
    )
    spec = BindingSpec(resource=resource).replace(
        replicas=row.replicas,
        clusters=tuple(_target_cluster(row, target) for target in targets if target.state == "Active"),
        graceful_eviction_tasks=_eviction_tasks(row, [target for target in targets if target.state == "Draining"]),
        schedule_priority=SchedulePriority(priority=row.priority) if row.priority else None,
    )
    if row.affinity_group or row.anti_affinity_group:
        groups = WorkloadAffinityGroups().replace(
            affinity_group=row.affinity_group or "", anti_affinity_group=row.anti_affinity_group or ""
        )
        spec = spec.replace(workload_affinity_groups=groups)

    demand = documents.demand_in(row.footprint)
    if demand and demand.claims:
        spec = spec.replace(extensions=BindingExtensions(volume_claims=demand.claims))
    if row.replicas is None:
        return spec
    if demand and demand.is_set and row.replicas:
        components = tuple(
            Component(name=each.name, replicas=each.pods, replica_requirements=each.requirements)
            for each in demand.components
        )
        return spec.replace(replicas=None, components=components, extensions=spec.extensions.replace(indivisible=True))
    return spec.replace(replica_requirements=demand.requirements if demand else _estimated(tx, row, targets))


def _target_cluster(row: Row[Any], target: Row[Any]) -> TargetCluster:
    listed = TargetCluster.model_construct(name=target.cluster)
    share = target.replicas if target.desired is None else target.desired
    return listed if row.replicas is None else listed.replace(replicas=share)


def _eviction_tasks(row: Row[Any], draining: Sequence[Row[Any]]) -> tuple[GracefulEvictionTask, ...]:
    """One for each draining target: as the document has it, or else a plain one."""
    listed = part_at(row.document, "spec", "gracefulEvictionTasks")
    saved = [valid_part(GracefulEvictionTask, each) for each in listed] if isinstance(listed, list) else []
    by_cluster = {task.from_cluster: task for task in saved if task}
    tasks = []
    for target in draining:
        plain = GracefulEvictionTask.model_construct(from_cluster=target.cluster, producer=PRODUCER)
        replicas = None if row.replicas is None else target.replicas
        tasks.append(by_cluster.get(target.cluster, plain).replace(replicas=replicas))
    return tuple(tasks)


def _estimated(tx: Transaction, row: Row[Any], targets: Sequence[Row[Any]]) -> ReplicaRequirements | None:
    """What one replica asks for, where the footprint is lost too: the most that any target accounts for.

    Reservations are worked out again from this at each listing, so too low a figure would let them shrink.
    """
    workload = Workload(row.workload_namespace, row.workload_name, row.api_group, row.kind)
    usage = workloads.usage(tx, [workload]).get(workload, {})
    request: dict[str, int] = {}
    for target in targets:
        replicas = target.replicas + target.nominated
        if not replicas:
            continue
        reserved, assumed = documents.amounts_in(target.reserved) or {}, documents.amounts_in(target.assumed) or {}
        seen = usage[target.cluster].requested if target.cluster in usage else {}
        for resource in {*reserved, *assumed, *seen} - {PODS}:
            total = reserved.get(resource, 0) + max(assumed.get(resource, 0), seen.get(resource, 0))
            request[resource] = max(request.get(resource, 0), -(-total // replicas))
    return valid_part(ReplicaRequirements, {"resourceRequest": quantities(request)})
