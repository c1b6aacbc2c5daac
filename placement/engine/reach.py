"""Which clusters a set of rules can reach, worked out once for all the bindings that have those rules.

Bindings with the same eligibility digest agree on all that `OfBinding.RULES` covers. So a plugin that reads no more
than that gives them all one answer, and a single representative can stand for them.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.framework.interfaces import PluginError
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.filtering import eligibility
from placement.model.binding import Binding, BindingStatus
from placement.model.extensions import BindingExtensions
from placement.model.targets import BindingState

REFUSED, STICKY, OPEN = 0, 1, 2
"""A cluster's standing with one fallback group."""


def representative(binding: Binding) -> BindingState:
    """The binding with no name, targets or groups, to stand for all that have its eligibility digest."""
    own = binding.spec.extensions
    spec = binding.spec.replace(
        clusters=(),
        graceful_eviction_tasks=(),
        workload_affinity_groups=None,
        extensions=BindingExtensions().replace(replica_limits=own.replica_limits, mirrored=own.mirrored),
    )
    return BindingState(binding.replace(metadata=binding.metadata.replace(name=""), spec=spec, status=BindingStatus()))


def is_shared(reads: Reads) -> bool:
    """Whether a plugin's answer is the same for all bindings with one digest, and holds while room changes."""
    return reads.binding in OfBinding.RULES and OfCluster.ROOM not in reads.cluster


@lru_cache(maxsize=64)
def shared_part(profile: Profile) -> Profile:
    """The profile with only the plugins that a representative can be put to."""
    plugins = {name: plugin for name, plugin in profile.plugins.items() if is_shared(profile.reads[name])}
    return Profile(profile.name, profile.options, plugins)


def standings(profile: Profile, fleet: Fleet, state: BindingState) -> Ints:
    """A row for each fallback group, with each cluster's standing by the shared filters. Raises PluginError."""
    cycle = Cycle(fleet, Request(state))
    rows = []
    for group in cycle.placement.cluster_affinities or (cycle.affinity,):
        cycle.affinity = group
        eligible = eligibility(shared_part(profile), cycle)
        rows.append(np.where(eligible.open, OPEN, np.where(eligible.sticky, STICKY, REFUSED)))
    return np.array(rows, np.int64)


def reachable(engine: Engine, fleet: Fleet, state: BindingState) -> Mask:
    """The clusters that a representative's bindings could be on. Other plugins may refuse some of them yet."""
    spec = state.binding.spec
    profile, existing = engine.profile(spec.profile_name), _existing(fleet)
    if profile is None:
        return existing
    try:
        return np.asarray((standings(profile, fleet, state) != REFUSED).any(axis=0) & existing)
    except PluginError:  # It is reported when a binding is decided.
        return existing


def reachable_names(engine: Engine, fleet: Fleet, binding: Binding) -> list[str]:
    slots = where(reachable(engine, fleet, representative(binding)))
    return [fleet.names[slot] for slot in slots.tolist()]


def open_names(engine: Engine, fleet: Fleet, binding: Binding) -> set[str]:
    """The clusters that the binding's rules let new replicas onto, in any of its fallback groups."""
    profile = engine.profile(binding.spec.profile_name)
    if profile is None:
        return set()
    try:
        is_open = (standings(profile, fleet, representative(binding)) == OPEN).any(axis=0) & _existing(fleet)
    except PluginError:
        return set()
    return {fleet.names[slot] for slot in where(is_open).tolist()}


def _existing(fleet: Fleet) -> Mask:
    """The slots that hold a cluster."""
    return fleet.remember(_existing, lambda: fleet.named(fleet.slots))


Representatives = Mapping[str, BindingState]
"""By eligibility digest."""
