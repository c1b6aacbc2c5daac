"""Samples of each cluster's capacity. All clusters are sampled at one time, so the rows of a time add up."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select, true

from placement.model.quantity import CPU
from placement.store import reserved_sums
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.tables import capacities, capacity_samples, clusters

_AT = capacity_samples.c.sampled_at


def figures_now(tx: Transaction) -> list[Row]:
    """As the view `cluster_capacity` has them. That takes three times as long, and fails on a damaged row."""
    reserved = reserved_sums.by_cluster(tx)
    query = select(*capacities.c["cluster", "resource", "allocatable", "allocated", "allocating"], clusters.c.joined)
    rows: list[Row] = []
    for cluster, resource, allocatable, allocated, pending, joined in tx.execute(query.join_from(capacities, clusters)):
        figures = {
            "allocatable": allocatable,
            "used": allocated if joined else allocated + pending,
            "reserved": reserved.get(cluster, {}).get(resource, 0),
            "pending": pending,
        }
        unit = 1000 if resource == CPU else 1
        rows.append({"cluster": cluster, "resource": resource} | {name: figures[name] / unit for name in figures})
    return rows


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
