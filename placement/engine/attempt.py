"""One binding against one fallback group, through every stage."""

from dataclasses import dataclass

import numpy as np

from placement.engine import messages
from placement.engine.arrays import Mask, where, zeros
from placement.engine.framework.cycle import Cycle, Decision, Reason, WaitsFor
from placement.engine.plugins.profiles import Profile
from placement.engine.stages.candidates import Candidates, candidates
from placement.engine.stages.division import Shares, divide
from placement.engine.stages.filtering import Eligibility, eligibility
from placement.engine.stages.spread.constraints import Spread
from placement.engine.stages.spread.exact import MAX_NODES, SearchCutShortError
from placement.engine.stages.spread.selection import select
from placement.model.placement import Strategy

PLACED = "Binding has been scheduled successfully."


@dataclass(slots=True)
class Attempt:
    """A decision with what led to it. `passed` holds every cluster that passed the filters."""

    decision: Decision
    eligible: Eligibility
    passed: Candidates


def attempt(profile: Profile, cycle: Cycle, pinned: Mask | None) -> Attempt:
    eligible = eligibility(profile, cycle)
    passed = candidates(profile, cycle, eligible, pinned)
    if len(passed):
        decision = _place(passed, eligible)
    else:
        decision = _failure("NoClusterFit", messages.none_available(eligible, passed), "eligibility")
    if eligible.resolvable and (decision.extends or not decision.placed):
        decision.waits_for = "capacity"
    return Attempt(decision, eligible, passed)


def _place(passed: Candidates, eligible: Eligibility) -> Decision:
    cycle = passed.cycle
    if (idle := _idle_targets(passed)) is not None:
        return Decision("Success", PLACED, idle)
    spread = Spread(passed) if cycle.placement.spread_constraints else None
    if cycle.divided and cycle.held and _still_valid(passed, spread):
        return Decision("Success", PLACED, cycle.held)
    if spread and (lack := next(spread.lacking(np.arange(len(passed))), None)):
        return _failure("Unschedulable", messages.too_few_groups(*lack), "eligibility")

    useful = passed.cap >= cycle.least_useful
    if passed.listed is not None and not cycle.divided:
        useful |= passed.held > 0 if cycle.replicas else passed.listed
    if cycle.divided:
        _bound(passed, spread)
        if passed.floor is not None and (cramped := passed.floor > passed.cap).any():
            if not (spread and spread.bounded):
                return _failure("Unschedulable", messages.below_minimum(passed, cramped), "capacity")
            useful &= ~cramped
            passed.cap, passed.floor = passed.cap * ~cramped, passed.floor * ~cramped
    usable = np.count_nonzero(useful)
    if not usable:
        return _failure("Unschedulable", messages.none_available(eligible, passed), "capacity")
    # With fewer replicas than minGroups the groups need only exist, so full clusters still count.
    whole = usable == len(useful) or (spread and cycle.divided and cycle.replicas < spread.widest)
    found = passed if whole else passed.only(useful)
    if spread and not whole:
        spread = Spread(found)

    try:
        shares = divide(found) if spread is None else select(spread) if spread.enough(np.arange(len(found))) else None
    except SearchCutShortError:
        message = f"the search for clusters that meet the spread constraints was cut short at {MAX_NODES} steps"
        return _failure("SchedulerError", message, "capacity")
    if shares is None:
        return _failure("Unschedulable", messages.no_placement(passed, found, spread), "capacity")
    return _success(passed, found, spread, shares, crowded=not whole)


def _idle_targets(passed: Candidates) -> dict[str, int] | None:
    """A Divided workload that is scaled to 0 stays listed where it was, and nowhere else."""
    cycle = passed.cycle
    if cycle.replicas or cycle.placement.strategy is Strategy.DUPLICATED or passed.listed is None:
        return None
    if not (cycle.spec.is_workload or any(cycle.held.values())):
        return None
    return {passed.name(position): 0 for position in where(passed.listed).tolist()} or None


def _still_valid(passed: Candidates, spread: Spread | None) -> bool:
    """A steady Divided result stands while its targets meet every rule, whatever has become of other clusters."""
    cycle, held = passed.cycle, passed.held
    if not (passed.options.keep_held_replicas and cycle.steady and cycle.binding.status.extensions.scheduled_placement):
        return False
    if not (
        all(cycle.held.values()) and np.minimum(held, passed.cap).sum() == sum(cycle.held.values()) == cycle.replicas
    ):
        return False
    holders = where(held > 0)
    if passed.floor is not None and (held < passed.floor)[holders if spread and spread.bounded else slice(None)].any():
        return False
    return spread is None or (spread.within(holders) and spread.enough(holders, cycle.replicas))


def _bound(passed: Candidates, spread: Spread | None) -> None:
    """Tighten the caps and floors of a Divided workload by what its strategy and its present targets allow."""
    cycle = passed.cycle
    if cycle.votes_by_room:
        passed.cap = np.minimum(passed.cap, passed.room)
    if passed.weight is not None:
        # A cluster with no weight keeps what it has, and takes the one replica that a spread constraint may need.
        keeps = passed.options.keep_held_replicas and cycle.steady
        allowed = np.maximum(passed.held * keeps, int(spread is not None))
        for bound in (passed.floor, passed.held * passed.frozen if passed.frozen is not None else None):
            allowed = allowed if bound is None else np.maximum(allowed, bound)
        passed.cap = np.where(passed.weight > 0, passed.cap, np.minimum(passed.cap, allowed))
    if passed.frozen is None and passed.pinned is None:
        return
    floor = zeros(len(passed)) if passed.floor is None else passed.floor
    if sum(cycle.held.values()) <= cycle.replicas:
        for kept, least in ((passed.frozen, 0), (passed.pinned, 0), (passed.pinned, 1)):
            if kept is not None:
                raised = np.maximum(floor, np.minimum(np.maximum(passed.held, least), passed.cap) * kept)
                floor = raised if raised.sum() <= cycle.replicas else floor
    passed.floor = floor


def _success(passed: Candidates, found: Candidates, spread: Spread | None, shares: Shares, crowded: bool) -> Decision:
    cycle, names, slot = passed.cycle, passed.cycle.fleet.names, found.slots.item
    targets = {names[slot(position)]: count for position, count in shares.items()}
    decision = Decision("Success", PLACED, targets)
    if cycle.divided:
        return decision
    if crowded and passed.listed is not None:
        _keep_emptied(passed, targets)
    decision.shortfall = tuple(sorted(name for name, count in targets.items() if count < cycle.replicas))
    decision.extends = spread is None or len(targets) < spread.most
    if decision.shortfall or (crowded and decision.extends):
        decision.waits_for = "capacity"
    return decision


def _keep_emptied(passed: Candidates, targets: dict[str, int]) -> None:
    """A Duplicated target with no replicas and no room stays listed, unless it would break a maxGroups."""
    assert passed.listed is not None
    spread = Spread(passed)
    chosen = where(passed.cycle.fleet.named(targets)[passed.slots]).tolist()
    for position in where(passed.listed & (passed.held == 0) & (passed.cap < passed.cycle.replicas)).tolist():
        if spread.within([*chosen, position]):
            chosen.append(position)
            targets[passed.name(position)] = 0


def _failure(reason: Reason, message: str, waits_for: WaitsFor) -> Decision:
    return Decision(reason, message, {}, waits_for=waits_for)
