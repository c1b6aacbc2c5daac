"""Reads stored objects of any kind: one by its key, or a page of them by namespace, name and label."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, exists, literal, select, tuple_

from placement.model import kinds
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.selectors import LabelSelector, Requirement
from placement.store import documents, unreadable
from placement.store.db.transaction import Transaction, chunks
from placement.store.kinds import KindTable, table_of

_DECODED_A_STEP = 1000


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
    """Keys and JSON documents in order of key, from the first after `after`. No namespace means all of them.

    Every document decodes: for a row that does not, it is that of the stand-in.
    """
    stored, namespaced = table_of(kind), kinds.named(kind).namespaced
    if not can_be_stored(namespace, name, after) or (namespace and not namespaced):
        return []

    of = stored.table.c
    query = _rows_in_order(stored, after)
    if namespaced and namespace is not None:
        query = query.where(of.namespace == namespace)
    if name is not None:
        query = query.where(of.name == name)
    if selector is not None:
        query = query.where(*(_meets(tx, stored, requirement) for requirement in selector.requirements))

    rows = tx.execute(query.limit(limit)).all()
    found = {Key(namespace, name): document for namespace, name, _, document, *_ in rows}
    found.update({key: stand_in.encode() for key, stand_in in _stand_ins(tx, stored, rows).items()})
    return [(key, documents.as_text(document)) for key, document in found.items()]


def namespaces(tx: Transaction) -> set[str]:
    stored = [table_of(kind.name) for kind in kinds.KINDS.values() if kind.namespaced]
    queries = [select(each.table.c.namespace).where(each.own_rows).distinct() for each in stored]
    return {namespace for query in queries for namespace in tx.execute(query).scalars()}


def unreadable_among(tx: Transaction, kind: str, keys: Collection[Key]) -> dict[Key, Object]:
    """The stand-ins for those of the objects that cannot be decoded."""
    if not keys:
        return {}
    stored = table_of(kind)
    query = _rows_in_order(stored, None).where(tx.among(stored.table.c.name, {key.name for key in keys}))
    if "namespace" in stored.table.c:
        query = query.where(tx.among_keys(stored.table, keys))
    return _stand_ins(tx, stored, tx.execute(query).all())


def known_unreadable(tx: Transaction, kind: str) -> dict[Key, Object]:
    """As `unreadable_among`, for the objects that this process has found unreadable. It looks at no other."""
    reported = unreadable.reported(tx, kind)
    still = unreadable_among(tx, kind, reported)
    unreadable.forget(tx, kind, reported - still.keys())
    return still


def can_be_stored(*names: Key | str | None) -> bool:
    """No stored name has an unprintable character, and the drivers refuse a query that holds some of those."""
    return all(str(name).isprintable() for name in names)


def _rows_in_order(stored: KindTable, after: Key | None) -> Select[*tuple[Any, ...]]:
    """Selects the kind's rows after a key: the namespace, the name, the checksum, and the columns that it covers."""
    of = stored.table.c
    if "namespace" in of:
        query = select(of.namespace, of.name).order_by(of.namespace, of.name)
        if after is not None:
            query = query.where(tuple_(of.namespace, of.name) > tuple(after))
    else:
        query = select(literal("").label("namespace"), of.name).order_by(of.name)
        if after is not None:
            query = query.where(of.name > after.name)
    texts = [documents.raw(of[column]).label(column) for column in ("document", *stored.also_checksummed)]
    return query.where(stored.own_rows).add_columns(of.checksum, *texts)


def _stand_ins(tx: Transaction, stored: KindTable, rows: Sequence[Row[*tuple[Any, ...]]]) -> dict[Key, Object]:
    """For those of the rows that cannot be decoded. Only a row that is not as it was written needs trying."""
    doubtful = [
        Key(namespace, name) for namespace, name, checksum, *texts in rows if documents.checksum(*texts) != checksum
    ]
    found = {}
    for chunk in chunks(doubtful, _DECODED_A_STEP):
        found.update({key: each for key, each in stored.load(tx, chunk).items() if each.unreadable})
    return found


def _meets(tx: Transaction, stored: KindTable, requirement: Requirement) -> ColumnElement[bool]:
    """One requirement of a label selector, as a test of the object's label rows."""
    has_label = exists().where(stored.own_labels, stored.labels.c.key == requirement.key)
    if requirement.operator in ("Gt", "Lt"):  # The databases disagree on what is a number, so they are not asked.
        in_use = select(stored.labels.c.value).where(stored.labels.c.key == requirement.key).distinct()
        meeting = [value for value in tx.execute(in_use).scalars() if requirement.matches({requirement.key: value})]
        return has_label.where(tx.among(stored.labels.c.value, meeting))
    if requirement.values:
        has_label = has_label.where(tx.among(stored.labels.c.value, requirement.values))
    return has_label if requirement.operator in ("In", "Exists") else ~has_label
