"""What the scheduler asks of the tables `bindings` and `clusters`, beyond reading whole objects by name."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, false, func, or_, select

from placement.model.meta import Key
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, clusters, members, queue
from placement.store.wakeups import has_a_target_on


class Version(NamedTuple):
    """A binding's id, revision and column `reason` and, if it is in the queue, how often it has been queued."""

    id: int
    revision: int
    requests: int | None
    reason: str | None


class ClusterVersion(NamedTuple):
    """`generation` rises with each edit, and `revision` with each change of any kind."""

    generation: int
    revision: int


class Health(NamedTuple):
    """How many clusters there are, and the names of those in each state that is not normal."""

    size: int
    unready: frozenset[str]
    """Not ready, or failing its probes and on the way there."""
    recovering: frozenset[str]
    """Not ready, though its last probe went well."""
    outdated: frozenset[str]
    """Measured too long ago."""


def versions(tx: Transaction, keys: Collection[Key]) -> dict[Key, Version]:
    """Of those of the bindings that exist."""
    query = select(*bindings.c["namespace", "name", "id", "revision"], queue.c.requests, bindings.c.reason)
    rows = tx.execute(query.join_from(bindings, queue, isouter=True).where(tx.among_keys(bindings, keys))).all()
    return {Key(row[0], row[1]): Version(*row[2:]) for row in rows}


def generations(tx: Transaction, names: Collection[str]) -> dict[str, ClusterVersion]:
    """Of those of the clusters that exist."""
    query = select(clusters.c.name, clusters.c.generation, clusters.c.revision).where(tx.among(clusters.c.name, names))
    return {name: ClusterVersion(generation, revision) for name, generation, revision in tx.execute(query).all()}


def mark_failed(tx: Transaction, binding_id: int, message: str) -> None:
    """For a binding whose document cannot be read or written. Its columns say so, and nothing else changes."""
    failure = {"reason": "SchedulerError", "state": "SchedulerError", "message": message, "since": tx.now}
    tx.execute(bindings.update().where(bindings.c.id == binding_id).values(failure))


def failures(tx: Transaction, keys: Collection[Key]) -> dict[Key, str]:
    """The message of each of these bindings that ended in a SchedulerError, and is not queued to be tried again."""
    if not keys:
        return {}
    has_failed = (bindings.c.reason == "SchedulerError") & bindings.c.id.not_in(select(queue.c.binding_id))
    query = select(*bindings.c["namespace", "name", "message"]).where(tx.among_keys(bindings, keys), has_failed)
    return {Key(namespace, name): message for namespace, name, message in tx.execute(query)}


def health(tx: Transaction, measured_before: datetime) -> Health:
    """Only clusters in an unusual state are fetched, because this runs at every step."""
    outdated = func.coalesce(members.c.measured_at < measured_before, false()).label("outdated")
    query = select(clusters.c.name, clusters.c.ready, clusters.c.joined, members.c.probe_ok, outdated)
    unusual = or_(~clusters.c.ready, ~members.c.probe_ok, outdated)
    rows = tx.execute(query.join_from(clusters, members, isouter=True).where(unusual)).all()
    # A cluster that was only just joined is unready too, but nothing has gone wrong with it.
    looked_at = [row for row in rows if row.probe_ok is not None or not row.joined]
    return Health(
        size=tx.execute(select(func.count()).select_from(clusters)).scalar_one(),
        unready=frozenset(row.name for row in looked_at if not row.ready or row.probe_ok is False),
        recovering=frozenset(row.name for row in looked_at if not row.ready and row.probe_ok),
        outdated=frozenset(row.name for row in rows if row.outdated),
    )


def digests(tx: Transaction) -> list[str]:
    """Every eligibility digest, or none while no binding has been decided: all are in the queue then."""
    any_decided = tx.execute(select(bindings.c.id).where(bindings.c.reason.is_not(None)).limit(1)).first()
    if not any_decided:
        return []
    return list(tx.execute(select(bindings.c.eligibility).distinct()).scalars())


def first_with_digests(tx: Transaction, wanted: Collection[str], besides: Collection[Key] = ()) -> dict[Key, str]:
    """For each of these eligibility digests, the oldest binding that has it, other than those named."""
    oldest = select(func.min(bindings.c.id)).where(tx.among(bindings.c.eligibility, wanted))
    if besides:
        oldest = oldest.where(~tx.among_keys(bindings, besides))
    oldest = oldest.group_by(bindings.c.eligibility).correlate(None)
    query = select(bindings.c.namespace, bindings.c.name, bindings.c.eligibility).where(bindings.c.id.in_(oldest))
    return {Key(namespace, name): digest for namespace, name, digest in tx.execute(query).all()}


def group_members(tx: Transaction, among: Collection[Key] | None = None) -> list[Key]:
    """The bindings that have an affinity or anti-affinity group."""
    grouped = or_(bindings.c.affinity_group.is_not(None), bindings.c.anti_affinity_group.is_not(None))
    return _keys(tx, grouped) if among is None else _keys(tx, grouped, tx.among_keys(bindings, among))


def residents(tx: Transaction, names: Collection[str], below_priority: int, limit: int) -> list[Key]:
    """Workloads of a lower priority that have a target on one of these clusters, lowest first."""
    query = select(bindings.c.namespace, bindings.c.name)
    query = query.where(
        bindings.c.priority < below_priority, bindings.c.replicas.is_not(None), has_a_target_on(tx, names)
    )
    order = (bindings.c.priority, bindings.c.namespace, bindings.c.name)
    return [Key(*row) for row in tx.execute(query.order_by(*order).limit(limit))]


def unsettled(tx: Transaction, names: Collection[str], limit: int) -> list[Key]:
    """Bindings with a target on one of these clusters that are queued or wait for room, in order of key."""
    is_unsettled = or_(bindings.c.waits_for == "capacity", bindings.c.id.in_(select(queue.c.binding_id)))
    query = select(bindings.c.namespace, bindings.c.name).where(is_unsettled, has_a_target_on(tx, names))
    return [Key(*row) for row in tx.execute(query.order_by(bindings.c.namespace, bindings.c.name).limit(limit))]


def preemptors(tx: Transaction) -> list[Key]:
    """The bindings that await room from their victims. It is found in the text, so a few others may be among them."""
    return _keys(tx, bindings.c.waits_for.in_(("capacity", "eligibility")), bindings.c.document.contains('"awaited":'))


def _keys(tx: Transaction, *tests: ColumnElement[bool]) -> list[Key]:
    return [Key(*row) for row in tx.execute(select(bindings.c.namespace, bindings.c.name).where(*tests))]
