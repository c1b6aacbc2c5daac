"""Deletes mirrored bindings from the store, which users cannot do."""

from collections.abc import Sequence, Set

from placement.model.mirroring import KARMADA
from placement.model.targets import BindingState
from placement.service.binding_writer import delete_with_history
from placement.service.parting import part_from_relatives
from placement.store import workloads
from placement.store.db.database import Transaction


def delete_mirrored(tx: Transaction, gone: Sequence[BindingState], summarised: Set[str]) -> None:
    """With what Karmada had reported of their pods on the `summarised` clusters."""
    if not gone:
        return
    stored = [state.binding for state in gone]
    delete_with_history(tx, stored, KARMADA)
    reported = [(name, state.binding.workload) for state in gone for name in state.usage if name in summarised]
    workloads.put_reported(tx, dict.fromkeys(reported))
    part_from_relatives(tx, stored, KARMADA)
