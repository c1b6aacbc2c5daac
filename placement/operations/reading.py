"""Operations that only look. Objects themselves are read through the routes that kubectl uses."""

from dataclasses import dataclass

from placement.backends.sql import health
from placement.model.base import Count, DnsLabel, Name
from placement.model.binding import Binding
from placement.model.objects import Object
from placement.model.work import HistoryEntry
from placement.operations.base import CheckedKey, Cost, GivenObject, Operation, Workplace
from placement.propagation.kinds import WorkloadKind
from placement.service import naming, objects, sets
from placement.store import overview
from placement.store.sets import SetSize


@dataclass(frozen=True, slots=True)
class Greeting:
    """What a command has to know of its server before it begins."""

    namespaces: tuple[str, ...]
    """Those that the caller is limited to."""
    workload_kinds: dict[str, WorkloadKind]
    cluster_scoped_kinds: tuple[str, ...]
    grace_period_seconds: int


@dataclass(frozen=True)
class Greet(Operation[Greeting]):
    def run(self, at: Workplace) -> Greeting:
        settings = at.settings
        return Greeting(
            at.caller.namespaces, settings.workload_kinds, settings.cluster_scoped_kinds, settings.grace_period_seconds
        )


@dataclass(frozen=True, slots=True)
class FleetHealth:
    ready_clusters: frozenset[str]
    evictions_paused: bool
    scheduler_active: bool


@dataclass(frozen=True)
class ReadHealth(Operation[FleetHealth]):
    def run(self, at: Workplace) -> FleetHealth:
        paused = health.evictions_paused(at.store)
        with at.store.read() as tx:
            return FleetHealth(overview.ready_clusters(tx), paused, overview.scheduler_active(tx))


@dataclass(frozen=True)
class ReadHistory(Operation[list[HistoryEntry]]):
    key: CheckedKey
    limit: Count | None = None

    def run(self, at: Workplace) -> list[HistoryEntry]:
        at.caller.require_read(self.key.namespace)
        return objects.history(at.store, self.key, self.limit)


@dataclass(frozen=True)
class FindByResource(Operation[list[Binding]]):
    """The bindings of any resource with this name, in the namespace or cluster-scoped."""

    namespace: DnsLabel
    name: str

    def run(self, at: Workplace) -> list[Binding]:
        at.caller.require_read(self.namespace)
        found = objects.bindings_of_resource(at.store, self.namespace, self.name)
        return [binding for binding in found if at.caller.reaches(binding.key.namespace)]


@dataclass(frozen=True)
class NameAsStored(Operation[list[Object]]):
    """Objects from files, under the names that they have in the store or would get there."""

    cost = Cost.READS_MANY
    objects: list[GivenObject]

    def run(self, at: Workplace) -> list[Object]:
        for each in self.objects:
            at.caller.require_read(each.key.namespace)
        return naming.as_in_store(at.store, self.objects)


@dataclass(frozen=True)
class ReadSet(Operation[list[Binding]]):
    """To a caller that is limited to namespaces, a set is only its part in those."""

    cost = Cost.READS_MANY
    name: Name
    namespace: DnsLabel | None = None

    def run(self, at: Workplace) -> list[Binding]:
        if self.namespace:
            at.caller.require_read(self.namespace)
        return sets.bindings_of(at.store, self.name, self.namespace, within=at.caller.namespaces)


@dataclass(frozen=True)
class ListSets(Operation[list[SetSize]]):
    def run(self, at: Workplace) -> list[SetSize]:
        return sets.sizes(at.store, within=at.caller.namespaces)
