"""The scheduling loop's Backend in memory. It is its own View, since nothing else writes while the loop looks."""

import dataclasses
import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from itertools import count
from typing import Self

from placement.backends.memory.queue import MemoryQueue, Place
from placement.backends.memory.records import Record, Records
from placement.engine.concerns import outline
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import UnfinishedError
from placement.model.federated_quota import Cap
from placement.model.inventory import Inventory
from placement.model.meta import Key, with_condition
from placement.model.quota_accounts import Holding
from placement.model.rebalancing import CANNOT_BE_DECIDED, DELETED
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause, Queued, Wake, Wakeups
from placement.planning.outlook import Outlook, is_mostly_unready
from placement.planning.situation import MAX_RESIDENTS, MAX_UNSETTLED
from placement.scheduler.backend import ClusterChanges, Planned, Waiter
from placement.scheduler.waiting import waiter_of

MOST_REPEATS = 200
"""A preview fails once a binding has been planned this often while no further binding had its first turn."""

_NO_WAKEUPS = Wakeups()


class MemoryBackend:
    """Starts from a fleet whose clusters count as followed. Time stands still unless `outlook` is replaced."""

    def __init__(self, fleet: Fleet, outlook: Outlook) -> None:
        self.fleet = fleet
        self.outlook = outlook
        self.queue = MemoryQueue()
        self.failing: Collection[str] = ()
        """Where a cluster among these is joined, it fails its probes, though it may not be unready yet."""
        self._records = Records()
        self._revisions = count(1)
        self._as_last_followed: dict[str, Cluster | None] = {}
        self._deleted: set[Key] = set()
        self._ever_planned: set[Key] = set()
        self._repeats: Counter[Key] = Counter()

    # What a caller writes, as users and the collector write to the store.

    def state(self, key: Key) -> BindingState | None:
        record = self._records.by_key.get(key)
        return record.state if record else None

    def states(self) -> list[BindingState]:
        return [record.state for record in self._records.by_key.values()]

    def states_on(self, clusters: Collection[str]) -> list[BindingState]:
        """The bindings that have a target on any of these clusters, oldest revision first."""
        records = [self._records.by_key[key] for key in self._records.on(clusters)]
        return [record.state for record in sorted(records, key=lambda record: record.revision)]

    def restore(self, state: BindingState, wakeups: Wakeups, revision: int) -> None:
        """Add a stored binding whose reservations are in the fleet already. Call it in order of revision."""
        self._records.put(state.key, Record(state, wakeups, revision))
        self._revisions = count(revision + 1)

    def restore_unfollowed(self, changes: ClusterChanges) -> None:
        """Add the changes of clusters that no scheduler has followed yet."""
        self._as_last_followed.update({name: changes.old.get(name) for name in changes.names})

    def put_binding(self, state: BindingState) -> None:
        """Add or replace a binding, and book its targets. It is not queued."""
        old = self._records.by_key.get(state.key)
        if state.targets or old:
            self.fleet.book(state, old.state.targets if old else ())
        is_same_document = old is not None and old.state.binding is state.binding
        revision = old.revision if old and is_same_document else next(self._revisions)
        self._records.put(state.key, Record(state, old.wakeups if old else _NO_WAKEUPS, revision))

    def delete_binding(self, key: Key) -> None:
        self.fleet.unbook(key)
        self.fleet.earmarks.drop(key, DELETED, self.outlook.now)
        self._records.put(key, None)
        self.queue.remove(key)
        self._deleted.add(key)

    def put_cluster(self, cluster: Cluster, inventory: Inventory | None = None) -> None:
        old = self.fleet.get(cluster.name)
        self._as_last_followed.setdefault(cluster.name, old)
        self.fleet.put(cluster, inventory)
        if old is None:  # Targets outlive their cluster, and count again when it is back.
            for state in self.states_on([cluster.name]):
                self.fleet.book(state)

    def delete_cluster(self, name: str) -> None:
        self._as_last_followed.setdefault(name, self.fleet.get(name))
        self.fleet.remove(name)

    def put_caps(self, quota: Key, caps: Iterable[Cap]) -> None:
        """Add or replace a federated quota or, with no caps, delete it."""
        account = self.fleet.quotas.accounts.get(quota.namespace)
        others = [cap for cap in account.all_caps if cap.quota != quota.name] if account else []
        records = self._records.by_key.items()
        holdings = {key: Holding.as_claimed(each.state) for key, each in records if key.namespace == quota.namespace}
        self.fleet.quotas.put_caps(quota.namespace, [*others, *caps], holdings)

    def enqueue(self, key: Key, cause: Cause, actor: str = SCHEDULER, *, retry: bool = False) -> None:
        self.queue.add(self.place(key, retry), cause, actor, self.outlook.now)

    def place(self, key: Key, retry: bool = False) -> Place:
        """Where a binding goes in the queue if it is added now."""
        record = self._records.by_key[key]
        return Place(-record.state.binding.spec.priority, retry, record.revision, key)

    def judge_readiness(self) -> None:
        """Pause or resume evictions by the clusters as they now are. One that was never probed does not count."""
        clusters = self.fleet.clusters.values()
        unready = sum(map(self._counts_as_unready, clusters))
        self.outlook = dataclasses.replace(self.outlook, paused=is_mostly_unready(unready, len(clusters)))

    @contextmanager
    def trial(self) -> Iterator[Mapping[Key, Record | None]]:
        """For a backend that has settled: take everything back at the end. It gives what each touched binding was."""
        outlook = self.outlook
        self.forget_repeats()
        try:
            with self.fleet.trial(), self._records.trial() as originals:
                self.fleet.restore_layout_on_undo(self.fleet.clusters)
                yield originals
        finally:
            self.outlook, self.queue, self._as_last_followed, self._deleted = outlook, MemoryQueue(), {}, set()

    def forget_repeats(self) -> None:
        self._ever_planned, self._repeats = set(), Counter()

    # The Backend.

    def view(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def follow(self, changes: ClusterChanges, wakes: Sequence[Wake]) -> None:
        for wake in wakes:
            for key in self._records.matching(wake, self.outlook.now):
                self.enqueue(key, wake.cause, wake.actor, retry=wake.retry)
                if wake.timer_due:
                    record = self._records.by_key[key]
                    self._records.put(key, record._replace(wakeups=record.wakeups._replace(review_at=None)))
        self._as_last_followed = {}

    def commit(self, batch: Sequence[Planned]) -> list[Planned]:
        for planned in batch:
            key, plan = planned.queued.key, planned.plan
            self._count_turn(key)
            for victim in plan.victims:
                self._store(victim.new, self._records.by_key[victim.new.key].wakeups)
                self.enqueue(victim.new.key, Cause.PREEMPTED)
            self._store(plan.new, plan.wakeups)
            self.queue.remove(key)
            for other in (*plan.companions, *plan.followers):
                self._store(other.new, self._records.by_key[other.new.key].wakeups)
        for planned in batch:
            for key in planned.plan.also_queued:
                self.enqueue(key, Cause.RETRIED)
            for follower in planned.plan.followers:
                if follower.new.binding.spec.is_ruled_by_parents:
                    self.enqueue(follower.new.key, Cause.RETRIED)
        return list(batch)

    def give_up(self, queued: Queued, message: str, retry_at: datetime | None) -> None:
        if self.fleet.is_damaged:
            raise UnfinishedError(f"the preview failed at {queued.key}: {message}")
        state = self._records.by_key[queued.key].state
        status = state.binding.status
        conditions = with_condition(status.conditions, SCHEDULED, False, "SchedulerError", message, self.outlook.now)
        failed = state.binding.replace(status=status.replace(conditions=conditions))
        self._store(dataclasses.replace(state, binding=failed), Wakeups("eligibility", review_at=retry_at))
        self.fleet.earmarks.drop(queued.key, CANNOT_BE_DECIDED, self.outlook.now)
        self.queue.remove(queued.key)

    def working_on(self, queued: Queued | None) -> None:
        """There is no lease to keep."""

    # The View.

    def cluster_changes(self) -> ClusterChanges:
        old: dict[str, Cluster] = {}
        new: dict[str, Cluster] = {}
        for name, before in sorted(self._as_last_followed.items()):
            after = self.fleet.get(name)
            if before and after and outline(before) == outline(after):
                continue
            if before:
                old[name] = before
            if after:
                new[name] = after
        return ClusterChanges(old, new)

    def take_deleted(self) -> Collection[Key]:
        deleted, self._deleted = self._deleted, set()
        return deleted

    def digests(self) -> Collection[str]:
        return {record.state.binding.spec.eligibility_digest for record in self._records.by_key.values()}

    def examples(self, digests: Collection[str]) -> Mapping[str, Binding]:
        bindings = (record.state.binding for record in self._records.by_key.values())
        by_digest = {binding.spec.eligibility_digest: binding for binding in bindings if not binding.unreadable}
        return {digest: by_digest[digest] for digest in digests if digest in by_digest}

    def waiters(self) -> Iterator[Waiter]:
        for key in self._records.waiting:
            record = self._records.by_key[key]
            yield waiter_of(record.state.binding, record.wakeups)

    def is_a_timer_due(self) -> bool:
        return bool(self._records.with_a_timer_due(self.outlook.now))

    def pending(self, limit: int) -> Iterator[tuple[Queued, BindingState]]:
        return ((queued, self._records.by_key[queued.key].state) for queued in self.queue.head(limit))

    def residents(self, clusters: Collection[str], below_priority: int) -> Sequence[BindingState]:
        states = (state for state in self.states_on(clusters) if not state.binding.unreadable)
        workloads = (state for state in states if state.binding.spec.is_workload)
        lower = [state for state in workloads if state.binding.spec.priority < below_priority]
        return heapq.nsmallest(MAX_RESIDENTS, lower, key=lambda state: (state.binding.spec.priority, state.key))

    def unsettled(self, clusters: Collection[str]) -> Sequence[BindingState]:
        by_key = self._records.by_key
        keys = (
            key
            for key in self._records.on(clusters)
            if key in self.queue or by_key[key].wakeups.waits_for == "capacity"
        )
        return self.named(heapq.nsmallest(MAX_UNSETTLED, keys))

    def named(self, keys: Sequence[Key]) -> Sequence[BindingState]:
        return list(filter(None, map(self.state, keys)))

    def preemptors(self) -> Sequence[Binding]:
        bindings = (self._records.by_key[key].state.binding for key in self._records.waiting)
        return [binding for binding in bindings if binding.status.extensions.preemption]

    def parents(self, binding: Binding) -> Sequence[Binding]:
        return [self._records.by_key[key].state.binding for key in self._records.parents(binding)]

    def dependencies(self, binding: Binding) -> Sequence[BindingState]:
        return [self._records.by_key[key].state for key in self._records.dependencies(binding)]

    def _counts_as_unready(self, cluster: Cluster) -> bool:
        fails_its_probes = cluster.joined and cluster.name in self.failing
        return fails_its_probes or (not cluster.ready and bool(cluster.status.conditions))

    def _store(self, state: BindingState, wakeups: Wakeups) -> None:
        old = self._records.by_key[state.key]
        revision = old.revision if state is old.state else next(self._revisions)
        self._records.put(state.key, Record(state, wakeups, revision))

    def _count_turn(self, key: Key) -> None:
        """The daemon could go round in circles for ever and still serve. A preview has to end, so it says so."""
        if key not in self._ever_planned:
            self._ever_planned.add(key)
            if self._repeats:
                self._repeats.clear()
            return
        self._repeats[key] += 1
        if self._repeats[key] > MOST_REPEATS:
            raise UnfinishedError(
                f"the preview did not settle: {key} was decided {MOST_REPEATS} times over; "
                "a plugin may be giving different answers to the same question"
            )
