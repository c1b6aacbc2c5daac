"""The record of what has happened to each cluster: its conditions, its taints and its maintenance."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from placement.model.cluster import Cluster
from placement.store.db.transaction import Transaction
from placement.store.tables import cluster_changes

_COLLECTOR = "collector"
_PRESENT = "Present"


class _Change(NamedTuple):
    """A value is None where the subject was not there."""

    kind: str
    subject: str
    value_before: str | None
    value_after: str | None
    reason: str = ""
    message: str = ""
    changed_at: datetime | None = None
    """Where the cluster says when it happened. Otherwise it is the time of the write."""


def record(tx: Transaction, old: Cluster | None, new: Cluster | None, actor: str | None) -> None:
    """For one write of a cluster. `new` is None for its deletion, and `actor` for a write that edits nothing."""
    cluster = new or old
    assert cluster is not None
    if actor is None:
        actor = _COLLECTOR if cluster.joined else ""
    changes = [*_of_membership(old, new)]
    if new:
        changes += [*_of_conditions(old, new), *_of_taints(old, new), *_of_maintenance(old, new)]
    rows = [
        each._asdict()
        | {"cluster": cluster.name, "actor": actor, "changed_at": min(each.changed_at or tx.now, tx.now)}
        | {"recorded_at": tx.now}
        for each in changes
    ]
    tx.insert_many(cluster_changes, rows)


def prune(tx: Transaction, before: datetime, limit: int) -> int:
    """Drop up to `limit` rows that were recorded before this time."""
    expired = select(cluster_changes.c.id).where(cluster_changes.c.recorded_at < before).limit(limit)
    return tx.execute(cluster_changes.delete().where(cluster_changes.c.id.in_(expired))).rowcount


def _of_membership(old: Cluster | None, new: Cluster | None) -> Iterator[_Change]:
    before, after = old.source if old else None, new.source if new else None
    if before != after:
        yield _Change("Membership", "", before, after)


def _of_conditions(old: Cluster | None, new: Cluster) -> Iterator[_Change]:
    """A new message alone is no change: some name a count or a time."""
    before = {each.type: each for each in old.status.conditions} if old else {}
    for now in new.status.conditions:
        was = before.pop(now.type, None)
        status_before = was.status if was else None
        if status_before != now.status:
            yield _Change(
                "Condition", now.type, status_before, now.status, now.reason, now.message, now.last_transition_time
            )
        elif was and was.reason != now.reason:
            yield _Change("Condition", now.type, status_before, now.status, now.reason, now.message)
    yield from (_Change("Condition", gone.type, gone.status, None) for gone in before.values())


def _of_taints(old: Cluster | None, new: Cluster) -> Iterator[_Change]:
    before = {str(taint) for taint in old.spec.taints} if old else set()
    after = {str(taint): taint.time_added for taint in new.spec.taints}
    yield from (_Change("Taint", taint, _PRESENT, None) for taint in sorted(before - after.keys()))
    for taint in sorted(after.keys() - before):
        yield _Change("Taint", taint, None, _PRESENT, changed_at=after[taint])


def _of_maintenance(old: Cluster | None, new: Cluster) -> Iterator[_Change]:
    before, after = (old.maintenance if old else "") or None, new.maintenance or None
    if before != after:
        yield _Change("Maintenance", "", before, after)
