"""Bindings: the document, its labels and its target rows, read and written in bulk.

A read never fails on a row that cannot be decoded: it gives a stand-in, as `store/stand_ins` explains.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import select

from placement.model import kinds
from placement.model.binding import OVERCOMMITTED, SCHEDULED, Binding
from placement.model.demand import Demand, encode_demand
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.objects import require_readable
from placement.model.quota_accounts import Holding, counted_request
from placement.model.rebalancing import DELETED
from placement.model.states import own_state
from placement.model.targets import BindingState, Target
from placement.store import dependencies, documents, log, moves, quotas, rebalances, tables, targets, workloads
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction, chunks
from placement.store.documents import Stored
from placement.store.stand_ins.bindings import binding_stand_in

BindingWrite = tuple[BindingState | None, BindingState]
"""What is stored, if anything, and what replaces it."""

BINDINGS_A_STEP = 1000
"""How many are read or written at once. It bounds the memory, and the pause between a writer's statements."""

_Loaded = tuple[int, Key, Binding]
"""A binding after the id and the key of its row."""

_of = tables.bindings.c
_DOCUMENTS = select(_of.id, _of.namespace, _of.name, documents.raw(_of.document), documents.raw(_of.footprint))


def get(tx: Transaction, key: Key) -> Binding | None:
    return by_key(tx, [key]).get(key)


def by_key(tx: Transaction, keys: Iterable[Key]) -> dict[Key, Binding]:
    """Less those that do not exist."""
    return {key: binding for chunk in chunks(list(keys), BINDINGS_A_STEP) for _, key, binding in _load(tx, chunk)}


def all_keys(tx: Transaction) -> list[Key]:
    """In order."""
    return [Key(*row) for row in tx.execute(select(_of.namespace, _of.name).order_by(_of.namespace, _of.name))]


def states(tx: Transaction, keys: Iterable[Key]) -> dict[Key, BindingState]:
    """In the order asked, less those that do not exist. `usage` covers every cluster, target or not."""
    found = {}
    for chunk in chunks(list(keys), BINDINGS_A_STEP):
        loaded = _with_targets_and_usage(tx, _load(tx, chunk))
        found.update({key: loaded[key] for key in chunk if key in loaded})
    return found


def resources(tx: Transaction, keys: Sequence[Key]) -> dict[Key, Workload]:
    """What each of these bindings places, less those that do not exist. No document is decoded."""
    query = select(_of.namespace, _of.name, _of.workload_namespace, _of.workload_name, _of.api_group, _of.kind)
    rows = tx.execute(query.where(tx.among_keys(tables.bindings, keys))).all()
    return {Key(*row[:2]): Workload(*row[2:]) for row in rows}


def of_resources_called(tx: Transaction, name: str, namespaces: Sequence[str]) -> list[Binding]:
    """The bindings in these namespaces whose resource has this name, whatever its kind."""
    query = select(_of.namespace, _of.name).where(_of.namespace.in_(namespaces), _of.workload_name == name)
    found = by_key(tx, [Key(*row) for row in tx.execute(query)])
    return [found[key] for key in sorted(found)]


def eligibility_digest(tx: Transaction, key: Key) -> str:
    """Of the spec that was last written, even if that can no longer be read."""
    query = select(_of.eligibility).where(_of.namespace == key.namespace, _of.name == key.name)
    return str(tx.execute(query).scalar_one())


def put(tx: Transaction, writes: Sequence[BindingWrite], ids: Mapping[Key, int] | None = None) -> list[Binding]:
    """Store each under a revision of its own, and return them with it. No key may come twice.

    `ids` are those of their rows, from a caller that has read all of them in this transaction.
    """
    stored = [binding for chunk in chunks(writes, BINDINGS_A_STEP) for binding in _put(tx, chunk, ids)]
    quotas.recount(tx, _with_other_holdings(tx, writes))
    return stored


def delete(tx: Transaction, *gone: BindingState) -> None:
    """Their labels, targets and pending work go with them."""
    for chunk in chunks(gone, BINDINGS_A_STEP):
        tx.execute(tables.bindings.delete().where(tx.among_keys(tables.bindings, [state.key for state in chunk])))
        log.add_deletions(tx, [state.binding for state in chunk])
        rebalances.drop(tx, DELETED, [state.key for state in chunk])
    quotas.recount(tx, {state.key.namespace for state in gone if state.binding.spec.clusters})


def _with_other_holdings(tx: Transaction, writes: Sequence[BindingWrite]) -> set[str]:
    """The namespaces that have a quota, and in which these writes change what a binding holds."""
    with_targets = [(old, new) for old, new in writes if new.targets or (old and old.targets)]
    capped = quotas.capped(tx, {new.key.namespace for _, new in with_targets}) if with_targets else set()
    return {
        new.key.namespace
        for old, new in (with_targets if capped else ())
        if new.key.namespace in capped
        and (old is None or old.binding.unreadable or Holding.of(old.binding) != Holding.of(new.binding))
    }


def _load(tx: Transaction, keys: Sequence[Key]) -> list[_Loaded]:
    rows = tx.execute(_DOCUMENTS.where(tx.among_keys(tables.bindings, keys))).all()
    loaded = []
    for binding_id, namespace, name, document, footprint in rows:
        key = Key(namespace, name)
        loaded.append((binding_id, key, _decoded(tx, key, document, footprint)))
    return loaded


def _decoded(tx: Transaction, key: Key, document: Stored, footprint: Stored) -> Binding:
    if documents.demand_in(footprint) is None:
        return binding_stand_in(tx, key)
    try:
        binding = documents.decode(kinds.of_binding(key), key, document)
    except documents.UndecodableError:
        return binding_stand_in(tx, key)
    assert isinstance(binding, Binding)
    return binding


