"""Works out from the engine's own stages which placements one binding may have."""

import dataclasses
from itertools import product
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, filled, where, zeros
from placement.engine.framework.cycle import Request
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.spread.constraints import NO_GROUP, Spread
from placement.engine.verifying import candidates_in
from placement.model.binding import SCHEDULED, Binding
from placement.model.placement import Strategy
from placement.model.states import EVICTION_BLOCKED, SHORTFALL
from placement.planning.proposals import shared_with_its_group
from placement.planning.situation import Situation
from placement.planning.static_weights import has_static_weights, wanted_shares
from placement.rebalance.problem import GroupRule


class Choices(NamedTuple):
    """The part of an item that its rules decide, whatever room there is. The fields are those of `Item`."""

    group: str
    slots: Ints
    held: Ints
    total: int
    floor: Ints
    cap: Ints
    fewest_if_any: Ints
    rules: tuple[GroupRule, ...]
    lowest: Ints
    highest: Ints
    further_copy: int = 0


def is_waiting(binding: Binding) -> bool:
    """Whether it lacks replicas, or has some that it cannot take off a cluster."""
    scheduled = binding.condition(SCHEDULED)
    is_placed = scheduled is not None and scheduled.status == "True"
    return not is_placed or any(binding.condition(kind) for kind in (SHORTFALL, EVICTION_BLOCKED))


def choices_of(situation: Situation, request: Request) -> list[Choices]:
    """A placed binding stays in its fallback group. One that waits has an entry for each, in the engine's order."""
    binding = request.state.binding
    names = [term.affinity_name for term in binding.spec.rules.cluster_affinities] or [""]
    recorded = binding.status.scheduler_observing_affinity_name
    start = names.index(recorded) if recorded in names else 0
    in_order = names[start:] + names[:start]
    # An Aggregated one that waits spreads further only if it has no other way.
    is_aggregated = binding.spec.rules.strategy is Strategy.AGGREGATED and binding.spec.divided
    present = sum(count > 0 for count in binding.spec.held.values())
    widths = [present] if is_aggregated and present else [UNLIMITED]
    if is_waiting(binding):
        ways = product(in_order, dict.fromkeys([*widths, UNLIMITED]))
    else:
        ways = product(in_order[:1], widths)
    found = (_in_group(situation, request, name, most_clusters) for name, most_clusters in ways)
    return [each for each in found if each]


def _in_group(situation: Situation, request: Request, group: str, most_clusters: int) -> Choices | None:
    spec = request.state.binding.spec
    passed = candidates_in(situation.engine, situation.fleet, dataclasses.replace(request, ignores_room=True), group)
    if passed is None or not len(passed):
        return None
    choices = (
        _divided(situation, passed, group, most_clusters) if spec.divided else _duplicated(situation, passed, group)
    )
    if has_static_weights(request.state.binding):
        wanted = wanted_shares(situation, request, group)
        if wanted is None:
            return None
        choices = _within_weights(passed, choices, *map(passed.counts, wanted))
    return _with_targets_to_leave(passed, choices)


def _kept_and_closed(situation: Situation, passed: Candidates) -> tuple[Mask, Mask]:
    """The targets that lose nothing, and the clusters that gain nothing. Doubt about a cluster means both."""
    fleet, slots, nobody = situation.fleet, passed.slots, np.zeros(len(passed), np.bool_)
    closed = ~fleet.having("ready")[slots] | fleet.capacity.unknown[slots]
    if passed.cycle.demand.claims:
        closed |= fleet.capacity.volumes.doubtful[slots]
    if passed.frozen is not None:
        closed |= passed.frozen
    return closed | (nobody if passed.pinned is None else passed.pinned), closed


def _divided(situation: Situation, passed: Candidates, group: str, most_clusters: int) -> Choices:
    cycle, held, spread = passed.cycle, passed.held, Spread(passed)
    kept, closed = _kept_and_closed(situation, passed)
    cap = np.minimum(np.where(closed, np.minimum(passed.cap, held), passed.cap), cycle.replicas)
    minimum = zeros(len(passed)) if passed.floor is None else np.minimum(passed.floor, cap)
    # A maxGroups may leave a cluster out in spite of its minReplicas.
    floor = np.where(held > 0, minimum, 0) if spread.bounded else minimum
    shared = situation.fleet.named(shared_with_its_group(situation, cycle.request.state))[passed.slots]
    floor = np.minimum(np.maximum(np.maximum(floor, shared), np.where(kept, held, 0)), cap)
    # An autoscaler does not end its pods for a smaller share, so only a target that is left altogether frees room.
    is_whole_or_nothing = cycle.spec.extensions.autoscaled and not has_static_weights(cycle.binding)
    fewest_if_any = np.maximum(minimum, held) if is_whole_or_nothing else minimum

    highest = filled(len(passed), UNLIMITED) if passed.tier is None else np.where(passed.tier > 0, 0, UNLIMITED)
    if passed.tier is not None and not is_waiting(cycle.binding):
        cap = np.minimum(cap, np.maximum(highest, held))
    rules = _rules(spread, cycle.replicas, min(spread.most, most_clusters))
    return Choices(
        group, passed.slots, held, cycle.replicas, floor, cap, fewest_if_any, rules, zeros(len(held)), highest
    )


