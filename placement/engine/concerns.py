"""Which bindings a change to some clusters concerns. That follows from what their plugins say that they read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import orjson

from placement.engine.arrays import Mask, where, zeros
from placement.engine.decide import Engine
from placement.engine.fleet.features import api_features, label_features, location_features, taint_features
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.framework.interfaces import PLUGIN_FAULTS
from placement.engine.framework.reads import UNDECLARED, OfBinding, OfCluster
from placement.engine.plugins.profiles import Profile
from placement.engine.reach import OPEN, REFUSED, is_shared, shared_part, standings
from placement.engine.stages.candidates import static_weights
from placement.model.cluster import READY, Cluster, ResourceSummary
from placement.model.profiles import ProfileSettings
from placement.model.targets import BindingState

_INDEXED_PARTS = {
    OfCluster.LABELS: label_features,
    OfCluster.LOCATION: location_features,
    OfCluster.TAINTS: taint_features,
    OfCluster.APIS: api_features,
}
_ALL_BUT_ROOM = ~OfCluster.ROOM
_RELABELLED = OfCluster.LABELS | OfCluster.OTHER


class Concern(NamedTuple):
    """What some changed clusters mean to the bindings of one eligibility digest."""

    targets: list[str]
    """Bindings that have a target on one of these are to be decided again."""
    opened: str | None
    """A cluster whose change may help those that wait or that extend, if there is any."""


def outline(cluster: Cluster) -> Cluster:
    """The cluster without its figures, which change all the time. Changes of room are followed apart from the rest."""
    status = cluster.status.replace(
        resource_summary=cluster.status.resource_summary and ResourceSummary(),
        node_summary=None,
        extensions=cluster.status.extensions.replace(inventory=None),
    )
    return cluster.replace(metadata=cluster.metadata.replace(resource_version=""), status=status)


def reads_labels(profiles: Mapping[str, ProfileSettings], default: str, scheduler_name: str) -> bool:
    """Whether an edit of a binding's labels alone may change its decision."""
    profile = Engine(profiles, default).profile(scheduler_name)
    return profile is not None and any(OfBinding.LABELS in reads.binding for reads in profile.reads.values())


class Concerns:
    """Compares clusters as they were and as they are. One that is missing on a side was added, or deleted."""

    def __init__(self, engine: Engine, old: Mapping[str, Cluster], new: Mapping[str, Cluster]) -> None:
        self._engine = engine
        names = sorted(old.keys() | new.keys())
        self.upset = [name for name in names if _bears_on_evictions(old.get(name), new.get(name))]
        """Every binding that has a target on one of these is concerned, whatever its plugins read."""

        read_by_any = _read_of_clusters(engine)
        parts = {name: _changed_parts(old.get(name), new.get(name)) for name in names}
        eased = {name for name in self.upset if name in old and old[name].may_evict}
        self.names = [name for name in names if parts[name] & read_by_any or name in eased]
        """The clusters whose change may concern bindings of some rules and not others."""

        read_for_dependencies = _read_for_dependencies(engine)
        self.for_dependents = [name for name in names if parts[name] & read_for_dependencies]
        """These concern the bindings that have dependencies, whatever their rules are."""

        # Two small fleets of only these clusters. Both give a name the same slot: its position in `names`.
        self._before = Fleet(old.get(name) or _absent(name) for name in self.names)
        self._after = Fleet(new.get(name) or _absent(name) for name in self.names)
        self._parts = np.array([parts[name].value for name in self.names], np.int64)
        self._kept = self._after.named(old.keys() & new.keys())
        self._eased = self._after.named(eased)

        remaining = [name for name in self.names if name in new]
        self._some_were_deleted = len(remaining) < len(self.names)
        only_relabelled = all(parts[name] == _RELABELLED and name not in eased for name in remaining)
        self._edited_labels = _edited_labels(old, new, remaining) if only_relabelled else None
        """Their keys, as JSON. None if more than labels has changed on the clusters that remain."""

    def concern(self, state: BindingState) -> Concern:
        """For the bindings that have this representative."""
        profile = self._engine.profile(state.binding.spec.profile_name)
        if profile is None or self._is_plainly_unconcerned(profile, state):
            return Concern([], None)
        try:
            differs, may_help = self._compare(profile, state)
        except PLUGIN_FAULTS:  # Deciding the bindings reports it, and may be what clears it.
            differs = may_help = self._after.everybody()
        targets = [self.names[slot] for slot in where(differs & self._kept).tolist()]
        opened = self.names[where(may_help).item(0)] if may_help.any() else None
        return Concern(targets, opened)

    def _is_plainly_unconcerned(self, profile: Profile, state: BindingState) -> bool:
        """Whether the changes are only deletions that open nothing, and labels that its rules never name.

        Nothing can be said of what an outside plugin reads.
        """
        if self._edited_labels is None or not profile.is_all_built_in:
            return False
        if self._some_were_deleted and _makes_demands_of_clusters(state):
            return False
        spec = state.binding.spec
        rules = (spec.rules, *spec.extensions.replica_limits)
        return not any(key in each.fingerprint for key in self._edited_labels for each in rules)

    def _compare(self, profile: Profile, state: BindingState) -> tuple[Mask, Mask]:
        """The clusters that now mean something else to these bindings, and those of them that may help one."""
        before, after = standings(profile, self._before, state), standings(profile, self._after, state)
        usable = (after != REFUSED).any(axis=0)
        differs = (before != after).any(axis=0)
        if usable.any():
            differs |= usable & (self._rules_differ(profile, state) | self._unshared_reads_changed(profile))

        # A full cluster with a static weight or a minimum can be what holds a binding up, so its going helps too.
        may_help = differs if _makes_demands_of_clusters(state) else differs & usable
        # A toleration may have run out on a cluster that no filter refuses. The end of its trouble opens it again.
        may_help = may_help | (self._eased & (after == OPEN).any(axis=0))
        return differs, may_help

    def _unshared_reads_changed(self, profile: Profile) -> Mask:
        """For plugins that a representative cannot answer for: wherever a part that they read has changed."""
        return np.asarray(self._parts & _read_by_unshared_plugins(profile).value != 0)

    def _rules_differ(self, profile: Profile, state: BindingState) -> Mask:
        """Where a cluster is in other spread groups, or falls under other limits, weights or overflow tiers."""
        before, after = Cycle(self._before, Request(state)), Cycle(self._after, Request(state))
        differs = _limits_differ(shared_part(profile), before, after)
        placement = after.placement
        for group in placement.cluster_affinities:
            for tier in (group, *group.overflow_affinities) if group.overflow_affinities else ():
                differs |= matched(before.fleet, tier) != matched(after.fleet, tier)
        scheduling = placement.replica_scheduling
        if scheduling and scheduling.weight_preference.static_weight_list:
            differs |= static_weights(before, scheduling) != static_weights(after, scheduling)
        for constraint in placement.spread_constraints:
            domain = constraint.domain
            for value in {*before.fleet.values(domain), *after.fleet.values(domain)}:
                differs |= before.fleet.having(domain, [value]) != after.fleet.having(domain, [value])
        return differs


