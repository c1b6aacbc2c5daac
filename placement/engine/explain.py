"""A decision, cluster by cluster."""

from placement.engine.arrays import UNLIMITED, filled, where
from placement.engine.attempt import Attempt
from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.model.reports import ClusterExplanation, Finding, Verdict


def explain(engine: Engine, fleet: Fleet, request: Request) -> tuple[Decision, list[ClusterExplanation]]:
    with own_replicas_discounted(fleet, request.state):
        cycle = Cycle(fleet, request)
        decision, outcome = engine.trace(cycle)
        if outcome is None:
            fault = [Finding(plugin="Engine", reason=decision.message)]
            rows = [_row(cycle, decision, name, "Error", fault) for name in fleet.slots]
        else:
            rows = _rows(outcome)
    gone = [Finding(plugin="Fleet", reason="the cluster does not exist")]
    rows += [
        _row(cycle, decision, name, "UnschedulableAndUnresolvable", gone) for name in cycle.held.keys() - fleet.slots
    ]
    return decision, sorted(rows, key=lambda row: (not row.chosen, row.verdict != "Success", row.name))


def _rows(outcome: Attempt) -> list[ClusterExplanation]:
    passed, decision = outcome.passed, outcome.decision
    cycle, fleet = passed.cycle, passed.cycle.fleet
    findings: dict[int, list[Finding]] = {slot: [] for slot in fleet.clusters}
    hopeless = set()
    for plugin, refusal in outcome.eligible.refusals:
        for slot in findings.keys() & where(refusal.clusters).tolist():
            findings[slot].append(Finding(plugin=plugin, reason=refusal.reason))
            if not refusal.resolvable:
                hopeless.add(slot)
    positions = {slot: position for position, slot in enumerate(passed.slots.tolist())}
    sticky = {slot for slot in positions if findings[slot]}
    hopeless -= sticky
    short = set()
    for plugin, shortage in passed.shortages(filled(len(passed), cycle.least_useful)):
        for position in where(shortage.candidates).tolist():
            slot = passed.slots.item(position)
            detail = f" ({shortage.detail(position)})" if shortage.detail else ""
            findings[slot].append(Finding(plugin=plugin, reason=shortage.reason + detail))
            short.add(slot)
            if not shortage.resolvable:
                hopeless.add(slot)

    rows = []
    for slot, found in findings.items():
        name, position = fleet.names[slot], positions.get(slot)
        fits = position is not None and (slot not in short or (decision.placed and name in decision.targets))
        verdict: Verdict = (
            "Success" if fits else "UnschedulableAndUnresolvable" if slot in hopeless else "Unschedulable"
        )
        row = _row(cycle, decision, name, verdict, found)
        if position is not None:
            room = passed.cap.item(position) if passed.options.keep_held_replicas else passed.room.item(position)
            row = row.replace(
                sticky=slot in sticky,
                score=0 if passed.score is None else passed.score.item(position),
                room=room if cycle.replicas and room < UNLIMITED else None,
                note=_note(outcome, position, slot in sticky) if fits else "",
            )
        rows.append(row)
    return rows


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
    passed, decision = outcome.passed, outcome.decision
    name = passed.name(position)
    if name in decision.blocked:
        return "kept for lack of a destination"
    if name in decision.targets:
        if name in decision.shortfall:
            return "cannot grow, and keeps what it has"
        if passed.pinned is not None and passed.pinned[position]:
            return "holds the workload's data"
        return "passed only as a sticky target" if sticky else ""
    if not decision.placed:
        return "qualifies, but the binding as a whole cannot be placed"
    if passed.weight is not None and not passed.weight[position]:
        return "has no static weight"
    if passed.tier is not None and passed.tier[position]:
        return "overflow that was not needed"
    if passed.cycle.divided and any(passed.cycle.held.values()) and decision.targets == passed.cycle.held:
        return "not needed: the present targets hold all the replicas"
    if passed.cycle.placement.spread_constraints:
        return "outranked within the spread constraints"
    return "won no replica in the division"
