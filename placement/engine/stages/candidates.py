"""The limit and score stages: the clusters that passed the filters, with the figures that rank and bound them."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, filled, first, zeros
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import stable_hash
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Limit, PluginError, Shortage
from placement.engine.plugins.profiles import Options, Profile
from placement.engine.stages.filtering import Eligibility
from placement.model.placement import ReplicaScheduling, Strategy

_MAX_SCORE = 2**20
_MIXER = -0x61C8864680B583EB  # 2**64 over the golden ratio: multiplying by it spreads any difference to the top bits.


@dataclass(slots=True)
class Candidates:
    """Each array has one entry for each candidate, in order of name. None stands for all zeros."""

    cycle: Cycle
    options: Options
    slots: Ints
    held: Ints
    vacant: Ints
    cap: Ints
    """The most replicas that it may end with."""
    floor: Ints | None = None
    """The fewest, if it is selected."""
    listed: Mask | None = None
    """It is a target now."""
    frozen: Mask | None = None
    """It is a target that keeps its replicas and gets no more."""
    pinned: Mask | None = None
    tier: Ints | None = None
    weight: Ints | None = None
    score: Ints | None = None
    preference: Ints | None = None
    """The score without locality, which says nothing of where further replicas should go."""
    limits: list[tuple[str, Limit]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def room(self) -> Ints:
        return self.vacant if self.listed is None else self.vacant + self.held

    def name(self, position: int) -> str:
        return self.cycle.fleet.names[self.slots.item(position)]

    def only(self, positions: Ints | Mask) -> "Candidates":
        columns = (getattr(self, name) for name in _COLUMNS)
        return Candidates(self.cycle, self.options, *[each if each is None else each[positions] for each in columns])  # type: ignore[arg-type]

    def ranked(self, count: int) -> Ints:
        """The best `count` positions: by tier, the workload's data, static weight, score, room and then name."""
        descending = (self.pinned, self.weight, self.score, self.room)
        keys = [-each.astype(np.int64, copy=False) for each in descending if each is not None]
        return first(count, *keys) if self.tier is None else first(count, self.tier, *keys)

    def ties(self) -> Ints:
        """Among equals in division, the lowest goes first."""
        if self.options.ties == "Hash":
            hashes = self.cycle.fleet.hashes[self.slots]
            hashes ^= stable_hash(str(self.cycle.key))
            hashes *= _MIXER
            return hashes
        order = np.arange(len(self.slots))
        # Karmada reverses names where the FNV-1a hash of the UID is odd. Its prime and its basis are odd, so
        # the lowest bit of that hash is 1 flipped once for each odd byte.
        uid = self.cycle.spec.resource.uid.encode()
        return -order if uid and sum(uid) % 2 == 0 else order

    def shortages(self, need: Ints) -> Iterator[tuple[str, Shortage]]:
        """Why candidates cannot hold `need` replicas each, with the name of the plugin that says so."""
        for name, limit in self.limits:
            try:
                shortages = list(limit.shortages(need)) if limit.shortages else []
            except Exception as error:
                raise PluginError(name, error) from error
            for shortage in shortages:
                yield name, shortage._replace(candidates=shortage.candidates & (self.cap < need))


_COLUMNS = [each.name for each in dataclasses.fields(Candidates)][2:-1]


def candidates(profile: Profile, cycle: Cycle, eligible: Eligibility, pinned: Mask | None) -> Candidates:
    fleet, slots = cycle.fleet, eligible.slots
    listed = frozen = None
    if cycle.held:
        targets, replicas = fleet.named(cycle.held), zeros(fleet.size)
        for name, count in cycle.held.items():
            if name in fleet.slots:
                replicas[fleet.slots[name]] = count
        if (sticky := targets & eligible.sticky).any():
            slots = fleet.by_name[(eligible.open | sticky)[fleet.by_name]]
            frozen = None if profile.options.grow_sticky_targets else sticky[slots]
        held, listed = replicas[slots], targets[slots]
    else:
        held = zeros(len(slots))
    unlimited = filled(len(slots), UNLIMITED)
    found = Candidates(cycle, profile.options, slots, held, unlimited, unlimited, listed=listed, frozen=frozen)
    if len(slots):
        found.pinned = None if pinned is None else pinned[slots]
        _limit(profile, found)
        _weigh(found)
        _score(profile, found)
    return found


def _limit(profile: Profile, found: Candidates) -> None:
    cycle = found.cycle
    for name, plugin in profile.limiters:
        try:
            limit = plugin.limit(cycle, found.slots, found.held)
            if limit is None:
                continue
            found.limits.append((name, limit))
            if limit.most is not None:
                found.cap = np.minimum(found.cap, limit.most)
            if limit.vacant is not None:
                found.vacant = np.minimum(found.vacant, limit.vacant)
            if limit.least is not None:
                found.floor = limit.least if found.floor is None else np.maximum(found.floor, limit.least)
            if limit.frozen is not None and found.listed is not None and not profile.options.grow_sticky_targets:
                doubted = limit.frozen & found.listed
                found.frozen = doubted if found.frozen is None else found.frozen | doubted
        except Exception as error:
            raise PluginError(name, error) from error
    if found.frozen is not None and cycle.replicas:
        found.cap = np.where(found.frozen, np.minimum(found.cap, found.held), found.cap)
        found.vacant = np.where(found.frozen, 0, found.vacant)
        if found.floor is not None:
            found.floor = np.where(found.frozen, np.minimum(found.floor, found.cap), found.floor)


def _weigh(found: Candidates) -> None:
    cycle = found.cycle
    if overflow := cycle.overflow:
        tier = zeros(cycle.fleet.size)
        for position, affinity in reversed(list(enumerate((cycle.affinity, *overflow)))):
            assert affinity is not None
            tier[matched(cycle.fleet, affinity)] = position
        found.tier = tier[found.slots]
    scheduling = cycle.placement.replica_scheduling
    if cycle.divided and cycle.placement.strategy is Strategy.STATIC:
        assert scheduling is not None
        if scheduling.weight_preference.static_weight_list:
            weight = static_weights(cycle, scheduling)[found.slots]
            found.weight = weight if weight.any() else None


def static_weights(cycle: Cycle, scheduling: ReplicaScheduling) -> Ints:
    def compute() -> Ints:
        weights = zeros(cycle.fleet.size)
        for rule in scheduling.weight_preference.static_weight_list:
            np.maximum(weights, rule.weight, out=weights, where=matched(cycle.fleet, rule.target_cluster))
        return weights

    return cycle.fleet.remember(scheduling, compute)


def _score(profile: Profile, found: Candidates) -> None:
    for name, plugin in profile.scorers:
        try:
            points = plugin.score(found.cycle, found.slots)
            if points is None:
                continue
            points = np.broadcast_to(points, found.slots.shape).astype(np.int64).clip(0, _MAX_SCORE)
        except Exception as error:
            raise PluginError(name, error) from error
        found.score = points if found.score is None else found.score + points
        if not profile.plugins[name].favours_targets:
            found.preference = points if found.preference is None else found.preference + points
