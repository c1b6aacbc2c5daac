"""The columns of `bindings` that say what should wake each one, and the queries that find whom to wake."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, or_, select

from placement.model.lacks import decode_lack, encode_lack
from placement.model.meta import Key
from placement.model.work import Group, Wake, Wakeups
from placement.store import dependencies, queue
from placement.store.db.transaction import Transaction
from placement.store.documents import Stored, raw
from placement.store.tables import bindings, targets

_COLUMNS = ("waits_for", "extends", "review_at", "lacks")


class WaitingRow(NamedTuple):
    """What the columns tell of a binding that waits, with no need to decode its document."""

    key: Key
    priority: int
    digest: str
    footprint: Stored
    may_preempt: bool
    in_a_group: bool
    wakeups: Wakeups


def put(tx: Transaction, by_id: Mapping[int, Wakeups]) -> None:
    """Write the rows that differ."""
    query = select(bindings.c.id, *bindings.c[_COLUMNS]).where(tx.among(bindings.c.id, by_id))
    stored = {row[0]: row[1:] for row in tx.execute(query).all()}
    rows = {binding_id: _encode(wakeups) for binding_id, wakeups in by_id.items()}
    changed = [
        dict(zip(_COLUMNS, row, strict=True), id=binding_id)
        for binding_id, row in rows.items()
        if row != stored.get(binding_id)
    ]
    tx.update_many(bindings, changed)


def of_all(tx: Transaction) -> dict[Key, Wakeups]:
    """Oldest revision first."""
    query = select(bindings.c.namespace, bindings.c.name, *bindings.c[_COLUMNS]).order_by(bindings.c.revision)
    return {Key(row[0], row[1]): _decode(*row[2:]) for row in tx.execute(query)}


def waiting(tx: Transaction) -> Iterator[WaitingRow]:
    """Use it up inside the transaction."""
    of = bindings.c
    may_preempt = of.document.contains('"PreemptLowerPriority"')
    in_a_group = or_(of.affinity_group.is_not(None), of.anti_affinity_group.is_not(None))
    facts = (of.priority, of.eligibility, raw(of.footprint), may_preempt, in_a_group)
    query = select(of.namespace, of.name, *facts, *of[_COLUMNS]).where(of.waits_for.in_(("capacity", "eligibility")))
    for namespace, name, priority, digest, footprint, preempts, grouped, *rest in tx.execute(query).all():
        yield WaitingRow(Key(namespace, name), priority, digest, footprint, preempts, grouped, _decode(*rest))


def is_a_timer_due(tx: Transaction) -> bool:
    return tx.execute(select(bindings.c.id).where(bindings.c.review_at <= tx.now).limit(1)).first() is not None


def wake(tx: Transaction, order: Wake) -> None:
    """Queue the bindings that the order describes."""
    queue.add(tx, select(bindings.c.id).where(*_tests(tx, order)), order.cause, order.actor, retry=order.retry)
    if order.timer_due:
        tx.execute(bindings.update().where(*_tests(tx, order)).values(review_at=None))


def has_a_target_on(tx: Transaction, clusters: Collection[str]) -> ColumnElement[bool]:
    return bindings.c.id.in_(select(targets.c.binding_id).where(tx.among(targets.c.cluster, clusters)))


def _tests(tx: Transaction, order: Wake) -> Iterator[ColumnElement[bool]]:
    if order.keys is not None:
        yield tx.among_keys(bindings, order.keys)
    if order.on_clusters is not None:
        yield has_a_target_on(tx, order.on_clusters)
    if order.digests is not None:
        yield tx.among(bindings.c.eligibility, order.digests)
    if order.groups is not None:
        yield _is_in_any(tx, order.groups)
    if order.unsatisfied:
        yield or_(bindings.c.waits_for.is_not(None), bindings.c.extends)
    if order.has_dependencies:
        yield dependencies.has_dependencies()
    if order.has_a_timer:
        yield bindings.c.review_at.is_not(None)
    if order.timer_due:
        yield bindings.c.review_at <= tx.now


def _is_in_any(tx: Transaction, groups: Collection[Group]) -> ColumnElement[bool]:
    columns = {"affinity": bindings.c.affinity_group, "anti-affinity": bindings.c.anti_affinity_group}
    tests = []
    for relation, column in columns.items():
        names = [(group.namespace, group.name) for group in groups if group.relation == relation]
        if names:
            tests.append(tx.among_rows((bindings.c.namespace, column), names))
    return or_(*tests)


def _encode(wakeups: Wakeups) -> tuple[Any, ...]:
    return wakeups.waits_for, wakeups.extends, wakeups.review_at, encode_lack(wakeups.lack) if wakeups.lack else None


def _decode(waits_for: Any, extends: bool, review_at: Any, lacks: str | None) -> Wakeups:
    return Wakeups(waits_for, extends, review_at, decode_lack(lacks) if lacks else None)
