"""The clusters that passed the filters, with the figures that bound and rank them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from placement.engine.arrays import Ints, Mask, first, zeros
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import stable_hash
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import PLUGIN_FAULTS, Limit, PluginError, Shortage
from placement.engine.plugins.profiles import Options, Profile
from placement.engine.stages.filtering import Eligibility
from placement.engine.stages.limiting import closed_targets, limiter_bounds, without_growth
from placement.engine.stages.scoring import scores
from placement.model.placement import ReplicaScheduling

Shares = dict[int, int]
"""Replicas by position among the candidates."""

_MIXER = -0x61C8864680B583EB  # 2**64 over the golden ratio: multiplying by it spreads any difference to the top bits.


@dataclass(slots=True)
class Candidates:
    """Each array has one entry for each candidate, in order of name. No stage changes one; it makes another.

    None stands for a column that does not apply to this binding, which is most columns of most bindings. With
    columns of zeros, a decision among 1,000 clusters takes about 190 microseconds in place of 110.
    """

    cycle: Cycle
    options: Options
    limits: list[tuple[str, Limit]]
    """Each limiter's name and answer, for `shortages`."""
    slots: Ints
    held: Ints
    """The replicas that it has now."""
    vacant: Ints
    """How many more replicas fit."""
    cap: Ints
    """The most replicas that it may end with."""
    floor: Ints | None = None
    """The fewest replicas that it may end with, if it is selected."""
    minimum: Ints | None = None
    """The fewest that the limiters ask for. It is above the floor on a target that may not grow."""
    listed: Mask | None = None
    """It is a target now."""
    frozen: Mask | None = None
    """It is a target that keeps its replicas and gets no more."""
    pinned: Mask | None = None
    """It holds the workload's data."""
    tier: Ints | None = None
    """0 in the fallback group itself, then 1, 2 and so on in its overflow entries."""
    weight: Ints | None = None
    """Its static weight. None also when no candidate has one, so that all count equally."""
    score: Ints | None = None
    """The sum of the scorers' points."""
    preference: Ints | None = None
    """The score without the points for being a target."""

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def room(self) -> Ints:
        """How many replicas fit in all, counting those that it holds."""
        return self.vacant if self.listed is None else self.vacant + self.held

    @property
    def targets_only_break_ties(self) -> bool:
        """In a fresh decision a present target has no bonus. It wins only where all else is equal."""
        return self.listed is not None and self.cycle.fresh and self.options.keep_held_replicas

    @property
    def held_first(self) -> Ints:
        """A key that sorts the targets first, and of those the ones that hold most."""
        return -self.held if self.listed is None else -self.held - self.listed

    def name(self, position: int) -> str:
        return self.cycle.fleet.names[self.slots.item(position)]

    def targets(self, shares: Shares) -> dict[str, int]:
        """The same replicas by cluster name."""
        names, slot_at = self.cycle.fleet.names, self.slots.item
        return {names[slot_at(position)]: count for position, count in shares.items()}

    def counts(self, targets: Mapping[str, int]) -> Ints:
        """Replicas by cluster name as a column, with 0 for the other candidates."""
        return _by_slot(self.cycle, targets)[self.slots]

    def only(self, positions: Ints | Mask) -> "Candidates":
        """Some of the candidates. Their positions count from 0 again, so the limiters' answers are left behind."""
        return Candidates(
            self.cycle,
            self.options,
            [],
            self.slots[positions],
            self.held[positions],
            self.vacant[positions],
            self.cap[positions],
            None if self.floor is None else self.floor[positions],
            None if self.minimum is None else self.minimum[positions],
            None if self.listed is None else self.listed[positions],
            None if self.frozen is None else self.frozen[positions],
            None if self.pinned is None else self.pinned[positions],
            None if self.tier is None else self.tier[positions],
            None if self.weight is None else self.weight[positions],
            None if self.score is None else self.score[positions],
            None if self.preference is None else self.preference[positions],
        )

    def with_bounds(self, cap: Ints, floor: Ints | None) -> "Candidates":
        """The same candidates with other caps and floors."""
        return Candidates(
            self.cycle,
            self.options,
            self.limits,
            self.slots,
            self.held,
            self.vacant,
            cap,
            floor,
            self.minimum,
            self.listed,
            self.frozen,
            self.pinned,
            self.tier,
            self.weight,
            self.score,
            self.preference,
        )

    def ranked(self, count: int) -> Ints:
        """The best `count` positions: by tier, the workload's data, static weight, score, room and then name."""
        keys = [] if self.tier is None else [self.tier]
        for more_is_better in (self.pinned, self.weight, self.score, self.room):
            if more_is_better is not None:
                keys.append(-more_is_better.astype(np.int64, copy=False))
        if self.targets_only_break_ties:
            keys.append(self.held_first)
        return first(count, *keys)

    def ties(self) -> Ints:
        """A number for each candidate. Among those that are equal in all else in division, the lowest goes first."""
        if self.options.ties == "Hash":
            # Each binding gets its own order, so that the odd replicas of many bindings do not all meet on one cluster.
            hashes = self.cycle.fleet.hashes[self.slots]
            hashes ^= stable_hash(str(self.cycle.key))
            hashes *= _MIXER
            return hashes
        # Karmada reverses names where the FNV-1a hash of the UID is odd. Its prime and its basis are odd, so
        # the lowest bit of that hash is 1 flipped once for each odd byte.
        uid = self.cycle.spec.resource.uid.encode()
        hash_is_odd = sum(uid) % 2 == 0
        by_name = np.arange(len(self.slots))
        return -by_name if uid and hash_is_odd else by_name

    def shortages(self, need: Ints) -> Iterator[tuple[str, Shortage]]:
        """Why candidates cannot hold `need` replicas each, with the name of the plugin that says so."""
        too_small = self.cap < need
        for name, limit in self.limits:
            if limit.shortages is None:
                continue
            try:
                shortages = [each._replace(candidates=each.candidates & too_small) for each in limit.shortages(need)]
            except PLUGIN_FAULTS as error:
                raise PluginError(name, error) from error
            for shortage in shortages:
                yield name, shortage


