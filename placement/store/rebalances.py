"""The steps of the latest rebalance. They take no revision, so a reader compares `progress` to notice a change."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, true

from placement.model.meta import Key
from placement.model.rebalancing import RebalanceStep
from placement.store import documents
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings as binding_rows
from placement.store.tables import moves_under_way, planned_steps
from placement.store.workloads import to_json

_of = planned_steps.c
_IS_PENDING = _of.state == "Pending"


class Progress(NamedTuple):
    """Steps only ever leave the pending ones, and a new rebalance has higher numbers. So any change shows here."""

    pending: int
    last_pending: int | None


def progress(tx: Transaction) -> Progress:
    return Progress(*tx.execute(select(func.count(), func.max(_of.number)).where(_IS_PENDING)).one())


def load(tx: Transaction) -> list[RebalanceStep]:
    """In order. Figures that are damaged read as none, and the step then counts as overtaken."""
    return _load(tx, true())


def dropped(tx: Transaction) -> list[RebalanceStep]:
    return _load(tx, _of.state == "Dropped")


def moving(tx: Transaction) -> list[tuple[Key, bool, str]]:
    """The bindings whose step is under way: each with whether its move has stalled, and what it waits for."""
    started = select(_of.namespace, _of.name).where(_of.state == "Started").distinct().subquery()
    is_its_binding = (binding_rows.c.namespace == started.c.namespace) & (binding_rows.c.name == started.c.name)
    query = select(*started.c, moves_under_way.c.stalled, moves_under_way.c.waiting_for)
    query = query.join_from(started, binding_rows, is_its_binding).join(moves_under_way)
    query = query.where(moves_under_way.c.cause == "Rebalanced").order_by(*started.c)
    return [(Key(namespace, name), stalled, awaited) for namespace, name, stalled, awaited in tx.execute(query)]


def replace_all(tx: Transaction, steps: Sequence[RebalanceStep], actor: str) -> None:
    """Store these in place of the last rebalance, with numbers that go on from its own."""
    last = tx.execute(select(func.coalesce(func.max(_of.number), 0))).scalar_one()
    tx.execute(planned_steps.delete())
    rows = [
        {
            "number": last + position,
            **step.key._asdict(),
            "generation": step.generation,
            "targets_before": to_json(step.before),
            "targets_after": to_json(step.after),
            "affinity_name": step.group,
            "reason": step.reason,
            "request": to_json(step.request),
            "actor": actor,
            "state": "Pending",
            "since": tx.now,
            "why": "",
        }
        for position, step in enumerate(steps, 1)
    ]
    tx.insert_many(planned_steps, rows)


def still_pending(tx: Transaction, numbers: Collection[int]) -> set[int]:
    return set(tx.execute(select(_of.number).where(tx.among(_of.number, numbers), _IS_PENDING)).scalars())


def put_states(tx: Transaction, steps: Iterable[RebalanceStep]) -> None:
    rows = [{"number": step.number, "state": step.state, "since": step.since, "why": step.why} for step in steps]
    tx.update_many(planned_steps, rows)


def drop(tx: Transaction, why: str, keys: Collection[Key] | None = None) -> int:
    """Drop the pending steps of these bindings, or of all. Says how many there were."""
    chosen = true() if keys is None else tx.among_keys(planned_steps, keys)
    return tx.execute(
        planned_steps.update().where(_IS_PENDING, chosen).values(state="Dropped", since=tx.now, why=why)
    ).rowcount


def _load(tx: Transaction, test: ColumnElement[bool]) -> list[RebalanceStep]:
    figures = [documents.raw(_of[name]) for name in ("targets_before", "targets_after", "request")]
    others = _of[
        "number", "namespace", "name", "generation", "affinity_name", "reason", "actor", "state", "since", "why"
    ]
    steps = []
    for row in tx.execute(select(*figures, *others).where(test).order_by(_of.number)).all():
        before, after, request = (documents.amounts_in(stored) or {} for stored in row[:3])
        number, namespace, name, generation, group, reason, *rest = row[3:]
        steps.append(
            RebalanceStep(number, Key(namespace, name), generation, before, after, group, reason, request, *rest)
        )
    return steps
