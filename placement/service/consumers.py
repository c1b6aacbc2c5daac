"""Where a binding should run, for the tools that deploy it. To them a missing cluster is an order to delete."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.model.binding import SCHEDULED, Binding
from placement.model.errors import ConflictError, NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.store import bindings, overview
from placement.store.db.database import Store, Transaction


@dataclass(frozen=True, slots=True)
class ListedTarget:
    """One cluster that should run the resource. `replicas` is None where the deploying tool must not set a count."""

    cluster: str
    api_endpoint: str
    provider: str
    region: str
    labels: Mapping[str, str]
    state: str
    replicas: int | None


def listed_targets(store: Store, key: Key) -> list[ListedTarget]:
    """Every active and draining target, from one snapshot. Raises rather than return only some of them.

    The list is empty only for a set of components that has lost its room everywhere.
    """
    with store.read() as tx:
        binding = _readable_binding(tx, key)
        listed = _listed(binding)
        clusters = overview.addresses(tx, listed)
    if not listed:
        scheduled = binding.condition(SCHEDULED)
        why = f"{scheduled.reason}: {scheduled.message}" if scheduled else "it has not been decided yet"
        raise ConflictError(f'binding "{key}" has no targets: {why}')
    gone = sorted(listed.keys() - clusters.keys())
    if gone:
        raise ConflictError(f'binding "{key}" has targets on clusters that do not exist: {", ".join(gone)}')
    # A count that a deploying tool keeps setting would undo the autoscaler's work. A set of components has no count.
    spec = binding.spec
    counted = spec.is_workload and not spec.extensions.autoscaled and not spec.is_indivisible
    if spec.is_indivisible and spec.replica_count:
        # With no count to set to 0, the only way to end the pods of a preempted set is to leave its target out.
        listed = {name: each for name, each in listed.items() if each != ("Active", 0)}
    return [
        ListedTarget(name, *clusters[name], state, replicas if counted else None)
        for name, (state, replicas) in sorted(listed.items())
    ]


def _readable_binding(tx: Transaction, key: Key) -> Binding:
    binding = bindings.get(tx, key)
    if binding is None:
        hint = "" if key.namespace else "; with no namespace given, it must be a ClusterResourceBinding"
        raise NotFoundError(f'binding "{key}" not found{hint}')
    # A stand-in has every target, but does not know whether it is autoscaled. Either guess could scale it down.
    unreadable = binding.condition(UNREADABLE)
    if unreadable:
        raise ConflictError(f'binding "{key}": {unreadable.message}')
    return binding


def _listed(binding: Binding) -> dict[str, tuple[str, int | None]]:
    """The state and the replicas of each target, by cluster."""
    draining = {task.from_cluster: ("Draining", task.replicas) for task in binding.spec.graceful_eviction_tasks}
    return draining | {target.name: ("Active", target.replicas) for target in binding.spec.clusters}
