"""Lists stored documents by namespace, name and label, a page at a time."""

from typing import Any

from sqlalchemy import ColumnElement, Select, Table, exists, literal, select, tuple_

from placement.model.meta import Key
from placement.model.selectors import LabelSelector, Requirement
from placement.store.db.transaction import Transaction
from placement.store.tables import binding_labels, bindings, cluster_labels, clusters


def page(
    tx: Transaction,
    kind: str,
    *,
    namespace: str | None = None,
    name: str | None = None,
    selector: LabelSelector | None = None,
    after: Key | None = None,
    limit: int | None = None,
) -> list[tuple[Key, str]]:
    """Keys and JSON documents in order of key, from the first after `after`. No namespace means all of them."""
    if not f"{namespace}{name}{after}".isprintable() or (namespace and kind != "ResourceBinding"):
        return []  # Nothing has such a name, and the drivers refuse some of those characters.
    if kind == "Cluster":
        table, labels, owned = clusters, cluster_labels, cluster_labels.c.cluster == clusters.c.name
        query = _clusters(after)
    else:
        table, labels, owned = bindings, binding_labels, binding_labels.c.binding_id == bindings.c.id
        query = _bindings(kind, namespace, after)
    if name is not None:
        query = query.where(table.c.name == name)
    if selector is not None:
        query = query.where(*(_meets(tx, labels, owned, requirement) for requirement in selector.requirements))
    return [(Key(row[0], row[1]), row[2]) for row in tx.execute(query.limit(limit)).all()]


def _clusters(after: Key | None) -> Select[Any, Any, Any]:
    query = select(literal(""), clusters.c.name, clusters.c.document).order_by(clusters.c.name)
    return query if after is None else query.where(clusters.c.name > after.name)


def _bindings(kind: str, namespace: str | None, after: Key | None) -> Select[Any, Any, Any]:
    of = bindings.c
    query = select(of.namespace, of.name, of.document).order_by(of.namespace, of.name)
    if kind == "ClusterResourceBinding":
        query = query.where(of.namespace == "")
    else:
        query = query.where(of.namespace != "")
        if namespace is not None:
            query = query.where(of.namespace == namespace)
    return query if after is None else query.where(tuple_(of.namespace, of.name) > tuple(after))


def _meets(tx: Transaction, labels: Table, owned: ColumnElement[bool], test: Requirement) -> ColumnElement[bool]:
    found = exists().where(owned, labels.c.key == test.key)
    if test.values:
        found = found.where(tx.among(labels.c.value, test.values))
    return found if test.operator in ("In", "Exists") else ~found
