"""The revision log: one row for each change of an object, in commit order."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import orjson
from sqlalchemy import func, literal, select

from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.tables import revision_log, revisions

EventType = Literal["ADDED", "MODIFIED", "DELETED"]


class Event(NamedTuple):
    """`old_labels` is None unless this change altered the labels."""

    revision: int
    event: EventType
    kind: str
    key: Key
    document: str
    old_labels: Mapping[str, str] | None


def entry(tx: Transaction, event: EventType, old: Object | None, new: Object, document: str) -> Row:
    """The log row of the revision that was taken last."""
    metadata = new.metadata
    old_labels = metadata.labels if old is None else old.metadata.labels
    return {
        "revision": tx.revision,
        "at": tx.now,
        "event": event,
        "kind": new.kind,
        "namespace": metadata.namespace,
        "name": metadata.name,
        "document": document,
        "old_labels": None if old_labels == metadata.labels else orjson.dumps(old_labels).decode(),
    }


def add_deletions(tx: Transaction, objects: Sequence[Object]) -> None:
    rows = []
    for gone in objects:
        last = gone.replace(metadata=gone.metadata.replace(resource_version=str(tx.next_revision())))
        rows.append(entry(tx, "DELETED", None, last, last.encode().decode()))
    tx.insert_many(revision_log, rows)


def since(
    tx: Transaction,
    revision: int,
    *,
    limit: int,
    kind: str | None = None,
    namespace: str | None = None,
    documents: bool = True,
) -> list[Event]:
    """The events after a revision. With fewer than `limit` of them, there is no other up to `tx.revision`."""
    if revision < (oldest := pruned(tx)):
        raise ExpiredError(f"too old resource version: {revision} ({oldest})")
    if revision >= tx.revision:
        return []
    row = revision_log.c
    document = row.document if documents else literal("")
    query = select(row.revision, row.event, row.kind, row.namespace, row.name, document, row.old_labels)
    if kind is not None:
        query = query.where(row.kind == kind)
    if namespace is not None:
        query = query.where(row.namespace == namespace)
    found = tx.execute(query.where(row.revision > revision).order_by(row.revision).limit(limit)).all()
    return [
        Event(number, event, its_kind, Key(its_namespace, name), text, labels and orjson.loads(labels))
        for number, event, its_kind, its_namespace, name, text, labels in found
    ]


def pruned(tx: Transaction) -> int:
    """The log is whole after this revision."""
    return int(tx.execute(select(revisions.c.pruned)).scalar_one())


def prune(tx: Transaction, before: datetime, limit: int) -> int:
    """Drop up to `limit` of the oldest events, stopping at the first that is not older than `before`."""
    oldest = (
        select(revision_log.c.revision, revision_log.c.at).order_by(revision_log.c.revision).limit(limit).subquery()
    )
    first_kept = select(func.min(oldest.c.revision)).where(oldest.c.at >= before).scalar_subquery()
    last = tx.execute(select(func.coalesce(first_kept - 1, func.max(oldest.c.revision))).select_from(oldest)).scalar()
    if last is None or not (count := tx.execute(revision_log.delete().where(revision_log.c.revision <= last)).rowcount):
        return 0
    tx.execute(revisions.update().values(pruned=last))
    return count
