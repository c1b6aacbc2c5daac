"""Where a binding should run, for the tools that deploy it. To them a missing cluster is an order to delete."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.model.binding import SCHEDULED, Binding
from placement.model.errors import ConflictError, NotFoundError
from placement.model.meta import Key
from placement.store import bindings, overview
from placement.store.db.database import Store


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
    """Every active and draining target, from one snapshot. Raises rather than return none of them, or only some."""
    with store.read() as tx:
        binding = bindings.get(tx, key)
        if binding is None:
            hint = "" if key.namespace else "; with no namespace given, it must be a ClusterResourceBinding"
            raise NotFoundError(f'binding "{key}" not found{hint}')
        listed = _listed(binding)
        clusters = overview.addresses(tx, listed)
    if not listed:
        scheduled = binding.condition(SCHEDULED)
        why = f"{scheduled.reason}: {scheduled.message}" if scheduled else "it has not been decided yet"
        raise ConflictError(f'binding "{key}" has no targets: {why}')
    if gone := sorted(listed.keys() - clusters.keys()):
        raise ConflictError(f'binding "{key}" has targets on clusters that do not exist: {", ".join(gone)}')
    # A count that a deploying tool keeps setting would undo the autoscaler's work.
    counted = binding.spec.is_workload and not binding.spec.extensions.autoscaled
    return [
        ListedTarget(name, *clusters[name], state, replicas if counted else None)
        for name, (state, replicas) in sorted(listed.items())
    ]


def _listed(binding: Binding) -> dict[str, tuple[str, int | None]]:
    draining = {task.from_cluster: ("Draining", task.replicas) for task in binding.spec.graceful_eviction_tasks}
    return draining | {target.name: ("Active", target.replicas) for target in binding.spec.clusters}
