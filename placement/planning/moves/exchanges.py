"""Lets bindings that each need the room of another move all the same, as far as `maxUnavailable` allows.

On a fleet with no spare room no binding can be decided anew by itself. So those that want to move are decided
together, each counting on the room that the others give up. The exchange is then rehearsed step by step, and begins
only if it runs to its end. That is why moves never wait for each other in a circle: every other move has its room.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.engine.reach import open_names
from placement.model.jobs import runs_on_a_schedule, runs_once
from placement.model.meta import Key
from placement.model.moves import Partner
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.alone import plan_alone
from placement.planning.moves.disruption import allowance, allowance_left
from placement.planning.moves.room import suppose_running, vacancy
from placement.planning.orders import Occasion, Orders
from placement.planning.plans import Plan, joined
from placement.planning.requests import request_now
from placement.planning.situation import Situation
from placement.planning.so_far import SoFar

_MOST_PARTIES = 20
_LONGEST_CHAIN = 4
"""How many times the search goes on from a partner to those whose room that partner needs."""
_MOST_ROUNDS = 10
_MOST_REHEARSED_STEPS = 200


class _Party(NamedTuple):
    """A binding that wants to move, and what it would keep of its present targets."""

    request: Request
    keeps: Mapping[str, int]

    @property
    def state(self) -> BindingState:
        return self.request.state

    @property
    def gives_up(self) -> set[str]:
        return {name for name, held in self.state.binding.spec.held.items() if self.keeps[name] < held}

    def keeping_at_least(self, targets: Mapping[str, int]) -> "_Party":
        held = self.state.binding.spec.held
        keeps = {name: max(count, min(held[name], targets.get(name, 0))) for name, count in self.keeps.items()}
        return self._replace(keeps=keeps)


def plan_with_exchange(situation: Situation, state: BindingState, occasion: Occasion) -> Plan:
    """Its own plan, unless lack of room keeps it from moving and an exchange can end that."""
    with situation.fleet.trial() as trial:
        plan = plan_alone(situation, state, occasion)
        if not (allowance(state) and _can_take_part(situation, state) and _is_stuck(plan)):
            trial.keep()
            return plan

    parties, decisions = _agreed(situation, _parties(situation, state, occasion))
    if state.key not in decisions or not _runs_to_its_end(situation, parties, decisions):
        # A partner may come that allows no disruption itself, and so does not look for one.
        return plan_alone(situation, state, occasion).retried_soon(situation.now)

    so_far = SoFar(situation.neighbours)
    with_earlier_plans = dataclasses.replace(situation, neighbours=so_far)
    plans = []
    for party in parties:
        key = party.state.key
        partners = tuple(Partner(name=each.name).replace(namespace=each.namespace) for each in decisions if each != key)
        its_occasion = occasion if key == state.key else Occasion(Cause.EXCHANGED, occasion.actor)
        orders = Orders(decision=decisions[key], partners=partners, may_preempt=False)
        plans.append(plan_alone(with_earlier_plans, party.state, its_occasion, orders))
        so_far.add(plans[-1])
    return joined(plans, leader=state.key)


def _is_stuck(plan: Plan) -> bool:
    noted, decision = plan.new.binding.status.extensions, plan.decision
    if decision is None or plan.victims or noted.moving or noted.nomination:
        return False
    lacks_room = decision.waits_for == "capacity" and (bool(decision.blocked) or not decision.placed)
    return lacks_room or bool(noted.cramped)


def _can_take_part(situation: Situation, state: BindingState) -> bool:
    """Only a workload whose count can be lowered and raised freely, and whose move depends on nothing else."""
    binding, spec, noted = state.binding, state.binding.spec, state.binding.status.extensions
    is_busy = spec.suspended or spec.is_read_only or spec.graceful_eviction_tasks or noted.moving or noted.nomination
    is_tied = spec.workload_affinity_groups or spec.required_by or spec.extensions.volume_claims
    is_a_job = runs_once(binding.workload) or runs_on_a_schedule(binding.workload)
    has_a_free_count = spec.replica_count > 0 and not (spec.extensions.autoscaled or is_a_job)
    return has_a_free_count and bool(spec.clusters) and not (is_busy or is_tied) and situation.has_timers_for(binding)


def _party(situation: Situation, state: BindingState, fresh: bool = False) -> _Party | None:
    """None for a binding that would give nothing up even if every cluster had room."""
    if not _can_take_part(situation, state):
        return None
    request = request_now(situation, state, fresh)
    is_adopted = 0 < state.binding.status.extensions.adopted_generation == state.binding.metadata.generation
    if is_adopted and not (request.leave or request.fresh):
        return None
    wish = situation.engine.decide(situation.fleet, dataclasses.replace(request, ignores_room=True))
    party = _Party(request, dict.fromkeys(state.binding.spec.held, 0)).keeping_at_least(wish.targets)
    return party if wish.placed and party.gives_up else None


def _parties(situation: Situation, state: BindingState, occasion: Occasion) -> list[_Party]:
    """The binding, those that would give up room which it can use, those that would for them, and so on."""
    first = _party(situation, state, occasion.fresh)
    if first is None:
        return []
    found = {state.key: first}
    newest = [first]
    for _ in range(_LONGEST_CHAIN):
        wanted = set().union(*(_could_use(situation, party) for party in newest))
        newest = []
        for candidate in situation.neighbours.unsettled(wanted) if wanted else ():
            situation.heartbeat()
            has_space = len(found) < _MOST_PARTIES and candidate.key not in found
            party = _party(situation, candidate) if has_space else None
            if party and party.gives_up & wanted:
                found[candidate.key] = party
                newest.append(party)
    return list(found.values())


def _could_use(situation: Situation, party: _Party) -> set[str]:
    return open_names(situation.engine, situation.fleet, party.state.binding) - party.gives_up


def _agreed(situation: Situation, parties: Sequence[_Party]) -> tuple[Sequence[_Party], dict[Key, Decision]]:
    """Decisions that give up all the room that they were counted on for. Whoever gives up less is counted on less."""
    for _ in range(_MOST_ROUNDS):
        if len(parties) < 2:
            break
        decisions = _decided_together(situation, parties)
        after = [party.keeping_at_least(decisions[party.state.key].targets) for party in parties]
        all_placed = all(decision.placed and not decision.shortfall for decision in decisions.values())
        if all_placed and [party.keeps for party in after] == [party.keeps for party in parties]:
            return parties, decisions
        parties = [party for party in after if party.gives_up and not decisions[party.state.key].shortfall]
    return [], {}


def _decided_together(situation: Situation, parties: Sequence[_Party]) -> dict[Key, Decision]:
    decisions = {}
    with situation.fleet.trial():
        for party in parties:
            suppose_running(situation, party.state, party.keeps)
        for party in parties:
            situation.heartbeat()
            suppose_running(situation, party.state, party.state.binding.spec.held)
            decision = decisions[party.state.key] = situation.engine.decide(situation.fleet, party.request)
            suppose_running(situation, party.state, dict.fromkeys(party.keeps, 0) | decision.targets)
    return decisions


def _runs_to_its_end(situation: Situation, parties: Sequence[_Party], decisions: Mapping[Key, Decision]) -> bool:
    """Rehearse it, with every replica Ready as soon as it has room. One that is still moving at the limit passes."""
    running = {party.state.key: party.state.binding.spec.held for party in parties}
    with situation.fleet.trial():
        for _ in range(_MOST_REHEARSED_STEPS):
            situation.heartbeat()
            before = dict(running)
            for party in parties:
                key = party.state.key
                running[key] = _after_a_step(situation, party.state, running[key], decisions[key].targets)
            if running == before:
                return all(_is_done(running[key], decision.targets) for key, decision in decisions.items())
    return True


def _after_a_step(
    situation: Situation, state: BindingState, running: Mapping[str, int], targets: Mapping[str, int]
) -> dict[str, int]:
    """Start the replicas that have room, and then end as many as `handover.py` would."""
    room = vacancy(situation, state)
    after = dict(running)
    for name, share in targets.items():
        if share > after.get(name, 0):
            after[name] = min(share, after.get(name, 0) + room[name])

    missing = sum(max(0, share - after.get(name, 0)) for name, share in targets.items())
    held = state.binding.spec.held
    growing = [name for name, share in targets.items() if share > held.get(name, 0)]
    still_needed = max(0, missing - allowance_left(situation, state, targets, growing))
    for name in sorted(running, key=lambda name: (name not in targets, name)):
        share = targets.get(name, 0)
        kept = min(max(0, after[name] - share), still_needed)
        after[name] = min(after[name], share + kept)
        if state.binding.spec.divided:
            still_needed -= kept
    suppose_running(situation, state, {name: count for name, count in after.items() if count != running.get(name, 0)})
    return after


def _is_done(running: Mapping[str, int], targets: Mapping[str, int]) -> bool:
    return all(running.get(name, 0) >= share for name, share in targets.items())
