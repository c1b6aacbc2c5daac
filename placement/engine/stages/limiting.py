"""The limit stage: what all the limiters together allow on each cluster."""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, filled
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import PLUGIN_FAULTS, Limit, PluginError, Shortage
from placement.engine.framework.reads import OfCluster
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.filtering import FLEET


class Bounds(NamedTuple):
    """The tightest of the limiters' answers. Each array has an entry for each cluster that was asked about."""

    cap: Ints
    """The most replicas that it may end with."""
    vacant: Ints
    """How many more replicas fit."""
    minimum: Ints | None
    """The fewest replicas that it should have. None when no limiter sets a minimum."""
    doubted: Mask | None
    """Too little is known of it to change its replicas."""
    limits: list[tuple[str, Limit]]
    """Each answer with the name of its plugin, to explain a failure with."""


def limiter_bounds(profile: Profile, cycle: Cycle, slots: Ints, held: Ints) -> Bounds:
    """Ask every limiter about the clusters in `slots`, which hold `held` replicas of the binding now."""
    cap = vacant = filled(len(slots), UNLIMITED)
    minimum = doubted = None
    limits = []
    for name, plugin in profile.limiters:
        if cycle.request.ignores_room and OfCluster.ROOM in profile.reads[name].cluster:
            continue
        try:  # An array of the wrong shape is the plugin's fault too.
            limit = plugin.limit(cycle, slots, held)
            if limit is None:
                continue
            limits.append((name, limit))
            if limit.most is not None:
                cap = np.minimum(cap, limit.most)
            if limit.vacant is not None:
                vacant = np.minimum(vacant, limit.vacant)
            if limit.least is not None:
                least = np.broadcast_to(limit.least, slots.shape)
                minimum = least if minimum is None else np.maximum(minimum, least)
            if limit.frozen is not None:
                frozen = np.broadcast_to(limit.frozen, slots.shape)
                doubted = frozen if doubted is None else doubted | frozen
        except PLUGIN_FAULTS as error:
            raise PluginError(name, error) from error
    each = cycle.request.pods_a_replica
    if each:
        vacant = np.where(vacant < UNLIMITED, vacant * each.denominator // each.numerator, vacant)
        cap = np.minimum(cap, held + vacant)
    return Bounds(cap, vacant, minimum, doubted, limits)


def closed_targets(cycle: Cycle, slots: Ints, sticky: Mask) -> Mask:
    """The sticky targets that take nothing new even in a profile that lets others grow: cordoned and avoided ones."""
    fleet = cycle.fleet
    closed: Mask = sticky & (fleet.having("maintenance") | fleet.named(cycle.request.avoid))[slots]
    return closed


def without_growth(bounds: Bounds, closed: Mask, held: Ints) -> Bounds:
    """The bounds, with each closed target capped at what it holds."""
    most = np.where(closed, held, UNLIMITED)

    def shortages(need: Ints) -> list[Shortage]:
        return [Shortage(most < need, "cluster(s) were cordoned or avoided, and take no more", resolvable=False)]

    limits = [*bounds.limits, (FLEET, Limit(most, shortages=shortages))]
    return Bounds(np.minimum(bounds.cap, most), bounds.vacant, bounds.minimum, bounds.doubted, limits)
