"""The table `queue`: the bindings that the scheduler has to decide."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, case, false, func, literal, literal_column, select

from placement.model.meta import Key
from placement.model.work import BY_A_USER, INCIDENTAL, Cause, Queued
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, queue
from placement.store.times import UtcTime

_CAUSES = {cause.value: cause for cause in Cause}


def add(tx: Transaction, which: Iterable[Key] | Select[Any], cause: Cause, actor: str, *, retry: bool = False) -> None:
    """Queue bindings, given by key or as a SELECT of their ids. One that is queued already never loses its place."""
    chosen: ColumnElement[bool]
    if isinstance(which, Select):
        chosen = bindings.c.id.in_(which.correlate(None))
    else:
        keys = list(which)
        if not keys:
            return
        chosen = tx.among_keys(bindings, keys)
    columns = {
        "binding_id": bindings.c.id,
        "priority": bindings.c.priority,
        "position": bindings.c.revision,
        "requests": literal(1),
        "queued_at": literal(tx.now, UtcTime),
        "cause": literal(cause.value),
        "actor": literal(actor),
        "retry": literal(retry),
    }
    insert = tx.dialect.insert(queue).from_select(list(columns), select(*columns.values()).where(chosen))
    tx.execute(insert.on_conflict_do_update(index_elements=[queue.c.binding_id], set_=_queued_again(cause, retry)))


def head(tx: Transaction, limit: int) -> list[Queued]:
    """By priority, then new and edited work before retries, then age."""
    # The limit is applied before the join, so that the index alone finds the rows.
    first = select(queue).order_by(queue.c.priority.desc(), queue.c.retry, queue.c.position).limit(limit).subquery()
    query = (
        select(bindings.c.namespace, bindings.c.name, *first.c["cause", "actor", "queued_at", "requests"])
        .join_from(first, bindings, bindings.c.id == first.c.binding_id)
        .order_by(first.c.priority.desc(), first.c.retry, first.c.position)
    )
    return [
        Queued(Key(namespace, name), _CAUSES.get(cause, Cause.RETRIED), actor, queued_at, requests)
        for namespace, name, cause, actor, queued_at, requests in tx.execute(query).all()
    ]


def places(tx: Transaction) -> dict[Key, tuple[bool, int]]:
    """For each queued binding, whether it is a retry, and its position."""
    query = select(bindings.c.namespace, bindings.c.name, queue.c.retry, queue.c.position).join_from(queue, bindings)
    return {Key(namespace, name): (retry, position) for namespace, name, retry, position in tx.execute(query)}


def length(tx: Transaction) -> int:
    return int(tx.execute(select(func.count()).select_from(queue)).scalar_one())


def count_new(tx: Transaction) -> int:
    """How many of the queued bindings have never been decided."""
    query = select(func.count()).join_from(queue, bindings).where(bindings.c.reason.is_(None))
    return int(tx.execute(query).scalar_one())


def queued(tx: Transaction, keys: Iterable[Key]) -> set[Key]:
    """Those of the bindings that are waiting to be decided."""
    query = select(bindings.c.namespace, bindings.c.name).join_from(queue, bindings)
    return {Key(*row) for row in tx.execute(query.where(tx.among_keys(bindings, keys)))}


def remove(tx: Transaction, binding_ids: Collection[int]) -> None:
    tx.execute(queue.delete().where(tx.among(queue.c.binding_id, binding_ids)))


@cache
def _queued_again(cause: Cause, retry: bool) -> Mapping[str, ColumnElement[Any]]:
    """The changes to a row that exists. The cause follows `replaces_cause`, which is the same rule in Python."""
    changes = {"requests": queue.c.requests + 1, "priority": literal_column("excluded.priority")}
    if not retry:
        changes["retry"] = false()
    if cause not in INCIDENTAL:
        queued_by_a_user = queue.c.cause.in_([each.value for each in BY_A_USER])
        for name in ("cause", "actor"):
            new: ColumnElement[Any] = literal_column(f"excluded.{name}")
            changes[name] = new if cause in BY_A_USER else case((queued_by_a_user, queue.c[name]), else_=new)
    return changes
