"""Clusters: the document, and the rows that repeat its labels, conditions, APIs and capacity."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Table, select

from placement.model.cluster import Cluster
from placement.model.meta import Key
from placement.model.objects import decode_cluster
from placement.model.quantity import amounts
from placement.store import log, tables
from placement.store.db.transaction import Transaction

Children = dict[tuple[str, ...], tuple[Any, ...]]
"""A child table's rows for one cluster: the rest of the primary key, to the other columns, both in table order."""


def get(tx: Transaction, name: str) -> Cluster | None:
    return next(iter(load(tx, [name])), None)


def by_key(tx: Transaction, keys: Iterable[Key]) -> dict[Key, Cluster]:
    return {cluster.key: cluster for cluster in load(tx, [key.name for key in keys])}


def load(tx: Transaction, names: Iterable[str] | None = None) -> list[Cluster]:
    """In order of name. A name that no cluster has is left out."""
    query = select(tables.clusters.c.document).order_by(tables.clusters.c.name)
    if names is not None:
        query = query.where(tx.among(tables.clusters.c.name, names))
    return [decode_cluster(document) for document in tx.execute(query).scalars().all()]


def put(tx: Transaction, old: Cluster | None, new: Cluster, actor: str | None = None) -> Cluster:
    """Store it under the next revision. `old` must be what is stored. With no actor the stored one stays."""
    new = new.replace(metadata=new.metadata.replace(resource_version=str(tx.next_revision())))
    document = new.encode().decode()
    row = {
        "name": new.name,
        "revision": tx.revision,
        "generation": new.metadata.generation,
        "joined": new.joined,
        "ready": new.ready,
        "maintenance": new.maintenance,
        "provider": new.provider,
        "region": new.region,
        "api_endpoint": new.spec.api_endpoint,
        "kubernetes_version": new.status.kubernetes_version,
        "document": document,
    }
    if old is None:
        tx.insert_many(tables.clusters, [row | {"actor": actor or ""}])
    else:
        tx.update_many(tables.clusters, [row if actor is None else row | {"actor": actor}])
    for table, children in _CHILDREN.items():
        _put_children(tx, table, new.name, children(old) if old else {}, children(new))
    tx.insert_many(tables.revision_log, [log.entry(tx, "MODIFIED" if old else "ADDED", old, new, document)])
    return new


def delete(tx: Transaction, cluster: Cluster, actor: str) -> None:
    """Its targets stay until the scheduler has moved them."""
    tx.delete_many(tables.clusters, [(cluster.name,)])
    tx.upsert_many(tables.deleted_clusters, [{"name": cluster.name, "actor": actor, "deleted_at": tx.now}])
    log.add_deletions(tx, [cluster])


def actors(tx: Transaction, names: Iterable[str]) -> dict[str, str]:
    """Who last edited each of these clusters or, for one that is gone, who deleted it."""
    wanted, found = list(names), {}
    for table in (tables.deleted_clusters, tables.clusters):
        for name, actor in tx.execute(select(table.c.name, table.c.actor).where(tx.among(table.c.name, wanted))):
            found[name] = actor
    return found


def forget_deletions(tx: Transaction, before: datetime) -> None:
    tx.execute(tables.deleted_clusters.delete().where(tables.deleted_clusters.c.deleted_at < before))


def _put_children(tx: Transaction, table: Table, cluster: str, old: Children, new: Children) -> None:
    columns = [str(column.name) for column in table.columns]
    changed = [(cluster, *key, *values) for key, values in new.items() if old.get(key) != values]
    tx.delete_many(table, [(cluster, *key) for key in old.keys() - new.keys()])
    tx.upsert_many(table, [dict(zip(columns, row, strict=True)) for row in changed])


def _labels(cluster: Cluster) -> Children:
    return {(key,): (value,) for key, value in cluster.metadata.labels.items()}


def _conditions(cluster: Cluster) -> Children:
    return {
        (each.type,): (each.status, each.reason, each.message, each.last_transition_time)
        for each in cluster.status.conditions
    }


def _apis(cluster: Cluster) -> Children:
    return {
        (group.group_version, resource.kind): (resource.name,)
        for group in cluster.status.api_enablements
        for resource in reversed(group.resources)  # Where a kind comes twice, the first is its own resource.
    }


def _capacities(cluster: Cluster) -> Children:
    if (summary := cluster.status.resource_summary) is None:
        return {}
    figures = [amounts(summary.allocatable), amounts(summary.allocated), amounts(summary.allocating)]
    return {(resource,): tuple(each.get(resource, 0) for each in figures) for listed in figures for resource in listed}


_CHILDREN: dict[Table, Callable[[Cluster], Children]] = {
    tables.cluster_labels: _labels,
    tables.conditions: _conditions,
    tables.api_enablements: _apis,
    tables.capacities: _capacities,
}
