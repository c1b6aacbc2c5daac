"""Reads a list in pages that all show one revision."""

from dataclasses import dataclass
from typing import NamedTuple

from placement.model.meta import Key
from placement.service.watching import ObjectFilter, labels_of, require_reached
from placement.store import listing, versions
from placement.store.db.database import Store, Transaction


class Position(NamedTuple):
    """Where a list goes on: at its first page's revision, after this key."""

    revision: int
    after: Key


@dataclass(frozen=True, slots=True)
class ListPage:
    """Stored documents in key order. A page may be short, or empty, and still have a next one."""

    documents: list[str]
    revision: int
    next: Position | None


def page(store: Store, wanted: ObjectFilter, limit: int, position: Position | None = None) -> ListPage:
    """Raises ExpiredError once the log no longer reaches back to the position's revision."""
    with store.read() as tx:
        revision = position.revision if position else tx.revision
        require_reached(revision, tx.revision)
        found, last = _as_now(tx, wanted, limit, position)
        if position and revision < tx.revision:
            found = _as_then(tx, wanted, found, position, last)

    keys = sorted(key for key in found if wanted.admits(key))
    if len(keys) > limit:  # Objects that have been deleted since came back in.
        keys, last = keys[:limit], keys[limit - 1]
    following = Position(revision, last) if last else None
    return ListPage([found[key] for key in keys], revision, following)


def _as_now(
    tx: Transaction, wanted: ObjectFilter, limit: int, position: Position | None
) -> tuple[dict[Key, str], Key | None]:
    """The next documents as they are now and, if more follow, the last of their keys."""
    rows = listing.page(
        tx,
        wanted.kind,
        namespace=wanted.fixed("namespace"),
        name=wanted.fixed("name"),
        selector=wanted.labels,
        after=position.after if position else None,
        limit=limit + 1,
    )
    last = rows[limit - 1][0] if len(rows) > limit else None
    return dict(rows[:limit]), last


def _as_then(
    tx: Transaction, wanted: ObjectFilter, now: dict[Key, str], position: Position, last: Key | None
) -> dict[Key, str]:
    """The same range of keys as it was at the list's revision."""
    changed = versions.undone(tx, wanted.kind, position.revision, position.after, last, wanted.fixed("namespace"))
    then = {key: document for key, document in now.items() if key not in changed}
    for key, document in changed.items():
        if document is not None and (wanted.labels is None or wanted.labels.matches(labels_of(document))):
            then[key] = document
    return then
