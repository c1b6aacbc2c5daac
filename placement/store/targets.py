"""Target rows: one binding on one cluster, with its reservation."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Select, func, select, tuple_

from placement.garbage import handed_over
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.inventory import Usage, Workload
from placement.model.meta import Key
from placement.model.quantity import MAX_AMOUNT, Amounts, times
from placement.model.targets import NOTHING, Reservation, Target
from placement.store import documents, tables
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.stand_ins.bindings import binding_stand_in
from placement.store.tables import bindings, targets
from placement.store.workloads import on_cluster as usage_on_cluster

_BINDINGS_A_QUERY = 2000
_FIELDS = [targets.c[name] for name in Target._fields]
_WORKLOAD = bindings.c["workload_namespace", "workload_name", "api_group", "kind"]
_FOOTPRINT = documents.raw(bindings.c.footprint)


class Placed(NamedTuple):
    """A target, with what is needed to find its pods and work out its reservation."""

    key: Key
    workload: Workload
    demand: Demand
    target: Target


def on_cluster(tx: Transaction, cluster: str, workloads: Collection[Workload] | None = None) -> list[Placed]:
    """The rows of one cluster, in order of key: all, or those of any workload with the name of one of these."""
    of = bindings.c
    query = select(of.namespace, of.name, *_WORKLOAD, _FOOTPRINT, *_FIELDS).join_from(targets, bindings)
    if workloads is not None:
        names = {(each.name, each.namespace) for each in workloads}
        query = query.where(tx.among_rows([of.workload_name, of.workload_namespace], names))
    found = []
    for row in tx.execute(query.where(targets.c.cluster == cluster).order_by(of.namespace, of.name)).all():
        key, footprint, fields = Key(*row[:2]), row[6], row[7:]
        demand = _demand(tx, key, footprint)
        found.append(Placed(key, Workload(*row[2:6]), demand, _target(fields) or _wholly_reserved(fields, demand)))
    return found


def of_bindings(tx: Transaction, by_id: Mapping[int, Binding]) -> dict[int, dict[str, Target]]:
    """For each binding's id, its rows in order of cluster."""
    # Alike targets come as one row: the drivers spend far longer on a row than Python does on splitting a text.
    query = select(targets.c.binding_id, func.aggregate_strings(targets.c.cluster, "\n"), *_FIELDS)
    query = query.where(tx.among(targets.c.binding_id, by_id)).group_by(targets.c.binding_id, *_FIELDS)
    found: dict[int, dict[str, Target]] = defaultdict(dict)
    for row in tx.execute(query).all():
        binding_id, clusters, fields = row[0], row[1].split("\n"), row[2:]
        target = _target(fields) or _wholly_reserved(fields, Demand.of(by_id[binding_id]))
        found[binding_id] |= dict.fromkeys(clusters, target)
    return {binding_id: {name: rows[name] for name in sorted(rows)} for binding_id, rows in found.items()}


def reservations(
    tx: Transaction, *, clusters: Collection[str] | None = None, keys: Collection[Key] | None = None
) -> Iterator[tuple[Key, list[str], Reservation]]:
    """Each with the clusters that have it, in order of the binding's revision."""
    found = sorted(_unsorted_reservations(tx, clusters, keys), key=itemgetter(0))
    return ((key, names.split("\n"), reservation) for _, key, names, reservation in handed_over(found))


def pieces(tx: Transaction, bindings_each: int) -> Iterator[ColumnElement[bool]]:
    """Tests that cut the table into pieces, in the order in which it is stored. Sorting it whole would go to disk."""
    binding = targets.c.binding_id
    start = tx.execute(select(func.min(binding))).scalar()
    while start is not None:
        end = start + bindings_each
        yield (binding >= start) & (binding < end)
        start = tx.execute(select(func.min(binding)).where(binding >= end)).scalar()


def _unsorted_reservations(
    tx: Transaction, clusters: Collection[str] | None, keys: Collection[Key] | None
) -> Iterator[tuple[int, Key, str, Reservation]]:
    """Each after its binding's revision and key, and the names of its clusters as lines of one text."""
    unbound_pods = _unbound_pods(tx, clusters, keys)
    demand_in = cache(documents.demand_in)  # A large store has more kinds of demand than the lasting cache holds.
    for row in _reservation_rows(tx, clusters, keys):
        revision, namespace, name, footprint, names, held, nominated, stored, *workload = row
        key = Key(sys.intern(namespace), name)
        reservation = _reservation(demand_in(footprint) or _demand(tx, key, footprint), held, nominated, stored)
        unbound = unbound_pods.get(tuple(workload))
        if not (unbound or reservation.avoids_running_pods):
            yield revision, key, names, reservation
            continue
        for cluster in names.split("\n"):
            own = reservation._replace(unbound=(unbound or {}).get(cluster, 0))
            if own.avoids_running_pods:
                running = usage_on_cluster(tx, cluster, [Workload(*workload)])
                own = own.beside(running.get(Workload(*workload), Usage()))
            yield revision, key, cluster, own


def _unbound_pods(
    tx: Transaction, clusters: Collection[str] | None, keys: Collection[Key] | None
) -> dict[tuple[str, ...], dict[str, int]]:
    """How many pods have no node yet, by workload and cluster. Few do, so this is cheaper than a join."""
    of = tables.workloads.c
    query = select(of.cluster, of.unbound, of.namespace, of.name, of.api_group, of.kind).where(of.unbound > 0)
    if clusters is not None:
        query = query.where(tx.among(of.cluster, clusters))
    if keys is not None:
        names = select(bindings.c.workload_name, bindings.c.workload_namespace).where(tx.among_keys(bindings, keys))
        query = query.where(tuple_(of.name, of.namespace).in_(names))
    found: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for cluster, unbound, *workload in tx.execute(query).all():
        found[tuple(workload)][cluster] = unbound
    return found


