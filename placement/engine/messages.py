"""Puts into words, with the numbers, why a binding could not be placed or what its placement lacks."""

from collections.abc import Mapping, Sequence

import numpy as np

from placement.engine.arrays import Ints, Mask, where
from placement.engine.framework.cycle import Cycle
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import Eligibility
from placement.engine.stages.gaps import closing_the_gap
from placement.engine.stages.minimums import Unmet
from placement.engine.stages.spread.constraints import Spread, TooFewGroups

_MOST_REASONS = 12
_MOST_NAMES = 5
_MOST_GROUPS = 4


def none_available(eligible: Eligibility, passed: Candidates) -> str:
    """Every cluster is refused or full, and those that come nearest go first.

    One that the binding selects counts for each of its reasons, and any other only for not being selected.
    """
    reasons = _shortages(passed, closing_the_gap(passed)) + _refusals(eligible, passed)
    return f"0/{len(passed.cycle.fleet.slots)} clusters are available: {_listing(reasons) or 'the fleet is empty'}."


def too_few_groups(lacking: TooFewGroups, eligible: Eligibility, passed: Candidates) -> str:
    """The clusters that pass the filters are in too few groups, whatever their room."""
    reasons = _refusals(eligible, passed)
    because = f": {_listing(reasons)}" if reasons else ""
    return f"{_needs(lacking)}, and the clusters that qualify are in {lacking.present}{because}."


def of_each_group(failures: Mapping[str, str]) -> str:
    """One message for the failures of several fallback groups, which are given by name."""
    sentences = [f"Group {name}: {message}" for name, message in failures.items()]
    more = [f"{len(sentences) - _MOST_GROUPS} more groups failed too."] if len(sentences) > _MOST_GROUPS else []
    return " ".join(sentences[:_MOST_GROUPS] + more)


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
    because = _because(passed, closing_the_gap(passed))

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


def _refusals(eligible: Eligibility, passed: Candidates) -> list[str]:
    """Each of the filters' reasons with its count and its values. Not being selected comes last."""
    refused = _not_among(passed)
    wanted = refused & ~eligible.unselected()
    some_are_selected = len(passed) > 0 or wanted.any()
    reasons = []
    for plugin, refusal in sorted(eligible.refusals, key=lambda each: eligible.is_selection(each[0])):
        is_selection = eligible.is_selection(plugin)
        slots = where(refusal.clusters & (refused if is_selection else wanted))
        if len(slots):
            # A selector that matches something is most likely as it was meant.
            detail = "" if is_selection and some_are_selected else eligible.detail(plugin, passed.cycle, slots.tolist())
            reasons.append(f"{len(slots)} {refusal.reason}" + (f" ({detail})" if detail else ""))
    return reasons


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
