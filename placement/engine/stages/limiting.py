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
    if cycle.fleet.quotas.accounts and (assigned := _assignment_limit(cycle, slots, held)):
        limits.append((FLEET, assigned))
        assert assigned.most is not None
        cap, vacant = np.minimum(cap, assigned.most), np.minimum(vacant, assigned.most - held)
    each = cycle.request.pods_a_replica
    if each:
        vacant = np.where(vacant < UNLIMITED, vacant * each.denominator // each.numerator, vacant)
        cap = np.minimum(cap, held + vacant)
    return Bounds(cap, vacant, minimum, doubted, limits)


def _assignment_limit(cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
    """By the `staticAssignments` of its namespace. This is no plugin, or a team could pick a profile that lacks it."""
    fleet, request = cycle.fleet, cycle.request
    is_excused = request.ignores_assignments or request.ignores_room
    if is_excused or not (cycle.replicas and fleet.quotas.assigns_clusters(cycle.key.namespace)):
        return None
    by_slot = filled(fleet.size, UNLIMITED)
    for name, replicas in fleet.quotas.assigned_replicas(cycle.key, cycle.demand.request).items():
        if name in fleet.slots:
            by_slot[fleet.slots[name]] = min(replicas, UNLIMITED)
    most = np.maximum(by_slot[slots], held)

    def shortages(need: Ints) -> list[Shortage]:
        reason = "cluster(s) had too little left of the namespace's static assignment"
        return [Shortage(most < need, reason, lambda position: f"enough for {most[position]} replicas")]

    return Limit(most, shortages=shortages)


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
