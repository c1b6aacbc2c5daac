"""The scheduler's own queries: taking work, finding the bindings that a change concerns, and what wakes each."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, false, func, or_, select

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.objects import decode_binding
from placement.model.work import Cause
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, clusters, followed_clusters, members, queue, targets

Ids = Select[Any]
"""A SELECT of binding ids, for `queue.add`."""

_ids = select(bindings.c.id)


class Item(NamedTuple):
    """One binding in the queue."""

    key: Key
    id: int
    requests: int
    cause: Cause
    actor: str
    queued_at: datetime


class Version(NamedTuple):
    """A binding's revision and, if it is in the queue, how often it has been queued."""

    revision: int
    requests: int | None


class Wakeups(NamedTuple):
    """What should bring a binding back into the queue."""

    waits_for: str | None
    extends: bool
    review_at: datetime | None


class Health(NamedTuple):
    """The names of clusters in each state, and how many clusters there are."""

    size: int
    unready: frozenset[str]
    """Not ready, or failing its probes and on the way there."""
    recovering: frozenset[str]
    outdated: frozenset[str]


def head(tx: Transaction, limit: int) -> list[Item]:
    """Highest priority, then oldest first."""
    columns = (queue.c.binding_id, queue.c.requests, queue.c.cause, queue.c.actor, queue.c.queued_at)
    order = (queue.c.priority.desc(), queue.c.position)
    first = select(*columns, queue.c.priority, queue.c.position).order_by(*order).limit(limit).subquery()
    query = select(bindings.c.namespace, bindings.c.name, first).join_from(
        first, bindings, bindings.c.id == first.c.binding_id
    )
    rows = tx.execute(query.order_by(first.c.priority.desc(), first.c.position)).all()
    return [Item(Key(row[0], row[1]), row[2], row[3], Cause(row[4]), row[5], row[6]) for row in rows]


def pending(tx: Transaction) -> int:
    return int(tx.execute(select(func.count()).select_from(queue)).scalar_one())


def versions(tx: Transaction, keys: Collection[Key]) -> dict[Key, Version]:
    query = select(bindings.c.namespace, bindings.c.name, bindings.c.revision, queue.c.requests)
    rows = tx.execute(query.join_from(bindings, queue, isouter=True).where(tx.among_keys(bindings, keys))).all()
    return {Key(namespace, name): Version(revision, requests) for namespace, name, revision, requests in rows}


