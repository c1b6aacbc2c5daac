"""How a row that cannot be decoded is reported: by a condition on its stand-in, and once in the log."""

import logging
from collections.abc import Iterable
from threading import Lock
from weakref import WeakKeyDictionary

from placement.model.meta import UNREADABLE, Condition, Key
from placement.store.db.dialects import Dialect
from placement.store.db.transaction import Transaction

logger = logging.getLogger(__name__)

_WAY_OUT = "Nothing is removed meanwhile. Replace it from its manifest with `placement apply`, or delete it."

# The revision at which each row, by kind and key, was found unreadable. A dialect stands for one open store.
_found: WeakKeyDictionary[Dialect, dict[tuple[str, Key], int]] = WeakKeyDictionary()
_lock = Lock()


def report(tx: Transaction, kind: str, key: Key, revision: int, cause: str) -> Condition:
    """Log the row unless this process has done so already, and return the condition for its stand-in."""
    with _lock:
        revisions = _found.setdefault(tx.dialect, {})
        is_news = revisions.get((kind, key)) != revision
        revisions[kind, key] = revision
    if is_news:
        fields = {"kind": kind, "object": str(key), "cause": cause, "advice": _WAY_OUT}
        logger.error("A stored object cannot be read, and is set aside", extra=fields)
    message = f"The stored {kind} cannot be read: {cause}. {_WAY_OUT}"
    return Condition(type=UNREADABLE, status="True", reason=UNREADABLE, message=message)


def reported(tx: Transaction, kind: str) -> set[Key]:
    """The rows of a kind that this process has found unreadable. Some may have been replaced or deleted since."""
    with _lock:
        return {key for its_kind, key in _found.get(tx.dialect, ()) if its_kind == kind}


def forget(tx: Transaction, kind: str, keys: Iterable[Key]) -> None:
    """For rows that turned out to be readable again, or gone."""
    with _lock:
        revisions = _found.get(tx.dialect, {})
        for key in keys:
            revisions.pop((kind, key), None)
