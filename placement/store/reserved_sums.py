"""What the targets reserve on each cluster, added up. A fleet can have millions of them."""

from typing import Any

from sqlalchemy import ColumnElement, Select, func, select

from placement.model.quantity import Amounts, total
from placement.store.db.transaction import Transaction
from placement.store.documents import amounts_in, raw
from placement.store.tables import targets
from placement.store.targets import pieces, reservations

_BINDINGS_A_QUERY = 10_000


def by_cluster(tx: Transaction, name: str | None = None) -> dict[str, Amounts]:
    """For every cluster that has a reservation, or for the one that is named."""
    sums: dict[str, Amounts] = {}
    damaged: set[str] = set()
    tests = pieces(tx, _BINDINGS_A_QUERY) if name is None else [targets.c.cluster == name]
    rows = (row for test in tests for row in tx.execute(_lines(test)).all())
    for cluster, count, lines in rows:
        decoded = list(map(amounts_in, lines.splitlines()))
        if None in decoded or len(decoded) != count:
            damaged.add(cluster)
        sums[cluster] = total(filter(None, [sums.get(cluster), *decoded]))
    for cluster in damaged:  # Only the slower query can say what those count as.
        sums[cluster] = total(reservation.amounts for _, _, reservation in reservations(tx, clusters=[cluster]))
    return sums


def _lines(test: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Selects each cluster, how many reservations it has, and those as one text with a line for each."""
    query = select(targets.c.cluster, func.count(), raw(func.aggregate_strings(targets.c.reserved, "\n")))
    return query.where(targets.c.reserved.is_not(None), test).group_by(targets.c.cluster)
