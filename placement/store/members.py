"""The collector's own state for each joined cluster, and its lease. Writing it takes no revision."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Select, select

from placement.model.meta import Key
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, members, targets


class Member(NamedTuple):
    """A row of `members`. `probed_at` and `listed_at` are when those reads began, `measured_at` when one was stored."""

    cluster: str
    kubeconfig: str
    context: str
    uid: str | None = None
    probed_at: datetime | None = None
    probe_ok: bool | None = None
    differs_since: datetime | None = None
    listed_at: datetime | None = None
    measured_at: datetime | None = None
    holder: str | None = None
    held_until: datetime | None = None

    def held_by_another(self, holder: str, now: datetime) -> bool:
        return self.holder not in (None, holder) and self.held_until is not None and self.held_until > now


_ALL = select(*members.c[Member._fields]).order_by(members.c.cluster)


def load(tx: Transaction) -> list[Member]:
    return _found(tx, _ALL)


def get(tx: Transaction, cluster: str) -> Member | None:
    return next(iter(_found(tx, _ALL.where(members.c.cluster == cluster))), None)


def with_uid(tx: Transaction, uid: str) -> Member | None:
    return next(iter(_found(tx, _ALL.where(members.c.uid == uid))), None)


def lock(tx: Transaction, clusters: Collection[str]) -> list[Member]:
    """Those of the rows that no other transaction has locked."""
    return _found(tx, _ALL.where(tx.among(members.c.cluster, clusters)).with_for_update(skip_locked=True))


def put(tx: Transaction, member: Member) -> None:
    tx.upsert_many(members, [member._asdict()])


def hold(tx: Transaction, clusters: Iterable[str], holder: str, seconds: float) -> None:
    """Take or renew the lease of rows that `lock` returned."""
    until = tx.now + timedelta(seconds=seconds)
    tx.update_many(members, [{"cluster": name, "holder": holder, "held_until": until} for name in clusters])


def release(tx: Transaction, holder: str) -> None:
    tx.execute(members.update().where(members.c.holder == holder).values(holder=None, held_until=None))


def draining(tx: Transaction, keys: Collection[Key]) -> set[Key]:
    """Those of the bindings that have a draining target on any cluster, and so wait for pods on the others."""
    if not keys:
        return set()
    query = select(bindings.c.namespace, bindings.c.name).join_from(bindings, targets)
    return {Key(*row) for row in tx.execute(query.where(tx.among_keys(bindings, keys), targets.c.state == "Draining"))}


def _found(tx: Transaction, query: Select[*tuple[Any, ...]]) -> list[Member]:
    return [Member(*row) for row in tx.execute(query).all()]
