"""Reads stored objects of any kind: one by its key, or a page of them by namespace, name and label."""

from typing import Any

from sqlalchemy import ColumnElement, Select, exists, literal, select, tuple_

from placement.model import kinds
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.selectors import LabelSelector, Requirement
from placement.store.db.transaction import Transaction
from placement.store.kinds import KindTable, table_of


def get(tx: Transaction, kind: str, key: Key) -> Object | None:
    fits_scope = kinds.named(kind).namespaced == bool(key.namespace)
    if not (fits_scope and can_be_stored(key)):
        return None
    return table_of(kind).load(tx, [key]).get(key)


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
    stored, namespaced = table_of(kind), kinds.named(kind).namespaced
    if not can_be_stored(namespace, name, after) or (namespace and not namespaced):
        return []

    query = _in_key_order(stored, after)
    if namespaced and namespace is not None:
        query = query.where(stored.table.c.namespace == namespace)
    if name is not None:
        query = query.where(stored.table.c.name == name)
    if selector is not None:
        query = query.where(*(_meets(tx, stored, requirement) for requirement in selector.requirements))
    return [(Key(row[0], row[1]), row[2]) for row in tx.execute(query.limit(limit)).all()]


def can_be_stored(*names: Key | str | None) -> bool:
    """No stored name has an unprintable character, and the drivers refuse a query that holds some of those."""
    return all(str(name).isprintable() for name in names)


def _in_key_order(stored: KindTable, after: Key | None) -> Select[Any, Any, Any]:
    """Selects the namespace, the name and the document of the rows after a key."""
    of = stored.table.c
    query: Select[Any, Any, Any]
    if "namespace" in of:
        query = select(of.namespace, of.name, of.document).order_by(of.namespace, of.name)
        if after is not None:
            query = query.where(tuple_(of.namespace, of.name) > tuple(after))
    else:
        query = select(literal(""), of.name, of.document).order_by(of.name)
        if after is not None:
            query = query.where(of.name > after.name)
    return query.where(stored.own_rows)


def _meets(tx: Transaction, stored: KindTable, requirement: Requirement) -> ColumnElement[bool]:
    """One requirement of a label selector, as a test of the object's label rows."""
    has_label = exists().where(stored.own_labels, stored.labels.c.key == requirement.key)
    if requirement.values:
        has_label = has_label.where(tx.among(stored.labels.c.value, requirement.values))
    return has_label if requirement.operator in ("In", "Exists") else ~has_label
