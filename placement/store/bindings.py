"""Bindings: the document, its labels and its target rows, read and written in bulk."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import select

from placement.model.binding import OVERCOMMITTED, SCHEDULED, Binding
from placement.model.demand import Demand, encode_demand
from placement.model.meta import Key
from placement.model.objects import decode_binding
from placement.model.targets import BindingState, Target
from placement.store import inventory, log, tables, targets
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction, chunks

Change = tuple[BindingState | None, BindingState]
"""What is stored, if anything, and what replaces it."""

_BINDINGS_A_STEP = 1000


def get(tx: Transaction, key: Key) -> Binding | None:
    of = tables.bindings.c
    document = tx.execute(select(of.document).where(of.namespace == key.namespace, of.name == key.name)).scalar()
    return None if document is None else decode_binding(document)


def by_key(tx: Transaction, keys: Iterable[Key]) -> dict[Key, Binding]:
    return {key: state.binding for key, state in states(tx, keys).items()}


def states(tx: Transaction, keys: Iterable[Key]) -> dict[Key, BindingState]:
    """In the order asked, less those that do not exist. `usage` covers every cluster, target or not."""
    found = {}
    for chunk in chunks(list(keys), _BINDINGS_A_STEP):
        query = select(tables.bindings.c.id, tables.bindings.c.document).where(tx.among_keys(tables.bindings, chunk))
        loaded = {binding_id: decode_binding(document) for binding_id, document in tx.execute(query).all()}
        if not loaded:
            continue
        rows = targets.of_bindings(tx, loaded)
        workloads = {binding_id: binding.workload for binding_id, binding in loaded.items()}
        usage = inventory.usage(tx, set(workloads.values()))
        by_key = {
            binding.key: BindingState(binding, rows.get(binding_id, {}), usage.get(workloads[binding_id], {}))
            for binding_id, binding in loaded.items()
        }
        found.update({key: by_key[key] for key in chunk if key in by_key})
    return found


def put(tx: Transaction, changes: Sequence[Change]) -> list[Binding]:
    """Store each under a revision of its own, and return them with it. No key may come twice."""
    return [binding for chunk in chunks(changes, _BINDINGS_A_STEP) for binding in _put(tx, chunk)]


def delete(tx: Transaction, *gone: BindingState) -> None:
    """Their labels, targets and pending work go with them."""
    for chunk in chunks(gone, _BINDINGS_A_STEP):
        tx.execute(tables.bindings.delete().where(tx.among_keys(tables.bindings, [state.key for state in chunk])))
        log.add_deletions(tx, [state.binding for state in chunk])


def _put(tx: Transaction, changes: Sequence[Change]) -> list[Binding]:
    stored, rows, events = [], [], []
    for old, new in changes:
        binding = new.binding.replace(metadata=new.binding.metadata.replace(resource_version=str(tx.next_revision())))
        document = binding.encode().decode()
        stored.append(binding)
        rows.append(_row(binding, tx.revision, document))
        events.append(log.entry(tx, "MODIFIED" if old else "ADDED", old.binding if old else None, binding, document))

    keys = [binding.key for binding in stored]
    created = [{**row, **key._asdict()} for (old, _), key, row in zip(changes, keys, rows, strict=True) if not old]
    tx.insert_many(tables.bindings, created)
    found = targets.binding_ids(tx, keys)
    ids = [found[key] for key in keys]
    updated = [{**row, "id": its_id} for (old, _), its_id, row in zip(changes, ids, rows, strict=True) if old]
    tx.update_many(tables.bindings, updated)

    by_id = dict(zip(ids, changes, strict=True))
    _put_labels(tx, by_id)
    targets.put_by_id(tx, list(_changed_targets(by_id)))
    tx.insert_many(tables.revision_log, events)
    return stored


def _row(binding: Binding, revision: int, document: str) -> Row:
    spec, workload, scheduled = binding.spec, binding.workload, binding.condition(SCHEDULED)
    groups = spec.workload_affinity_groups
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
        "footprint": encode_demand(Demand.of(binding)),
        "reason": scheduled and scheduled.reason,
        "message": scheduled and scheduled.message,
        "since": scheduled and scheduled.last_transition_time,
        "overcommitted": binding.condition(OVERCOMMITTED) is not None,
        "document": document,
    }


def _put_labels(tx: Transaction, changes: dict[int, Change]) -> None:
    removed: list[tuple[int, str]] = []
    added: list[Row] = []
    for binding_id, (old, new) in changes.items():
        before, after = old.binding.metadata.labels if old else {}, new.binding.metadata.labels
        if before != after:
            removed += ((binding_id, key) for key in before.keys() - after.keys())
            added += ({"binding_id": binding_id, "key": k, "value": v} for k, v in after.items() - before.items())
    tx.delete_many(tables.binding_labels, removed)
    tx.upsert_many(tables.binding_labels, added)


def _changed_targets(changes: dict[int, Change]) -> Iterator[tuple[int, str, Target | None]]:
    for binding_id, (old, new) in changes.items():
        before = old.targets if old else {}
        for cluster, target in new.targets.items():
            if before.get(cluster) != target:
                yield binding_id, cluster, target
        for cluster in before.keys() - new.targets.keys():
            yield binding_id, cluster, None
