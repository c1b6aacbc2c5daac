"""The filter stage: every plugin's refusals, combined once for all bindings that ask the same."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import PLUGIN_FAULTS, DetailedFilter, Filter, PluginError, Refusal
from placement.engine.framework.reads import OfCluster
from placement.engine.plugins.profiles import Profile

FLEET = "Fleet"
"""Stands in place of a plugin's name beside a reason that holds in every profile."""


@dataclass(frozen=True, slots=True)
class Eligibility:
    """Which clusters pass the filters. Many bindings share one of these, so nothing in it may be changed."""

    refusals: tuple[tuple[str, Refusal], ...]
    """With the name of the plugin that gave each."""
    open: Mask
    """Clusters that nothing refuses."""
    sticky: Mask
    """Clusters that are refused, but pass if they are targets."""
    slots: Ints
    """The open clusters, in order of name."""
    resolvable: bool
    """Some refusal may end with a change of room alone."""
    profile: Profile

    def is_selection(self, plugin: str) -> bool:
        """Whether the plugin's refusals only say that the binding does not select a cluster."""
        found = self.profile.plugins.get(plugin)
        return isinstance(found, DetailedFilter) and found.selects_clusters

    def unselected(self) -> Mask:
        """The clusters that the binding never wanted."""
        unselected = np.zeros_like(self.open)
        for plugin, refusal in self.refusals:
            if self.is_selection(plugin):
                unselected |= refusal.clusters
        return unselected

    def detail(self, plugin: str, cycle: Cycle, slots: Sequence[int]) -> str:
        """The values behind a plugin's refusal of these clusters, if it can tell them."""
        found = self.profile.plugins.get(plugin)
        return found.detail(cycle, slots) if isinstance(found, DetailedFilter) else ""


def eligibility(profile: Profile, cycle: Cycle) -> Eligibility:
    """Ask each filter what its answer depends on. Only keys that are new since the fleet changed cost more."""
    keys = []
    for name, plugin in profile.filters:
        try:
            keys.append(plugin.key(cycle))
        except PLUGIN_FAULTS as error:
            raise PluginError(name, error) from error
    mirrored = cycle.spec.extensions.mirrored is not None
    return cycle.fleet.remember((profile, mirrored, *keys), lambda: _combine(profile, cycle.fleet, keys, mirrored))


def may_end_with_room(profile: Profile, plugin: str, refusal: Refusal) -> bool:
    """Whether a change of room could end a refusal: it says so itself, or its plugin looks at room."""
    return refusal.resolvable or (plugin in profile.reads and OfCluster.ROOM in profile.reads[plugin].cluster)


def _combine(profile: Profile, fleet: Fleet, keys: list[Hashable], mirrored: bool) -> Eligibility:
    refusals = [(FLEET, refusal) for refusal in fleet.remember(_fleet_refusals, lambda: _fleet_refusals(fleet))]
    if mirrored:
        refusals += [(FLEET, refusal) for refusal in _outside_karmada(fleet)]
    for (name, plugin), key in zip(profile.filters, keys, strict=True):
        if key is not None:
            refusals += [(name, refusal) for refusal in _plugin_refusals(profile, name, plugin, key, fleet)]

    refused = fleet.nobody()
    refused_even_as_target = fleet.nobody()
    for _, refusal in refusals:
        refused |= refusal.clusters
        if refusal.sticky is not True:
            refused_even_as_target |= refusal.clusters & ~np.asarray(refusal.sticky)
    existing = fleet.by_name
    return Eligibility(
        refusals=tuple(refusals),
        open=~refused,
        sticky=refused & ~refused_even_as_target,
        slots=existing[~refused[existing]],
        resolvable=any(may_end_with_room(profile, name, refusal) for name, refusal in refusals),
        profile=profile,
    )


def _fleet_refusals(fleet: Fleet) -> list[Refusal]:
    refusals = (
        Refusal(fleet.having("deleting"), "cluster(s) were being deleted"),
        Refusal(fleet.having("unreadable"), "cluster(s) had a stored record that cannot be read", sticky=True),
    )
    return [each for each in refusals if each.clusters.any()]


def _outside_karmada(fleet: Fleet) -> list[Refusal]:
    """Karmada can deliver only to its own members. A cluster that cannot be read may well be one."""
    outside = fleet.named(fleet.slots) & ~fleet.having("mirrored") & ~fleet.having("unreadable")
    return [Refusal(outside, "cluster(s) were not members of Karmada")] if outside.any() else []


def _plugin_refusals(profile: Profile, name: str, plugin: Filter, key: Hashable, fleet: Fleet) -> list[Refusal]:
    """One filter's answer. It is remembered by itself too, for bindings that differ only in another filter's key."""

    def ask() -> list[Refusal]:
        try:
            refusals = list(plugin.filter(key, fleet))
            if any(each.clusters.shape != (fleet.size,) or each.clusters.dtype != np.bool_ for each in refusals):
                raise ValueError("a refusal's clusters must be a mask of the fleet's size")
        except PLUGIN_FAULTS as error:
            raise PluginError(name, error) from error
        if profile.reads[name].cluster and fleet.values("unreadable"):
            # What the plugin saw of an unreadable cluster is only a blank stand-in, so it has nothing to say of it.
            readable = ~fleet.having("unreadable")
            refusals = [each._replace(clusters=each.clusters & readable) for each in refusals]
        return [each for each in refusals if each.clusters.any()]

    return fleet.remember((profile, name, key), ask)
