"""What if: plays changes through the scheduler's own planning, in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from placement.backends.memory import World
from placement.backends.sql.snapshot import Snapshot
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import OVERCOMMITTED, SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import InputError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.reports import CapacityChange, Change, Simulation
from placement.model.selectors import LabelSelector
from placement.planning.evictions import Watch
from placement.planning.outcomes import EVICTION_BLOCKED, FINISHED, SHORTFALL
from placement.planning.planner import Planner
from placement.service.offline import is_placed
from placement.settings import Settings
from placement.store import bindings, inventory, scheduling
from placement.store.db.database import Store

Each = Literal["cluster", "region", "provider"]


@dataclass(frozen=True, slots=True)
class ClusterChoice:
    """The clusters that have any of these names, regions or providers, or these labels."""

    names: Sequence[str] = ()
    regions: Sequence[str] = ()
    providers: Sequence[str] = ()
    labels: LabelSelector | None = None

    def among(self, clusters: Collection[Cluster]) -> set[str]:
        """A part that matches no cluster is an error: a mistyped name must not look like a harmless loss."""
        parts = {"cluster": self.names, "region": self.regions, "provider": self.providers}
        found = {
            f"{'the name' if kind == 'cluster' else kind} {value!r}": {
                cluster.name for cluster in clusters if _group(cluster, kind) == value
            }
            for kind, values in parts.items()
            for value in values
        }
        if self.labels:
            found["those labels"] = {each.name for each in clusters if self.labels.matches(each.metadata.labels)}
        if missing := [part for part, names in found.items() if not names]:
            raise InputError(f"no cluster matches {' or '.join(missing)}")
        return set().union(*found.values())


def simulate(
    store: Store | None,
    settings: Settings,
    *,
    objects: Iterable[Object] = (),
    changes: Iterable[Object] = (),
    unsized: Collection[Key] = (),
    lose: ClusterChoice | None = None,
    drain: ClusterChoice | None = None,
    each: Each | None = None,
    profile: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Simulation]:
    """One simulation, or with `each` one for every single loss on top of the other changes.

    With no store, `objects` are the world as it is. A lost cluster is one that is deleted.
    """
    applied = [*objects, *changes] if store else list(changes)
    world = _stored_world(store, settings, profile, applied) if store else _given_world(objects, settings, profile)
    clusters = {
        **{c.name: c for c in world.fleet.clusters.values()},
        **{c.name: c for c in applied if isinstance(c, Cluster)},
    }
    lost, drained = (chosen.among(clusters.values()) if chosen else set() for chosen in (lose, drain))
    words = [f"apply {len(applied)} object{'s' * (len(applied) > 1)}"] if applied else []
    words += [f"{verb} {', '.join(sorted(names))}" for verb, names in (("lose", lost), ("drain", drained)) if names]
    scenarios: dict[str, set[str]] = {} if each else {"; ".join(words) or "no change": set()}
    for name, cluster in sorted(clusters.items()) if each else ():
        if group := _group(cluster, each or ""):
            scenarios.setdefault("; ".join([*words, f"lose {each} {group}"]), set()).add(name)
    if not scenarios:
        raise InputError(f"no cluster has a {each}" if clusters else "there are no clusters")

    before, results = _capacity(world.fleet), []
    for title, also_lost in sorted(scenarios.items()):
        with world.trial() as originals:
            world.change(applied, unsized, lost | also_lost, drained)
            found = (
                _change(old.binding if old else None, world.states[key].binding, world.fleet)
                for key, old in sorted(originals.items())
            )
            after = _capacity(world.fleet)
            capacity = (_capacity_change(resource, before, after) for resource in sorted({*before, *after}))
            results.append(Simulation(scenario=title, changes=tuple(filter(None, found)), capacity=tuple(capacity)))
        if progress:
            progress(len(results), len(scenarios))
    return results


def _given_world(objects: Iterable[Object], settings: Settings, profile: str | None) -> World:
    now = datetime.now(UTC)
    engine = Engine(settings.profiles, profile or settings.default_profile)
    world = World(Planner(engine, Fleet(), settings, now, Watch(now)))
    world.change(list(objects))
    return world


def _stored_world(store: Store, settings: Settings, profile: str | None, applied: Sequence[Object]) -> World:
    snapshot = Snapshot(store, settings, profile)
    with store.read() as tx:
        snapshot.refresh(tx)
        wakeups = scheduling.wakeups(tx)
        states = bindings.states(tx, wakeups)
        usage = inventory.usage(tx, {each.workload for each in applied if isinstance(each, Binding)})
        pending = scheduling.head(tx, len(states))
    world = World(snapshot.planner(nominates=False), usage)
    for key, state in states.items():
        world.record(state, wakeups[key].waits_for, wakeups[key].extends)
    world.settle({item.key: item.cause for item in pending})
    return world


def _group(cluster: Cluster, kind: str) -> str:
    return {"cluster": cluster.name, "region": cluster.region, "provider": cluster.provider}[kind]


def _change(old: Binding | None, new: Binding, fleet: Fleet) -> Change | None:
    def standing(binding: Binding) -> tuple[bool, str, str]:
        for kind in (EVICTION_BLOCKED, SHORTFALL, OVERCOMMITTED):
            if is_placed(binding) and (condition := binding.condition(kind)):
                return False, kind, condition.message
        scheduled = binding.condition(SCHEDULED)
        return (is_placed(binding), scheduled.reason, scheduled.message) if scheduled else (True, "Suspended", "")

    before, after = old.spec.held if old else {}, new.spec.held
    placed, reason, message = standing(new)
    stranded = sorted(after.keys() - fleet.slots.keys())
    if stranded and placed and not new.condition(FINISHED):
        placed, reason, message = False, "Suspended", f"It stays on {', '.join(stranded)}."
    if old and before == after and not stranded and standing(old)[:2] == (placed, reason) and old.spec == new.spec:
        return None
    if old and before == after and placed and standing(old)[0]:
        return None
    key = new.key
    return Change(
        namespace=key.namespace,
        name=key.name,
        before=before,
        after=after,
        placed=placed,
        reason=reason,
        message=message,
    )


def _capacity(fleet: Fleet) -> dict[str, tuple[int, int]]:
    """Allocatable and free, for each resource, over the clusters that are not being drained."""
    totals: dict[str, tuple[int, int]] = {}
    for slot, cluster in fleet.clusters.items():
        for resource, units in fleet.capacity.allocatable(slot).items() if cluster.maintenance != "Draining" else ():
            allocatable, free = totals.get(resource, (0, 0))
            totals[resource] = allocatable + units, free + min(units, max(0, fleet.capacity.total.free(resource, slot)))
    return totals


def _capacity_change(
    resource: str, before: dict[str, tuple[int, int]], after: dict[str, tuple[int, int]]
) -> CapacityChange:
    (had, was_free), (has, is_free) = before.get(resource, (0, 0)), after.get(resource, (0, 0))
    return CapacityChange(
        resource=resource, allocatable_before=had, allocatable_after=has, free_before=was_free, free_after=is_free
    )


Selection = ClusterChoice