def candidates(profile: Profile, cycle: Cycle, eligible: Eligibility, pinned: Mask | None) -> Candidates:
    """Limit and score the clusters that pass: the open ones, and the binding's sticky targets."""
    options = profile.options
    slots = eligible.slots
    listed = sticky = None
    if cycle.held:
        slots, listed, sticky = _with_sticky_targets(cycle, eligible)
        held = _by_slot(cycle, cycle.held)[slots]
    else:
        held = zeros(len(slots))
    if not len(slots):
        return Candidates(cycle, options, [], slots, held, vacant=zeros(0), cap=zeros(0), listed=listed)

    bounds = limiter_bounds(profile, cycle, slots, held)
    floor = bounds.minimum
    if options.grow_sticky_targets and sticky is not None and cycle.replicas:
        closed = closed_targets(cycle, slots, sticky)
        bounds = without_growth(bounds, closed, held)
        floor = _lowered_to_cap(floor, bounds.cap, closed)

    cap, vacant = bounds.cap, bounds.vacant
    frozen = None if listed is None else _frozen(cycle, options, slots, listed, sticky, bounds.doubted)
    if frozen is not None and cycle.replicas:
        cap = np.where(frozen, np.minimum(cap, held), cap)
        vacant = np.where(frozen, 0, vacant)
        floor = _lowered_to_cap(floor, cap, frozen)

    score, preference = scores(profile, cycle, slots)
    if cycle.fresh and options.keep_held_replicas:
        score = preference
    return Candidates(
        cycle,
        options,
        bounds.limits,
        slots,
        held,
        vacant,
        cap,
        floor,
        bounds.minimum,
        listed,
        frozen,
        None if pinned is None else pinned[slots],
        _tiers(cycle, slots),
        _weights(cycle, slots),
        score,
        preference,
    )


def static_weights(cycle: Cycle, scheduling: ReplicaScheduling) -> Ints:
    """For each slot of the fleet, the largest weight among the rules that match its cluster, or 0."""

    def compute() -> Ints:
        weights = zeros(cycle.fleet.size)
        for rule in scheduling.weight_preference.static_weight_list:
            np.maximum(weights, rule.weight, out=weights, where=matched(cycle.fleet, rule.target_cluster))
        return weights

    return cycle.fleet.remember(scheduling, compute)


def _with_sticky_targets(cycle: Cycle, eligible: Eligibility) -> tuple[Ints, Mask, Mask | None]:
    """The slots that pass for a binding with targets; which of those are targets; and which are sticky, if any is."""
    fleet = cycle.fleet
    targets = fleet.named(cycle.held)
    sticky = targets & eligible.sticky
    if not sticky.any():
        return eligible.slots, targets[eligible.slots], None
    passes = eligible.open | sticky
    slots = fleet.by_name[passes[fleet.by_name]]
    return slots, targets[slots], sticky[slots]


def _by_slot(cycle: Cycle, targets: Mapping[str, int]) -> Ints:
    """Replicas by cluster name as a column over the fleet. A cluster that no longer exists is left out."""
    fleet = cycle.fleet
    replicas = zeros(fleet.size)
    for name, count in targets.items():
        if name in fleet.slots:
            replicas[fleet.slots[name]] = count
    return replicas


def _frozen(
    cycle: Cycle, options: Options, slots: Ints, listed: Mask, sticky: Mask | None, doubted: Mask | None
) -> Mask | None:
    """The targets whose replicas stay as they are: the sticky ones, and those that a limiter knows too little of."""
    if options.grow_sticky_targets:
        # Even such a profile has nothing to go by on a cluster whose record cannot be read.
        unreadable_target = listed & cycle.fleet.having("unreadable")[slots]
        return unreadable_target if unreadable_target.any() else None
    if doubted is None:
        return sticky
    return doubted & listed if sticky is None else (doubted & listed) | sticky


def _lowered_to_cap(floor: Ints | None, cap: Ints, cannot_grow: Mask) -> Ints | None:
    """A target that may not grow is excused from its minimum, so that one dead cluster does not fail the binding."""
    if floor is None:
        return None
    return np.where(cannot_grow, np.minimum(floor, cap), floor)


def _tiers(cycle: Cycle, slots: Ints) -> Ints | None:
    """The first of the group and its overflow entries that each cluster matches."""
    overflow = cycle.overflow
    if not overflow:
        return None
    assert cycle.affinity is not None
    tier = zeros(cycle.fleet.size)
    for number, affinity in reversed(list(enumerate((cycle.affinity, *overflow)))):
        tier[matched(cycle.fleet, affinity)] = number
    return tier[slots]


def _weights(cycle: Cycle, slots: Ints) -> Ints | None:
    scheduling = cycle.placement.replica_scheduling
    is_static = cycle.divided and not cycle.votes_by_room
    if not (is_static and scheduling and scheduling.weight_preference.static_weight_list):
        return None
    weights = static_weights(cycle, scheduling)[slots]
    return weights if weights.any() else None
