"""Target rows: one binding on one cluster, with its reservation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from sqlalchemy import BigInteger, Text, cast, func, select

from placement.model.demand import Demand, decode_demand
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.quantity import MAX_AMOUNT, Amounts
from placement.model.targets import NOTHING, Reservation, Target
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, targets

_FIELDS = [targets.c[name] for name in Target._fields]


class Placed(NamedTuple):
    """A target, with what is needed to find its pods and work out its reservation."""

    key: Key
    workload: Workload
    demand: Demand
    target: Target


def on_cluster(tx: Transaction, cluster: str) -> list[Placed]:
    """Every row of one cluster, in order of key."""
    of = bindings.c
    workload = (of.workload_namespace, of.workload_name, of.api_group, of.kind)
    query = select(of.namespace, of.name, *workload, of.footprint, *_FIELDS).join_from(targets, bindings)
    rows = tx.execute(query.where(targets.c.cluster == cluster).order_by(of.namespace, of.name)).all()
    return [Placed(Key(*row[:2]), Workload(*row[2:6]), decode_demand(row[6]), _target(row[7:])) for row in rows]


def of_bindings(tx: Transaction, ids: Iterable[int]) -> dict[int, dict[str, Target]]:
    """By binding id, then in order of cluster."""
    query = select(targets.c.binding_id, targets.c.cluster, *_FIELDS).where(tx.among(targets.c.binding_id, ids))
    found: dict[int, dict[str, Target]] = defaultdict(dict)
    for row in tx.execute(query.order_by(targets.c.binding_id, targets.c.cluster)).all():
        found[row[0]][row[1]] = _target(row[2:])
    return found


def reservations(
    tx: Transaction, *, clusters: Collection[str] | None = None, keys: Collection[Key] | None = None
) -> Iterator[tuple[Key, str, Reservation]]:
    """Each with its cluster, in order of the binding's revision. Use it up inside the transaction."""
    # One row for each binding: the drivers spend far longer on a row than on splitting a text.
    replicas = cast(cast(targets.c.replicas, BigInteger) + targets.c.nominated, Text)
    line = targets.c.cluster + " " + replicas + " " + targets.c.reserved
    query = select(targets.c.binding_id, func.aggregate_strings(line, "\n").label("lines"))
    query = query.where(targets.c.reserved.is_not(None)).group_by(targets.c.binding_id)
    if clusters is not None:
        query = query.where(tx.among(targets.c.cluster, clusters))
    if keys is not None:
        query = query.where(targets.c.binding_id.in_(select(bindings.c.id).where(tx.among_keys(bindings, keys))))
    held = query.subquery()
    owners = select(bindings.c.namespace, bindings.c.name, bindings.c.footprint, held.c.lines)
    owners = owners.join_from(held, bindings, bindings.c.id == held.c.binding_id).order_by(bindings.c.revision)
    for namespace, name, stored, lines in tx.execute(owners):
        key, demand = Key(namespace, name), decode_demand(stored)
        alike: dict[str, Reservation] = {}
        for each in lines.split("\n"):
            cluster, _, figures = each.partition(" ")
            if figures not in alike:
                count, _, reserved = figures.partition(" ")
                alike[figures] = Reservation(demand, _decode_amounts(reserved), int(count))
            yield key, cluster, alike[figures]


def put(tx: Transaction, changes: Sequence[tuple[Key, str, Target | None]]) -> None:
    """Write rows alone, with no revision. None deletes one. A binding that does not exist is passed over."""
    ids = binding_ids(tx, {key for key, _, _ in changes})
    put_by_id(tx, [(ids[key], cluster, target) for key, cluster, target in changes if key in ids])


def put_by_id(tx: Transaction, changes: Sequence[tuple[int, str, Target | None]]) -> None:
    tx.delete_many(targets, [(binding_id, cluster) for binding_id, cluster, target in changes if target is None])
    tx.upsert_many(targets, [_row(binding_id, cluster, target) for binding_id, cluster, target in changes if target])


def binding_ids(tx: Transaction, keys: Collection[Key]) -> dict[Key, int]:
    if not keys:
        return {}
    query = select(bindings.c.namespace, bindings.c.name, bindings.c.id).where(tx.among_keys(bindings, keys))
    return {Key(namespace, name): binding_id for namespace, name, binding_id in tx.execute(query).all()}


def _row(binding_id: int, cluster: str, target: Target) -> Row:
    replicas, state, reserved, assumed, grown_at, waited, not_observed, finished, nominated = target
    return {
        "binding_id": binding_id,
        "cluster": cluster,
        "replicas": replicas,
        "state": state,
        "reserved": _encode_amounts(reserved) if reserved else None,
        "assumed": _encode_amounts(assumed) if assumed else None,
        "grown_at": grown_at,
        "waited": waited,
        "not_observed": not_observed,
        "finished": finished,
        "nominated": nominated,
    }


@lru_cache(maxsize=16384)  # A binding's rows are often alike in all but the cluster.
def _target(fields: tuple[Any, ...]) -> Target:
    replicas, state, reserved, assumed, *rest = fields
    return Target(replicas, state, _decode_amounts(reserved), _decode_amounts(assumed), *rest)


def _encode_amounts(units: Amounts) -> str:
    if max(units.values()) > MAX_AMOUNT:
        units = {resource: min(value, MAX_AMOUNT) for resource, value in units.items()}
    return orjson.dumps(units).decode()


@lru_cache(maxsize=65536)
def _decode_amounts(stored: str | None) -> Amounts:
    return orjson.loads(stored) if stored else NOTHING
