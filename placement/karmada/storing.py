"""Writes mirrored bindings to the store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.model.inventory import Usage, Workload
from placement.model.meta import Key
from placement.model.mirroring import KARMADA
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.store import bindings, history, karmada, queue, targets, workloads
from placement.store.db.database import Transaction
from placement.store.karmada import Mirror


class Update(NamedTuple):
    """One binding before and after. Most often nothing differs."""

    old: BindingState | None
    new: BindingState
    old_usage: Mapping[str, Usage]
    old_row: Mirror | None
    row: Mirror
    cause: Cause | None
    history: HistoryEntry | None
    is_written: bool = False
    """Karmada lacks nothing of it."""


def store_updates(tx: Transaction, updates: Sequence[Update]) -> None:
    rewritten = bindings.put(tx, [(each.old, each.new) for each in updates if _needs_a_revision(each)])
    revisions = {binding.key: binding.metadata.resource_version for binding in rewritten}
    rows, changed_targets = {}, []
    to_queue: defaultdict[Cause, list[Key]] = defaultdict(list)
    for update in updates:
        key, new = update.new.key, update.new
        if update.old and key not in revisions:
            changed_targets += [
                (key, name, row) for name, row in new.targets.items() if row != update.old.targets[name]
            ]
        revision = int(revisions.get(key) or new.binding.metadata.resource_version)
        row = update.row._replace(written_revision=revision if update.is_written else None)
        if row != update.old_row:
            rows[key] = row
        if update.cause:
            to_queue[update.cause].append(key)

    targets.put(tx, changed_targets)
    karmada.put(tx, rows)
    workloads.put_reported(tx, _changed_usage(updates))
    history.add(tx, [each.history for each in updates if each.history])
    for cause, keys in to_queue.items():
        queue.add(tx, keys, cause, KARMADA)


def _needs_a_revision(update: Update) -> bool:
    """The scheduler's snapshot learns of a changed reservation only through one."""
    old, new = update.old, update.new
    if old is None or old.binding is not new.binding or old.targets.keys() != new.targets.keys():
        return True
    return any(row.reserved != old.targets[name].reserved for name, row in new.targets.items())


def _changed_usage(updates: Sequence[Update]) -> dict[tuple[str, Workload], Usage | None]:
    return {
        (name, update.new.binding.workload): update.new.usage.get(name)
        for update in updates
        for name in update.old_usage.keys() | update.new.usage.keys()
        if update.old_usage.get(name) != update.new.usage.get(name)
    }
