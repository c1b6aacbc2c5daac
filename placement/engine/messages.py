"""Puts into words, with the numbers, why a binding could not be placed."""

import numpy as np

from placement.engine.arrays import Ints, Mask, filled, where
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import Eligibility
from placement.engine.stages.spread.constraints import Spread

_MOST_REASONS = 12


def none_available(eligible: Eligibility, passed: Candidates) -> str:
    cycle = passed.cycle
    refused = _outside(passed)
    counts = [(int((refusal.clusters & refused).sum()), refusal.reason) for _, refusal in eligible.refusals]
    reasons = [f"{count} {reason}" for count, reason in counts if count]
    reasons += _shortages(passed, filled(len(passed), cycle.least_useful))
    return f"0/{len(cycle.fleet.slots)} clusters are available: {_listing(reasons) or 'the fleet is empty'}."


def too_few_groups(domain: str, least: int, count: int) -> str:
    return f"spread by {domain} needs {least} groups, and the clusters that qualify are in {count}."


def below_minimum(passed: Candidates, cramped: Mask) -> str:
    assert passed.floor is not None
    position = where(cramped).item(0)
    return (
        f"minReplicas asks for {passed.floor[position]} replicas on {passed.name(position)}, "
        f"which can hold {passed.cap[position]}{_because(passed, passed.floor)}."
    )


def no_placement(passed: Candidates, found: Candidates, spread: Spread | None) -> str:
    cycle = passed.cycle
    replicas, room = cycle.replicas, int(found.cap.sum())
    because = _because(passed, np.minimum(passed.cap + 1, replicas) if cycle.divided else filled(len(passed), replicas))
    if cycle.divided and room < replicas:
        return f"the clusters that qualify can hold {room} of {replicas} replicas{because}."
    if spread:
        usable = where(found.cap > 0) if cycle.divided else np.arange(len(found))
        for domain, least, count in spread.lacking(usable, replicas if cycle.divided else spread.widest):
            return f"spread by {domain} needs {least} groups, and the clusters with room are in {count}{because}."
    if found.floor is not None and (owed := int(found.floor.sum())) > replicas and not (spread and spread.bounded):
        return f"minReplicas asks for {owed} replicas in all, and there are {replicas}."
    assert spread is not None
    holding = f" and holds {replicas} replicas" if cycle.divided else ""
    return f"no choice among {len(found)} clusters meets spread by {spread.describe()}{holding}{because}."


def _outside(passed: Candidates) -> Mask:
    fleet = passed.cycle.fleet
    outside = fleet.nobody()
    outside[fleet.by_name] = True
    outside[passed.slots] = False
    return outside


def _because(passed: Candidates, need: Ints) -> str:
    reasons = _shortages(passed, need)
    if passed.frozen is not None and (frozen := int(passed.frozen.sum())):
        reasons.append(f"{frozen} cluster(s) were kept as sticky targets and take no more")
    if passed.weight is not None and (weightless := int((passed.weight == 0).sum())):
        reasons.append(f"{weightless} cluster(s) had no static weight")
    return f": {_listing(reasons)}" if reasons else ""


def _shortages(passed: Candidates, need: Ints) -> list[str]:
    reasons = []
    for _, shortage in passed.shortages(need):
        if len(positions := where(shortage.candidates)):
            nearest = positions.item(passed.cap[positions].argmax())
            example = f" ({passed.name(nearest)}: {shortage.detail(nearest)})" if shortage.detail else ""
            reasons.append(f"{len(positions)} {shortage.reason}{example}")
    return reasons


def _listing(reasons: list[str]) -> str:
    more = [f"and {len(reasons) - _MOST_REASONS} more reasons"] if len(reasons) > _MOST_REASONS else []
    return ", ".join(reasons[:_MOST_REASONS] + more)
