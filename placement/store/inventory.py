"""What the collector found inside joined clusters: nodes, quotas, storage, and each workload's pods."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import select

from placement.model.inventory import Inventory, Node, Quota, Storage, Usage, Workload
from placement.model.taints import Taint
from placement.store import tables
from placement.store.db.transaction import Transaction

_NODE = ("name", "ready", "cordoned", "labels", "taints", "allocatable", "requested")
_WORKLOAD = ("namespace", "name", "api_group", "kind")
_USAGE = ("requested", "nodes", "replicas", "ready", "pending", "unbound", "finished", "pending_since")
_NO_USAGE = Usage()


def load(tx: Transaction, clusters: Collection[str] | None = None) -> dict[str, Inventory]:
    """The inventory of each joined cluster that has been listed, or of those named, with nodes in name order."""
    table = tables.nodes
    documents = select(tables.inventories)
    rows = select(table.c.cluster, *table.c[_NODE]).order_by(table.c.cluster, table.c.name)
    if clusters is not None:
        documents = documents.where(tx.among(tables.inventories.c.cluster, clusters))
        rows = rows.where(tx.among(table.c.cluster, clusters))

    shape = cache(orjson.loads)  # The nodes of a pool share one dictionary of what they offer.
    nodes: dict[str, list[Node]] = defaultdict(list)
    for cluster, name, ready, cordoned, labels, taints, allocatable, requested in tx.execute(rows).all():
        used = orjson.loads(requested)
        nodes[cluster].append(
            Node(name, shape(allocatable), used, orjson.loads(labels), _taints(taints), ready, cordoned)
        )

    found = {cluster: _adapter().validate_json(document) for cluster, document in tx.execute(documents).all()}
    for cluster, listed in nodes.items():
        found[cluster] = replace(found.get(cluster) or Inventory(), nodes=tuple(listed))
    return found


def usage(tx: Transaction, workloads: Iterable[Workload]) -> dict[Workload, dict[str, Usage]]:
    """Each workload's pods, by cluster. A workload that runs nowhere is left out."""
    table, wanted = tables.workloads, set(workloads)
    names = {(workload.name, workload.namespace) for workload in wanted}
    query = select(table.c.cluster, *table.c[_WORKLOAD], *table.c[_USAGE])
    found: dict[Workload, dict[str, Usage]] = {}
    for row in tx.execute(query.where(tx.among_rows([table.c.name, table.c.namespace], names))).all():
        if (workload := Workload(*row[1:5])) in wanted:
            found.setdefault(workload, {})[row[0]] = _usage(*row[5:])
    return found


def put_nodes(tx: Transaction, cluster: str, nodes: Sequence[Node]) -> bool:
    """Write the rows that differ, and say whether any did."""
    table = tables.nodes
    query = select(*table.c[_NODE]).where(table.c.cluster == cluster)
    stored = {row[0]: tuple(row) for row in tx.execute(query).all()}
    changed = [row for row in map(_node_row, nodes) if stored.pop(row[0], None) != row]
    tx.delete_many(table, [(cluster, name) for name in stored])
    tx.upsert_many(table, [dict(zip(_NODE, row, strict=True), cluster=cluster) for row in changed])
    return bool(changed or stored)


def put_quotas_and_storage(
    tx: Transaction, cluster: str, quotas: tuple[Quota, ...] | None, storage: Storage | None
) -> bool:
    """None keeps what is stored. Says whether anything changed."""
    table = tables.inventories
    stored = tx.execute(select(table.c.document).where(table.c.cluster == cluster)).scalar()
    if stored and (quotas is None or storage is None):
        last = _adapter().validate_json(stored)
        quotas, storage = last.quotas if quotas is None else quotas, storage or last.storage
    inventory = Inventory(quotas=quotas or (), storage=storage)
    document = _adapter().dump_json(inventory, by_alias=True, exclude_defaults=True).decode()
    if changed := document != stored:
        tx.upsert_many(table, [{"cluster": cluster, "document": document}])
    return changed


def put_usage(tx: Transaction, cluster: str, found: Mapping[Workload, Usage]) -> dict[Workload, Usage]:
    """Write the rows that differ. Returns what each of those workloads had before."""
    table = tables.workloads
    query = select(*table.c[_WORKLOAD], *table.c[_USAGE]).where(table.c.cluster == cluster)
    stored = {Workload(*row[:4]): row[4:] for row in tx.execute(query).all()}
    changed, before = [], {}
    for workload, now in found.items():
        old = stored.pop(workload, None)
        since = ((old and old[-1]) or tx.now) if now.pending else None
        counts = (now.replicas, now.ready, now.pending, now.unbound)
        row = (_json(now.requested), _json(now.nodes), *counts, now.finished, since)
        if row != old:
            changed.append(dict(zip(_WORKLOAD + _USAGE, workload + row, strict=True), cluster=cluster))
            before[workload] = _usage(*old) if old else _NO_USAGE
    tx.delete_many(table, [(cluster, *workload) for workload in stored])
    tx.upsert_many(table, changed)
    return before | {workload: _usage(*old) for workload, old in stored.items()}


def _node_row(node: Node) -> tuple[Any, ...]:
    documents = (node.labels, [taint.document() for taint in node.taints], node.allocatable, node.requested)
    return (node.name, node.ready, node.cordoned, *map(_json, documents))


def _usage(requested: str, nodes: str, *rest: Any) -> Usage:
    return Usage(orjson.loads(requested), orjson.loads(nodes), *rest)


def _json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


@cache
def _adapter() -> TypeAdapter[Inventory]:
    return TypeAdapter(Inventory)


@lru_cache(maxsize=4096)
def _taints(text: str) -> tuple[Taint, ...]:
    return tuple(Taint.model_validate(taint) for taint in orjson.loads(text))
