"""What the collector found inside joined clusters: nodes, admission rules and storage.

Rows carry the revision that wrote them. A large member changes every few seconds, in a few nodes out of thousands, and
a reader that has its last inventory then fetches only those.
"""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import orjson
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, func, select

from placement.model.inventory import Inventory, Node, Storage
from placement.model.ports import HostPort
from placement.model.quantity import Amounts
from placement.model.taints import Taint
from placement.store.db.transaction import Transaction
from placement.store.tables import inventories, nodes
from placement.store.workloads import amounts_from, to_json

logger = logging.getLogger(__name__)

_NODE = ("name", "ready", "cordoned", "labels", "taints", "allocatable", "requested", "host_ports")
_LABELS = msgspec.json.Decoder(dict[str, str])
_PARTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_UNREADABLE = (TypeError, ValueError)

_Row = Sequence[Any]


def load(
    tx: Transaction,
    clusters: Collection[str] | None = None,
    known: Mapping[str, Inventory] | None = None,
    since: int = 0,
) -> dict[str, Inventory]:
    """The inventory of each joined cluster that has been listed, or of those named, with nodes in name order.

    `known` has what this gave for some of them at revision `since`. Whatever has not been written since then is taken
    from there, as the same objects. A cluster with a row that cannot be read is left out.
    """
    if clusters is None or not known:
        return _load_whole(tx, clusters)
    found = {}
    for cluster in known.keys() & clusters:
        updated = _update(tx, cluster, known[cluster], since)
        if updated:
            found[cluster] = updated
    rest = [cluster for cluster in clusters if cluster not in found]
    if rest:
        found |= _load_whole(tx, rest)
    return found


def put_nodes(tx: Transaction, cluster: str, found: Iterable[Node], scope: Collection[str] | None = None) -> bool:
    """Make these its nodes or, with `scope`, its nodes of those names. Says whether any row had to be written.

    If so, the caller must store the cluster under the next revision.
    """
    query = select(*nodes.c[_NODE]).where(nodes.c.cluster == cluster)
    if scope is not None:
        if not scope:
            return False
        query = query.where(tx.among(nodes.c.name, scope))
    stored = {row[0]: tuple(row) for row in tx.execute(query).all()}
    rows = {node.name: _node_row(node) for node in found}
    changed = [row for name, row in rows.items() if stored.get(name) != row]
    gone = stored.keys() - rows.keys()
    common = {"cluster": cluster, "revision": tx.revision + 1}
    tx.delete_many(nodes, [(cluster, name) for name in gone])
    tx.upsert_many(nodes, [dict(zip(_NODE, row, strict=True), **common) for row in changed])
    return bool(changed or gone)


def put_parts(tx: Transaction, cluster: str, parts: Mapping[str, Any]) -> bool:
    """Set fields of its Inventory other than `nodes`. A part that is None keeps what is stored.

    Says whether anything changed. If so, the caller must store the cluster under the next revision.
    """
    stored = tx.execute(select(inventories.c.document).where(inventories.c.cluster == cluster)).scalar()
    given = {name: part for name, part in parts.items() if part is not None}
    base = Inventory()
    if stored and len(given) < len(parts):
        try:
            base = _adapter().validate_json(stored)
        except _UNREADABLE:
            _report_unreadable(cluster)
    document = _adapter().dump_json(replace(base, **given), by_alias=True, exclude_defaults=True).decode()
    if document == stored:
        return False
    tx.upsert_many(inventories, [{"cluster": cluster, "document": document, "revision": tx.revision + 1}])
    return True


def _load_whole(tx: Transaction, clusters: Collection[str] | None) -> dict[str, Inventory]:
    documents = select(inventories.c.cluster, inventories.c.document)
    node_rows = select(nodes.c.cluster, *nodes.c[_NODE]).order_by(nodes.c.cluster, nodes.c.name)
    if clusters is not None:
        documents = documents.where(tx.among(inventories.c.cluster, clusters))
        node_rows = node_rows.where(tx.among(nodes.c.cluster, clusters))
    texts = {row.cluster: row.document for row in tx.execute(documents)}
    rows: dict[str, list[_Row]] = defaultdict(list)
    for row in tx.execute(node_rows).all():
        rows[row[0]].append(row[1:])

    found = {}
    for cluster in sorted(texts.keys() | rows.keys()):
        try:
            rest = _adapter().validate_json(texts.get(cluster, "{}"))
            found[cluster] = replace(rest, nodes=tuple(map(_node, rows[cluster])))
        except _UNREADABLE:
            _report_unreadable(cluster)
    return found


