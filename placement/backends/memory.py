"""The store and the scheduler's loop, played in memory for `simulate`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from placement.engine.concerns import Changes, reachable, representative
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.inventory import Inventory, Usage, Workload
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.planner import Planner
from placement.planning.plans import SCHEDULER
from placement.service.admission import admit_binding, admit_cluster

_MOST_ROUNDS = 50


class _Entry(NamedTuple):
    state: BindingState
    waits_for: str | None
    extends: bool
    revision: int


class World:
    """Bindings are decided in the queue's order: highest priority, then the one written longest ago."""

    def __init__(self, planner: Planner, usage: Mapping[Workload, Mapping[str, Usage]] | None = None) -> None:
        self._planner, self._usage = planner, usage or {}
        self.fleet = planner.fleet
        self.states: dict[Key, BindingState] = {}
        self._entries: dict[Key, _Entry] = {}
        self._on: dict[str, set[Key]] = defaultdict(set)
        self._wanting: set[Key] = set()
        self._revisions = count()
        self._old_entries: dict[Key, _Entry | None] = {}
        self._old_states: dict[Key, BindingState | None] = {}
        self._old_clusters: dict[str, tuple[Cluster, Inventory] | None] = {}
        planner.residents = lambda _: self.states.values()

    def record(self, state: BindingState, waits_for: str | None, extends: bool) -> None:
        """Keep a binding whose reservations are booked already."""
        old = self._entries.get(state.key)
        self._old_entries.setdefault(state.key, old)
        self._old_states.setdefault(state.key, old and old.state)
        revision = old.revision if old and old.state is state else next(self._revisions)
        self._put(state.key, _Entry(state, waits_for, extends, revision))

    @contextmanager
    def trial(self) -> Iterator[Mapping[Key, BindingState | None]]:
        """Take every change back at the end. It gives what each binding that was touched was before."""
        self._old_entries, self._old_states, self._old_clusters = {}, {}, {}
        yield self._old_states
        for name, old in self._old_clusters.items():
            if old:
                self.fleet.put(*old)
            elif name in self.fleet.slots:
                self.fleet.remove(name)
        for key, entry in self._old_entries.items():
            self.fleet.unbook(key) if entry is None else self.fleet.book(entry.state, self.states[key].targets)
            self._put(key, entry)
        self.fleet.groups.changed.clear()

    def change(
        self,
        objects: Sequence[Object],
        unsized: Collection[Key] = (),
        lost: Collection[str] = (),
        drained: Collection[str] = (),
    ) -> None:
        """Apply objects, delete and drain clusters, and settle."""
        now, fleet = self._planner.now, self.fleet
        given = {
            each.name: admit_cluster(fleet.get(each.name), each, now).cluster
            for each in objects
            if isinstance(each, Cluster)
        }
        for name in drained:
            cluster = given.get(name) or fleet.clusters[fleet.slots[name]]
            extensions = cluster.spec.extensions.replace(maintenance="Draining")
            given[name] = cluster.replace(spec=cluster.spec.replace(extensions=extensions))
        queue, freed = self._change_clusters({name: each for name, each in given.items() if name not in lost}, lost)
        for each in objects:
            if isinstance(each, Binding) and (cause := self._apply(each, each.key in unsized)):
                queue[each.key] = cause
        self.settle(self._helped(freed) | queue)

    def settle(self, queue: dict[Key, Cause]) -> None:
        for _ in range(_MOST_ROUNDS):
            if not queue:
                return
            freed: set[int] = set()
            order = sorted(
                queue, key=lambda key: (-self.states[key].binding.spec.priority, self._entries[key].revision)
            )
            for key in order:
                if freed and self._outranked(key):
                    break
                plan = self._planner.plan(self.states[key], queue.pop(key), SCHEDULER)
                for each in (*plan.victims, plan):
                    self.record(each.new, each.waits_for, each.extends)
                freed |= plan.freed
                queue.update({victim.new.key: Cause.PREEMPTED for victim in plan.victims})
            queue = self._helped(freed) | queue

    def _outranked(self, key: Key) -> bool:
        priority, waiting = self.states[key].binding.spec.priority, (self._entries[each] for each in self._wanting)
        return any(each.waits_for == "capacity" and each.state.binding.spec.priority > priority for each in waiting)

    def _apply(self, binding: Binding, unsized: bool) -> Cause | None:
        old = self.states.get(binding.key)
        admitted = admit_binding(old.binding if old else None, binding, self._planner.now, unsized=unsized)
        if admitted.cause:
            usage = self._usage.get(binding.workload, {})
            state = BindingState(admitted.binding, (old or BindingState.as_given(binding)).targets, usage)
            self.fleet.book(state)
            self.record(state, None, False)
        return admitted.cause

    def _change_clusters(self, new: Mapping[str, Cluster], lost: Collection[str]) -> tuple[dict[Key, Cause], set[int]]:
        fleet, freed = self.fleet, set()
        old = {name: cluster for name in (*new, *lost) if (cluster := fleet.get(name))}
        for name in (*new, *lost):
            inventory = fleet.inventories[fleet.slots[name]] if name in old else Inventory()
            self._old_clusters.setdefault(name, (old[name], inventory) if name in old else None)
            if name in new and fleet.put(new[name], inventory if new[name].joined else None):
                freed.add(fleet.slots[name])
            elif name in lost and name in old:
                fleet.remove(name)
        changes = Changes(self._planner.engine, old, new)
        queue = {key: changes.cause(name) for name in changes.upset for key in self._on[name]}
        concerns = {}
        for key in self._wanting.union(*(self._on[name] for name in changes.names)) if changes.names else ():
            state = self.states[key]
            if (digest := state.binding.spec.eligibility_digest) not in concerns:
                concerns[digest] = changes.concern(representative(state.binding))
            names = [name for name in concerns[digest].targets if name in state.targets]
            if name := next(iter(names), concerns[digest].opened if key in self._wanting else ""):
                queue.setdefault(key, changes.cause(name))
        return queue, freed

    def _helped(self, freed: set[int]) -> dict[Key, Cause]:
        """Those that wait for this room, or for a member of their group to move."""
        engine, groups = self._planner.engine, {group[1:] for group in self.fleet.groups.changed}
        self.fleet.groups.changed.clear()
        helped = {}
        for key in self._wanting if freed or groups else ():
            state, waits_for, _, _ = self._entries[key]
            named = state.binding.spec.workload_affinity_groups
            regrouped = named and groups & {
                (key.namespace, named.affinity_group),
                (key.namespace, named.anti_affinity_group),
            }
            if regrouped or (
                waits_for == "capacity"
                and reachable(engine, self.fleet, representative(state.binding))[list(freed)].any()
            ):
                helped[key] = Cause.RETRIED
        return helped

    def _put(self, key: Key, entry: _Entry | None) -> None:
        if self._entries.pop(key, None):
            for name in self.states.pop(key).targets:
                self._on[name].remove(key)
        self._wanting.discard(key)
        if entry:
            self._entries[key], self.states[key] = entry, entry.state
            for name in entry.state.targets:
                self._on[name].add(key)
            if entry.waits_for or entry.extends:
                self._wanting.add(key)
