"""Which bindings a change to some clusters concerns. It is worked out once for all bindings with the same rules."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.engine.decide import Engine
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet, features
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.framework.reads import UNDECLARED, OfBinding
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.candidates import static_weights
from placement.engine.stages.filtering import eligibility
from placement.model.binding import Binding, BindingStatus
from placement.model.cluster import READY, Cluster
from placement.model.extensions import BindingExtensions
from placement.model.profiles import ProfileSettings
from placement.model.targets import BindingState
from placement.model.work import Cause


@dataclass(frozen=True, slots=True)
class Concern:
    """What some changed clusters mean to the bindings of one eligibility digest."""

    targets: list[str]
    """Those that have a target on one of these are to be decided again."""
    opened: str
    """One whose change may help those that wait or that extend to every cluster, if there is any."""


def representative(binding: Binding) -> BindingState:
    """The binding with only what its eligibility digest covers."""
    spec = binding.spec.replace(
        clusters=(),
        graceful_eviction_tasks=(),
        workload_affinity_groups=None,
        extensions=BindingExtensions().replace(replica_limits=binding.spec.extensions.replica_limits),
    )
    return BindingState(binding.replace(spec=spec, status=BindingStatus()))


def reachable(engine: Engine, fleet: Fleet, state: BindingState) -> Mask:
    """The clusters on which more room could help a representative's bindings."""
    profile = engine.profile(state.binding.spec.scheduler_name)
    if profile is None or profile.extended:
        return fleet.everybody()
    return np.asarray(np.any([standing > 0 for standing in _standings(profile, Cycle(fleet, Request(state)))], axis=0))


class Changes:
    """Clusters as they were and as they are. One that is missing on a side was added, or deleted."""

    def __init__(self, engine: Engine, old: Mapping[str, Cluster], new: Mapping[str, Cluster]) -> None:
        self._engine, self._old, self._new = engine, old, new
        kept = old.keys() & new.keys()
        self.upset = sorted({*old, *new} - {name for name in kept if _trouble(old[name]) == _trouble(new[name])})
        """Every binding that has a target on one of these is concerned."""
        everything = any(profile.extended for profile in engine.profiles.values())
        same = set() if everything else {name for name in kept if features(old[name]) == features(new[name])}
        self.names = sorted({*old, *new} - same)
        # Both fleets give a name the same slot: its position in `names`.
        self._fleets = [Fleet(side.get(name) or _absent(name) for name in self.names) for side in (new, old)]
        self._kept = self._fleets[0].named(kept)

    def cause(self, name: str) -> Cause:
        old, new = self._old.get(name), self._new.get(name)
        if new is None:
            return Cause.CLUSTER_DELETED
        same = old and (old.metadata.uid, old.metadata.generation) == (new.metadata.uid, new.metadata.generation)
        return Cause.CLUSTER_STATUS if same else Cause.CLUSTER_EDITED

    def concern(self, state: BindingState) -> Concern:
        """For the bindings that have this representative."""
        profile = self._engine.profile(state.binding.spec.scheduler_name)
        if profile is None:
            return Concern([], "")
        if profile.extended:
            return Concern(self.names, self.names[0])
        now, before = (Cycle(fleet, Request(state)) for fleet in self._fleets)
        standings, former = np.array(_standings(profile, now)), np.array(_standings(profile, before))
        usable = standings.max(axis=0) > 0
        differs = (standings != former).any(axis=0)
        if usable.any():
            differs |= usable & _rules_differ(now, before)
        # A full cluster with a static weight or a minimum can be what holds a binding up, so its going helps too.
        scheduling = now.placement.replica_scheduling
        demands = now.spec.extensions.replica_limits or (scheduling and scheduling.weight_preference.static_weight_list)
        opened = where(differs if demands else differs & usable)
        targets = [self.names[slot] for slot in where(differs & self._kept).tolist()]
        return Concern(targets, self.names[opened.item(0)] if len(opened) else "")


def _absent(name: str) -> Cluster:
    """A cluster that does not exist stands in as one that nothing can use."""
    blank = {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster"}
    return Cluster.model_validate(blank | {"metadata": {"name": name, "deletionTimestamp": 0}})


def _trouble(cluster: Cluster) -> object:
    """All that eviction reads of a cluster."""
    if not cluster.may_evict:
        return cluster.figures_current
    ready = cluster.condition(READY)
    return cluster.spec.taints, cluster.maintenance, ready and (ready.status, ready.reason, ready.last_transition_time)


def _standings(profile: Profile, cycle: Cycle) -> list[Ints]:
    """For each fallback group: 2 where a cluster is open, 1 where it is sticky, and 0 where it is refused."""
    standings = []
    for term in cycle.placement.cluster_affinities or (cycle.affinity,):
        cycle.affinity = term
        eligible = eligibility(profile, cycle)
        standings.append(2 * eligible.open + eligible.sticky)
    return standings


def _rules_differ(now: Cycle, before: Cycle) -> Mask:
    """Where a cluster is in other spread groups, or falls under other weights, tiers or replica limits."""
    placement, differs = now.placement, now.fleet.nobody()
    rules = [limit.target_cluster for limit in now.spec.extensions.replica_limits]
    for term in placement.cluster_affinities:
        rules += [term, *term.overflow_affinities] if term.overflow_affinities else []
    for affinity in rules:
        differs |= matched(now.fleet, affinity) != matched(before.fleet, affinity)
    if (scheduling := placement.replica_scheduling) and scheduling.weight_preference.static_weight_list:
        differs |= static_weights(now, scheduling) != static_weights(before, scheduling)
    for domain in (constraint.domain for constraint in placement.spread_constraints):
        for group in {*now.fleet.values(domain), *before.fleet.values(domain)}:
            differs |= now.fleet.having(domain, [group]) != before.fleet.having(domain, [group])
    return differs


def reads_labels(profiles: Mapping[str, ProfileSettings], default: str, scheduler_name: str) -> bool:
    """Whether an edit of a binding's labels alone may change its decision."""
    profile = Engine(profiles, default).profile(scheduler_name)
    stages = (*profile.filters, *profile.limiters, *profile.pinners, *profile.scorers) if profile else ()
    return any(OfBinding.LABELS in getattr(plugin, "reads", UNDECLARED).binding for _, plugin in stages)
