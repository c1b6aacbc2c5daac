"""The revision log: one row for each change of an object, in commit order."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import orjson
from sqlalchemy import func, select

from placement.model import kinds
from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.model.objects import AnObject, Object, with_resource_version
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.documents import Stored, UndecodableError, as_text, checksum, decode, raw
from placement.store.tables import revision_log, revisions

EventType = Literal["ADDED", "MODIFIED", "DELETED"]

_EVENTS_A_QUERY = 20_000


class Event(NamedTuple):
    """`old_labels` is None unless this change altered the labels."""

    revision: int
    event: EventType
    kind: str
    key: Key
    document: str = ""
    old_labels: Mapping[str, str] | None = None


def with_next_revision(tx: Transaction, changed: AnObject) -> AnObject:
    """Take a revision, and return the object with it as its resourceVersion."""
    return with_resource_version(changed, str(tx.next_revision()))


def entry(tx: Transaction, old: Object | None, new: Object, document: str) -> Row:
    """The log row for writing an object under the revision that was taken last."""
    if old is None:
        return _row(tx, "ADDED", new, document, None)
    relabelled = old.metadata.labels != new.metadata.labels
    return _row(tx, "MODIFIED", new, document, orjson.dumps(old.metadata.labels).decode() if relabelled else None)


def add(tx: Transaction, entries: Sequence[Row]) -> None:
    tx.insert_many(revision_log, entries)


def add_deletions(tx: Transaction, objects: Sequence[Object]) -> None:
    """Each deletion takes a revision, and is logged with the object as it last was."""
    entries = []
    for gone in objects:
        last = with_next_revision(tx, gone)
        entries.append(_row(tx, "DELETED", last, last.encode().decode(), None))
    add(tx, entries)


def since(
    tx: Transaction,
    revision: int,
    *,
    limit: int,
    kind: str | None = None,
    namespace: str | None = None,
    documents: bool = True,
) -> list[Event]:
    """The events after a revision. With fewer than `limit` of them, there is no other up to `tx.revision`.

    Without `documents` they say only which objects changed. Raises ExpiredError where an event is lost, because it
    was pruned or is damaged: the reader must then start again from the objects as they are.
    """
    oldest = pruned(tx)
    if revision < oldest:
        raise ExpiredError(f"too old resource version: {revision} ({oldest})")
    if revision >= tx.revision:
        return []

    of = revision_log.c
    query = select(of.revision, of.event, of.kind, of.namespace, of.name).where(of.revision > revision)
    if kind is not None:
        query = query.where(of.kind == kind)
    if namespace is not None:
        query = query.where(of.namespace == namespace)
    query = query.order_by(of.revision).limit(limit)
    if not documents:
        return [Event(row[0], row[1], row[2], Key(row[3], row[4])) for row in tx.execute(query).all()]

    events = []
    for row in tx.execute(query.add_columns(raw(of.document), of.checksum, raw(of.old_labels))).all():
        number, event, its_kind, its_namespace, name, stored, its_checksum, old_labels = row
        key = Key(its_namespace, name)
        document = logged_document(its_kind, key, stored, its_checksum)
        events.append(Event(number, event, its_kind, key, document, _old_labels(key, old_labels)))
    return events


def changes_since(tx: Transaction, revision: int) -> Iterator[Event]:
    """As `since`, for every event and with no documents. Use it up inside the transaction."""
    while events := since(tx, revision, limit=_EVENTS_A_QUERY, documents=False):
        yield from events
        revision = events[-1].revision


def logged_document(kind: str, key: Key, stored: Stored, its_checksum: int | None) -> str:
    """The document of a log row, fit to hand to a client. Raises ExpiredError if it is damaged."""
    if checksum(stored) != its_checksum:
        try:
            decode(kinds.named(kind), key, stored)
        except UndecodableError:
            raise _damaged(key) from None
    return as_text(stored)


def _old_labels(key: Key, stored: Stored | None) -> Mapping[str, str] | None:
    if stored is None:
        return None
    try:
        return dict(orjson.loads(stored))
    except (ValueError, TypeError):
        raise _damaged(key) from None


def _damaged(key: Key) -> ExpiredError:
    return ExpiredError(f"the record of a change to {key} cannot be read; list again")


def _row(tx: Transaction, event: EventType, changed: Object, document: str, old_labels: str | None) -> Row:
    return {
        "revision": tx.revision,
        "at": tx.now,
        "event": event,
        "kind": changed.kind,
        "namespace": changed.metadata.namespace,
        "name": changed.metadata.name,
        "document": document,
        "old_labels": old_labels,
        "checksum": checksum(document),
    }


def pruned(tx: Transaction) -> int:
    """The log is whole after this revision."""
    return int(tx.execute(select(revisions.c.pruned)).scalar_one())


def prune(tx: Transaction, before: datetime, limit: int) -> int:
    """Drop up to `limit` of the oldest events, stopping at the first that is not older than `before`."""
    of = revision_log.c
    oldest = select(of.revision, of.at).order_by(of.revision).limit(limit).subquery()
    first_kept = select(func.min(oldest.c.revision)).where(oldest.c.at >= before).scalar_subquery()
    last_dropped = select(func.coalesce(first_kept - 1, func.max(oldest.c.revision))).select_from(oldest)
    last = tx.execute(last_dropped).scalar()
    if last is None:
        return 0
    count = tx.execute(revision_log.delete().where(of.revision <= last)).rowcount
    if count:
        tx.execute(revisions.update().values(pruned=last))
    return count
