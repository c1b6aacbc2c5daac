"""The scheduling loop's view of the store: one read transaction, and a snapshot that is as of its revision."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from placement.backends.sql.relatives import Relatives, relatives
from placement.backends.sql.snapshot import Snapshot
from placement.engine.concerns import outline
from placement.model import kinds
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Queued
from placement.planning.situation import MAX_RESIDENTS, MAX_UNSETTLED
from placement.scheduler.backend import ClusterChanges, Waiter
from placement.store import bindings, clusters, documents, followed, queue, scheduling, wakeups
from placement.store.db.database import Transaction

_FIRST_STATES = 16
_MOST_STATES = 512
_MOST_TARGETS = 5000


class SqlView:
    """Make it right after the snapshot was refreshed in this transaction."""

    def __init__(self, tx: Transaction, snapshot: Snapshot, passing_over: Collection[Key] = ()) -> None:
        self._tx, self._snapshot = tx, snapshot
        self._passing_over = passing_over
        """Queued bindings that are planned already."""
        self.fleet = snapshot.fleet
        self.outlook = snapshot.outlook
        self._relatives: dict[Key, Relatives] = {}
        self._named: dict[Key, BindingState] = {}
        """Each member of a group asks for all the others."""

    def cluster_changes(self) -> ClusterChanges:
        touched = self._snapshot.touched_clusters
        if touched is not None and not touched:
            return ClusterChanges()
        known = followed.load(self._tx, touched)
        old: dict[str, Cluster] = {}
        new: dict[str, Cluster] = {}
        for name in sorted({*known, *self.fleet.slots} if touched is None else touched):
            cluster = self.fleet.get(name)
            if known.get(name) == (outline(cluster).encode() if cluster else None):
                continue
            if cluster:
                new[name] = cluster
            if name in known:
                old[name] = _decode_outline(name, known[name])
        if not (old or new):
            self._snapshot.touched_clusters = set()
            return ClusterChanges()
        return ClusterChanges(old, new, clusters.actors(self._tx, {*old, *new}))

    def take_deleted(self) -> Collection[Key]:
        deleted, self._snapshot.deleted_bindings = self._snapshot.deleted_bindings, set()
        return deleted

    def digests(self) -> Collection[str]:
        return scheduling.digests(self._tx)

    def examples(self, digests: Collection[str]) -> Mapping[str, Binding]:
        """A row that cannot be read must not stand for the others, so the next one is tried in its place."""
        found: dict[str, Binding] = {}
        unreadable: set[Key] = set()
        wanted = set(digests)
        while wanted:
            candidates = scheduling.first_with_digests(self._tx, wanted, besides=unreadable)
            wanted = set()
            for key, binding in bindings.by_key(self._tx, candidates).items():
                if binding.unreadable:
                    unreadable.add(key)
                    wanted.add(candidates[key])
                else:
                    found[candidates[key]] = binding
        return found

    def waiters(self) -> Iterator[Waiter]:
        for row in wakeups.waiting(self._tx):
            demand = documents.demand_in(row.footprint)
            yield Waiter(row.key, row.priority, row.digest, demand, row.wakeups, row.may_preempt, row.in_a_group)

    def is_a_timer_due(self) -> bool:
        return wakeups.is_a_timer_due(self._tx)

    def pending(self, limit: int) -> Iterator[tuple[Queued, BindingState]]:
        """States come in ever larger pieces. So a batch that ends early has loaded little that it did not plan."""
        head = queue.head(self._tx, limit + len(self._passing_over))
        head = [queued for queued in head if queued.key not in self._passing_over][:limit]
        start, size = 0, _FIRST_STATES
        while start < len(head):
            piece = head[start : start + size]
            states = bindings.states(self._tx, [queued.key for queued in piece])
            self._relatives.update(relatives(self._tx, [state.binding for state in states.values()]))
            yield from ((queued, states[queued.key]) for queued in piece)
            start, size = start + size, _next_size(states.values())

    def residents(self, clusters: Collection[str], below_priority: int) -> Sequence[BindingState]:
        keys = scheduling.residents(self._tx, clusters, below_priority, MAX_RESIDENTS)
        return [state for state in bindings.states(self._tx, keys).values() if not state.binding.unreadable]

    def unsettled(self, clusters: Collection[str]) -> Sequence[BindingState]:
        return self.named(scheduling.unsettled(self._tx, clusters, MAX_UNSETTLED))

    def named(self, keys: Sequence[Key]) -> Sequence[BindingState]:
        self._named.update(bindings.states(self._tx, [key for key in keys if key not in self._named]))
        return [self._named[key] for key in keys if key in self._named]

    def parents(self, binding: Binding) -> Sequence[Binding]:
        return self._relatives_of(binding).parents

    def dependencies(self, binding: Binding) -> Sequence[BindingState]:
        return self._relatives_of(binding).dependencies

    def _relatives_of(self, binding: Binding) -> Relatives:
        if binding.key not in self._relatives:
            self._relatives.update(relatives(self._tx, [binding]))
        return self._relatives[binding.key]

    def preemptors(self) -> Sequence[Binding]:
        return list(bindings.by_key(self._tx, scheduling.preemptors(self._tx)).values())


def _next_size(last_piece: Collection[BindingState]) -> int:
    """Loading and planning take time for each target, so bindings that have many come in smaller pieces."""
    targets = sum(len(state.targets) for state in last_piece)
    within_most_targets = _MOST_TARGETS * len(last_piece) // max(1, targets)
    return max(_FIRST_STATES, min(4 * len(last_piece), _MOST_STATES, within_most_targets))


def _decode_outline(name: str, text: bytes) -> Cluster:
    """One that cannot be read counts as another cluster of that name, so that all its bindings are looked at."""
    try:
        return Cluster.model_validate_json(text)
    except ValueError:
        blank = {"apiVersion": kinds.CLUSTER.api_version, "kind": kinds.CLUSTER.name, "metadata": {"name": name}}
        return Cluster.model_validate(blank)
