"""The stand-in for a cluster. It keeps its labels, its place, its maintenance, and where it comes from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, Table, select

from placement.model import kinds
from placement.model.base import Document
from placement.model.cluster import Cluster, ClusterMeta, ClusterSpec, ClusterStatus
from placement.model.meta import UNREADABLE, Key, without_condition
from placement.model.quantity import quantity
from placement.store import documents, tables, unreadable
from placement.store.db.transaction import Transaction
from placement.store.salvage import part_at, valid_part
from placement.store.stand_ins.metadata import rebuilt_metadata


def cluster_stand_in(tx: Transaction, name: str, cause: str) -> Cluster:
    of, key = tables.clusters.c, Key("", name)
    columns = of["name", "revision", "generation", "joined", "maintenance", "provider", "region", "api_endpoint"]
    query = select(*columns, of.kubernetes_version, of.mirrored, documents.raw(of.document).label("document"))
    row = tx.execute(query.where(of.name == name)).one()

    labels = {label.key: label.value for label in _child_rows(tx, tables.cluster_labels, name)}
    status = _status(tx, row)
    condition = unreadable.report(tx, kinds.CLUSTER.name, key, row.revision, cause)
    return Cluster.model_validate(
        {
            "apiVersion": kinds.CLUSTER.api_version,
            "kind": kinds.CLUSTER.name,
            "metadata": rebuilt_metadata(ClusterMeta, key, row, labels),
            "spec": _spec(tx, row),
            "status": status.replace(conditions=(*without_condition(status.conditions, UNREADABLE), condition)),
        }
    )


def _spec(tx: Transaction, row: Row[Any]) -> ClusterSpec:
    spec = valid_part(ClusterSpec, part_at(row.document, "spec"))
    if spec is None:
        member_uid = tx.execute(select(tables.members.c.uid).where(tables.members.c.cluster == row.name)).scalar()
        place = {} if row.joined else _place(row)
        spec = valid_part(ClusterSpec, {"id": member_uid, **place}) or ClusterSpec()
    maintenance = row.maintenance if row.maintenance in ("Cordoned", "Draining") else None
    return spec.updated(api_endpoint=row.api_endpoint, extensions=spec.extensions.updated(maintenance=maintenance))


def _status(tx: Transaction, row: Row[Any]) -> ClusterStatus:
    from_rows = valid_part(ClusterStatus, _status_from_rows(tx, row)) or ClusterStatus()
    status = valid_part(ClusterStatus, part_at(row.document, "status")) or from_rows
    # Saving the document may have dropped a damaged `Ready`, and a declared cluster with none counts as ready.
    extensions = status.extensions.updated(joined=row.joined, mirrored=row.mirrored or None)
    return status.updated(conditions=from_rows.conditions, extensions=extensions)


def _status_from_rows(tx: Transaction, row: Row[Any]) -> Document:
    conditions = [
        {
            "type": each.type,
            "status": each.status,
            "reason": each.reason,
            "message": each.message,
            "lastTransitionTime": each.since,
        }
        for each in _child_rows(tx, tables.conditions, row.name)
    ]
    served = defaultdict(list)
    for api in _child_rows(tx, tables.api_enablements, row.name):
        served[api.group_version].append({"name": api.resource, "kind": api.kind})
    status = {
        "kubernetesVersion": row.kubernetes_version,
        "conditions": conditions,
        "apiEnablements": [{"groupVersion": version, "resources": listed} for version, listed in served.items()],
    }
    if row.joined:
        # No row has its zones. With no summary it counts as not listed yet, so nothing leaves it for their lack.
        return status | {"extensions": _place(row)}
    return status | {"resourceSummary": _resource_summary(_child_rows(tx, tables.capacities, row.name))}


def _resource_summary(capacities: Sequence[Row[Any]]) -> Document | None:
    if not capacities:
        return None
    return {
        figure: {each.resource: quantity(each.resource, getattr(each, figure)) for each in capacities}
        for figure in ("allocatable", "allocated", "allocating")
    }


def _place(row: Row[Any]) -> Document:
    return {"provider": row.provider, "region": row.region}


def _child_rows(tx: Transaction, table: Table, cluster: str) -> Sequence[Row[Any]]:
    return tx.execute(select(table).where(table.c.cluster == cluster).order_by(*table.primary_key)).all()
