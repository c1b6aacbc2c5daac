"""Deletes mirrored bindings from the store, which users cannot do."""

from collections.abc import Sequence, Set

from placement.model.mirroring import KARMADA
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.service.parting import part_from_relatives
from placement.store import bindings, history, workloads
from placement.store.db.database import Transaction


def delete_mirrored(tx: Transaction, gone: Sequence[BindingState], summarised: Set[str]) -> None:
    """With what Karmada had reported of their pods on the `summarised` clusters."""
    if not gone:
        return
    bindings.delete(tx, *gone)
    history.add(
        tx, [HistoryEntry(x.key, tx.now, Cause.DELETED, KARMADA, "Deleted", "", x.binding.spec.held, {}) for x in gone]
    )
    reported = [(name, state.binding.workload) for state in gone for name in state.usage if name in summarised]
    workloads.put_reported(tx, dict.fromkeys(reported))
    part_from_relatives(tx, [state.binding for state in gone], KARMADA)
