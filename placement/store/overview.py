"""Summaries for the web page, the metrics and the consumer routes. None reads a document."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import and_, func, literal_column, or_, select

from placement.model.cluster import CAPACITY_CURRENT
from placement.model.quota_accounts import QUOTA_EXCEEDED
from placement.store.db.transaction import Transaction
from placement.store.tables import (
    bindings,
    cluster_labels,
    clusters,
    conditions,
    leases,
    members,
    queue,
)

# Written out as in ix_bindings_waiting: a database uses a partial index only when it can see that the test matches.
_WAITING = or_(bindings.c.reason.is_(None), bindings.c.reason != literal_column("'Success'"))


class Address(NamedTuple):
    """What a deploying tool is told of a cluster."""

    api_endpoint: str
    provider: str
    region: str
    labels: Mapping[str, str]


class ClusterRow(NamedTuple):
    """What the collector knows of a cluster beside its document. `current` is false when the last listing failed."""

    name: str
    joined: bool
    ready: bool
    measured_at: datetime | None
    current: bool


def addresses(tx: Transaction, names: Iterable[str]) -> dict[str, Address]:
    """Of those named clusters that exist."""
    names = list(names)
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for name, key, value in tx.execute(select(cluster_labels).where(tx.among(cluster_labels.c.cluster, names))):
        labels[name][key] = value
    of = clusters.c
    query = select(of.name, of.api_endpoint, of.provider, of.region).where(tx.among(of.name, names))
    return {
        name: Address(endpoint, provider, region, dict(sorted(labels[name].items())))
        for name, endpoint, provider, region in tx.execute(query)
    }


def cluster_rows(tx: Transaction, name: str | None = None) -> list[ClusterRow]:
    """Every cluster by name, or the one that is named."""
    of, capacity = clusters.c, conditions.alias()
    query = (
        select(of.name, of.joined, of.ready, members.c.measured_at, func.coalesce(capacity.c.status, "") != "False")
        .outerjoin(members, members.c.cluster == of.name)
        .outerjoin(capacity, and_(capacity.c.cluster == of.name, capacity.c.type == CAPACITY_CURRENT))
        .order_by(of.name)
    )
    if name is not None:
        query = query.where(of.name == name)
    return [ClusterRow(*row) for row in tx.execute(query)]


def ready_clusters(tx: Transaction) -> frozenset[str]:
    return frozenset(tx.execute(select(clusters.c.name).where(clusters.c.ready)).scalars())


def draining_clusters(tx: Transaction) -> list[str]:
    query = select(clusters.c.name).where(clusters.c.maintenance == "Draining")
    return list(tx.execute(query.order_by(clusters.c.name)).scalars())


def count_bindings(tx: Transaction) -> int:
    return int(tx.execute(select(func.count()).select_from(bindings)).scalar_one())


def count_waiting(tx: Transaction) -> dict[str | None, int]:
    """By reason, which is None for those not decided yet."""
    query = select(bindings.c.reason, func.count()).where(_WAITING).group_by(bindings.c.reason)
    return {row[0]: row[1] for row in tx.execute(query)}


def count_over_quota(tx: Transaction) -> dict[str, int]:
    """By namespace, the bindings that wait for quota."""
    query = select(bindings.c.namespace, func.count()).where(_WAITING, bindings.c.reason == QUOTA_EXCEEDED)
    return {row[0]: row[1] for row in tx.execute(query.group_by(bindings.c.namespace))}


def pending_work(tx: Transaction) -> tuple[int, datetime | None]:
    """How many bindings are queued, and since when the oldest has been."""
    depth, oldest = tx.execute(select(func.count(), func.min(queue.c.queued_at))).one()
    return depth, oldest


def scheduler_active(tx: Transaction) -> bool:
    held = select(leases.c.name).where(leases.c.name == "scheduler", leases.c.held_until > tx.now)
    return tx.execute(held).first() is not None