def _with_targets_and_usage(tx: Transaction, loaded: Sequence[_Loaded]) -> dict[Key, BindingState]:
    if not loaded:
        return {}
    held = targets.of_bindings(tx, {binding_id: binding for binding_id, _, binding in loaded})
    workload_of = {binding_id: binding.workload for binding_id, _, binding in loaded}
    usage = workloads.usage(tx, set(workload_of.values()))
    return {
        key: BindingState(binding, held.get(binding_id, {}), usage.get(workload_of[binding_id], {}))
        for binding_id, key, binding in loaded
    }


def _put(tx: Transaction, writes: Sequence[BindingWrite], ids: Mapping[Key, int] | None) -> list[Binding]:
    stored, created, updated, entries = {}, [], {}, []
    for old, new in writes:
        require_readable(new.binding)
        binding = log.with_next_revision(tx, new.binding)
        key, document = new.key, binding.encode().decode()
        row = _row(binding, tx.revision, document)
        if old is None:
            created.append({**row, "namespace": key.namespace, "name": key.name})
        else:
            updated[key] = row
        stored[key] = binding
        entries.append(log.entry(tx, old.binding if old else None, binding, document))

    # The database gives a new row its id, so the ids are known only after the insert.
    tx.insert_many(tables.bindings, created)
    keys = list(stored)
    ids = ids or targets.binding_ids(tx, keys)
    tx.update_many(tables.bindings, [{**row, "id": ids[key]} for key, row in updated.items()])

    by_id = {ids[key]: write for key, write in zip(keys, writes, strict=True)}
    _put_labels(tx, by_id)
    _put_completions(tx, by_id)
    documents_by_id = {its_id: (old.binding if old else None, new.binding) for its_id, (old, new) in by_id.items()}
    dependencies.put(tx, documents_by_id)
    moves.put(tx, documents_by_id)
    had_rows = {its_id: (old, new) for its_id, (old, new) in by_id.items() if old and old.targets}
    targets.put_by_id(tx, list(_changed_targets(had_rows)))
    targets.add(tx, {its_id: new.targets for its_id, (_, new) in by_id.items() if its_id not in had_rows})
    log.add(tx, entries)
    return list(stored.values())


def _row(binding: Binding, revision: int, document: str) -> Row:
    spec, workload, scheduled = binding.spec, binding.workload, binding.condition(SCHEDULED)
    groups = spec.workload_affinity_groups
    footprint, request = encode_demand(Demand.of(binding)), counted_request(binding)
    return {
        "revision": revision,
        "generation": binding.metadata.generation,
        "api_version": spec.resource.api_version,
        "api_group": workload.group,
        "kind": workload.kind,
        "workload_namespace": workload.namespace,
        "workload_name": workload.name,
        "replicas": spec.replica_count if spec.is_workload else None,
        "priority": spec.priority,
        "affinity_group": (groups and groups.affinity_group) or None,
        "anti_affinity_group": (groups and groups.anti_affinity_group) or None,
        "eligibility": spec.eligibility_digest,
        "footprint": footprint,
        "request": workloads.to_json(request) if request else None,
        "reason": scheduled and scheduled.reason,
        "message": scheduled and scheduled.message,
        "since": scheduled and scheduled.last_transition_time,
        "overcommitted": binding.condition(OVERCOMMITTED) is not None,
        "state": own_state(binding),
        "indivisible": spec.is_indivisible,
        "document": document,
        "checksum": documents.checksum(document, footprint),
    }


def _put_labels(tx: Transaction, writes: Mapping[int, BindingWrite]) -> None:
    """Where a binding's labels changed, replace all of its rows."""
    outdated: list[int] = []
    rows: list[Row] = []
    for binding_id, (old, new) in writes.items():
        labels = new.binding.metadata.labels
        if old is not None:
            # A stand-in shows only those of its rows that are valid.
            if old.binding.metadata.labels == labels and not old.binding.unreadable:
                continue
            outdated.append(binding_id)
        rows += ({"binding_id": binding_id, "key": key, "value": value} for key, value in labels.items())
    if outdated:
        tx.execute(tables.binding_labels.delete().where(tx.among(tables.binding_labels.c.binding_id, outdated)))
    tx.insert_many(tables.binding_labels, rows)


def _put_completions(tx: Transaction, writes: Mapping[int, BindingWrite]) -> None:
    """Where a Job's shares changed, replace all of its rows."""
    outdated: list[int] = []
    rows: list[Row] = []
    for binding_id, (old, new) in writes.items():
        shares = new.binding.status.extensions.completions
        if old is not None:
            if old.binding.status.extensions.completions == shares and not old.binding.unreadable:
                continue
            outdated.append(binding_id)
        by_cluster = {share.cluster: share.completions for share in shares}  # An import may list a cluster twice.
        rows += ({"binding_id": binding_id, "cluster": name, "completions": by_cluster[name]} for name in by_cluster)
    if outdated:
        tx.execute(tables.completion_shares.delete().where(tx.among(tables.completion_shares.c.binding_id, outdated)))
    tx.insert_many(tables.completion_shares, rows)


def _changed_targets(writes: Mapping[int, BindingWrite]) -> Iterator[tuple[int, str, Target | None]]:
    for binding_id, (old, new) in writes.items():
        before = old.targets if old else {}
        for cluster, target in new.targets.items():
            if before.get(cluster) != target:
                yield binding_id, cluster, target
        for cluster in before.keys() - new.targets.keys():
            yield binding_id, cluster, None
