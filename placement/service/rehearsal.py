"""A fleet and its bindings in memory, which take changes as the store does and settle as the daemon does."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from placement.backends.memory.backend import MemoryBackend
from placement.backends.memory.records import Record
from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.cluster import Cluster, ClusterStatus
from placement.model.demand import Demand
from placement.model.dependencies import listed_parents
from placement.model.errors import Problem
from placement.model.inventory import Usage, Workload
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.dependencies import without_parents
from placement.planning.outlook import Outlook
from placement.scheduler.loop import LoopOptions, Scheduler
from placement.service.admission import admit_binding, admit_cluster, gives_status
from placement.service.binding_writer import concerned_by_metadata
from placement.service.declared_reports import after_report
from placement.service.export_reading import has_export_mark, restore_health, restored_state
from placement.service.foresight import foreseen_warnings
from placement.service.partial_files import PartialFiles
from placement.settings import Settings
from placement.store import bindings, queue, scheduling, wakeups
from placement.store.db.database import Transaction


class Rehearsal:
    """Nothing that is done to it reaches the store."""

    def __init__(self, settings: Settings, engine: Engine, options: LoopOptions, backend: MemoryBackend) -> None:
        self._settings = settings
        self.engine, self.backend = engine, backend
        self.usage: Mapping[Workload, Mapping[str, Usage]] = {}
        """The pods of workloads that have no binding yet, for when one is applied."""
        self._loop = Scheduler(engine, backend, options)

    @classmethod
    def empty(cls, settings: Settings, engine: Engine, options: LoopOptions, now: datetime) -> Self:
        return cls(settings, engine, options, MemoryBackend(Fleet(), Outlook(now)))

    @classmethod
    def of_objects(cls, settings: Settings, engine: Engine, options: LoopOptions, objects: Iterable[Object]) -> Self:
        """As if they were applied to an empty database. Those of an export are as they were in theirs."""
        world, given = cls.empty(settings, engine, options, datetime.now(UTC)), list(objects)
        backend, exported = world.backend, [each for each in given if has_export_mark(each)]
        fleet = [each for each in exported if isinstance(each, Cluster)]
        for cluster in fleet:
            backend.fleet.put(cluster)
        restore_health(backend, fleet)
        for binding in (each for each in exported if isinstance(each, Binding)):
            backend.put_binding(restored_state(binding))
            backend.enqueue(binding.key, Cause.RETRIED)
        world.apply(each for each in given if not has_export_mark(each))
        backend.judge_readiness()
        return world

    @classmethod
    def of_store(cls, settings: Settings, engine: Engine, options: LoopOptions, tx: Transaction) -> Self:
        """A copy of all that is stored, with the work that is pending and the changes that are not yet followed."""
        snapshot = Snapshot(settings.capacity_max_age_seconds)
        snapshot.refresh(tx)
        backend = MemoryBackend(snapshot.fleet, snapshot.outlook)
        backend.failing = scheduling.health(tx, tx.now).unready
        backend.restore_unfollowed(SqlView(tx, snapshot).cluster_changes())
        stored_wakeups = wakeups.of_all(tx)
        for key, state in bindings.states(tx, stored_wakeups).items():
            backend.restore(state, stored_wakeups[key], int(state.binding.metadata.resource_version))
        places = queue.places(tx)
        for queued in queue.head(tx, len(places)):
            retry, position = places[queued.key]
            backend.queue.put(queued, backend.place(queued.key, retry)._replace(position=position))
        return cls(settings, engine, options, backend)

    @property
    def fleet(self) -> Fleet:
        return self.backend.fleet

    def apply(self, objects: Iterable[Object], unsized: Collection[Key] = (), pruned: Iterable[Key] = ()) -> None:
        """As `placement apply` does. The bindings in `unsized` gave no replica count, and keep the one they have."""
        deleted = [state.binding for state in map(self.backend.state, pruned) if state]
        for binding in deleted:
            self.backend.delete_binding(binding.key)
        given = list(objects)
        files = PartialFiles([each for each in given if isinstance(each, Binding)], self.backend.dependencies)
        for each in given:
            if isinstance(each, Cluster):
                self._apply_cluster(each)
            elif isinstance(each, Binding):
                self._apply_binding(files.completed(self.backend.state(each.key), each).binding, each.key in unsized)
            else:
                self.backend.put_caps(each.key, each.caps)
        for binding in deleted:
            self._part_from_relatives(binding)

    def warnings(self, objects: Sequence[Object]) -> list[Problem]:
        """Those that applying these would give."""
        states = [self.backend.state(each.key) for each in objects if isinstance(each, Binding)]
        fleet = {cluster.name: cluster for cluster in self.fleet.clusters.values()}
        return foreseen_warnings(objects, {state.key: state.binding for state in states if state}, fleet)

    def delete(self, key: Key) -> None:
        """Delete a binding, as `placement delete` does."""
        self.apply((), pruned=[key])

    def drain(self, name: str) -> None:
        cluster = self.fleet.clusters[self.fleet.slots[name]]
        if not cluster.unreadable:
            extensions = cluster.spec.extensions.replace(maintenance="Draining")
            self._apply_cluster(
                cluster.replace(spec=cluster.spec.replace(extensions=extensions), status=ClusterStatus())
            )

    def step(self) -> bool:
        """Run one step of the loop, and say whether there may be more."""
        return self._loop.step()

    def settle(self) -> None:
        """Run the loop until nothing is pending. Raises UnfinishedError if that will never be."""
        self.backend.forget_repeats()
        while self.step():
            pass

    @contextmanager
    def trial(self) -> Iterator[Mapping[Key, Record | None]]:
        """Once it has settled: take every change back at the end. It gives what each touched binding was before."""
        loop, self._loop = self._loop, self._loop.fork()
        try:
            with self.backend.trial() as originals:
                yield originals
        finally:
            self._loop = loop

    def _part_from_relatives(self, deleted: Binding) -> None:
        backend = self.backend
        for parent in backend.parents(deleted):
            backend.enqueue(parent.key, Cause.RETRIED, retry=True)
        for dependency in backend.dependencies(deleted):
            if deleted.key in listed_parents(dependency.binding) and not dependency.binding.unreadable:
                remaining = backend.parents(dependency.binding)
                backend.put_binding(without_parents(dependency, [deleted.key], remaining, backend.outlook.now))
                backend.enqueue(dependency.key, Cause.RETRIED)

    def _apply_cluster(self, given: Cluster) -> None:
        old = self.fleet.get(given.name)
        cluster = admit_cluster(old, given, self.backend.outlook.now).cluster
        collected = self.fleet.inventories[self.fleet.slots[given.name]] if cluster.joined else None
        self.backend.put_cluster(cluster, collected)
        if old and not old.joined and gives_status(given):
            self._end_old_reservations(given.name)

    def _end_old_reservations(self, cluster: str) -> None:
        now, timeout = self.backend.outlook.now, self._settings.reservation_timeout_seconds
        for state in self.backend.states_on([cluster]):
            target = after_report(state.targets[cluster], Demand.of(state.binding).request, now, timeout)
            if target is not state.targets[cluster]:
                self.backend.put_binding(BindingState(state.binding, {**state.targets, cluster: target}, state.usage))

    def _apply_binding(self, given: Binding, unsized: bool) -> None:
        old = self.backend.state(given.key)
        admitted = admit_binding(old.binding if old else None, given, self.backend.outlook.now, unsized=unsized)
        cause = admitted.cause
        if cause is None and old and concerned_by_metadata(self._settings, [(old.binding, admitted.binding)]):
            cause = Cause.EDITED
        if cause is None:
            return
        same_workload = old is not None and old.binding.workload == given.workload
        usage = old.usage if old and same_workload else self.usage.get(given.workload, {})
        targets = (old or BindingState.as_given(admitted.binding)).targets
        self.backend.put_binding(BindingState(admitted.binding, targets, usage).with_rows_as_listed())
        self.backend.enqueue(given.key, cause)