def _duplicated(situation: Situation, passed: Candidates, group: str) -> Choices:
    """One that would take a further cluster gives none up, or the scheduler would put the copy back."""
    cycle, held, spread = passed.cycle, passed.held, Spread(passed)
    replicas = cycle.replicas
    kept, closed = _kept_and_closed(situation, passed)
    cap = np.where((passed.cap >= replicas) & (~closed | (held >= replicas)), replicas, 0)
    present = int(np.count_nonzero(held))
    copies = min(spread.most, max(present, spread.widest))
    extends = copies < spread.most
    shared = situation.fleet.named(shared_with_its_group(situation, cycle.request.state))[passed.slots]
    floor = np.where((held > 0) & (kept | shared | extends), replicas, 0)
    highest = filled(len(held), UNLIMITED) if passed.tier is None else np.where(passed.tier > 0, 0, UNLIMITED)
    rules = _rules(spread, UNLIMITED, spread.most)
    whole = filled(len(held), replicas)
    further = replicas if extends else 0
    return Choices(
        group, passed.slots, held, copies * replicas, floor, cap, whole, rules, zeros(len(held)), highest, further
    )


def _rules(spread: Spread, replicas: int, most_clusters: int) -> tuple[GroupRule, ...]:
    """No minGroups asks for more groups than there are replicas."""
    rules = []
    if spread.least > 1 or most_clusters < UNLIMITED:
        each_by_itself = [frozenset([position]) for position in range(len(spread.candidates))]
        rules.append(GroupRule(each_by_itself, min(spread.least, replicas), most_clusters, counts_clusters=True))
    for domain in spread.domains:
        groups = [frozenset(codes) - {NO_GROUP} for codes in domain.codes.tolist()]
        rules.append(GroupRule(groups, min(domain.least, replicas), domain.most))
    return tuple(rules)


def _within_weights(passed: Candidates, choices: Choices, lowest: Ints, highest: Ints, fewest_if_any: Ints) -> Choices:
    """A placed binding may only come nearer to its weights. One that waits may spill over, as the engine lets it."""
    held, floor, cap = choices.held, choices.floor, choices.cap
    if is_waiting(passed.cycle.binding):
        has_a_weight = np.ones(len(passed), np.bool_) if passed.weight is None else passed.weight > 0
        cap = np.where(has_a_weight, cap, np.minimum(cap, np.maximum(held, highest)))
        return choices._replace(cap=cap, lowest=lowest, highest=highest)
    return choices._replace(
        floor=np.maximum(floor, np.minimum(held, lowest)),
        cap=np.minimum(cap, np.maximum(held, highest)),
        fewest_if_any=np.maximum(
            choices.fewest_if_any, np.where(held > 0, np.minimum(held, fewest_if_any), fewest_if_any)
        ),
        lowest=lowest,
        highest=highest,
    )


def _with_targets_to_leave(passed: Candidates, choices: Choices) -> Choices:
    """A target that is no candidate gets an entry with a cap of 0, since leaving it frees room."""
    cycle, slots = passed.cycle, passed.cycle.fleet.slots
    is_left = cycle.fleet.named(cycle.held)
    is_left[passed.slots] = False
    left = where(is_left)
    if not len(left):
        return choices
    held = {slots[name]: count for name, count in cycle.held.items() if name in slots}
    nothing = zeros(len(left))

    def padded(column: Ints) -> Ints:
        return np.concatenate((column, nothing))

    return choices._replace(
        slots=np.concatenate((choices.slots, left)),
        held=np.concatenate((choices.held, [held[slot] for slot in left.tolist()])),
        rules=tuple(rule._replace(groups=[*rule.groups, *[frozenset()] * len(left)]) for rule in choices.rules),
        floor=padded(choices.floor),
        cap=padded(choices.cap),
        fewest_if_any=padded(choices.fewest_if_any),
        lowest=padded(choices.lowest),
        highest=padded(choices.highest),
    )
