"""After a failure for lack of room: the fewest replicas of lower priority that must give way.

The search has two parts. Whole decisions settle the placement, by bisecting for the lowest priorities that are enough.
Then each of those victims is reprieved as far as possible, which takes only the limits of its own cluster.

So its work is bounded by `MAX_VICTIMS`. It makes at most `MAX_DECISIONS` whole decisions, and in each of at most
four passes it asks for one cluster's limits a few times for each victim.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from placement.engine.arrays import Ints, where
from placement.engine.attempt import Attempt
from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.engine.framework.interfaces import PluginError
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import eligibility, may_end_with_room
from placement.engine.stages.limiting import limiter_bounds
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.selection import could_hold
from placement.engine.victims import MAX_VICTIMS, Losses, possible_victims
from placement.model.binding import Binding
from placement.model.quantity import Amounts
from placement.model.targets import BindingState

_TRIMMING_ROUNDS = 3
_FIRST_TRY = 64

MAX_DECISIONS = 2 + (MAX_VICTIMS // _FIRST_TRY).bit_length() + MAX_VICTIMS.bit_length() + 2 + _TRIMMING_ROUNDS
"""With no victim, and the first try; doubling; bisecting; its result and that after the reprieve; and the rounds."""

_CapsTest = Callable[[Ints], bool]
"""Says whether the preemptor can do with these caps, which are by position among its candidates."""


def may_preempt(binding: Binding, decision: Decision) -> bool:
    """Whether it is allowed to, and lacks nothing but room."""
    allowed = binding.spec.extensions.preemption_policy == "PreemptLowerPriority"
    lacks_replicas = decision.reason in ("Unschedulable", "NoClusterFit") or bool(decision.shortfall)
    return allowed and lacks_replicas and decision.waits_for == "capacity"


def preempt(
    engine: Engine,
    fleet: Fleet,
    request: Request,
    residents: Iterable[BindingState],
    *,
    heartbeat: Callable[[], object] = lambda: None,
    leaving: Mapping[str, Amounts] = {},
) -> Decision | None:
    """The placement that victims among the residents make possible, or None if even all of them are not enough.

    `leaving` is the room, by cluster, that this binding's earlier victims gave up and the figures do not show yet.
    The decision has no victims if that is enough, together with pods that residents have beyond their replicas.
    `heartbeat` is called between the steps of the search. The fleet is left as it was, even if that raises.
    """
    cycle = Cycle(fleet, request)
    profile = engine.profile(cycle.spec.profile_name)
    if profile is None:
        return None
    try:
        with own_replicas_discounted(fleet, request.state), fleet.trial():
            for name, amounts in leaving.items():
                if name in fleet.slots:
                    fleet.suppose(fleet.slots[name], ("leaving", cycle.key), None, cycle.demand, amounts, {})
            victims = possible_victims(residents, cycle.spec.priority, _within_reach(profile, cycle))
            return _Search(engine, profile, cycle, Losses(fleet, victims, heartbeat), heartbeat).run()
    except PluginError as error:
        engine.faults.report(cycle.key, error)
        return None


def _within_reach(profile: Profile, cycle: Cycle) -> set[str]:
    """The clusters where more room could help: its targets, and those that some group refuses for room at most."""
    fleet = cycle.fleet
    reachable = fleet.named(cycle.held)
    for trial in [cycle.in_group(group) for group in cycle.placement.cluster_affinities] or [cycle]:
        hopeless = fleet.nobody()
        for plugin, refusal in eligibility(profile, trial).refusals:
            if not may_end_with_room(profile, plugin, refusal):
                hopeless |= refusal.clusters
        reachable |= ~hopeless
    return {name for name, slot in fleet.slots.items() if reachable[slot]}


class _Search:
    """One preemption. Between its steps, `losses` always says which replicas are supposed gone."""

    def __init__(
        self, engine: Engine, profile: Profile, cycle: Cycle, losses: Losses, heartbeat: Callable[[], object]
    ) -> None:
        self._engine = engine
        self._profile = profile
        self._cycle = cycle
        self._losses = losses
        self._heartbeat = heartbeat

    def run(self) -> Decision | None:
        with_no_victim = self._placement()
        if with_no_victim:
            return with_no_victim.decision
        placement = self._settle()
        if placement is None:
            return None
        # First the placement may shift, so that victims of high priority are spared by room on other clusters.
        placement = self._reprieved(placement, _some_placement_test(placement)) or placement
        decision = self._trimmed(placement).decision
        decision.victims = self._losses.by_binding()
        return decision

    def _placement(self) -> Attempt | None:
        """A whole decision with the present losses, if it places every replica."""
        self._heartbeat()
        decision, outcome = self._engine.trace(Cycle(self._cycle.fleet, self._cycle.request))
        return outcome if decision.placed and not decision.shortfall else None

    def _settle(self) -> Attempt | None:
        """Take the shortest run of the lowest victims that is enough, and give the placement that it allows."""

        def is_enough(number: int) -> bool:
            self._losses.take_first(number)
            return self._placement() is not None

        # Supposing a victim gone costs more than a decision does, so the run grows from few and is then bisected.
        everyone, too_few = len(self._losses.victims), 0
        enough = min(everyone, _FIRST_TRY)
        while too_few < everyone and not is_enough(enough):
            too_few, enough = enough, min(everyone, 2 * enough)
        if too_few == everyone:
            return None
        self._losses.take_first(bisect_left(range(enough), True, lo=too_few + 1, key=is_enough))
        return self._placement()

    def _trimmed(self, placement: Attempt) -> Attempt:
        """A valid placement, with the losses cut down to what its very targets need.

        With fewer losses the engine may divide differently, and that placement is the one that will be made. So it is
        trimmed in turn. Should the rounds run out, the last one that was trimmed still fits.
        """
        following = placement
        for _ in range(_TRIMMING_ROUNDS):
            placement = following
            following = self._reprieved(placement, _same_placement_test(placement)) or placement
            if following.decision.targets == placement.decision.targets:
                break
        return placement

    def _reprieved(self, placement: Attempt, suffices: _CapsTest) -> Attempt | None:
        """Put back all the replicas that the test allows, highest priority first, and give the placement then.

        The test knows only caps, so a whole decision has the last word. If that fails, nothing is put back.
        """
        passed, before = placement.passed, list(self._losses.counts)
        positions = {passed.name(position): position for position in range(len(passed))}
        caps = passed.cap.copy()

        def suffices_taking(index: int, position: int, count: int) -> bool:
            self._losses.take(index, count)
            caps[position] = self._cap(passed, position)
            return suffices(caps)

        for index in reversed([index for index, count in enumerate(before) if count]):
            position = positions.get(self._losses.victims[index].cluster)
            if position is None:
                self._losses.take(index, 0)
                continue
            fewest = _fewest(before[index], partial(suffices_taking, index, position))
            suffices_taking(index, position, fewest)  # The last count that was tried may have been another.

        if self._losses.counts == before:
            return placement
        confirmed = self._placement()
        if confirmed is None:
            self._losses.restore(before)
        return confirmed

    def _cap(self, passed: Candidates, position: int) -> int:
        """How many replicas one candidate can hold with the present losses. It is never more than it was."""
        cycle = passed.cycle.clone()
        slot, held = passed.slots.item(position), passed.held.item(position)
        eligible = eligibility(self._profile, cycle)
        is_sticky_target = eligible.sticky[slot] and passed.name(position) in cycle.held
        if not (eligible.open[slot] or is_sticky_target):
            return 0
        bounds = limiter_bounds(self._profile, cycle, np.array([slot]), np.array([held]))
        cap = min(passed.cap.item(position), bounds.cap.item(0))
        return min(cap, held + bounds.vacant.item(0)) if cycle.votes_by_room else cap


def _fewest(taken: int, suffices: Callable[[int], bool]) -> int:
    """The smallest count that suffices, given that `taken` does. Most victims lose nothing or all, so try those."""
    if suffices(0):
        return 0
    if taken == 1 or not suffices(taken - 1):
        return taken
    return bisect_left(range(taken - 1), True, lo=1, key=suffices)


def _same_placement_test(placement: Attempt) -> _CapsTest:
    """Passes the caps within which every target keeps its share."""
    passed, targets = placement.passed, placement.decision.targets
    needed = passed.counts({name: max(count, passed.cycle.least_useful) for name, count in targets.items()})
    return lambda caps: bool((caps >= needed).all())


def _some_placement_test(placement: Attempt) -> _CapsTest:
    """Passes the caps within which some placement on these candidates seems possible, this one or another."""
    passed, cycle = placement.passed, placement.passed.cycle
    spread = Spread(passed)
    chosen = cycle.fleet.named(placement.decision.targets)[passed.slots]

    def for_divided(caps: Ints) -> bool:
        if passed.floor is None:
            return could_hold(spread, caps)
        reaches_floor = caps >= passed.floor
        return bool(reaches_floor[chosen].all()) and could_hold(spread, np.where(reaches_floor, caps, 0))

    def for_duplicated(caps: Ints) -> bool:
        holds_all = caps >= cycle.least_useful
        targets_can_grow = passed.listed is None or bool(holds_all[chosen & passed.listed].all())
        return targets_can_grow and spread.enough(where(holds_all))

    return for_divided if cycle.divided else for_duplicated