def generations(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    query = select(clusters.c.name, clusters.c.generation).where(tx.among(clusters.c.name, names))
    return dict(tx.execute(query).all())


def finish(tx: Transaction, done: Mapping[int, Wakeups]) -> None:
    """Take bindings off the queue, by id."""
    if not done:
        return
    tx.execute(queue.delete().where(tx.among(queue.c.binding_id, list(done))))
    query = select(bindings.c.id, bindings.c.waits_for, bindings.c.extends, bindings.c.review_at)
    stored = {row[0]: row[1:] for row in tx.execute(query.where(tx.among(bindings.c.id, list(done)))).all()}
    changed = [{"id": its_id, **wakeups._asdict()} for its_id, wakeups in done.items() if stored.get(its_id) != wakeups]
    tx.update_many(bindings, changed)


def give_up(tx: Transaction, item: Item, message: str) -> None:
    """For a binding whose document cannot even be read or written: its columns say so, and its targets stay."""
    failure = {"reason": "SchedulerError", "message": message, "since": tx.now}
    tx.execute(bindings.update().where(bindings.c.id == item.id).values(failure))
    finish(tx, {item.id: Wakeups("eligibility", False, None)})


def wakeups(tx: Transaction) -> dict[Key, Wakeups]:
    """Of every binding, oldest revision first."""
    columns = (bindings.c.waits_for, bindings.c.extends, bindings.c.review_at)
    rows = tx.execute(select(bindings.c.namespace, bindings.c.name, *columns).order_by(bindings.c.revision))
    return {Key(row[0], row[1]): Wakeups(*row[2:]) for row in rows}


def highest_waiting(tx: Transaction) -> int | None:
    """The highest priority that waits for room."""
    return tx.execute(select(func.max(bindings.c.priority)).where(bindings.c.waits_for == "capacity")).scalar()


def health(tx: Transaction, measured_before: datetime) -> Health:
    outdated = func.coalesce(members.c.measured_at < measured_before, false())
    query = select(clusters.c.name, clusters.c.ready, clusters.c.joined, members.c.probe_ok, outdated)
    odd = or_(~clusters.c.ready, ~members.c.probe_ok, outdated)
    rows = tx.execute(query.join_from(clusters, members, isouter=True).where(odd)).all()
    seen = [row for row in rows if row.probe_ok is not None or not row.joined]
    return Health(
        tx.execute(select(func.count()).select_from(clusters)).scalar_one(),
        frozenset(row.name for row in seen if not row.ready or row.probe_ok is False),
        frozenset(row.name for row in seen if not row.ready and row.probe_ok),
        frozenset(row.name for row in rows if row[-1]),
    )


def any_decided(tx: Transaction) -> bool:
    return tx.execute(_ids.where(bindings.c.reason.is_not(None)).limit(1)).first() is not None


def digests(tx: Transaction, *, waiting_for_room: bool = False) -> dict[str, int]:
    """Each eligibility digest, with the id of one binding that has it."""
    query = select(bindings.c.eligibility, func.min(bindings.c.id)).group_by(bindings.c.eligibility)
    rows = tx.execute(query.where(bindings.c.waits_for == "capacity") if waiting_for_room else query)
    return dict(rows.all())


def documents(tx: Transaction, ids: Collection[int]) -> list[str]:
    return list(tx.execute(select(bindings.c.document).where(tx.among(bindings.c.id, ids))).scalars())


def group_members(tx: Transaction, keys: Collection[Key] | None = None) -> list[Binding]:
    """The bindings that have an affinity or anti-affinity group."""
    query = select(bindings.c.document).where(
        or_(bindings.c.affinity_group.is_not(None), bindings.c.anti_affinity_group.is_not(None))
    )
    rows = tx.execute(query if keys is None else query.where(tx.among_keys(bindings, keys)))
    return [decode_binding(document) for document in rows.scalars()]


def residents(tx: Transaction, names: Collection[str], below: int, limit: int) -> list[Key]:
    """Bindings of a lower priority that have a target on one of these clusters, lowest first."""
    query = select(bindings.c.namespace, bindings.c.name).where(bindings.c.priority < below, _on(tx, names))
    order = (bindings.c.priority, bindings.c.namespace, bindings.c.name)
    return [Key(*row) for row in tx.execute(query.order_by(*order).limit(limit))]


def followed(tx: Transaction, names: Collection[str] | None) -> dict[str, str]:
    query = select(followed_clusters)
    rows = tx.execute(query if names is None else query.where(tx.among(followed_clusters.c.name, names)))
    return dict(rows.all())


def put_followed(tx: Transaction, changed: Mapping[str, str | None]) -> None:
    tx.delete_many(followed_clusters, [(name,) for name, document in changed.items() if document is None])
    rows = [{"name": name, "document": document} for name, document in changed.items() if document]
    tx.upsert_many(followed_clusters, rows)


def any_due(tx: Transaction) -> bool:
    return tx.execute(_ids.where(bindings.c.review_at <= tx.now).limit(1)).first() is not None


def due(tx: Transaction) -> Ids:
    return _ids.where(bindings.c.review_at <= tx.now)


def clear_due(tx: Transaction) -> None:
    tx.execute(bindings.update().where(bindings.c.review_at <= tx.now).values(review_at=None))


def targeting(tx: Transaction, names: Collection[str], eligibility: Collection[str] | None = None) -> Ids:
    query = _ids.where(_on(tx, names))
    return query if eligibility is None else query.where(tx.among(bindings.c.eligibility, eligibility))


def wanting_clusters(tx: Transaction, eligibility: Collection[str]) -> Ids:
    """Those that wait, or that extend to every cluster that qualifies."""
    wanting = or_(bindings.c.waits_for.is_not(None), bindings.c.extends)
    return _ids.where(wanting, tx.among(bindings.c.eligibility, eligibility))


def wanting_room(tx: Transaction, eligibility: Collection[str]) -> Ids:
    return _ids.where(bindings.c.waits_for == "capacity", tx.among(bindings.c.eligibility, eligibility))


def waiting() -> Ids:
    return _ids.where(bindings.c.waits_for.in_(("capacity", "eligibility")))


def wanting_groups(tx: Transaction, groups: Collection[Sequence[str]]) -> Ids:
    """Those that wait or extend, in groups given as their relation, namespace and name."""
    columns = {"affinity": bindings.c.affinity_group, "anti-affinity": bindings.c.anti_affinity_group}
    pairs = {relation: [tuple(group[1:]) for group in groups if group[0] == relation] for relation in columns}
    among = [tx.among_rows((bindings.c.namespace, columns[each]), rows) for each, rows in pairs.items() if rows]
    return _ids.where(or_(bindings.c.waits_for.is_not(None), bindings.c.extends), or_(*among))


def _on(tx: Transaction, names: Collection[str]) -> ColumnElement[bool]:
    return bindings.c.id.in_(select(targets.c.binding_id).where(tx.among(targets.c.cluster, names)))
