"""Reads what the collector found inside joined clusters: nodes, quotas, storage, and each workload's pods."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Row, select

from placement.model.inventory import Inventory, Node, Usage, Workload
from placement.model.taints import Taint
from placement.store import tables

if TYPE_CHECKING:
    from placement.store.database import Transaction

_NAMES_PER_QUERY = 5000


def load(tx: "Transaction", clusters: Collection[str] | None = None) -> dict[str, Inventory]:
    """The inventory of each joined cluster that has been listed, or of those named, with nodes in name order."""
    table = tables.nodes
    rest, rows = select(tables.inventories), select(table)
    if clusters is not None:
        rest = rest.where(tables.inventories.c.cluster.in_(list(clusters)))
        rows = rows.where(table.c.cluster.in_(list(clusters)))

    shape = cache(orjson.loads)  # The nodes of a pool share one dictionary of what they offer.
    nodes: dict[str, list[Node]] = defaultdict(list)
    for cluster, name, ready, cordoned, labels, taints, allocatable, requested in tx.execute(rows).all():
        nodes[cluster].append(
            Node(
                name,
                shape(allocatable),
                orjson.loads(requested),
                orjson.loads(labels),
                _taints(taints),
                ready,
                cordoned,
            )
        )

    parse = cache(decode)
    found = {cluster: parse(document) for cluster, document in tx.execute(rest)}
    for cluster, listed in nodes.items():
        listed.sort(key=lambda node: node.name)
        found[cluster] = replace(found.get(cluster) or Inventory(), nodes=tuple(listed))
    return found


def usage(tx: "Transaction", workloads: Iterable[Workload]) -> dict[Workload, dict[str, Usage]]:
    """Each workload's pods, by cluster. A workload that runs nowhere is left out."""
    wanted = set(workloads)
    ordered = sorted(wanted)
    table = tables.workloads
    found: dict[Workload, dict[str, Usage]] = {}
    for start in range(0, len(ordered), _NAMES_PER_QUERY):
        batch = ordered[start : start + _NAMES_PER_QUERY]
        # Only names go to the index. With a second list SQLite would look up every pair of the two.
        query = select(table).where(
            table.c.name.in_({each.name for each in batch}),
            (table.c.namespace + "").in_({each.namespace for each in batch}),
        )
        for row in tx.execute(query):
            if (workload := workload_of(row)) in wanted:
                found.setdefault(workload, {})[row.cluster] = usage_of(row)
    return found


def workload_of(row: Row[Any]) -> Workload:
    return Workload(row.namespace, row.name, row.api_group, row.kind)


def usage_of(row: Row[Any]) -> Usage:
    requested, nodes = orjson.loads(row.requested), orjson.loads(row.nodes)
    return Usage(requested, nodes, row.replicas, row.ready, row.pending, row.unbound, row.finished, row.pending_since)


def encode(inventory: Inventory) -> str:
    """The document of an `inventories` row."""
    return _adapter().dump_json(inventory, by_alias=True, exclude_defaults=True).decode()


def decode(document: str) -> Inventory:
    return _adapter().validate_json(document)


@cache
def _adapter() -> TypeAdapter[Inventory]:
    return TypeAdapter(Inventory)


@lru_cache(maxsize=4096)
def _taints(text: str) -> tuple[Taint, ...]:
    return tuple(Taint.model_validate(taint) for taint in orjson.loads(text))
