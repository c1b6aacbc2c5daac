"""A row for each move that is under way. It repeats the binding's record, for the view `moves` and the metrics."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, or_, select

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.moves import GRACE_PERIOD, MOVE_STALLED, Move
from placement.model.quantity import Amounts
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.documents import amounts_in
from placement.store.tables import bindings, moves_under_way, targets
from placement.store.workloads import to_json


def put(tx: Transaction, writes: Mapping[int, tuple[Binding | None, Binding]]) -> None:
    """By binding id: what was stored, if anything, and what replaces it."""
    ended, rows = [], []
    for binding_id, (old, new) in writes.items():
        move = new.status.extensions.moving
        if move:
            rows.append(_row(binding_id, new, move))
        elif old and (old.status.extensions.moving or old.unreadable):
            ended.append((binding_id,))
    tx.delete_many(moves_under_way, ended)
    tx.upsert_many(moves_under_way, rows)


def among(tx: Transaction, keys: Collection[Key]) -> set[Key]:
    """Those of the bindings that are moving, and so wait for pods. An imported task has no record at first."""
    if not keys:
        return set()
    has_a_record = exists().where(moves_under_way.c.binding_id == bindings.c.id)
    is_draining = exists().where(targets.c.binding_id == bindings.c.id, targets.c.state == "Draining")
    query = select(bindings.c.namespace, bindings.c.name).where(tx.among_keys(bindings, keys))
    return {Key(*row) for row in tx.execute(query.where(or_(has_a_record, is_draining)))}


def count(tx: Transaction, tests: Sequence[ColumnElement[bool]] = ()) -> tuple[int, int]:
    """How many moves are under way, and how many of those have stalled."""
    stalled = func.count().filter(moves_under_way.c.stalled)
    query = select(func.count(), stalled).join_from(moves_under_way, bindings).where(*tests)
    under_way, of_those_stalled = tx.execute(query).one()
    return under_way, of_those_stalled


class MoveRow(NamedTuple):
    """As in the view `moves`."""

    key: Key
    cause: str
    leaving: Amounts
    arriving: Amounts
    since: datetime
    progressed_at: datetime
    stalled: bool
    waiting_for: str


def page(tx: Transaction, tests: Sequence[ColumnElement[bool]], offset: int, limit: int) -> list[MoveRow]:
    """Of the bindings that meet the tests: the stalled moves first, and then the oldest."""
    of = moves_under_way.c
    columns = of["cause", "leaving", "arriving", "since", "progressed_at", "stalled", "waiting_for"]
    query = select(bindings.c.namespace, bindings.c.name, *columns).join_from(moves_under_way, bindings).where(*tests)
    rows = tx.execute(query.order_by(of.stalled.desc(), of.since, of.binding_id).offset(offset).limit(limit))
    return [
        MoveRow(Key(namespace, name), cause, amounts_in(leaving) or {}, amounts_in(arriving) or {}, *rest)
        for namespace, name, cause, leaving, arriving, *rest in rows
    ]


def count_in_grace(tx: Transaction) -> int:
    """How many moves wait for a grace period, among other things or alone."""
    query = select(func.count()).where(moves_under_way.c.waiting_for.contains(GRACE_PERIOD))
    return int(tx.execute(query.select_from(moves_under_way)).scalar_one())


def _row(binding_id: int, binding: Binding, move: Move) -> Row:
    held, leaving = binding.spec.held, binding.leaving
    return {
        "binding_id": binding_id,
        "cause": move.cause,
        "leaving": to_json(leaving),
        "arriving": to_json({name: held[name] for name in binding.status.extensions.arriving if name in held}),
        "replicas_left": sum(leaving.values()),
        "since": move.since,
        "progressed_at": move.progressed_at,
        "stalled": binding.condition(MOVE_STALLED) is not None,
        "waiting_for": move.waiting_for,
    }
