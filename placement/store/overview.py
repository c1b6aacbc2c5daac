"""Summaries for the web page, the metrics and the consumer routes. None reads a document, or more than a page."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, and_, func, literal_column, or_, select, tuple_

from placement.model.cluster import CAPACITY_CURRENT, READY
from placement.model.meta import Key
from placement.model.quantity import Amounts
from placement.store.db.transaction import Transaction
from placement.store.documents import amounts_in
from placement.store.tables import (
    bindings,
    capacities,
    cluster_labels,
    clusters,
    conditions,
    leases,
    members,
    queue,
    targets,
)
from placement.store.targets import reservations

Query = TypeVar("Query", bound=Select[*tuple[Any, ...]])

# Written out as in ix_bindings_waiting: a database uses a partial index only when it can see that the test matches.
_WAITING = or_(bindings.c.reason.is_(None), bindings.c.reason != literal_column("'Success'"))


class Address(NamedTuple):
    """What a deploying tool is told of a cluster."""

    api_endpoint: str
    provider: str
    region: str
    labels: Mapping[str, str]


class ClusterRow(NamedTuple):
    """`reason` and `message` are of the Ready condition. `current` is false when the last listing failed."""

    name: str
    joined: bool
    ready: bool
    maintenance: str
    provider: str
    region: str
    kubernetes_version: str
    measured_at: datetime | None
    current: bool
    reason: str
    message: str
    mirrored: bool = False
    unreadable: bool = False
    """Set by the service, which then gives the reason and message of that condition. No column says it."""


class ResourceTotals(NamedTuple):
    """One resource of one cluster, in integer units, as the view cluster_capacity has it."""

    allocatable: int
    used: int
    reserved: int

    @property
    def free(self) -> int:
        return self.allocatable - self.used - self.reserved


class BindingRow(NamedTuple):
    """`reason`, `message` and `since` are of the Scheduled condition, and None until it is decided."""

    key: Key
    kind: str
    replicas: int | None
    priority: int
    reason: str | None
    message: str | None
    since: datetime | None
    targets: Mapping[str, int]
    unreadable: bool = False
    """As in ClusterRow."""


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
    of, ready, capacity = clusters.c, conditions.alias(), conditions.alias()
    query = (
        select(of.name, of.joined, of.ready, of.maintenance, of.provider, of.region, of.kubernetes_version)
        .add_columns(members.c.measured_at, func.coalesce(capacity.c.status, "") != "False")
        .add_columns(func.coalesce(ready.c.reason, ""), func.coalesce(ready.c.message, ""), of.mirrored)
        .outerjoin(members, members.c.cluster == of.name)
        .outerjoin(ready, and_(ready.c.cluster == of.name, ready.c.type == READY))
        .outerjoin(capacity, and_(capacity.c.cluster == of.name, capacity.c.type == CAPACITY_CURRENT))
        .order_by(of.name)
    )
    if name is not None:
        query = query.where(of.name == name)
    return [ClusterRow(*row) for row in tx.execute(query)]


def ready_clusters(tx: Transaction) -> frozenset[str]:
    return frozenset(tx.execute(select(clusters.c.name).where(clusters.c.ready)).scalars())


def resource_totals(tx: Transaction, rows: Iterable[ClusterRow]) -> dict[str, dict[str, ResourceTotals]]:
    """By cluster and resource. The view cluster_capacity would add up the whole fleet's reservations."""
    joined = {row.name: row.joined for row in rows}
    reserved_on = _reserved_amounts(tx, list(joined))
    found: dict[str, dict[str, ResourceTotals]] = {name: {} for name in joined}
    query = select(capacities).where(tx.among(capacities.c.cluster, joined)).order_by(capacities.c.resource)
    for name, resource, allocatable, allocated, allocating in tx.execute(query):
        # In a joined cluster, the reservations already cover our own pods that have no node yet.
        used = allocated if joined[name] else allocated + allocating
        reserved = sum(amounts.get(resource, 0) for amounts in reserved_on.get(name, ()))
        found[name][resource] = ResourceTotals(allocatable, used, reserved)
    return found