def _update(tx: Transaction, cluster: str, known: Inventory, since: int) -> Inventory | None:
    """None if it has to be loaded whole."""
    its_nodes = nodes.c.cluster == cluster
    written = select(inventories.c.revision).where(inventories.c.cluster == cluster)
    revision = tx.execute(written).scalar()
    if revision is None:
        return None
    try:
        rest = known
        if revision > since:
            rest = _reusing_storage(tx.execute(written.with_only_columns(inventories.c.document)).scalar_one())
        changed = [_node(row) for row in tx.execute(select(*nodes.c[_NODE]).where(its_nodes, nodes.c.revision > since))]
    except _UNREADABLE:
        return None

    count = tx.execute(select(func.count()).select_from(nodes).where(its_nodes)).scalar_one()
    current = _with_replaced(known.nodes, changed) if count == len(known.nodes) else None
    if current is None:
        current = _as_now_named(tx, its_nodes, (*known.nodes, *changed))
    return None if current is None else replace(rest, nodes=current)


def _reusing_storage(document: str) -> Inventory:
    """A quota changes with every pod. Storage is most of the document, at 15 µs a claim, and seldom changes."""
    parts = _PARTS.decode(document)
    storage = parts.pop("storage", None)
    rest = _adapter().validate_json(msgspec.json.encode(parts))
    if storage is None:
        return rest
    return replace(rest, storage=_storage(bytes(storage)))


@lru_cache(maxsize=32)
def _storage(text: bytes) -> Storage | None:
    return _adapter().validate_json(b'{"storage":%s}' % text).storage


def _with_replaced(known: tuple[Node, ...], changed: Sequence[Node]) -> tuple[Node, ...] | None:
    """None if one of them is new."""
    if not changed:
        return known
    current = list(known)
    for node in changed:
        place = bisect_left(known, node.name, key=attrgetter("name"))
        if place == len(known) or known[place].name != node.name:
            return None
        current[place] = node
    return tuple(current)


def _as_now_named(tx: Transaction, its_nodes: ColumnElement[bool], at_hand: Iterable[Node]) -> tuple[Node, ...] | None:
    """For when nodes have come or gone. Of two with one name the later counts. None if some node is not at hand."""
    by_name = {node.name: node for node in at_hand}
    names = tx.execute(select(nodes.c.name).where(its_nodes).order_by(nodes.c.name)).scalars().all()
    if not by_name.keys() >= set(names):
        return None
    return tuple(by_name[name] for name in names)


def _node(row: _Row) -> Node:
    name, ready, cordoned, labels, taints, allocatable, requested, ports = row
    offered, used = _offer(allocatable), amounts_from(requested)
    return Node(name, offered, used, _LABELS.decode(labels), _taints(taints), ready, cordoned, _host_ports(ports))


def _node_row(node: Node) -> tuple[Any, ...]:
    taints = [taint.document() for taint in node.taints]
    ports = [port.document() for port in node.host_ports]
    documents = (node.labels, taints, node.allocatable, node.requested, ports)
    return (node.name, node.ready, node.cordoned, *map(to_json, documents))


def _report_unreadable(cluster: str) -> None:
    logger.warning("A cluster's stored inventory cannot be read; `sync` writes it anew", extra={"cluster": cluster})


@cache
def _adapter() -> TypeAdapter[Inventory]:
    return TypeAdapter(Inventory)


@lru_cache(maxsize=4096)  # The nodes of a pool share one dictionary of what they offer.
def _offer(text: str) -> Amounts:
    return amounts_from(text)


@lru_cache(maxsize=4096)
def _taints(text: str) -> tuple[Taint, ...]:
    return tuple(Taint.model_validate(taint) for taint in orjson.loads(text))


@lru_cache(maxsize=4096)
def _host_ports(text: str) -> tuple[HostPort, ...]:
    return tuple(HostPort.model_validate(port) for port in orjson.loads(text))
