"""A decision, cluster by cluster."""

from collections import defaultdict
from typing import NamedTuple

from placement.engine.arrays import UNLIMITED, filled, where
from placement.engine.attempt import Attempt
from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.filtering import FLEET, Eligibility
from placement.model.reports import ClusterExplanation, Finding, Verdict


class _Obstacle(NamedTuple):
    """A filter's refusal or a limiter's shortage, as it bears on one cluster."""

    finding: Finding
    resolvable: bool


def explain(engine: Engine, fleet: Fleet, request: Request) -> tuple[Decision, list[ClusterExplanation]]:
    """The decision, and a row for each cluster and each target: the chosen first, then those that would do."""
    with own_replicas_discounted(fleet, request.state):
        cycle = Cycle(fleet, request)
        decision, outcome = engine.trace(cycle)
        try:
            rows = _rows(outcome) if outcome else _error_rows(cycle, decision, decision.message)
        except Exception as error:  # Limiters are asked here for shortages that a success never needed.
            rows = _error_rows(cycle, decision, engine.faults.report(cycle.key, error))
    gone = [Finding(plugin=FLEET, reason="the cluster does not exist")]
    for name in cycle.held.keys() - fleet.slots.keys():
        rows.append(_row(cycle, decision, name, "UnschedulableAndUnresolvable", gone))
    return decision, sorted(rows, key=lambda row: (not row.chosen, row.verdict != "Success", row.name))


def _error_rows(cycle: Cycle, decision: Decision, message: str) -> list[ClusterExplanation]:
    fault = [Finding(plugin="Engine", reason=message)]
    return [_row(cycle, decision, name, "Error", fault) for name in cycle.fleet.slots]


def _rows(outcome: Attempt) -> list[ClusterExplanation]:
    cycle = outcome.passed.cycle
    refusals, shortages = _refusals(outcome.eligible), _shortages(outcome.passed)
    positions = {slot: position for position, slot in enumerate(outcome.passed.slots.tolist())}
    rows = []
    for name, slot in cycle.fleet.slots.items():
        if slot in positions:
            rows.append(_candidate_row(outcome, positions[slot], refusals[slot], shortages[slot]))
        else:
            findings = [each.finding for each in refusals[slot]]
            rows.append(_row(cycle, outcome.decision, name, _failing_verdict(refusals[slot]), findings))
    return rows


def _refusals(eligible: Eligibility) -> defaultdict[int, list[_Obstacle]]:
    """By slot, what the filters have against each cluster."""
    found = defaultdict(list)
    for plugin, refusal in eligible.refusals:
        obstacle = _Obstacle(Finding(plugin=plugin, reason=refusal.reason), refusal.resolvable)
        for slot in where(refusal.clusters).tolist():
            found[slot].append(obstacle)
    return found


def _shortages(passed: Candidates) -> defaultdict[int, list[_Obstacle]]:
    """By slot, why a candidate cannot hold enough replicas to be of use."""
    found = defaultdict(list)
    for plugin, shortage in passed.shortages(filled(len(passed), passed.cycle.least_useful)):
        for position in where(shortage.candidates).tolist():
            reason = f"{shortage.reason} ({shortage.detail(position)})" if shortage.detail else shortage.reason
            obstacle = _Obstacle(Finding(plugin=plugin, reason=reason), shortage.resolvable)
            found[passed.slots.item(position)].append(obstacle)
    return found


def _candidate_row(
    outcome: Attempt, position: int, refusals: list[_Obstacle], shortages: list[_Obstacle]
) -> ClusterExplanation:
    """The row of a cluster that passed the filters. If one refused it all the same, it is a sticky target."""
    passed, decision = outcome.passed, outcome.decision
    name, sticky = passed.name(position), bool(refusals)
    would_do = not shortages or (decision.placed and name in decision.targets)
    verdict = "Success" if would_do else _failing_verdict(shortages)
    findings = [each.finding for each in refusals + shortages]
    return _row(passed.cycle, decision, name, verdict, findings).replace(
        sticky=sticky,
        score=0 if passed.score is None else passed.score.item(position),
        room=_room(passed, position),
        note=_note(outcome, position, sticky) if would_do else "",
    )


def _failing_verdict(obstacles: list[_Obstacle]) -> Verdict:
    return "Unschedulable" if all(each.resolvable for each in obstacles) else "UnschedulableAndUnresolvable"


def _room(passed: Candidates, position: int) -> int | None:
    """The replicas that a candidate could hold, or None where there is no limit or the binding has no replicas."""
    column = (
        passed.cap if passed.options.keep_held_replicas else passed.room
    )  # Karmada ranks by room it never enforces.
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


def _note(outcome: Attempt, position: int, sticky: bool) -> str:
    """For a cluster that would do: what is special about its being chosen, or why it was not."""
    passed, decision = outcome.passed, outcome.decision
    name = passed.name(position)
    if name in decision.blocked:
        return f"cannot be left: {decision.blocked[name]}"
    if name in passed.cycle.request.stay:
        return passed.cycle.request.stay[name]
    if name not in decision.targets:
        return _why_not_chosen(outcome, position)
    if name in decision.shortfall:
        return "cannot grow, and keeps what it has"
    if passed.pinned is not None and passed.pinned[position]:
        return "holds the workload's data"
    return "passed only as a sticky target" if sticky else ""


def _why_not_chosen(outcome: Attempt, position: int) -> str:
    passed, decision, cycle = outcome.passed, outcome.decision, outcome.passed.cycle
    if not decision.placed:
        return "qualifies, but the binding as a whole cannot be placed"
    if passed.weight is not None and passed.weight[position] == 0:
        return "has no static weight"
    if passed.tier is not None and passed.tier[position] > 0:
        return "overflow that was not needed"
    if cycle.divided and decision.targets == cycle.held:
        return "not needed: the present targets hold all the replicas"
    if cycle.placement.spread_constraints:
        return "outranked within the spread constraints"
    return "won no replica in the division"
