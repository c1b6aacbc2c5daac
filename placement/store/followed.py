"""The table `followed_clusters`: each cluster as it was when the scheduler last woke the bindings that it concerns."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from placement.store.db.transaction import Transaction
from placement.store.documents import raw
from placement.store.tables import followed_clusters


def load(tx: Transaction, names: Collection[str] | None = None) -> dict[str, bytes]:
    """The documents of these clusters, or of all."""
    query = select(followed_clusters.c.name, raw(followed_clusters.c.document))
    if names is not None:
        query = query.where(tx.among(followed_clusters.c.name, names))
    return {name: text.encode() if isinstance(text, str) else text for name, text in tx.execute(query).all()}


def put(tx: Transaction, documents: Mapping[str, str], deleted: Collection[str]) -> None:
    tx.delete_many(followed_clusters, [(name,) for name in deleted])
    tx.upsert_many(followed_clusters, [{"name": name, "document": text} for name, text in documents.items()])
