"""Reads a list in pages that all show one revision."""

from dataclasses import dataclass
from typing import NamedTuple

from placement.model.meta import Key
from placement.service.watching import Selection, labels_of, require_reached
from placement.store import listing, versions
from placement.store.db.database import Store


class Position(NamedTuple):
    """Where a list goes on: at its first page's revision, after this key."""

    revision: int
    after: Key


@dataclass(frozen=True, slots=True)
class Page:
    """Stored documents in key order. A page may be short, or empty, and still have a next one."""

    documents: list[str]
    revision: int
    next: Position | None


def page(store: Store, selection: Selection, limit: int, position: Position | None = None) -> Page:
    """Raises ExpiredError once the log no longer reaches back to the position's revision."""
    kind, labels = selection.kind, selection.labels
    namespace, name = selection.fixed("namespace"), selection.fixed("name")
    after = position.after if position else None
    with store.read() as tx:
        revision = position.revision if position else tx.revision
        require_reached(revision, tx.revision)
        rows = listing.page(tx, kind, namespace=namespace, name=name, selector=labels, after=after, limit=limit + 1)
        found = dict(rows[:limit])
        last = rows[limit - 1][0] if len(rows) > limit else None
        if position and revision < tx.revision:
            for key, document in versions.undone(tx, kind, revision, position.after, last, namespace).items():
                found.pop(key, None)
                if document is not None and (labels is None or labels.matches(labels_of(document))):
                    found[key] = document
    keys = sorted(key for key in found if selection.admits(key))
    if len(keys) > limit:
        keys, last = keys[:limit], keys[limit - 1]
    return Page([found[key] for key in keys], revision, Position(revision, last) if last else None)
