"""One binding against one fallback group, through every stage."""

from dataclasses import dataclass

import numpy as np

from placement.engine import messages
from placement.engine.arrays import Ints, Mask, where
from placement.engine.framework.cycle import Cycle, Decision, Reason
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.candidates import Candidates, Shares, candidates
from placement.engine.stages.division import divide
from placement.engine.stages.filtering import Eligibility, eligibility
from placement.engine.stages.minimums import unmet_minimums, with_minimums
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.exact import SearchCutShortError
from placement.engine.stages.spread.selection import select
from placement.engine.stages.tightening import tightened
from placement.model.placement import Strategy
from placement.model.work import WaitsFor

PLACED = "Binding has been scheduled successfully."


@dataclass(slots=True)
class Attempt:
    """A decision with what led to it."""

    decision: Decision
    eligible: Eligibility
    passed: Candidates
    """Every cluster that passed the filters, with the bounds that the decision kept to."""


def attempt(profile: Profile, cycle: Cycle, pinned: Mask | None) -> Attempt:
    """Filter, limit and score the clusters, then keep the present targets or select and divide."""
    eligible = eligibility(profile, cycle)
    passed = candidates(profile, cycle, eligible, pinned)
    spread = Spread(passed) if cycle.placement.spread_constraints or cycle.request.most_copies else None

    foregone = _without_dividing(eligible, passed, spread)
    outcome = _by_dividing(eligible, passed, spread) if foregone is None else Attempt(foregone, eligible, passed)
    if outcome.decision.placed and passed.minimum is not None and cycle.replicas:
        outcome.decision = _heeding_minimums(outcome.decision, passed, passed.minimum)
    if spread and spread.widest > 1 and outcome.decision.placed and cycle.divided and cycle.spec.is_indivisible:
        outcome.decision.message += messages.set_not_spread(spread)
    wants_more_clusters = outcome.decision.extends or not outcome.decision.placed
    if eligible.resolvable and wants_more_clusters:
        outcome.decision.waits_for = "capacity"
    return outcome


def _without_dividing(eligible: Eligibility, passed: Candidates, spread: Spread | None) -> Decision | None:
    """The decision where room does not come into it: the targets stand, or too few clusters pass the filters."""
    cycle = passed.cycle
    if not len(passed):
        return _failure("NoClusterFit", messages.none_available(eligible, passed), "eligibility")
    if passed.listed is not None and passed.listed.any():
        if _is_scaled_to_zero(cycle):  # It stays listed where it was, and nowhere else.
            return Decision("Success", PLACED, passed.targets(dict.fromkeys(where(passed.listed).tolist(), 0)))
        if cycle.divided and _targets_still_valid(passed, spread):
            return Decision("Success", PLACED, cycle.held)
    lacking = spread.lacking(np.arange(len(passed))) if spread else None
    if lacking:
        return _failure("Unschedulable", messages.too_few_groups(lacking, eligible, passed), "eligibility")
    return None


def _is_scaled_to_zero(cycle: Cycle) -> bool:
    """Whether it is a workload with a Divided strategy and no replicas, rather than a plain resource."""
    if cycle.replicas or cycle.placement.strategy is Strategy.DUPLICATED:
        return False
    return cycle.spec.is_workload or any(cycle.held.values())


def _targets_still_valid(passed: Candidates, spread: Spread | None) -> bool:
    """A steady Divided result stands while its targets meet every rule, whatever has become of other clusters."""
    cycle, held = passed.cycle, passed.held
    decided_before = bool(cycle.binding.status.extensions.scheduled_placement)
    if not (passed.options.keep_held_replicas and cycle.steady and decided_before):
        return False
    holds_its_replicas = all(cycle.held.values()) and sum(cycle.held.values()) == cycle.replicas
    if not holds_its_replicas or np.minimum(held, passed.cap).sum() != cycle.replicas:
        return False
    holders = where(held > 0)
    if passed.floor is not None:
        below_floor = held < passed.floor
        if spread and spread.bounded:  # A maxGroups may leave other clusters out. The last stage sees to those.
            below_floor = below_floor[holders]
        if below_floor.any():
            return False
    return spread is None or (spread.within(holders) and spread.enough(holders, cycle.replicas))