def _reserved_amounts(tx: Transaction, names: Collection[str]) -> dict[str, list[Amounts]]:
    """What each target reserves, by cluster."""
    # One row for each cluster: a page of them can have tens of thousands of targets.
    query = select(targets.c.cluster, func.aggregate_strings(targets.c.reserved, "\n"))
    query = query.where(tx.among(targets.c.cluster, names), targets.c.reserved.is_not(None))
    found = {}
    for name, lines in tx.execute(query.group_by(targets.c.cluster)).all():
        decoded = [amounts_in(line) for line in lines.split("\n")]
        if None in decoded:  # Some are damaged, and only the slower query can say what they count as.
            decoded = [reservation.amounts for _, _, reservation in reservations(tx, clusters=[name])]
        found[name] = [amounts for amounts in decoded if amounts]
    return found


class BindingFilter(NamedTuple):
    """Any of `namespaces`, with `text` in `namespace/name`, and a target on `cluster`. An empty part tests nothing."""

    namespaces: tuple[str, ...] = ()
    text: str = ""
    cluster: str = ""


def binding_rows(
    tx: Transaction, wanted: BindingFilter, *, waiting: bool, after: Key | None, limit: int
) -> list[BindingRow]:
    """The waiting or the placed bindings, in order of key."""
    of = bindings.c
    query = select(of.id, of.namespace, of.name, of.kind, of.replicas, of.priority, of.reason, of.message, of.since)
    query = _filtered(query.where(_WAITING if waiting else of.reason == "Success"), wanted)
    if after is not None:
        query = query.where(tuple_(of.namespace, of.name) > tuple(after))
    rows = tx.execute(query.order_by(of.namespace, of.name).limit(limit)).all()
    held = _active_replicas(tx, [row.id for row in rows])
    return [
        BindingRow(Key(namespace, name), kind, replicas, priority, reason, message, since, held[binding_id])
        for binding_id, namespace, name, kind, replicas, priority, reason, message, since in rows
    ]


def _active_replicas(tx: Transaction, binding_ids: Iterable[int]) -> defaultdict[int, dict[str, int]]:
    """By binding id, then in order of cluster."""
    of = targets.c
    query = select(of.binding_id, of.cluster, of.replicas).order_by(of.cluster)
    query = query.where(tx.among(of.binding_id, binding_ids), of.state == "Active")
    found: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for binding_id, cluster, replicas in tx.execute(query):
        found[binding_id][cluster] = replicas
    return found


def count_bindings(tx: Transaction, namespaces: tuple[str, ...] = ()) -> int:
    query = select(func.count()).select_from(bindings)
    return int(tx.execute(_filtered(query, BindingFilter(namespaces))).scalar_one())


def count_waiting(tx: Transaction, namespaces: tuple[str, ...] = ()) -> dict[str | None, int]:
    """By reason, which is None for those not decided yet."""
    query = select(bindings.c.reason, func.count()).where(_WAITING).group_by(bindings.c.reason)
    return {row[0]: row[1] for row in tx.execute(_filtered(query, BindingFilter(namespaces)))}


def pending_work(tx: Transaction) -> tuple[int, datetime | None]:
    """How many bindings are queued, and since when the oldest has been."""
    depth, oldest = tx.execute(select(func.count(), func.min(queue.c.queued_at))).one()
    return depth, oldest


def scheduler_active(tx: Transaction) -> bool:
    held = select(leases.c.name).where(leases.c.name == "scheduler", leases.c.held_until > tx.now)
    return tx.execute(held).first() is not None


def _filtered(query: Query, wanted: BindingFilter) -> Query:
    of = bindings.c
    tests: list[ColumnElement[bool]] = []
    if wanted.namespaces:
        tests.append(of.namespace.in_(wanted.namespaces))
    if wanted.text:
        tests.append((of.namespace + "/" + of.name).contains(wanted.text, autoescape=True))
    if wanted.cluster:
        tests.append(of.id.in_(select(targets.c.binding_id).where(targets.c.cluster == wanted.cluster)))
    return query.where(*tests)
