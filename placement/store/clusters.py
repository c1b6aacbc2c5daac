"""Clusters: the document, and the rows that repeat its labels, conditions, APIs, capacity and prices.

A read never fails on a row that cannot be decoded: it gives a stand-in, as `store/stand_ins` explains.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Table, select

from placement.model import kinds
from placement.model.cluster import Cluster
from placement.model.meta import Key
from placement.model.objects import require_readable
from placement.model.prices import unit_prices
from placement.model.quantity import amounts
from placement.store import cluster_changes, documents, log, tables
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.stand_ins.clusters import cluster_stand_in

Children = dict[tuple[str, ...], tuple[Any, ...]]
"""A child table's rows for one cluster: the rest of the primary key, to the other columns, both in table order."""


def get(tx: Transaction, name: str) -> Cluster | None:
    return next(iter(load(tx, [name])), None)


def by_key(tx: Transaction, keys: Iterable[Key]) -> dict[Key, Cluster]:
    return {cluster.key: cluster for cluster in load(tx, [key.name for key in keys])}


def load(tx: Transaction, names: Iterable[str] | None = None) -> list[Cluster]:
    """In order of name. A name that no cluster has is left out."""
    of = tables.clusters.c
    query = select(of.name, documents.raw(of.document)).order_by(of.name)
    if names is not None:
        query = query.where(tx.among(of.name, names))
    return [_decoded(tx, name, document) for name, document in tx.execute(query).all()]


def names(tx: Transaction) -> set[str]:
    return set(tx.execute(select(tables.clusters.c.name)).scalars())


def put(tx: Transaction, old: Cluster | None, new: Cluster, actor: str | None = None) -> Cluster:
    """Store it under the next revision. `old` must be what is stored. With no actor the stored one stays."""
    require_readable(new)
    new = log.with_next_revision(tx, new)
    document = new.encode().decode()
    row = _row(new, tx.revision, document)
    if old is None:
        tx.insert_many(tables.clusters, [{**row, "actor": actor or ""}])
    elif actor is None:
        tx.update_many(tables.clusters, [row])
    else:
        tx.update_many(tables.clusters, [{**row, "actor": actor}])
    _put_children(tx, old, new)
    cluster_changes.record(tx, old, new, actor)
    log.add(tx, [log.entry(tx, old, new, document)])
    return new


def delete(tx: Transaction, cluster: Cluster, actor: str) -> None:
    """Its targets stay until the scheduler has moved them."""
    tx.delete_many(tables.clusters, [(cluster.name,)])
    tx.upsert_many(tables.deleted_clusters, [{"name": cluster.name, "actor": actor, "deleted_at": tx.now}])
    cluster_changes.record(tx, cluster, None, actor)
    log.add_deletions(tx, [cluster])


def actors(tx: Transaction, names: Iterable[str]) -> dict[str, str]:
    """Who last edited each of these clusters or, for one that is gone, who deleted it."""
    wanted, found = list(names), {}
    for table in (tables.deleted_clusters, tables.clusters):  # A name may be in both, and then the cluster exists.
        for name, actor in tx.execute(select(table.c.name, table.c.actor).where(tx.among(table.c.name, wanted))):
            found[name] = actor
    return found


def forget_deletions(tx: Transaction, before: datetime) -> None:
    tx.execute(tables.deleted_clusters.delete().where(tables.deleted_clusters.c.deleted_at < before))


def _decoded(tx: Transaction, name: str, document: documents.Stored) -> Cluster:
    try:
        cluster = documents.decode(kinds.CLUSTER, Key("", name), document)
    except documents.UndecodableError as error:
        return cluster_stand_in(tx, name, str(error))
    assert isinstance(cluster, Cluster)
    return cluster


def _row(cluster: Cluster, revision: int, document: str) -> Row:
    return {
        "name": cluster.name,
        "revision": revision,
        "generation": cluster.metadata.generation,
        "joined": cluster.joined,
        "mirrored": cluster.mirrored,
        "ready": cluster.ready,
        "maintenance": cluster.maintenance,
        "provider": cluster.provider,
        "region": cluster.region,
        "api_endpoint": cluster.spec.api_endpoint,
        "kubernetes_version": cluster.status.kubernetes_version,
        "document": document,
        "checksum": documents.checksum(document),
    }


def _put_children(tx: Transaction, old: Cluster | None, new: Cluster) -> None:
    """Write the child rows that differ between the two."""
    for table, children_of in _CHILDREN.items():
        before: Children = {}
        if old and old.unreadable:  # A stand-in does not tell exactly which rows there are.
            tx.execute(table.delete().where(table.c.cluster == new.name))
        elif old:
            before = children_of(old)
        after = children_of(new)
        columns = [str(column.name) for column in table.columns]
        changed = [(new.name, *key, *values) for key, values in after.items() if before.get(key) != values]
        tx.delete_many(table, [(new.name, *key) for key in before.keys() - after.keys()])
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
    summary = cluster.status.resource_summary
    if summary is None:
        return {}
    figures = [amounts(summary.allocatable), amounts(summary.allocated), amounts(summary.allocating)]
    resources = {resource for listed in figures for resource in listed}
    return {(resource,): tuple(listed.get(resource, 0) for listed in figures) for resource in sorted(resources)}


def _prices(cluster: Cluster) -> Children:
    return {(resource,): (price,) for resource, price in unit_prices(cluster.spec.extensions.prices).items()}


_CHILDREN: dict[Table, Callable[[Cluster], Children]] = {
    tables.cluster_labels: _labels,
    tables.conditions: _conditions,
    tables.api_enablements: _apis,
    tables.capacities: _capacities,
    tables.prices: _prices,
}