def _by_dividing(eligible: Eligibility, passed: Candidates, spread: Spread | None) -> Attempt:
    """Work out the bounds of each cluster and which are of any use, then place the replicas on those."""
    useful = _useful(passed)
    if passed.cycle.divided:
        passed = tightened(passed)
    if passed.cycle.divided and passed.floor is not None:
        cramped = passed.floor > passed.cap
        may_leave_out = spread is not None and spread.bounded
        if cramped.any() and not may_leave_out:
            failure = _failure("Unschedulable", messages.below_minimum(passed, cramped), "capacity")
            return Attempt(failure, eligible, passed)
        useful = useful & ~cramped
        passed = passed.with_bounds(np.where(cramped, 0, passed.cap), np.where(cramped, 0, passed.floor))
    return Attempt(_place_on(useful, eligible, passed, spread), eligible, passed)


def _useful(passed: Candidates) -> Mask:
    """The clusters with room for a share, and the Duplicated targets that keep what they have without it."""
    cycle = passed.cycle
    has_room = passed.cap >= cycle.least_useful
    if cycle.divided or passed.listed is None:
        return has_room
    holds_something = passed.held > 0 if cycle.replicas else passed.listed  # A plain resource has 0 replicas.
    return has_room | holds_something


def _place_on(useful: Mask, eligible: Eligibility, passed: Candidates, spread: Spread | None) -> Decision:
    cycle = passed.cycle
    useful_count = int(np.count_nonzero(useful))
    if not useful_count:
        return _failure("Unschedulable", messages.none_available(eligible, passed), "capacity")
    # With fewer replicas than minGroups the groups need only exist, so full clusters still count.
    full_ones_count = spread is not None and cycle.divided and cycle.replicas < spread.widest
    some_are_full = useful_count < len(useful) and not full_ones_count
    found = passed.only(useful) if some_are_full else passed
    if spread and found is not spread.candidates:
        spread = Spread(found)

    try:
        shares = _shares(found, spread)
    except SearchCutShortError as error:
        return _failure("SchedulerError", str(error), "capacity")
    if shares is None:
        return _failure("Unschedulable", messages.no_placement(passed, found, spread), "capacity")
    if cycle.divided:
        return Decision("Success", PLACED, found.targets(shares))
    return _duplicated(passed, found.targets(shares), spread, some_are_full)


def _shares(found: Candidates, spread: Spread | None) -> Shares | None:
    if spread is None:
        return divide(found)
    if not spread.enough(np.arange(len(found))):
        return None
    return select(spread)


def _duplicated(passed: Candidates, targets: dict[str, int], spread: Spread | None, some_are_full: bool) -> Decision:
    """The success of a binding that gives each cluster everything, with what would still improve on it."""
    if some_are_full:
        targets = targets | _emptied_targets(passed, targets)
    replicas = passed.cycle.replicas
    shortfall = tuple(sorted([name for name, count in targets.items() if count < replicas]))
    extends = spread is None or len(targets) < spread.most
    decision = Decision("Success", PLACED, targets, shortfall=shortfall, extends=extends)
    if shortfall or (some_are_full and extends):
        decision.waits_for = "capacity"
    return decision


def _emptied_targets(passed: Candidates, targets: dict[str, int]) -> dict[str, int]:
    """Duplicated targets with no replicas and no room, as after preemption. They stay listed within maxGroups."""
    if passed.listed is None:
        return {}
    spread = Spread(passed)
    chosen = where(passed.cycle.fleet.named(targets)[passed.slots]).tolist()
    emptied = passed.listed & (passed.held == 0) & (passed.cap < passed.cycle.replicas)
    staying: list[int] = []
    for position in where(emptied).tolist():
        if spread.within([*chosen, *staying, position]):
            staying.append(position)
    return passed.targets(dict.fromkeys(staying, 0))


def _heeding_minimums(placed: Decision, passed: Candidates, minimum: Ints) -> Decision:
    """The success with every minimum met that can be, and the others named in its message."""
    divided = passed.cycle.divided
    spread = Spread(tightened(passed) if divided else passed)
    targets = placed.targets
    if divided and spread.bounded:
        counts = passed.counts(targets)
        shares = {position: counts.item(position) for position in where(counts > 0).tolist()}
        targets = passed.targets(with_minimums(spread, shares))
    unmet = unmet_minimums(spread, minimum, passed.counts(targets))
    return Decision(
        "Success",
        PLACED + messages.minimums_unmet(unmet),
        targets,
        shortfall=placed.shortfall,
        below_minimum=unmet.too_small,
        waits_for="capacity" if unmet.too_small else placed.waits_for,
        extends=placed.extends or divided,  # A cluster that comes to qualify may be owed replicas.
    )


def _failure(reason: Reason, message: str, waits_for: WaitsFor) -> Decision:
    return Decision(reason, message, {}, waits_for=waits_for)
