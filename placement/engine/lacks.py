"""Works out what a waiting binding lacks, and later whether that much could be there, without deciding it again.

A decision sees room only as vacancy: how many more replicas fit in each cluster. So a binding that failed cannot
succeed until some vacancy is higher than it was, however many millicores have come free.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, filled, where, zeros
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.framework.interfaces import Limiter
from placement.engine.framework.reads import OfCluster
from placement.engine.plugins.cluster_fits_resources import ClusterFitsResources
from placement.engine.plugins.profiles import Profile
from placement.engine.plugins.registry import BUILT_IN
from placement.engine.reach import Representatives, reachable, representative
from placement.engine.victims import most_freed
from placement.model.demand import Demand
from placement.model.lacks import Lack
from placement.model.quantity import MAX_AMOUNT, Amounts, excess, times
from placement.model.targets import BindingState

_ANY_CHANGE = 0
_NEVER = UNLIMITED + 1
_MOST_THRESHOLDS = 500
"""A lack is stored with its binding, so one that would name more clusters than this is not recorded."""


def lack_of(engine: Engine, fleet: Fleet, state: BindingState) -> Lack | None:
    """For a binding that waits for room and is booked as it is. None where that cannot be told from vacancy."""
    spec = state.binding.spec
    profile = engine.profile(spec.profile_name)
    if profile is None or not spec.replica_count or not _is_measurable(profile):
        return None

    stand_in = representative(state.binding)
    reach = reachable(engine, fleet, stand_in)
    vacancy = _vacancy(profile, fleet, stand_in, Demand.of(state.binding))
    held, inexact = _own_part(fleet, state)
    missing = spec.replica_count - int(held.sum())
    if spec.divided and not (inexact & reach).any() and vacancy[reach].sum() < missing:
        return Lack(profile.fingerprint, total=missing)

    enough = spec.replica_count - held
    # A Divided workload may use one more replica anywhere. A Duplicated one needs them all.
    thresholds = vacancy + 1 if spec.divided else enough.copy()
    thresholds[vacancy >= enough] = _NEVER
    thresholds[inexact & (enough > 0)] = _ANY_CHANGE
    return _lack_by_thresholds(profile, fleet, thresholds, reach)


class BeyondVictims(NamedTuple):
    """What the clusters' totals show of a preemptor, with all its possible victims supposed gone."""

    is_hopeless: bool = False
    """It would certainly not fit, so there is no need to search."""
    lack: Lack | None = None
    """What it would still lack."""