def _reservation_rows(
    tx: Transaction, clusters: Collection[str] | None, keys: Collection[Key] | None
) -> Iterator[Sequence[Any]]:
    tests = [] if clusters is None else [tx.among(targets.c.cluster, clusters)]
    if keys is not None:
        tests.append(targets.c.binding_id.in_(select(bindings.c.id).where(tx.among_keys(bindings, keys))))
    if tests:
        yield from tx.execute(_alike_reservations(*tests))
        return
    for piece in pieces(tx, _BINDINGS_A_QUERY):
        yield from tx.execute(_alike_reservations(piece)).all()


def _alike_reservations(*tests: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Selects a binding's revision, key and footprint, some clusters, the figures that those share, and its workload.

    Most bindings reserve the same on each of their clusters, and so take one row.
    """
    figures = targets.c["replicas", "nominated", "reserved"]
    query = select(targets.c.binding_id, func.aggregate_strings(targets.c.cluster, "\n").label("clusters"), *figures)
    query = query.where(targets.c.reserved.is_not(None), *tests)
    held = query.group_by(targets.c.binding_id, *figures).subquery()
    reservation = held.c.clusters, held.c.replicas, held.c.nominated, documents.raw(held.c.reserved)
    owners = select(*bindings.c["revision", "namespace", "name"], _FOOTPRINT, *reservation, *_WORKLOAD)
    return owners.join_from(held, bindings, bindings.c.id == held.c.binding_id)


def put(tx: Transaction, changes: Sequence[tuple[Key, str, Target | None]]) -> None:
    """Write rows alone, with no revision. None deletes one. A binding that does not exist is passed over."""
    ids = binding_ids(tx, {key for key, _, _ in changes})
    put_by_id(tx, [(ids[key], cluster, target) for key, cluster, target in changes if key in ids])


def put_by_id(tx: Transaction, changes: Sequence[tuple[int, str, Target | None]]) -> None:
    """As `put`, for bindings whose ids are known."""
    tx.delete_many(targets, [(binding_id, cluster) for binding_id, cluster, target in changes if target is None])
    rows = [{"binding_id": its_id, "cluster": name, **_values(target)} for its_id, name, target in changes if target]
    tx.upsert_many(targets, rows)


def add(tx: Transaction, by_id: Mapping[int, Mapping[str, Target]]) -> None:
    """For bindings that had no rows. Targets that share a `Target` are sent as one row, with a list of clusters."""
    alike: dict[tuple[int, int], Row] = {}
    for binding_id, its_targets in by_id.items():
        for cluster, target in its_targets.items():
            likeness = binding_id, id(target)
            if likeness not in alike:
                alike[likeness] = {"binding_id": binding_id, "cluster": [], **_values(target)}
            alike[likeness]["cluster"].append(cluster)
    tx.insert_for_each(targets, "cluster", list(alike.values()))


def binding_ids(tx: Transaction, keys: Collection[Key]) -> dict[Key, int]:
    if not keys:
        return {}
    query = select(bindings.c.namespace, bindings.c.name, bindings.c.id).where(tx.among_keys(bindings, keys))
    return {Key(namespace, name): binding_id for namespace, name, binding_id in tx.execute(query).all()}


def _values(target: Target) -> Row:
    return {
        "replicas": target.replicas,
        "state": target.state,
        "reserved": _encode_amounts(target.reserved) if target.reserved else None,
        "assumed": _encode_amounts(target.assumed) if target.assumed else None,
        "grown_at": target.grown_at,
        "waited": target.waited,
        "not_observed": target.not_observed,
        "finished": target.finished,
        "nominated": target.nominated,
        "desired": target.desired,
        "started": target.started,
        "unready_since": target.unready_since,
    }


def _demand(tx: Transaction, key: Key, footprint: documents.Stored) -> Demand:
    return documents.demand_in(footprint) or Demand.of(binding_stand_in(tx, key))


def _reservation(demand: Demand, held: int, nominated: int, stored: documents.Stored) -> Reservation:
    replicas, reserved = held + nominated, documents.amounts_in(stored)
    if reserved is None:
        reserved = times(demand.request, replicas)  # As `_wholly_reserved` has it.
    return Reservation(demand, reserved, replicas, nominated=nominated > 0)


@lru_cache(maxsize=16384)  # A binding's rows are often alike in all but the cluster.
def _target(fields: tuple[Any, ...]) -> Target | None:
    """None if its amounts cannot be decoded."""
    replicas, state, stored_reserved, stored_assumed, *rest = fields
    reserved, assumed = documents.amounts_in(stored_reserved), documents.amounts_in(stored_assumed)
    if reserved is None or assumed is None:
        return None
    return Target(replicas, state, reserved, assumed, *rest)


def _wholly_reserved(fields: tuple[Any, ...], demand: Demand) -> Target:
    """A target with damaged amounts reserves the most that it can have, until those are next worked out."""
    target = Target(*fields)
    reserved = documents.amounts_in(fields[Target._fields.index("reserved")])
    if reserved is None:
        reserved = times(demand.request, target.replicas + target.nominated)
    return target._replace(reserved=reserved, assumed=NOTHING)


def _encode_amounts(units: Amounts) -> str:
    if max(units.values()) > MAX_AMOUNT:
        units = {resource: min(value, MAX_AMOUNT) for resource, value in units.items()}
    return orjson.dumps(units).decode()
