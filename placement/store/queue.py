"""The pending work: the bindings that the scheduler has to decide."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Select, case, literal, literal_column, select

from placement.model.meta import Key
from placement.model.work import Cause
from placement.store.db.transaction import Transaction
from placement.store.tables import UtcTime, bindings, queue

_BY_A_USER = (Cause.CREATED, Cause.EDITED, Cause.RESCHEDULED)
_INCIDENTAL = (Cause.RETRIED, Cause.OBSERVED)


def add(tx: Transaction, which: Iterable[Key] | Select[Any] | CompoundSelect[Any], cause: Cause, actor: str) -> None:
    """Queue bindings, given by key or as a SELECT of their ids. One that is queued already keeps its place."""
    chosen: ColumnElement[bool]
    if isinstance(which, Select | CompoundSelect):
        chosen = bindings.c.id.in_(which.correlate(None) if isinstance(which, Select) else which)
    elif keys := list(which):
        chosen = tx.among_keys(bindings, keys)
    else:
        return
    columns = {
        "binding_id": bindings.c.id,
        "priority": bindings.c.priority,
        "position": bindings.c.revision,
        "requests": literal(1),
        "queued_at": literal(tx.now, UtcTime),
        "cause": literal(cause.value),
        "actor": literal(actor),
    }
    insert = tx.dialect.insert(queue).from_select(list(columns), select(*columns.values()).where(chosen))
    tx.execute(insert.on_conflict_do_update(index_elements=[queue.c.binding_id], set_=_requeued(cause)))


def queued(tx: Transaction, keys: Iterable[Key]) -> set[Key]:
    """Those of the bindings that are waiting to be decided."""
    query = select(bindings.c.namespace, bindings.c.name).join_from(queue, bindings)
    return {Key(*row) for row in tx.execute(query.where(tx.among_keys(bindings, keys)))}


@cache
def _requeued(cause: Cause) -> Mapping[str, ColumnElement[Any]]:
    """The changes to a row that exists. History has room for one cause, so the one that says most is kept."""
    changes = {"requests": queue.c.requests + 1, "priority": literal_column("excluded.priority")}
    if cause not in _INCIDENTAL:
        by_a_user = queue.c.cause.in_([each.value for each in _BY_A_USER])
        for name in ("cause", "actor"):
            new: ColumnElement[Any] = literal_column(f"excluded.{name}")
            changes[name] = new if cause in _BY_A_USER else case((by_a_user, queue.c[name]), else_=new)
    return changes