def beyond_victims(
    engine: Engine, fleet: Fleet, state: BindingState, residents: Sequence[BindingState], leaving: Mapping[str, Amounts]
) -> BeyondVictims:
    """`leaving` is the room, by cluster, that earlier victims gave up and the figures do not show yet.

    Vacancy cannot be added up, so this goes by cluster totals. It shows nothing unless one resource alone is short.
    """
    spec = state.binding.spec
    profile = engine.profile(spec.profile_name)
    reach = reachable(engine, fleet, representative(state.binding))
    has_no_figures = (fleet.capacity.unlimited | fleet.capacity.unknown)[reach].any()
    if profile is None or not _counts_totals(profile) or has_no_figures:
        return BeyondVictims()
    missing = spec.replica_count
    if state.usage or spec.clusters:
        own, inexact = _own_part(fleet, state)
        if inexact.any() or not spec.divided:
            return BeyondVictims()
        missing -= int(own.sum())

    request = Demand.of(state.binding).request
    for resource, by_slot in most_freed(fleet, residents, request).items():
        for name in leaving.keys() & fleet.slots.keys():
            by_slot[fleet.slots[name]] += leaving[name].get(resource, 0)
        units, held = request[resource], np.array([min(each, MAX_AMOUNT) for each in by_slot], np.int64)
        fitting = np.clip((fleet.capacity.total.column(resource) + held) // units, 0, UNLIMITED)
        most_at_once = fitting[reach].sum() if spec.divided else fitting[reach].max(initial=0)
        if most_at_once < missing and spec.replica_count * units <= MAX_AMOUNT:
            worth_a_retry = fitting + 1 if spec.divided else filled(fleet.size, spec.replica_count)
            lack = _lack_by_thresholds(profile, fleet, worth_a_retry * units - held, reach)
            # A search gives the binding's own pods back to it, and counts earlier victims' at a member's size.
            is_exact = _enforces_totals(profile) and not (state.targets or state.usage or leaving)
            return BeyondVictims(is_exact, lack._replace(resource=resource) if lack else None)
    return BeyondVictims()


def vacancy_for(engine: Engine, fleet: Fleet, state: BindingState) -> dict[str, int]:
    """By cluster, how many replicas of the binding fit beside all that runs or is reserved there, its own included."""
    vacancy = vacancy_by_slot(engine, fleet, state).tolist()
    return {name: vacancy[slot] for name, slot in fleet.slots.items()}


def vacancy_by_slot(engine: Engine, fleet: Fleet, state: BindingState) -> Ints:
    """As `vacancy_for`. Nothing fits under a profile that does not exist."""
    profile = engine.profile(state.binding.spec.profile_name)
    if profile is None:
        return zeros(fleet.size)
    return _vacancy(profile, fleet, representative(state.binding), Demand.of(state.binding))


class RoomCheck:
    """Tells, for many waiting bindings at one moment, whether some roomier clusters could give what each lacks."""

    def __init__(self, engine: Engine, fleet: Fleet, roomier: Collection[int], known: Representatives) -> None:
        self._engine, self._fleet, self._representatives = engine, fleet, known
        self._roomier = fleet.nobody()
        self._roomier[list(roomier)] = True
        self._reaches: dict[str, Mask | None] = {}
        self._vacancies: dict[Hashable, Ints] = {}

    def reaches(self, digest: str) -> bool:
        """Whether bindings with this eligibility digest could use any of the clusters."""
        return digest not in self._representatives or self._reach(digest) is not None

    def could_supply(self, digest: str, demand: Demand | None, lack: Lack | None) -> bool:
        if lack and lack.quota:
            return False
        if lack is None or demand is None or digest not in self._representatives:
            return self.reaches(digest)
        stand_in, reach = self._representatives[digest], self._reach(digest)
        profile = self._engine.profile(stand_in.binding.spec.profile_name)
        if profile is None or profile.fingerprint != lack.profile:
            return True
        if reach is None:
            return False

        if lack.resource:
            room = self._fleet.capacity.total.column(lack.resource)
        else:
            room = self._vacancy(profile, stand_in, demand)
        if lack.total:
            return bool(room[reach].sum() >= lack.total)
        return bool(((room >= self._thresholds(lack)) & reach & self._roomier).any())

    def _reach(self, digest: str) -> Mask | None:
        """All the clusters that these bindings could use, or None if no roomier one is among them."""
        if digest not in self._reaches:
            reach = reachable(self._engine, self._fleet, self._representatives[digest])
            self._reaches[digest] = reach if (reach & self._roomier).any() else None
        return self._reaches[digest]

    def _vacancy(self, profile: Profile, stand_in: BindingState, demand: Demand) -> Ints:
        key = profile, stand_in.binding.spec.rules.strategy, demand
        if key not in self._vacancies:
            self._vacancies[key] = _vacancy(profile, self._fleet, stand_in, demand)
        return self._vacancies[key]

    def _thresholds(self, lack: Lack) -> Ints:
        thresholds = filled(self._fleet.size, lack.threshold)
        for name, threshold in lack.other_thresholds:
            if name in self._fleet.slots:
                thresholds[self._fleet.slots[name]] = threshold
        return thresholds


@lru_cache(maxsize=64)
def _is_measurable(profile: Profile) -> bool:
    """An outside plugin that reads room may do anything with it, so under one any more room is worth a retry."""
    return all(name in BUILT_IN for name, reads in profile.reads.items() if OfCluster.ROOM in reads.cluster)


def _counts_totals(profile: Profile) -> bool:
    """Whether no replica can be placed beyond a cluster's total. Karmada's scheduler goes by other figures."""
    return _is_measurable(profile) and not profile.options.schedules_alone


def _enforces_totals(profile: Profile) -> bool:
    plugin = profile.plugins.get(ClusterFitsResources.__name__)
    return isinstance(plugin, ClusterFitsResources) and plugin.arguments.enforce and plugin.arguments.per_node


@lru_cache(maxsize=64)
def _limiters_of_room(profile: Profile) -> list[Limiter]:
    return [limiter for name, limiter in profile.limiters if OfCluster.ROOM in profile.reads[name].cluster]


def _vacancy(profile: Profile, fleet: Fleet, stand_in: BindingState, demand: Demand) -> Ints:
    """For each slot, how many replicas of this demand the profile would let a binding with no targets put there."""
    cycle = Cycle(fleet, Request(stand_in))
    cycle.demand = demand
    slots = fleet.by_name
    fitting = filled(len(slots), UNLIMITED)
    for limiter in _limiters_of_room(profile):
        limit = limiter.limit(cycle, slots, zeros(len(slots)))
        if limit is None:
            continue
        if limit.most is not None:
            fitting = np.minimum(fitting, limit.most)
        if limit.vacant is not None and cycle.votes_by_room:
            fitting = np.minimum(fitting, limit.vacant)
    vacancy = zeros(fleet.size)
    vacancy[slots] = fitting
    return vacancy


def _own_part(fleet: Fleet, state: BindingState) -> tuple[Ints, Mask]:
    """The replicas that it holds in each slot, and the slots whose vacancy says too little about it.

    A decision counts the binding's own surplus pods, draining replicas and volumes as room, which vacancy does not.
    The same goes for the nodes and the quota that its own pods have taken. It also treats a target differently
    while the cluster's figures are not known.
    """
    demand, held_by_name = Demand.of(state.binding), state.binding.spec.held
    held, inexact = zeros(fleet.size), fleet.nobody()
    for name in (state.targets.keys() | state.usage.keys()) & fleet.slots.keys():
        slot, target, usage = fleet.slots[name], state.targets.get(name), state.usage.get(name)
        held[slot] = held_by_name.get(name, 0)
        is_plain_target = target is not None and target.state == "Active" and not target.nominated
        has_surplus = usage is not None and excess(usage.requested, times(demand.request, held.item(slot)))
        depends_on_its_own_pods = demand.claims or demand.keeps_pods_apart or (usage and usage.unbound)
        is_doubted = fleet.capacity.unknown[slot]
        inexact[slot] = bool(not is_plain_target or has_surplus or depends_on_its_own_pods or is_doubted)
    return held, inexact


def _lack_by_thresholds(profile: Profile, fleet: Fleet, thresholds: Ints, reach: Mask) -> Lack | None:
    """Most clusters have the same threshold, so only the others are named."""
    values, counts = np.unique(thresholds[reach], return_counts=True)
    usual = values.item(counts.argmax()) if len(values) else _ANY_CHANGE
    unusual = where(reach & (thresholds != usual)).tolist()
    if len(unusual) > _MOST_THRESHOLDS:
        return None
    others = sorted((fleet.names[slot], thresholds.item(slot)) for slot in unusual)
    return Lack(profile.fingerprint, threshold=usual, other_thresholds=tuple(others))
