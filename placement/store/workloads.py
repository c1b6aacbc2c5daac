"""Each workload's pods in each joined cluster, as sums. Writing them takes no revision."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
import orjson
from sqlalchemy import ColumnElement, select

from placement.model.inventory import Usage, Workload
from placement.store.db.transaction import Transaction
from placement.store.tables import workloads

_WORKLOAD = ("namespace", "name", "api_group", "kind")
_USAGE = ("requested", "nodes", "replicas", "ready", "pending", "unbound", "finished", "pending_since", "claims")
_PENDING_SINCE = _USAGE.index("pending_since")
_ROWS = select(*workloads.c[_WORKLOAD], *workloads.c[_USAGE])
_NO_USAGE = Usage()
_AMOUNTS = msgspec.json.Decoder(dict[str, int])

_Row = Sequence[Any]


def usage(tx: Transaction, wanted: Iterable[Workload]) -> dict[Workload, dict[str, Usage]]:
    """Each workload's pods, by cluster. A workload that runs nowhere is left out."""
    wanted = set(wanted)
    names = {(workload.name, workload.namespace) for workload in wanted}
    query = select(workloads.c.cluster, *workloads.c[_WORKLOAD], *workloads.c[_USAGE])
    found: dict[Workload, dict[str, Usage]] = {}
    for row in tx.execute(query.where(tx.among_rows([workloads.c.name, workloads.c.namespace], names))).all():
        workload = Workload(*row[1:5])
        if workload in wanted:
            found.setdefault(workload, {})[row[0]] = _usage(row[5:])
    return found


def on_cluster(tx: Transaction, cluster: str, wanted: Collection[Workload]) -> dict[Workload, Usage]:
    return {workload: _usage(row) for workload, row in _rows(tx, cluster, wanted).items()}


def claims_on_cluster(tx: Transaction, cluster: str, scope: Collection[Workload] | None) -> dict[Workload, set[str]]:
    """The names of the claims of each workload that has any: of all, or of those in `scope`."""
    if scope is not None and not scope:
        return {}
    query = select(*workloads.c[_WORKLOAD], workloads.c.claims).where(workloads.c.claims.is_not(None))
    rows = tx.execute(query.where(_in_scope(tx, cluster, scope))).all()
    return {Workload(*row[:4]): set(row[4].split()) for row in rows}


def put(
    tx: Transaction, cluster: str, found: Mapping[Workload, Usage], scope: Collection[Workload] | None = None
) -> dict[Workload, Usage]:
    """Make this the usage of all its workloads, or of those in `scope`. Returns what those that changed had before."""
    stored = _rows(tx, cluster, scope)
    gone = stored.keys() - found.keys()
    changed = {}
    for workload, pods in found.items():
        old = stored.get(workload)
        row = _row(pods, pending_since=(old and old[_PENDING_SINCE]) or tx.now)
        if row != old:
            changed[workload] = dict(zip(_WORKLOAD + _USAGE, workload + row, strict=True), cluster=cluster)
    tx.delete_many(workloads, [(cluster, *workload) for workload in gone])
    tx.upsert_many(workloads, list(changed.values()))
    return {each: _usage(stored[each]) if each in stored else _NO_USAGE for each in changed.keys() | gone}


def put_reported(tx: Transaction, changes: Mapping[tuple[str, Workload], Usage | None]) -> None:
    """Set single rows, by cluster and workload, from what Karmada reports. None deletes one."""
    tx.delete_many(workloads, [(cluster, *workload) for (cluster, workload), pods in changes.items() if pods is None])
    rows = [
        dict(zip(_WORKLOAD + _USAGE, workload + _row(pods, tx.now), strict=True), cluster=cluster)
        for (cluster, workload), pods in changes.items()
        if pods
    ]
    tx.upsert_many(workloads, rows)


def to_json(value: object) -> str:
    """With sorted keys, so that equal values are equal as text."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def amounts_from(text: str) -> dict[str, int]:
    """Raises ValueError for anything but an object of whole numbers."""
    return _AMOUNTS.decode(text)


def _rows(tx: Transaction, cluster: str, scope: Collection[Workload] | None) -> dict[Workload, _Row]:
    if scope is not None and not scope:
        return {}
    return {Workload(*row[:4]): row[4:] for row in tx.execute(_ROWS.where(_in_scope(tx, cluster, scope))).all()}


def _in_scope(tx: Transaction, cluster: str, scope: Collection[Workload] | None) -> ColumnElement[bool]:
    if scope is None:
        return workloads.c.cluster == cluster
    return tx.among_rows(list(workloads.primary_key), [(cluster, *each) for each in scope])


def _row(pods: Usage, pending_since: datetime) -> tuple[Any, ...]:
    counts = (pods.replicas, pods.ready, pods.pending, pods.unbound)
    since = pending_since if pods.pending else None
    return (to_json(pods.requested), to_json(pods.nodes), *counts, pods.finished, since, " ".join(pods.claims) or None)


def _usage(row: _Row) -> Usage:
    requested, nodes, *rest, claim_names = row
    rest.append(tuple(claim_names.split()) if claim_names else ())
    try:
        return Usage(amounts_from(requested), amounts_from(nodes), *rest)
    except ValueError:
        # A damaged row. With no pod seen on a node its room stays reserved, and the next full listing mends it.
        return Usage({}, {}, *rest)
