"""Where a binding should run, for the tools that deploy it. To them a missing cluster is an order to delete."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.model.binding import SCHEDULED, Binding
from placement.model.dependencies import listed_parents
from placement.model.errors import ConflictError, NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.propagation.kinds import WorkloadKind
from placement.propagation.replica_paths import replicas_pointer
from placement.service.autoscaler_minimums import autoscaler_minimums
from placement.service.ended_targets import has_ended_on
from placement.store import bindings, history, overview
from placement.store.db.database import Store, Transaction

_MOST_CHANGES = 100
"""How much of a dependency's history is searched for clusters that it has just left."""


@dataclass(frozen=True, slots=True)
class ListedTarget:
    """One cluster that should run the resource. A count is None where the deploying tool must not set it."""

    cluster: str
    api_endpoint: str
    provider: str
    region: str
    labels: Mapping[str, str]
    state: str
    replicas: int | None
    """What must run there now."""
    completions: int | None = None
    """This cluster's share, for a Job whose completions are divided."""
    desired_replicas: int | None = None
    """The decision, which `replicas` reaches when a move ends."""
    min_replicas: int | None = None
    """For the autoscaler of an autoscaled workload."""
    api_version: str = ""
    kind: str = ""
    replicas_path: str | None = None
    """A JSON pointer to where the resource keeps its count."""


def listed_targets(
    store: Store, key: Key, linger_seconds: float = 0, workload_kinds: Mapping[str, WorkloadKind] | None = None
) -> list[ListedTarget]:
    """Every active and draining target, from one snapshot. Raises rather than return only some of them.

    The list is empty only for a set of components that has room nowhere. A dependency stays listed on a cluster that
    it has left while its parents' pods are still there, for `linger_seconds` at most.
    """
    with store.read() as tx:
        return targets_of(tx, _stored_binding(tx, key), linger_seconds, workload_kinds or {})


def targets_of(
    tx: Transaction, binding: Binding, linger_seconds: float, workload_kinds: Mapping[str, WorkloadKind]
) -> list[ListedTarget]:
    """As `listed_targets`, inside a transaction."""
    # A stand-in has every target, but does not know whether it is autoscaled. Either guess could scale it down.
    unreadable = binding.condition(UNREADABLE)
    if unreadable:
        raise ConflictError(f'binding "{binding.key}": {unreadable.message}')
    targets = binding.listed.keys()
    lingering = _left_with_pods_behind(tx, binding, linger_seconds)
    addresses = overview.addresses(tx, targets | lingering)
    _require_a_whole_list(tx, binding, deleted=targets - addresses.keys())
    for name in _sets_that_must_not_run(binding):
        addresses.pop(name, None)
    return _described(binding, addresses, workload_kinds)


def _require_a_whole_list(tx: Transaction, binding: Binding, deleted: set[str]) -> None:
    """`deleted` are its targets whose cluster no longer exists. Only those where its work has ended may be left out."""
    key, targets = binding.key, binding.listed.keys()
    if not targets:
        scheduled = binding.condition(SCHEDULED)
        why = f"{scheduled.reason}: {scheduled.message}" if scheduled else "it has not been decided yet"
        raise ConflictError(f'binding "{key}" has no targets: {why}')
    nothing_is_left = deleted == targets
    missed = [name for name in sorted(deleted) if nothing_is_left or not has_ended_on(tx, key, name)]
    if missed:
        raise ConflictError(f'binding "{key}" has targets on clusters that do not exist: {", ".join(missed)}')


def _sets_that_must_not_run(binding: Binding) -> list[str]:
    """A set of components has no count to set to 0. The only way to have none of its pods is to leave a target out."""
    spec = binding.spec
    if not (spec.is_indivisible and spec.replica_count):
        return []
    listed = binding.listed
    return [name for name in spec.held if listed[name] == 0]


def _described(
    binding: Binding, addresses: Mapping[str, overview.Address], workload_kinds: Mapping[str, WorkloadKind]
) -> list[ListedTarget]:
    """An entry for each of these clusters, in order of name."""
    spec, resource, held = binding.spec, binding.spec.resource, binding.spec.held
    has_one_count = spec.is_workload and not spec.is_indivisible
    # A count that a deploying tool keeps setting would undo the autoscaler's work.
    tool_sets_count = has_one_count and not spec.extensions.autoscaled
    tool_sets_minimum = has_one_count and spec.extensions.autoscaled

    replicas = _where_known(binding, binding.listed) if tool_sets_count else {}
    minimums = _where_known(binding, autoscaler_minimums(binding)) if tool_sets_minimum else {}
    completions = {share.cluster: share.completions for share in binding.status.extensions.completions}
    pointer = replicas_pointer(resource.api_version, resource.kind, workload_kinds) if has_one_count else None
    return [
        ListedTarget(
            name,
            *addresses[name],
            state="Active" if name in held else "Draining",
            replicas=replicas.get(name),
            completions=completions.get(name),
            desired_replicas=held.get(name, 0) if tool_sets_count else None,
            min_replicas=minimums.get(name),
            api_version=resource.api_version,
            kind=resource.kind,
            replicas_path=pointer,
        )
        for name in sorted(addresses)
    ]


def _where_known(binding: Binding, counts: Mapping[str, int]) -> dict[str, int]:
    """Less the draining targets that have no count. For those `Binding.listed` has 0, which would end their pods."""
    spec = binding.spec
    unknown = {task.from_cluster for task in spec.graceful_eviction_tasks if task.replicas is None} - spec.held.keys()
    return {name: count for name, count in counts.items() if name not in unknown}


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


def _stored_binding(tx: Transaction, key: Key) -> Binding:
    binding = bindings.get(tx, key)
    if binding is None:
        hint = "" if key.namespace else "; with no namespace given, it must be a ClusterResourceBinding"
        raise NotFoundError(f'binding "{key}" not found{hint}')
    return binding
