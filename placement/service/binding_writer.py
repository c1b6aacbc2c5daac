"""Writes and deletes bindings, and queues those that need a decision. Targets are left to the scheduler."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from placement.backends.sql.relatives import relatives
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.mirrored_objects import require_not_mirrored
from placement.model.objects import require_readable
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.service.admission import AdmittedBinding, admit_binding, of_unregistered_targets
from placement.service.partial_files import PartialFiles
from placement.service.parting import part_from_relatives
from placement.service.quota_guard import quota_warnings
from placement.service.writing import Writer, Written, reads_the_same
from placement.settings import Settings
from placement.store import bindings, history, queue, scheduling
from placement.store.db.database import Transaction
from placement.store.db.transaction import chunks


class BindingWriter(Writer[Binding]):
    def apply(
        self, tx: Transaction, settings: Settings, given: Sequence[Binding], actor: str, unsized: Collection[Key]
    ) -> list[Written]:
        results = []
        files = PartialFiles(given, lambda parent: relatives(tx, [parent])[parent.key].dependencies)
        for chunk in chunks(given, bindings.BINDINGS_A_STEP):
            stored = bindings.states(tx, [binding.key for binding in chunk])
            completed = [files.completed(stored.get(binding.key), _unadopted(binding)) for binding in chunk]
            changes = [(stored.get(binding.key), binding) for binding, _ in completed]
            written = write_bindings(tx, settings, changes, actor, unsized)
            for each, (_, warnings) in zip(written, completed, strict=True):
                results.append(replace(each, warnings=each.warnings + warnings) if warnings else each)
        return results

    def update(
        self, tx: Transaction, settings: Settings, old: Binding, new: Binding, actor: str, *, status: bool
    ) -> Written:
        state = bindings.states(tx, [old.key])[old.key]
        return write_bindings(tx, settings, [(state, new)], actor)[0]

    def delete(self, tx: Transaction, stored: Sequence[Binding], actor: str, *, force: bool) -> None:
        delete_bindings(tx, stored, actor)
        part_from_relatives(tx, stored, actor)


def delete_bindings(tx: Transaction, stored: Sequence[Binding], actor: str, message: str = "") -> None:
    """`message` is for their history. The caller must call `part_from_relatives` later in the transaction."""
    require_not_mirrored(*stored)
    delete_with_history(tx, stored, actor, message)


def delete_with_history(tx: Transaction, stored: Sequence[Binding], actor: str, message: str = "") -> None:
    """As `delete_bindings`, for the bridge: it takes mirrored ones too."""
    bindings.delete(tx, *map(BindingState, stored))
    history.add(tx, [_deletion(tx, binding, actor, message) for binding in stored])


def write_bindings(
    tx: Transaction,
    settings: Settings,
    changes: Sequence[tuple[BindingState | None, Binding]],
    actor: str,
    unsized: Collection[Key] = (),
) -> list[Written]:
    """Each change is what is stored, if anything, and what the user gave. The results are in the same order."""
    results: dict[Key, Written] = {}
    writes: list[bindings.BindingWrite] = []
    to_queue: dict[Cause, list[Key]] = defaultdict(list)
    same_spec: list[tuple[Binding, Binding]] = []
    unregistered = _unregistered_targets(tx, [new for old, new in changes if old is None])

    for old, new in changes:
        key = new.key
        admitted = _admit(tx, old, new, unsized=key in unsized)
        binding, warnings = admitted.binding, admitted.warnings
        if old is None:
            results[key] = Written(binding, "created", warnings + of_unregistered_targets(binding, unregistered))
            writes.append((None, BindingState.as_given(binding)))
        elif reads_the_same(old.binding, binding):
            results[key] = Written(old.binding, "unchanged", warnings, old.binding.metadata.resource_version)
        else:
            results[key] = Written(binding, "configured", warnings, old.binding.metadata.resource_version)
            writes.append((old, replace(old, binding=binding).with_rows_as_listed()))
            if admitted.cause is None:
                same_spec.append((old.binding, binding))
        if admitted.cause:
            to_queue[admitted.cause].append(key)
    to_queue[Cause.EDITED] += concerned_by_metadata(settings, same_spec)

    for stored in bindings.put(tx, writes):
        results[stored.key] = replace(results[stored.key], object=stored)
    for key, warning in quota_warnings(
        tx, [(old.binding if old else None, new.binding) for old, new in writes]
    ).items():
        results[key] = replace(results[key], warnings=(*results[key].warnings, warning))
    for cause, keys in to_queue.items():
        queue.add(tx, keys, cause, actor)
    return list(results.values())


def _admit(tx: Transaction, old: BindingState | None, new: Binding, *, unsized: bool) -> AdmittedBinding:
    require_readable(new)
    if old is None:
        return admit_binding(None, new, tx.now)
    require_not_mirrored(old.binding)
    admitted = admit_binding(old.binding, new, tx.now, unsized=unsized)
    if not old.binding.unreadable:
        return admitted

    from placement.service.resuming import resumed  # It needs the engine, which `apply` otherwise never loads.

    return replace(admitted, binding=resumed(tx, old.binding, admitted.binding))


def concerned_by_metadata(settings: Settings, edits: Sequence[tuple[Binding, Binding]]) -> list[Key]:
    """Of bindings as they were and as they are, with the same spec, those that need a decision all the same."""
    # An annotation can say what its pods' containers ask for.
    resized = [new.key for old, new in edits if Demand.of(old) != Demand.of(new)]
    relabelled = [new for old, new in edits if old.metadata.labels != new.metadata.labels]
    return resized + _decided_by_labels(settings, relabelled)


def _decided_by_labels(settings: Settings, relabelled: Sequence[Binding]) -> list[Key]:
    """Those whose profile has a plugin that reads a binding's labels. No built-in plugin does."""
    if not (relabelled and settings.profiles):
        return []

    from placement.engine.concerns import reads_labels  # `apply` otherwise never loads the engine.

    schedulers = {binding.spec.scheduler_name for binding in relabelled}
    reading = {name for name in schedulers if reads_labels(settings.profiles, settings.default_profile, name)}
    return [binding.key for binding in relabelled if binding.spec.scheduler_name in reading]


def _unadopted(given: Binding) -> Binding:
    """Only `adopt` may say that a binding was adopted. In an export the mark belongs to another generation."""
    status = given.status
    if not status.extensions.adopted_generation:
        return given
    return given.replace(status=status.replace(extensions=status.extensions.replace(adopted_generation=0)))


def _unregistered_targets(tx: Transaction, created: Sequence[Binding]) -> set[str]:
    """The names in `spec.clusters` that no stored cluster has."""
    named = {target.name for binding in created for target in binding.spec.clusters}
    if not named:
        return set()
    return named - scheduling.generations(tx, named).keys()


def _deletion(tx: Transaction, binding: Binding, actor: str, message: str) -> HistoryEntry:
    return HistoryEntry(binding.key, tx.now, Cause.DELETED, actor, "Deleted", message, binding.spec.held, {})
