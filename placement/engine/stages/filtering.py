"""The filter stage: every plugin's refusals, combined once for all bindings that ask the same."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Filter, PluginError, Refusal
from placement.engine.plugins.profiles import Profile


@dataclass(frozen=True, slots=True)
class Eligibility:
    refusals: tuple[tuple[str, Refusal], ...]
    """With the name of the plugin that gave each."""
    open: Mask
    """Clusters that nothing refuses."""
    sticky: Mask
    """Clusters that are refused, but pass if they are targets."""
    slots: Ints
    """The open clusters, in order of name."""
    resolvable: bool
    """Some refusal may end with a change of room or storage alone."""


def eligibility(profile: Profile, cycle: Cycle) -> Eligibility:
    keys = []
    for name, plugin in profile.filters:
        try:
            keys.append(plugin.key(cycle))
        except Exception as error:
            raise PluginError(name, error) from error
    return cycle.fleet.remember((profile, *keys), lambda: _combine(profile, cycle.fleet, keys))


def _combine(profile: Profile, fleet: Fleet, keys: list[Hashable]) -> Eligibility:
    refusals = [("Fleet", Refusal(fleet.having("deleting"), "cluster(s) were being deleted"))]
    for (name, plugin), key in zip(profile.filters, keys, strict=True):
        if key is not None:
            refusals += [(name, refusal) for refusal in _refusals(profile, name, plugin, key, fleet)]
    refused, barred = fleet.nobody(), fleet.nobody()
    for _, refusal in refusals:
        refused |= refusal.clusters
        if refusal.sticky is not True:
            barred |= refusal.clusters & ~np.asarray(refusal.sticky)
    present = fleet.by_name
    resolvable = any(refusal.resolvable or name == "VolumeBinding" for name, refusal in refusals)
    return Eligibility(tuple(refusals), ~refused, refused & ~barred, present[~refused[present]], resolvable)


def _refusals(profile: Profile, name: str, plugin: Filter, key: Hashable, fleet: Fleet) -> list[Refusal]:
    def ask() -> list[Refusal]:
        try:
            refusals = list(plugin.filter(key, fleet))
            if any(each.clusters.shape != (fleet.size,) or each.clusters.dtype != np.bool_ for each in refusals):
                raise ValueError("a refusal's clusters must be a mask of the fleet's size")
        except Exception as error:
            raise PluginError(name, error) from error
        return [each for each in refusals if each.clusters.any()]

    return fleet.remember((profile, name, key), ask)
