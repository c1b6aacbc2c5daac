"""What if: plays changes through the scheduling loop in memory, and reports what they would move."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from placement.cores import shared_out
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.errors import InputError, Problem
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.reports import Simulation
from placement.model.selectors import LabelSelector
from placement.service.differences import ResourceTotal, binding_change, capacity_changes, capacity_totals, removal
from placement.service.loop_options import build_engine, preview_options
from placement.service.maintenance import triggered
from placement.service.naming import as_among, as_stored
from placement.service.rehearsal import Rehearsal
from placement.service.sets import SetRequest, plan_apply
from placement.settings import Settings
from placement.store import workloads
from placement.store.db.database import Store, Transaction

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
        matches: dict[str, set[str]] = {}
        for name in self.names:
            matches[f"the name {name!r}"] = {each.name for each in clusters if each.name == name}
        for region in self.regions:
            matches[f"region {region!r}"] = {each.name for each in clusters if each.region == region}
        for provider in self.providers:
            matches[f"provider {provider!r}"] = {each.name for each in clusters if each.provider == provider}
        if self.labels:
            matches["those labels"] = {each.name for each in clusters if self.labels.matches(each.metadata.labels)}

        unmatched = [part for part, names in matches.items() if not names]
        if unmatched:
            raise InputError(f"no cluster matches {' or '.join(unmatched)}")
        return set().union(*matches.values())


@dataclass(frozen=True, slots=True)
class _Scenario:
    title: str
    applied: Sequence[Object]
    unsized: Collection[Key]
    lost: set[str]
    drained: set[str]
    pruned: Sequence[Key]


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
    as_set: SetRequest | None = None,
    on_warnings: Callable[[Sequence[Problem]], None] | None = None,
    may_fork: bool = False,
) -> list[Simulation]:
    """One simulation, or with `each` one for every single loss on top of the other changes.

    With no store, `objects` are the world as it is. A lost cluster is one that is deleted. `as_set` needs the store.
    `on_warnings` is given those that `apply` would give, before anything is played. With `may_fork`, copies of this
    process play some of the losses.
    """
    pruned: list[Key] = []
    if store:
        with store.read() as tx:
            applied, unsized = as_stored(tx, [*objects, *changes], unsized)
            if as_set:
                pruned = [binding.key for binding in plan_apply(tx, applied, as_set).pruning.deleted]
            world = _stored_world(tx, settings, profile, applied)
    else:
        existing = list(objects)
        applied, unsized = as_among(existing, list(changes), unsized)
        world = Rehearsal.of_objects(settings, build_engine(settings, profile), preview_options(settings), existing)
    if on_warnings:
        on_warnings(world.warnings(applied))
    world.settle()

    clusters = {cluster.name: cluster for cluster in world.fleet.clusters.values()}
    clusters |= {given.name: given for given in applied if isinstance(given, Cluster)}
    lost = lose.among(clusters.values()) if lose else set()
    drained = drain.among(clusters.values()) if drain else set()
    common = _Scenario(_title(applied, pruned, lost, drained), applied, unsized, lost, drained, pruned)
    scenarios = _with_each_loss(common, each, clusters) if each else [common]

    play = partial(_play, world, capacity_before=capacity_totals(world.fleet))
    # An outside plugin may hold a connection, which the copies would share.
    is_shared_out = may_fork and all(its.is_all_built_in for its in world.engine.profiles.values())
    results = []
    for result in shared_out(play, scenarios) if is_shared_out else map(play, scenarios):
        results.append(result)
        if progress:
            progress(len(results), len(scenarios))
    return results


def simulate_reschedule(store: Store, settings: Settings, keys: Collection[Key]) -> Simulation:
    """What `reschedule` would do to these stored bindings, and to any that would follow."""
    with store.read() as tx:
        world, now = _stored_world(tx, settings, None, ()), tx.now
    world.settle()
    states = filter(None, map(world.backend.state, dict.fromkeys(keys)))
    asked = [triggered(state.binding, now) for state in states]
    title = "reschedule 1 binding" if len(asked) == 1 else f"reschedule {len(asked)} bindings"
    return _play(world, _Scenario(title, asked, (), set(), set(), ()), capacity_totals(world.fleet))


def _stored_world(tx: Transaction, settings: Settings, profile: str | None, applied: Sequence[Object]) -> Rehearsal:
    engine, options = build_engine(settings, profile), preview_options(settings)
    world = Rehearsal.of_store(settings, engine, options, tx)
    world.usage = workloads.usage(tx, {given.workload for given in applied if isinstance(given, Binding)})
    return world


def _title(applied: Sequence[Object], pruned: Sequence[Key], lost: set[str], drained: set[str]) -> str:
    steps = []
    if applied:
        steps.append("apply 1 object" if len(applied) == 1 else f"apply {len(applied)} objects")
    if pruned:
        steps.append("prune 1 binding" if len(pruned) == 1 else f"prune {len(pruned)} bindings")
    if lost:
        steps.append(f"lose {', '.join(sorted(lost))}")
    if drained:
        steps.append(f"drain {', '.join(sorted(drained))}")
    return "; ".join(steps)


def _with_each_loss(common: _Scenario, each: Each, clusters: Mapping[str, Cluster]) -> list[_Scenario]:
    """One scenario for each cluster, region or provider, in order of name."""
    members: dict[str, set[str]] = {}
    for name, cluster in clusters.items():
        group = {"cluster": name, "region": cluster.region, "provider": cluster.provider}[each]
        if group:
            members.setdefault(group, set()).add(name)
    if not members:
        raise InputError(f"no cluster has a {each}" if clusters else "there are no clusters")

    scenarios = []
    for group in sorted(members):
        title = "; ".join(filter(None, (common.title, f"lose {each} {group}")))
        scenarios.append(replace(common, title=title, lost=common.lost | members[group]))
    return scenarios


def _play(world: Rehearsal, scenario: _Scenario, capacity_before: Mapping[str, ResourceTotal]) -> Simulation:
    """The world is as it was when this returns."""
    with world.trial() as originals:
        world.apply(scenario.applied, scenario.unsized, scenario.pruned)
        for name in sorted(scenario.drained):
            world.drain(name)
        for name in sorted(scenario.lost):
            world.backend.delete_cluster(name)
        world.backend.judge_readiness()
        world.settle()

        changes = []
        for key, before in sorted(originals.items()):
            after = world.backend.state(key)
            if after:
                changes.append(binding_change(before.state.binding if before else None, after.binding, world.fleet))
            elif before:
                changes.append(removal(before.state.binding))
        capacity = capacity_changes(capacity_before, capacity_totals(world.fleet))
    return Simulation(scenario=scenario.title or "no change", changes=tuple(filter(None, changes)), capacity=capacity)
