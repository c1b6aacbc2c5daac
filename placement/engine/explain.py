"""A decision, cluster by cluster and fallback group by fallback group."""

from collections import defaultdict
from typing import NamedTuple

from placement.engine import messages
from placement.engine.arrays import UNLIMITED, Ints, filled, where
from placement.engine.attempt import Attempt
from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fallback import try_groups
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import FLEET
from placement.engine.stages.gaps import closing_the_gap
from placement.model.reports import ClusterExplanation, Finding, GroupExplanation, Verdict


class Explained(NamedTuple):
    """There is a row for each cluster and each target, in no particular order."""

    decision: Decision
    clusters: list[ClusterExplanation]
    groups: list[GroupExplanation]


class _Obstacle(NamedTuple):
    """A filter's refusal or a limiter's shortage, as it bears on one cluster."""

    finding: Finding
    resolvable: bool


def explain(engine: Engine, fleet: Fleet, request: Request) -> Explained:
    with own_replicas_discounted(fleet, request.state):
        cycle = Cycle(fleet, request)
        decision, outcome = engine.trace(cycle)
        try:
            rows, groups = (
                _rows_and_groups(outcome) if outcome else (_error_rows(cycle, decision, decision.message), [])
            )
        except Exception as error:  # Plugins are asked here about groups and shortages that a success never needed.
            rows, groups = _error_rows(cycle, decision, engine.faults.report(cycle.key, error)), []
    gone = [Finding(plugin=FLEET, reason="the cluster does not exist")]
    for name in cycle.held.keys() - fleet.slots.keys():
        rows.append(_row(cycle, decision, name, "UnschedulableAndUnresolvable", gone))
    return Explained(decision, rows, groups)


def _error_rows(cycle: Cycle, decision: Decision, message: str) -> list[ClusterExplanation]:
    fault = [Finding(plugin="Engine", reason=message)]
    return [_row(cycle, decision, name, "Error", fault) for name in cycle.fleet.slots]


def _rows_and_groups(outcome: Attempt) -> tuple[list[ClusterExplanation], list[GroupExplanation]]:
    """A cluster's row is that of the group which was decided or, if that does not select it, of the first that does."""
    cycle, decision = outcome.passed.cycle, outcome.decision
    rows, groups = _rows(outcome), []
    for group in cycle.placement.cluster_affinities:
        name = group.affinity_name
        if group == cycle.affinity and decision.placed:
            groups.append(GroupExplanation(name=name, chosen=True, reason=decision.reason, message="It is used."))
            alone = outcome
        else:
            alone = try_groups(outcome.eligible.profile, cycle, only=group)
            groups.append(_unused_group(name, alone.decision, cycle, decision, follows_the_chosen=_has_chosen(groups)))
        is_the_decided_one = group == cycle.affinity
        for slot, row in (rows if is_the_decided_one else _rows(alone)).items():
            if row.selected and is_the_decided_one:
                rows[slot] = row if row.group else row.replace(group=name)
            elif row.selected and not rows[slot].selected:
                rows[slot] = _in_an_unused_group(row, rows[slot], name, decision)
    return list(rows.values()), groups


def _has_chosen(groups: list[GroupExplanation]) -> bool:
    return any(group.chosen for group in groups)


def _unused_group(
    name: str, alone: Decision, cycle: Cycle, decision: Decision, *, follows_the_chosen: bool
) -> GroupExplanation:
    """`alone` is what would be decided if the binding had no other group."""
    if not alone.placed:
        message = alone.message.removesuffix(messages.targets_stay(cycle))
    elif follows_the_chosen:
        message = "It could take the binding, and is not needed."
    elif decision.placed:
        message = "It could take the binding, which returns only when it is rescheduled or has failBack."
    else:
        message = "It could take the binding, but is not tried from the present group; reschedule the binding."
    return GroupExplanation(name=name, chosen=False, reason=alone.reason, message=message)


def _in_an_unused_group(
    row: ClusterExplanation, as_decided: ClusterExplanation, group: str, decision: Decision
) -> ClusterExplanation:
    note = "its fallback group is not the one in use" if decision.placed and not row.findings else row.note
    return row.replace(chosen=as_decided.chosen, replicas=as_decided.replicas, group=group, note=note)


def _rows(outcome: Attempt) -> dict[int, ClusterExplanation]:
    """By slot."""
    passed, cycle = outcome.passed, outcome.passed.cycle
    refusals, unselected = _refusals(outcome), outcome.eligible.unselected()
    of_no_use = _shortages(passed, filled(len(passed), cycle.least_useful))
    gaps = of_no_use if outcome.decision.placed else _shortages(passed, closing_the_gap(passed))
    positions = {slot: position for position, slot in enumerate(passed.slots.tolist())}
    rows = {}
    for name, slot in cycle.fleet.slots.items():
        if slot in positions:
            rows[slot] = _candidate_row(outcome, positions[slot], refusals[slot], of_no_use[slot], gaps[slot])
        else:
            findings = [each.finding for each in refusals[slot]]
            row = _row(cycle, outcome.decision, name, _failing_verdict(refusals[slot]), findings)
            rows[slot] = row.replace(selected=not unselected[slot])
    return rows


