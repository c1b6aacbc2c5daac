"""History: one row for each change of a binding's targets or reason."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import orjson
from sqlalchemy import exists, select

from placement.model.base import storable
from placement.model.meta import Key
from placement.model.work import HistoryEntry
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, history


def add(tx: Transaction, entries: Sequence[HistoryEntry]) -> None:
    rows = [
        {
            "namespace": entry.key.namespace,
            "name": entry.key.name,
            "decided_at": entry.decided_at,
            "cause": str(entry.cause),
            "actor": entry.actor,
            "reason": entry.reason,
            "message": storable(entry.message),
            "targets_before": _encode(entry.before),
            "targets_after": _encode(entry.after),
        }
        for entry in entries
    ]
    tx.insert_many(history, rows)


def of(tx: Transaction, key: Key, limit: int | None = None) -> list[HistoryEntry]:
    """Oldest first. With a limit, the latest that many."""
    query = select(history).where(history.c.namespace == key.namespace, history.c.name == key.name)
    rows = tx.execute(query.order_by(history.c.id.desc()).limit(limit)).all()
    return [
        HistoryEntry(
            key,
            row.decided_at,
            row.cause,
            row.actor,
            row.reason,
            row.message,
            _decode(row.targets_before),
            _decode(row.targets_after),
        )
        for row in reversed(rows)
    ]


def expired(tx: Transaction, before: datetime, limit: int) -> list[int]:
    """The ids of up to `limit` rows older than `before`. The latest row of a binding that exists never expires."""
    later = history.alias()
    superseded = exists().where(
        later.c.namespace == history.c.namespace, later.c.name == history.c.name, later.c.id > history.c.id
    )
    alive = exists().where(bindings.c.namespace == history.c.namespace, bindings.c.name == history.c.name)
    query = select(history.c.id).where(history.c.decided_at < before, superseded | ~alive)
    return list(tx.execute(query.limit(limit)).scalars())


def delete(tx: Transaction, ids: Sequence[int]) -> None:
    tx.execute(history.delete().where(tx.among(history.c.id, ids)))


def _encode(targets: Mapping[str, int]) -> str:
    return orjson.dumps(dict(targets), option=orjson.OPT_SORT_KEYS).decode()


def _decode(stored: str) -> dict[str, int]:
    """Damaged targets show as none: the rest of the history is still worth reading, and nothing acts on it."""
    try:
        return dict(orjson.loads(stored))
    except (ValueError, TypeError):
        return {}
