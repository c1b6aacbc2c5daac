"""Objects as they were at an earlier revision, worked out from the log."""

from typing import Any

from sqlalchemy import Select, func, select, tuple_

from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.store import documents, log
from placement.store.db.transaction import Transaction
from placement.store.tables import revision_log


def undone(
    tx: Transaction, kind: str, revision: int, after: Key, through: Key | None, namespace: str | None
) -> dict[Key, str | None]:
    """For each key in the range that changed after `revision`: its document then, or None if it did not exist.

    Where that document was written so long ago that the log has dropped it, the next one is given. A watch from
    `revision` then repeats that one version, which does less harm than failing the list of a busy fleet.
    """
    if revision < log.pruned(tx):
        raise ExpiredError(f"the list began at resourceVersion {revision}, which is too old to continue; list again")
    of = revision_log.c
    key = tuple_(of.namespace, of.name)
    first_after = select(func.min(of.revision)).where(of.revision > revision, of.kind == kind, key > tuple(after))
    if through is not None:
        first_after = first_after.where(key <= tuple(through))
    if namespace is not None:
        first_after = first_after.where(of.namespace == namespace)
    first_changes = _for_each_key(tx, kind, first_after)

    found = {each: None if event == "ADDED" else document for each, (event, document) in first_changes.items()}
    existed = [each for each, document in found.items() if document is not None]
    if existed:
        last_before = select(func.max(of.revision)).where(
            of.revision <= revision, of.kind == kind, tx.among_keys(revision_log, existed)
        )
        found.update({each: document for each, (_, document) in _for_each_key(tx, kind, last_before).items()})
    return found


def _for_each_key(tx: Transaction, kind: str, pick: Select[Any]) -> dict[Key, tuple[log.EventType, str]]:
    """The event and the document of the revision that an aggregate query picks for each key."""
    of = revision_log.c
    query = select(of.namespace, of.name, of.event, documents.raw(of.document), of.checksum)
    rows = tx.execute(query.where(of.revision.in_(pick.group_by(of.namespace, of.name)))).all()
    found = {}
    for namespace, name, event, stored, checksum in rows:
        key = Key(namespace, name)
        found[key] = event, log.logged_document(kind, key, stored, checksum)
    return found