def _refusals(outcome: Attempt) -> defaultdict[int, list[_Obstacle]]:
    """By slot, what the filters have against each cluster. That the binding does not select it comes first."""
    eligible, cycle = outcome.eligible, outcome.passed.cycle
    found = defaultdict(list)
    for plugin, refusal in sorted(eligible.refusals, key=lambda each: not eligible.is_selection(each[0])):
        for slot in where(refusal.clusters).tolist():
            finding = Finding(plugin=plugin, reason=refusal.reason, detail=eligible.detail(plugin, cycle, [slot]))
            found[slot].append(_Obstacle(finding, refusal.resolvable))
    return found


def _shortages(passed: Candidates, need: Ints) -> defaultdict[int, list[_Obstacle]]:
    """By slot, why a candidate cannot hold this many replicas."""
    found = defaultdict(list)
    for plugin, shortage in passed.shortages(need):
        for position in where(shortage.candidates).tolist():
            reason = f"{shortage.reason} ({shortage.detail(position)})" if shortage.detail else shortage.reason
            obstacle = _Obstacle(Finding(plugin=plugin, reason=reason), shortage.resolvable)
            found[passed.slots.item(position)].append(obstacle)
    return found


def _candidate_row(
    outcome: Attempt, position: int, refusals: list[_Obstacle], of_no_use: list[_Obstacle], gaps: list[_Obstacle]
) -> ClusterExplanation:
    """The row of a cluster that passed the filters. If one refused it all the same, it is a sticky target."""
    passed, decision = outcome.passed, outcome.decision
    name, sticky = passed.name(position), bool(refusals)
    would_do = not of_no_use or (decision.placed and name in decision.targets)
    verdict = "Success" if would_do else _failing_verdict(of_no_use)
    findings = [each.finding for each in refusals + gaps]
    return _row(passed.cycle, decision, name, verdict, findings).replace(
        sticky=sticky,
        score=0 if passed.score is None else passed.score.item(position),
        room=_room(passed, position),
        note=_note(outcome, position, sticky, is_too_small=bool(gaps)) if would_do else "",
    )


def _failing_verdict(obstacles: list[_Obstacle]) -> Verdict:
    return "Unschedulable" if all(each.resolvable for each in obstacles) else "UnschedulableAndUnresolvable"


def _room(passed: Candidates, position: int) -> int | None:
    """The replicas that a candidate could hold, or None where there is no limit or the binding has no replicas."""
    # Karmada ranks by room that it never enforces.
    column = passed.cap if passed.options.keep_held_replicas else passed.room
    room = column.item(position)
    return room if passed.cycle.replicas and room < UNLIMITED else None


def _row(cycle: Cycle, decision: Decision, name: str, verdict: Verdict, findings: list[Finding]) -> ClusterExplanation:
    return ClusterExplanation(
        name=name,
        chosen=name in decision.targets,
        replicas=decision.targets.get(name, 0),
        held=cycle.held.get(name, 0),
        verdict=verdict,
        sticky=False,
        findings=tuple(findings),
    )


def _note(outcome: Attempt, position: int, sticky: bool, *, is_too_small: bool) -> str:
    """For a cluster that would do: what is special about its being chosen, or why it was not."""
    passed, decision = outcome.passed, outcome.decision
    name = passed.name(position)
    if name in decision.blocked:
        return f"cannot be left: {decision.blocked[name]}"
    if name in passed.cycle.request.stay:
        return passed.cycle.request.stay[name]
    if name not in decision.targets:
        return "" if is_too_small else _why_not_chosen(outcome, position)
    if name in decision.shortfall:
        return "cannot grow, and keeps what it has"
    if passed.pinned is not None and passed.pinned[position]:
        return "holds the workload's data"
    return "passed only as a sticky target" if sticky else ""


def _why_not_chosen(outcome: Attempt, position: int) -> str:
    passed, decision, cycle = outcome.passed, outcome.decision, outcome.passed.cycle
    if passed.weight is not None and passed.weight[position] == 0:
        return "has no static weight"
    if not decision.placed:
        return "qualifies, but the binding as a whole cannot be placed"
    if passed.tier is not None and passed.tier[position] > 0:
        return "overflow that was not needed"
    if cycle.divided and decision.targets == cycle.held:
        return "not needed: the present targets hold all the replicas"
    if cycle.placement.spread_constraints:
        return "outranked within the spread constraints"
    return "won no replica in the division"
