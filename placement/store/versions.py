"""Objects as they were at an earlier revision, worked out from the log."""

from sqlalchemy import func, select, tuple_

from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.store import log
from placement.store.db.transaction import Transaction
from placement.store.tables import revision_log


def undone(
    tx: Transaction, kind: str, revision: int, after: Key, through: Key | None, namespace: str | None
) -> dict[Key, str | None]:
    """For each key in the range that changed after `revision`: its document then, or None if it did not exist.

    Where that document was written so long ago that the log has dropped it, the next one stands in. A watch from
    `revision` then repeats that one version, which does less harm than failing the list of a busy fleet.
    """
    if revision < log.pruned(tx):
        raise ExpiredError(f"the list began at resourceVersion {revision}, which is too old to continue; list again")
    row = revision_log.c
    key = tuple_(row.namespace, row.name)
    changed = select(func.min(row.revision)).where(row.revision > revision, row.kind == kind, key > tuple(after))
    if through is not None:
        changed = changed.where(key <= tuple(through))
    if namespace is not None:
        changed = changed.where(row.namespace == namespace)
    versions = select(row.namespace, row.name, row.event, row.document)
    first = tx.execute(versions.where(row.revision.in_(changed.group_by(row.namespace, row.name)))).all()
    found = {Key(each.namespace, each.name): None if each.event == "ADDED" else each.document for each in first}
    if existed := [each for each, document in found.items() if document is not None]:
        before = select(func.max(row.revision)).where(
            row.revision <= revision, row.kind == kind, tx.among_keys(revision_log, existed)
        )
        last = tx.execute(versions.where(row.revision.in_(before.group_by(row.namespace, row.name))))
        found.update({Key(each.namespace, each.name): each.document for each in last})
    return found
