"""Puts into words, with the numbers, why a binding could not be placed or what its placement lacks."""

from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import Ints, Mask, filled, where
from placement.engine.framework.cycle import Cycle
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import Eligibility
from placement.engine.stages.minimums import Unmet
from placement.engine.stages.spread.constraints import Spread, TooFewGroups

_MOST_REASONS = 12
_MOST_NAMES = 5


def none_available(eligible: Eligibility, passed: Candidates) -> str:
    """Every cluster is refused or full. A cluster counts for each of its reasons."""
    cycle = passed.cycle
    refused = _not_among(passed)
    reasons = []
    for _, refusal in eligible.refusals:
        count = np.count_nonzero(refusal.clusters & refused)
        if count:
            reasons.append(f"{count} {refusal.reason}")
    reasons += _shortages(passed, filled(len(passed), cycle.least_useful))
    return f"0/{len(cycle.fleet.slots)} clusters are available: {_listing(reasons) or 'the fleet is empty'}."


def too_few_groups(lacking: TooFewGroups) -> str:
    """The clusters that pass the filters are in too few groups, whatever their room."""
    return f"{_needs(lacking)}, and the clusters that qualify are in {lacking.present}."


def below_minimum(passed: Candidates, cramped: Mask) -> str:
    """Names the first cluster that cannot hold its floor."""
    assert passed.floor is not None
    position = where(cramped).item(0)
    return (
        f"minReplicas asks for {passed.floor[position]} replicas on {passed.name(position)}, "
        f"which can hold {passed.cap[position]}{_because(passed, passed.floor)}."
    )


def no_placement(passed: Candidates, found: Candidates, spread: Spread | None) -> str:
    """The plainest reason why the useful clusters, `found`, gave no placement."""
    cycle, replicas = passed.cycle, passed.cycle.replicas
    # Each cluster is asked what keeps it from being of more use: from one more replica, or from all under Duplicated.
    need = np.minimum(passed.cap + 1, replicas) if cycle.divided else filled(len(passed), replicas)
    because = _because(passed, need)

    room = int(found.cap.sum())
    if cycle.divided and room < replicas:
        return f"the clusters that qualify can hold {room} of {replicas} replicas{because}."
    lacking = _groups_lacking_room(spread) if spread else None
    if lacking:
        return f"{_needs(lacking)}, and the clusters with room are in {lacking.present}{because}."
    owed = 0 if found.floor is None else int(found.floor.sum())
    may_leave_out = spread is not None and spread.bounded
    if owed > replicas and not may_leave_out:
        return f"minReplicas asks for {owed} replicas in all, and there are {replicas}."
    assert spread is not None
    holding = f" and holds {replicas} replicas" if cycle.divided else ""
    return f"no choice among {len(found)} clusters meets spread by {spread.describe()}{holding}{because}."


def minimums_unmet(unmet: Unmet) -> str:
    """Sentences to add to a success, or none."""
    sentences = ""
    if unmet.too_small:
        sentences += f" minReplicas is not met on {_names(unmet.too_small)}, which cannot take enough replicas now."
    if unmet.left_out:
        sentences += f" minReplicas is not met on {_names(unmet.left_out)}, which the spread constraints leave out."
    return sentences


def set_not_spread(spread: Spread) -> str:
    """A sentence to add to the success of a Divided set of components whose constraints ask for several groups."""
    return (
        f" Its components are never split, so it runs in one cluster and is not spread by {spread.describe()};"
        " Duplicated would run a set in each group."
    )


def fields_ignored(profile: str, fields: Sequence[str]) -> str:
    """A sentence to add to a success, or none."""
    return f" The profile {profile} disables the plugin for its {', '.join(fields)}." if fields else ""


def targets_stay(cycle: Cycle) -> str:
    """A sentence to add to a failure, or none for a binding with no targets."""
    gone = sorted(cycle.held.keys() - cycle.fleet.slots.keys())
    if gone:
        return f" The present targets stay listed, though there is no cluster {', '.join(gone)}."
    return " The present targets stay." if cycle.held else ""


def _needs(lacking: TooFewGroups) -> str:
    return f"spread by {lacking.domain} needs {lacking.needed} groups"


def _groups_lacking_room(spread: Spread) -> TooFewGroups | None:
    found = spread.candidates
    if found.cycle.divided:
        return spread.lacking(where(found.cap > 0), found.cycle.replicas)
    return spread.lacking(np.arange(len(found)))


def _not_among(passed: Candidates) -> Mask:
    """The clusters of the fleet that are not candidates."""
    fleet = passed.cycle.fleet
    outside = fleet.nobody()
    outside[fleet.by_name] = True
    outside[passed.slots] = False
    return outside


def _because(passed: Candidates, need: Ints) -> str:
    """A colon and all that keeps the candidates from holding `need` replicas each, or nothing."""
    reasons = _shortages(passed, need)
    if passed.frozen is not None and passed.frozen.any():
        reasons.append(f"{np.count_nonzero(passed.frozen)} cluster(s) were kept as sticky targets and take no more")
    if passed.weight is not None and not passed.weight.all():
        reasons.append(f"{np.count_nonzero(passed.weight == 0)} cluster(s) had no static weight")
    return f": {_listing(reasons)}" if reasons else ""


def _shortages(passed: Candidates, need: Ints) -> list[str]:
    """Each of the limiters' reasons with its count, and the numbers of the cluster that comes nearest."""
    reasons = []
    for _, shortage in passed.shortages(need):
        positions = where(shortage.candidates)
        if not len(positions):
            continue
        reason = f"{len(positions)} {shortage.reason}"
        if shortage.detail:
            nearest = positions.item(passed.cap[positions].argmax())
            reason += f" ({passed.name(nearest)}: {shortage.detail(nearest)})"
        reasons.append(reason)
    return reasons


def _listing(reasons: list[str]) -> str:
    listed = ", ".join(reasons[:_MOST_REASONS])
    if len(reasons) > _MOST_REASONS:
        return f"{listed}, and {len(reasons) - _MOST_REASONS} more reasons"
    return listed


def _names(clusters: Sequence[str]) -> str:
    """With no count of the rest, so that a condition is not rewritten whenever a large fleet changes."""
    listed = ", ".join(clusters[:_MOST_NAMES])
    return f"{listed} and others" if len(clusters) > _MOST_NAMES else listed
