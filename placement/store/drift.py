"""Reads the view `drift`. The rules are in the view alone, so the command and an admin's query cannot disagree."""

from sqlalchemy import column, select, table

from placement.model.drift import Drift
from placement.store.db.transaction import Transaction
from placement.store.times import UtcTime

_VIEW = table("drift", *(column(name, UtcTime if name == "collected_at" else None) for name in Drift._fields))


def load(tx: Transaction) -> list[Drift]:
    """In order of binding, and then of cluster."""
    query = select(_VIEW).order_by(_VIEW.c.namespace, _VIEW.c.binding, _VIEW.c.cluster)
    return [Drift(*row) for row in tx.execute(query).all()]
