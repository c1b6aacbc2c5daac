"""The collector's own state for each joined cluster, and which collector holds it. Writing it takes no revision."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Select, select

from placement.store.db.transaction import Transaction
from placement.store.tables import inventories, members, nodes, workloads


class Member(NamedTuple):
    """A row of `members`. `probed_at` and `listed_at` are when those reads began.

    `measured_at` is the time as of which the stored figures are known to be right. `holder` counts only while that
    collector's lease lasts; see `store/collectors.py`.
    """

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
    proxy_path: str = ""
    """Set where the kubeconfig is Karmada's, and the member is read through its cluster proxy."""


_ALL = select(*members.c[Member._fields]).order_by(members.c.cluster)


def load(tx: Transaction, clusters: Collection[str] | None = None) -> list[Member]:
    if clusters is None:
        return _found(tx, _ALL)
    return _found(tx, _ALL.where(tx.among(members.c.cluster, clusters)))


def get(tx: Transaction, cluster: str) -> Member | None:
    return next(iter(_found(tx, _ALL.where(members.c.cluster == cluster))), None)


def with_uid(tx: Transaction, uid: str) -> Member | None:
    return next(iter(_found(tx, _ALL.where(members.c.uid == uid))), None)


def names(tx: Transaction) -> set[str]:
    return set(tx.execute(select(members.c.cluster)).scalars())


def put(tx: Transaction, *rows: Member) -> None:
    tx.upsert_many(members, [row._asdict() for row in rows])


def delete(tx: Transaction, cluster: str) -> None:
    """With all that was collected from it. The caller must store the cluster under the next revision."""
    for table in (members, nodes, inventories, workloads):
        tx.execute(table.delete().where(table.c.cluster == cluster))


def set_holder(tx: Transaction, clusters: Collection[str], holder: str | None) -> None:
    tx.update_many(members, [{"cluster": name, "holder": holder} for name in clusters])


def ask_for_listing(tx: Transaction, clusters: Collection[str]) -> None:
    """Whoever holds these lists them at once, as it does a cluster that has just been joined."""
    tx.update_many(members, [{"cluster": name, "listed_at": None} for name in clusters])


def _found(tx: Transaction, query: Select[*tuple[Any, ...]]) -> list[Member]:
    return [Member(*row) for row in tx.execute(query).all()]
