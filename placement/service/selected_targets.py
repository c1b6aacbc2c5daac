"""The targets of every binding that has some labels, for one generator that deploys many applications."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.errors import ConflictError, InputError, NotFoundError
from placement.model.kinds import BINDING_KINDS
from placement.model.meta import Key
from placement.model.selectors import LabelSelector
from placement.model.targets import BindingState
from placement.propagation.kinds import WorkloadKind
from placement.service.consumers import ListedTarget, targets_of
from placement.store import bindings, history, listing
from placement.store.db.database import Store, Transaction

MOST_BINDINGS = 2000


class SelectedBinding(NamedTuple):
    binding: Binding
    targets: list[ListedTarget]


def selected_targets(
    store: Store,
    namespace: str | None,
    selector: LabelSelector,
    linger_seconds: float,
    workload_kinds: Mapping[str, WorkloadKind],
) -> list[SelectedBinding]:
    """In order of key, from one snapshot. No namespace means all of them, and the cluster-scoped bindings.

    A binding that runs nowhere yet is passed over, so that it holds up no other's failover. Whatever else keeps one
    binding from being listed whole is raised.
    """
    with store.read() as tx:
        states = bindings.states(tx, _matching(tx, namespace, selector)).values()
        deployed = [state.binding for state in states if not _runs_nowhere(tx, state)]
        if not deployed:
            raise ConflictError("none of the bindings that match the label selector has any targets")
        return [SelectedBinding(each, targets_of(tx, each, linger_seconds, workload_kinds)) for each in deployed]


def _matching(tx: Transaction, namespace: str | None, selector: LabelSelector) -> list[Key]:
    kinds = [kind.name for kind in BINDING_KINDS]
    pages = (listing.page(tx, kind, namespace=namespace, selector=selector, limit=MOST_BINDINGS + 1) for kind in kinds)
    keys = sorted(key for page in pages for key, _ in page)
    if not keys:
        where = f' in namespace "{namespace}"' if namespace else ""
        raise NotFoundError(f"no binding{where} matches the label selector")
    if len(keys) > MOST_BINDINGS:
        raise InputError(f"labelSelector: more than {MOST_BINDINGS} bindings match; divide them among generators")
    return keys


def _runs_nowhere(tx: Transaction, state: BindingState) -> bool:
    """One that was deleted and made again, or a dependency whose parent was, has no targets yet may still run."""
    binding = state.binding
    if binding.listed or binding.unreadable:
        return False
    has_pods = any(usage.replicas for usage in state.usage.values())
    return not (has_pods or any(entry.before or entry.after for entry in history.of(tx, state.key)))
