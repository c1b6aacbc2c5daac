"""Keeps a fleet in step with the store by following the revision log."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from placement.backends.sql import health
from placement.engine.arrays import where
from placement.engine.concerns import reachable, representative
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.planning.evictions import Watch
from placement.planning.planner import Planner
from placement.settings import Settings
from placement.store import bindings, clusters, inventory, log, scheduling, targets
from placement.store.db.database import Store, Transaction

MAX_RESIDENTS = 2000
"""Preemption looks at this many bindings, lowest priority first."""

_EVENTS_A_QUERY = 20_000


@dataclass(slots=True)
class News:
    """What has changed since it was last taken. With `everything`, it is not known what did."""

    everything: bool = False
    clusters: set[str] = field(default_factory=set)
    freed: set[int] = field(default_factory=set)
    """The slots that may have more room."""


class Snapshot:
    """Not safe to share between threads."""

    def __init__(self, store: Store, settings: Settings, profile: str | None = None) -> None:
        self._store, self._settings = store, settings
        self.engine = Engine(settings.profiles, profile or settings.default_profile)
        self.fleet = Fleet()
        self.watch = Watch(datetime.min.replace(tzinfo=UTC))
        self.news = News()
        self.revision: int | None = None
        """The revision that the fleet is as of; None before it is loaded, and after it is spoilt."""
        self._own: range = range(0)

    def refresh(self, tx: Transaction) -> None:
        since, self.revision = self.revision, None  # Should this fail half-way, the next one loads everything.
        try:
            if since is None or since > tx.revision:
                self._load(tx)
            elif since < tx.revision:
                self._follow(tx, since)
        except ExpiredError:
            self._load(tx)
        self.revision, self._own = tx.revision, range(0)
        self.watch, outdated = health.observe(tx, self._settings)
        self.news.freed |= self.fleet.capacity.set_outdated({self.fleet.slots[name] for name in outdated})

    def wrote(self, revisions: range) -> None:
        """These revisions hold plans that are booked already, so they need not be read back."""
        if revisions and revisions.start - 1 == self.revision:
            self.revision = revisions[-1]
        else:
            self._own = revisions

    def planner(self, nominates: bool = True) -> Planner:
        watch = self.watch
        return Planner(self.engine, self.fleet, self._settings, watch.now, watch, self._residents, nominates)

    def _residents(self, binding: Binding) -> list[BindingState]:
        slots = where(reachable(self.engine, self.fleet, representative(binding))).tolist()
        names = [self.fleet.names[slot] for slot in slots if slot in self.fleet.clusters]
        with self._store.read() as tx:
            keys = scheduling.residents(tx, names, binding.spec.priority, MAX_RESIDENTS)
            return list(bindings.states(tx, keys).values())

    def _load(self, tx: Transaction) -> None:
        self.fleet = Fleet()  # Lets go of the old one first.
        self.fleet = fleet = Fleet(clusters.load(tx), inventory.load(tx))
        for key, name, reservation in targets.reservations(tx):
            if name in fleet.slots:
                fleet.capacity.enter(fleet.slots[name], key, reservation)
        self._regroup(tx, None)
        self.news = News(everything=True)

    def _follow(self, tx: Transaction, since: int) -> None:
        names: set[str] = set()
        keys: set[Key] = set()
        rewritten: set[Key] = set()
        for event in self._events(tx, since):
            if event.kind == "Cluster":
                names.add(event.key.name)
            else:
                keys.add(event.key)
                if event.event != "ADDED":  # A new binding has no reservation yet.
                    rewritten.add(event.key)
        if names:
            self._reload_clusters(tx, names)
        if rewritten:
            self._rebook(
                tx, {(slot, key) for key in rewritten for slot in self.fleet.capacity.reserving(key)}, keys=rewritten
            )
        if keys:
            self._regroup(tx, keys)

    def _events(self, tx: Transaction, since: int) -> Iterator[log.Event]:
        while events := log.since(tx, since, limit=_EVENTS_A_QUERY, documents=False):
            yield from (event for event in events if event.revision not in self._own)
            since = events[-1].revision

    def _reload_clusters(self, tx: Transaction, names: set[str]) -> None:
        fleet, inventories = self.fleet, inventory.load(tx, names)
        found = {cluster.name: cluster for cluster in clusters.load(tx, names)}
        for name in names - found.keys():
            if name in fleet.slots:
                fleet.remove(name)
        for name, cluster in found.items():
            if fleet.put(cluster, inventories.get(name)):
                self.news.freed.add(fleet.slots[name])
        slots = [fleet.slots[name] for name in found]
        self._rebook(tx, {(slot, key) for slot in slots for key in fleet.capacity.holders(slot)}, names=found.keys())
        self.news.clusters |= names

    def _rebook(
        self,
        tx: Transaction,
        booked: set[tuple[int, Key]],
        *,
        names: Collection[str] | None = None,
        keys: Collection[Key] | None = None,
    ) -> None:
        """Replace these entries of the ledger with the stored reservations of these clusters or bindings."""
        slots, capacity = self.fleet.slots, self.fleet.capacity
        stored = [row for row in targets.reservations(tx, clusters=names, keys=keys) if row[1] in slots]
        for slot, key in booked - {(slots[name], key) for key, name, _ in stored}:
            capacity.release(slot, key)
            self.news.freed.add(slot)
        for key, name, reservation in stored:
            if capacity.reserve(slots[name], key, reservation):
                self.news.freed.add(slots[name])

    def _regroup(self, tx: Transaction, keys: set[Key] | None) -> None:
        members = {binding.key: binding.spec for binding in scheduling.group_members(tx, keys)}
        for key in (keys or set()) - members.keys():
            self.fleet.groups.put(key, None, ())
        for key, spec in members.items():
            self.fleet.groups.put(key, spec.workload_affinity_groups, spec.clusters)
