"""Where a binding should run, for the tools that deploy it. To them a missing cluster is an order to delete."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.model.binding import SCHEDULED, Binding
from placement.model.dependencies import listed_parents
from placement.model.errors import ConflictError, NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.store import bindings, history, overview
from placement.store.db.database import Store, Transaction

_MOST_CHANGES = 100
"""How much of a dependency's history is searched for clusters that it has just left."""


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
    completions: int | None = None
    """This cluster's share, for a Job whose completions are divided."""


def listed_targets(store: Store, key: Key, linger_seconds: float = 0) -> list[ListedTarget]:
    """Every active and draining target, from one snapshot. Raises rather than return only some of them.

    The list is empty only for a set of components that has lost its room everywhere. A dependency stays listed on a
    cluster that it has left while its parents' pods are still there, for `linger_seconds` at most.
    """
    with store.read() as tx:
        binding = _readable_binding(tx, key)
        listed = _listed(binding)
        lingering = _left_with_pods_behind(tx, binding, linger_seconds)
        clusters = overview.addresses(tx, listed.keys() | lingering)
    if not listed:
        scheduled = binding.condition(SCHEDULED)
        why = f"{scheduled.reason}: {scheduled.message}" if scheduled else "it has not been decided yet"
        raise ConflictError(f'binding "{key}" has no targets: {why}')
    gone = sorted(listed.keys() - clusters.keys())
    if gone:
        raise ConflictError(f'binding "{key}" has targets on clusters that do not exist: {", ".join(gone)}')
    listed = dict.fromkeys(lingering & clusters.keys(), ("Draining", None)) | listed
    # A count that a deploying tool keeps setting would undo the autoscaler's work. A set of components has no count.
    spec = binding.spec
    counted = spec.is_workload and not spec.extensions.autoscaled and not spec.is_indivisible
    if spec.is_indivisible and spec.replica_count:
        # With no count to set to 0, the only way to end the pods of a preempted set is to leave its target out.
        listed = {name: each for name, each in listed.items() if each != ("Active", 0)}
    completions = {share.cluster: share.completions for share in binding.status.extensions.completions}
    return [
        ListedTarget(name, *clusters[name], state, replicas if counted else None, completions.get(name))
        for name, (state, replicas) in sorted(listed.items())
    ]


def _left_with_pods_behind(tx: Transaction, dependency: Binding, seconds: float) -> set[str]:
    """The clusters that it has left in the last `seconds`, and where a pod that needs it was still seen.

    It leaves in its parent's transaction, but a deploying tool acts on each binding by itself, and pods take time to
    end. Only former targets count: a Secret must not go to a cluster because a workload of that name runs there.
    """
    if not dependency.spec.required_by or dependency.spec.is_workload:
        return set()
    changes = history.of(tx, dependency.key, limit=_MOST_CHANGES)
    recent = [change for change in changes if (tx.now - change.decided_at).total_seconds() < seconds]
    left = {name for change in recent for name in change.before} - dependency.spec.held.keys()
    if not left:
        return set()
    parents = bindings.states(tx, listed_parents(dependency)).values()
    # Terminating pods are no replicas, but are still on their nodes.
    return left & {name for parent in parents for name, pods in parent.usage.items() if pods.replicas or pods.nodes}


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
