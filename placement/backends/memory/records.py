"""Bindings in memory, with the indexes that waking them needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from placement.engine.fleet.groups import groups_of
from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, listed_parents
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Wake, Wakeups


class Record(NamedTuple):
    """What a row of `bindings` and its targets hold."""

    state: BindingState
    wakeups: Wakeups
    revision: int


class Records:
    def __init__(self) -> None:
        self.by_key: dict[Key, Record] = {}
        self.waiting: set[Key] = set()
        self._extending: set[Key] = set()
        self._timed: set[Key] = set()
        self._on_cluster: dict[str, set[Key]] | None = None
        """Built at its first use, since a plain `schedule` seldom has one."""
        self._of_resource: dict[Workload, set[Key]] = defaultdict(set)
        self._declaring: dict[Workload, set[Key]] = defaultdict(set)
        self._listing: dict[Key, set[Key]] = defaultdict(set)
        """For a parent, the bindings whose `requiredBy` names it."""
        self._originals: dict[Key, Record | None] | None = None

    def put(self, key: Key, record: Record | None) -> None:
        """None deletes the binding."""
        old = self.by_key.get(key)
        if self._originals is not None:
            self._originals.setdefault(key, old)
        if old:
            self._unindex(key, old)
        if record:
            self.by_key[key] = record
            self._index(key, record)
        else:
            self.by_key.pop(key, None)

    @contextmanager
    def trial(self) -> Iterator[dict[Key, Record | None]]:
        """Take every change back at the end. It gives what each binding that has been touched was at the start."""
        originals = self._originals = {}
        try:
            yield originals
        finally:
            self._originals = None
            for key, record in originals.items():
                self.put(key, record)

    def on(self, clusters: Iterable[str]) -> set[Key]:
        """The bindings that have a target on any of these clusters."""
        if self._on_cluster is None:
            self._on_cluster = defaultdict(set)
            for key, record in self.by_key.items():
                self._index(key, record)
        return set().union(*(self._on_cluster[name] for name in clusters))

    def parents(self, binding: Binding) -> list[Key]:
        keys = listed_parents(binding) & self.by_key.keys() if binding.spec.required_by else set()
        if self._declaring and not binding.spec.is_workload:
            keys |= self._declaring.get(binding.workload, set())
        return sorted(keys)

    def dependencies(self, binding: Binding) -> list[Key]:
        keys = set(self._listing.get(binding.key, ())) if self._listing else set()
        if binding.spec.extensions.dependencies:
            for resource in declared_resources(binding):
                keys |= self._of_resource.get(resource, set())
        return sorted(keys)

    def with_a_timer_due(self, now: datetime) -> set[Key]:
        return {key for key in self._timed if (self.by_key[key].wakeups.review_at or now) <= now}

    def matching(self, wake: Wake, now: datetime) -> list[Key]:
        """The bindings that meet every test of the order."""
        indexed: list[set[Key]] = []
        if wake.keys is not None:
            indexed.append(self.by_key.keys() & wake.keys)
        if wake.on_clusters is not None:
            indexed.append(self.on(wake.on_clusters))
        if wake.unsatisfied:
            indexed.append(self.waiting | self._extending)
        if wake.has_a_timer:
            indexed.append(self._timed)
        if wake.timer_due:
            indexed.append(self.with_a_timer_due(now))
        keys = list(set.intersection(*indexed) if indexed else self.by_key)

        if wake.digests is not None:
            digests = set(wake.digests)
            keys = [key for key in keys if self.by_key[key].state.binding.spec.eligibility_digest in digests]
        if wake.has_dependencies:
            keys = [key for key in keys if self._listing.get(key) or declared_resources(self.by_key[key].state.binding)]
        if wake.groups is not None:
            groups = set(wake.groups)
            keys = [key for key in keys if groups.intersection(groups_of(key, self.by_key[key].state.binding.spec))]
        return keys

    def _sets_of_relatives(self, binding: Binding) -> Iterator[set[Key]]:
        """Each set that the binding is in, of those by which parents and dependencies find each other."""
        spec = binding.spec
        if not spec.is_workload:
            yield self._of_resource[binding.workload]
        if spec.extensions.dependencies:
            yield from (self._declaring[resource] for resource in declared_resources(binding))
        if spec.required_by:
            yield from (self._listing[parent] for parent in listed_parents(binding))

    def _index(self, key: Key, record: Record) -> None:
        for keys in self._sets_of_relatives(record.state.binding):
            keys.add(key)
        if record.wakeups.waits_for:
            self.waiting.add(key)
        if record.wakeups.extends:
            self._extending.add(key)
        if record.wakeups.review_at:
            self._timed.add(key)
        if self._on_cluster is not None:
            for name in record.state.targets:
                self._on_cluster[name].add(key)

    def _unindex(self, key: Key, record: Record) -> None:
        for keys in self._sets_of_relatives(record.state.binding):
            keys.discard(key)
        self.waiting.discard(key)
        self._extending.discard(key)
        self._timed.discard(key)
        if self._on_cluster is not None:
            for name in record.state.targets:
                self._on_cluster[name].discard(key)
