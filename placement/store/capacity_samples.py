"""Samples of the view `cluster_capacity`. All clusters are sampled at one time, so the rows of a time add up."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import column, func, select, table, true

from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.tables import capacity_samples

_FIGURES = ("cluster", "resource", "allocatable", "used", "reserved", "pending")
_AT = capacity_samples.c.sampled_at


def figures_now(tx: Transaction) -> list[Row]:
    view = table("cluster_capacity", *map(column, _FIGURES))
    return [dict(zip(_FIGURES, row, strict=True)) for row in tx.execute(select(view))]


def add(tx: Transaction, figures: Sequence[Row]) -> None:
    tx.insert_many(capacity_samples, [{"sampled_at": tx.now, **row} for row in figures])


def has_any_between(tx: Transaction, start: datetime, end: datetime) -> bool:
    return tx.execute(select(_AT).where(start < _AT, end > _AT).limit(1)).first() is not None


def times_before(tx: Transaction, end: datetime) -> list[datetime]:
    """Oldest first. It hops along the index from one time to the next, since each time has thousands of rows."""
    first = select(func.min(_AT).label("at")).cte("times", recursive=True)
    following = select(func.min(_AT)).where(first.c.at < _AT).scalar_subquery()
    times = first.union_all(select(following).where(first.c.at < end))
    return list(tx.execute(select(times.c.at).where(times.c.at < end).order_by(times.c.at)).scalars())


def resources(tx: Transaction, sampled_at: datetime) -> list[str]:
    query = select(capacity_samples.c.resource).where(capacity_samples.c.sampled_at == sampled_at).distinct()
    return sorted(tx.execute(query).scalars())


def sums(
    tx: Transaction, times: Sequence[datetime], resource: str, cluster: str
) -> list[tuple[datetime, float, float, float]]:
    """Allocatable, used and reserved at each of these times: on one cluster or, with no name, on all."""
    of = capacity_samples.c
    query = select(_AT, func.sum(of.allocatable), func.sum(of.used), func.sum(of.reserved))
    query = query.where(_AT.in_(times), of.resource == resource, of.cluster == cluster if cluster else true())
    return [
        (at, allocatable, used, reserved)
        for at, allocatable, used, reserved in tx.execute(query.group_by(_AT).order_by(_AT))
    ]


def delete(tx: Transaction, sampled_at: datetime) -> None:
    tx.execute(capacity_samples.delete().where(capacity_samples.c.sampled_at == sampled_at))