def _edited_labels(old: Mapping[str, Cluster], new: Mapping[str, Cluster], names: list[str]) -> set[bytes]:
    edits = (old[name].metadata.labels.items() ^ new[name].metadata.labels.items() for name in names)
    return {orjson.dumps(key) for edit in edits for key, _ in edit}


def _limits_differ(profile: Profile, before: Cycle, after: Cycle) -> Mask:
    differs = after.fleet.nobody()
    slots, held = np.arange(after.fleet.size), zeros(after.fleet.size)
    for _, limiter in profile.limiters:
        old, new = limiter.limit(before, slots, held), limiter.limit(after, slots, held)
        for bound in ("most", "least", "vacant", "frozen"):
            differs |= np.not_equal(getattr(old, bound, None), getattr(new, bound, None))  # type: ignore[arg-type]
    return differs


def _makes_demands_of_clusters(state: BindingState) -> bool:
    spec = state.binding.spec
    scheduling = spec.rules.replica_scheduling
    return bool(spec.extensions.replica_limits or (scheduling and scheduling.weight_preference.static_weight_list))


def _read_of_clusters(engine: Engine) -> OfCluster:
    """All that any decision reads of a cluster. The stages themselves read the indexed parts."""
    read = OfCluster.LABELS | OfCluster.LOCATION | OfCluster.TAINTS | OfCluster.APIS
    for profile in engine.profiles.values():
        for reads in profile.reads.values():
            read |= reads.cluster
    return read


def _read_for_dependencies(engine: Engine) -> OfCluster:
    """What is read of a cluster by the plugins that read nothing of a binding but its dependencies."""
    read = OfCluster.NOTHING
    for profile in engine.profiles.values():
        for reads in profile.reads.values():
            if reads.binding == OfBinding.DEPENDENCIES:
                read |= reads.cluster
    return read


def _read_by_unshared_plugins(profile: Profile) -> OfCluster:
    """A better score elsewhere moves nothing, so a plugin that says it only scores is left out."""
    decisive = {name for name, _ in (*profile.filters, *profile.limiters, *profile.pinners)}
    pinners = {name for name, _ in profile.pinners}
    read = OfCluster.NOTHING
    for name, reads in profile.reads.items():
        compared_exactly = is_shared(reads) and name not in pinners
        followed_apart = reads.binding == OfBinding.DEPENDENCIES
        if reads == UNDECLARED or (name in decisive and not (compared_exactly or followed_apart)):
            read |= reads.cluster
    return read


def _changed_parts(old: Cluster | None, new: Cluster | None) -> OfCluster:
    """The clusters' outlines are known to differ, so something `OTHER` may always have changed."""
    if old is None or new is None or old.unreadable != new.unreadable:
        return _ALL_BUT_ROOM
    changed = OfCluster.OTHER
    for part, features_of in _INDEXED_PARTS.items():
        if features_of(old) != features_of(new):
            changed |= part
    return changed


def _bears_on_evictions(old: Cluster | None, new: Cluster | None) -> bool:
    return old is None or new is None or _eviction_facts(old) != _eviction_facts(new)


def _eviction_facts(cluster: Cluster) -> object:
    """All that evictions and draining read of a cluster. Why it is unready matters, but the message does not."""
    facts = cluster.figures_current, cluster.unreadable, cluster.metadata.uid
    if not cluster.may_evict:
        return facts
    ready = cluster.condition(READY)
    readiness = ready and (ready.status, ready.reason, ready.last_transition_time)
    return facts, cluster.spec.taints, cluster.maintenance, readiness


def _absent(name: str) -> Cluster:
    """A cluster that does not exist stands in as one that nothing can use."""
    blank = {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster"}
    return Cluster.model_validate(blank | {"metadata": {"name": name, "deletionTimestamp": 0}})
