"""Moves an affinity group as a unit, to where all of it fits, or not at all.

Each member may go only where the others are, so none could go first. A member that would leave a cluster which it
shares is therefore planned as if it had no group, and the others after it. If one cannot follow, all is taken back.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

from placement.engine.reach import open_names
from placement.model.binding import SCHEDULED
from placement.model.demand import Demand
from placement.model.moves import GroupObstacle
from placement.model.quantity import times
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.alone import plan_alone
from placement.planning.moves.readiness import is_up
from placement.planning.orders import Occasion, Orders
from placement.planning.plans import Plan, joined
from placement.planning.requests import due_evictions
from placement.planning.situation import Situation

_MOST_DESTINATIONS = 8
"""How many are tried in one search. There are at most four searches."""


def plan_in_group(
    situation: Situation, state: BindingState, occasion: Occasion, others: Sequence[BindingState]
) -> Plan:
    """The member's plan, with those of the others that move along as its companions."""
    with situation.fleet.trial() as trial:
        by_itself = _by_itself(situation, state, occasion, others)
        is_content = _is_whole(by_itself) and not _might_prefer_elsewhere(by_itself, occasion)
        if is_content and not _splits(by_itself, others):
            trial.keep()
            return by_itself

    deserted = _deserted(_with_no_group(situation, state, occasion, others, Orders(may_preempt=False)), others)
    if not (deserted or _splits(by_itself, others)):
        return _by_itself(situation, state, occasion, others)

    movers = [each for each in others if not deserted.isdisjoint(each.binding.spec.held)]
    obstacle = _known_obstacle(state, movers, deserted) or _obstacle(situation, state, occasion, movers, deserted)
    if deserted and not obstacle:
        has_to_leave = not _is_whole(by_itself) or _splits(by_itself, others)
        plans = _search(situation, state, occasion, movers, others, deserted if has_to_leave else set())
        if plans:
            return joined(plans, leader=state.key)
    found = GroupObstacle(clusters=tuple(sorted(deserted)), reason=obstacle or "no clusters can hold all of it.")
    return _staying(situation, state, occasion, others, found)


def _by_itself(situation: Situation, state: BindingState, occasion: Occasion, others: Sequence[BindingState]) -> Plan:
    """With the others where they are. A scale-down takes the replicas on the clusters that all share last."""
    spec = state.binding.spec
    only_shrinks = spec.divided and sum(spec.held.values()) > spec.replica_count
    if not only_shrinks or due_evictions(situation, state).leave:
        return plan_alone(situation, state, occasion)
    common = _common([state, *others])
    return plan_alone(situation, state, occasion, Orders(stay={name: f"its group is on {name}." for name in common}))


def _might_prefer_elsewhere(plan: Plan, occasion: Occasion) -> bool:
    could_fail_back = plan.new.binding.status.extensions.preferred_since is not None
    return occasion.fresh or plan.old.binding.fresh or could_fail_back


def _is_whole(plan: Plan) -> bool:
    """Whether nothing was refused it. One that was not decided has nothing to ask for."""
    return plan.decision is None or (plan.decision.placed and not plan.decision.blocked)


def _splits(plan: Plan, others: Sequence[BindingState]) -> bool:
    """A move must leave no member behind. A scale-down only has to keep one cluster that they all share."""
    old, new = plan.old.binding.spec, plan.new.binding.spec
    has_grown = any(count > old.held.get(name, -1) for name, count in new.held.items())
    is_a_scale_down = old.divided and sum(old.held.values()) > old.replica_count and not has_grown
    has_new_rules = plan.old.binding.status.extensions.scheduled_placement != old.placement_digest
    if is_a_scale_down and not has_new_rules and plan.cause is not Cause.DRAINED:
        return bool(_common([plan.old, *others])) and not _common([plan.new, *others])
    return bool(_deserted(plan, others))


def _deserted(plan: Plan, others: Sequence[BindingState]) -> set[str]:
    """The clusters that the plan drops, and that another member is on."""
    dropped = plan.old.binding.spec.held.keys() - plan.new.binding.spec.held.keys()
    return {name for name in dropped if any(name in each.binding.spec.held for each in others)}


def _common(members: Sequence[BindingState]) -> set[str]:
    return set.intersection(*(set(each.binding.spec.held) for each in members))


def _with_no_group(
    situation: Situation, state: BindingState, occasion: Occasion, others: Sequence[BindingState], orders: Orders
) -> Plan:
    """What it would do if the others had no targets. Nothing is booked."""
    with situation.fleet.trial():
        for each in others:
            situation.fleet.regroup(each.key, None)
        return plan_alone(situation, state, occasion, orders)


def _known_obstacle(state: BindingState, movers: Sequence[BindingState], deserted: Set[str]) -> str | None:
    """A blocked member is retried, so the first of them searches for all. An edited one may have a new answer."""
    if state.binding.edited:
        return None
    for mover in movers:
        known = mover.binding.status.extensions.group_obstacle
        if known and mover.key < state.key and not mover.binding.edited and deserted == set(known.clusters):
            return known.reason
    return None


def _obstacle(
    situation: Situation, state: BindingState, occasion: Occasion, movers: Sequence[BindingState], deserted: Set[str]
) -> str | None:
    """Why one of the others could not leave even by itself. No search is needed then."""
    for mover in movers:
        situation.heartbeat()
        rest = [each for each in (state, *movers) if each is not mover]
        plan = _with_no_group(situation, mover, _following(occasion), rest, _to_leave(deserted, Cause.WITH_GROUP))
        if not _has_left(plan, deserted):
            return f"{mover.key.name} cannot: {_why_not(plan)}"
    return None


def _why_not(plan: Plan) -> str:
    if plan.decision and plan.decision.blocked:
        return next(iter(plan.decision.blocked.values()))
    if plan.new.binding.spec.is_read_only:
        return "it is not ours to decide."
    scheduled = plan.new.binding.condition(SCHEDULED)
    return scheduled.message if plan.decision and scheduled else "its scheduling is suspended."


def _following(occasion: Occasion) -> Occasion:
    return Occasion(Cause.WITH_GROUP, occasion.actor)


def _to_leave(clusters: Set[str], cause: Cause | None, avoid: Set[str] = frozenset()) -> Orders:
    return Orders(leave=dict.fromkeys(clusters, cause), avoid=frozenset(avoid), may_preempt=False, with_its_group=True)


def _has_left(plan: Plan, deserted: Set[str]) -> bool:
    is_complete = plan.decision is not None and plan.decision.placed and not plan.decision.shortfall
    return is_complete and deserted.isdisjoint(plan.new.binding.spec.held)


def _search(
    situation: Situation,
    state: BindingState,
    occasion: Occasion,
    movers: Sequence[BindingState],
    others: Sequence[BindingState],
    must_leave: Set[str],
) -> list[Plan] | None:
    """Plans for the member and the movers, booked. Each failure closes the clusters that the first of them chose."""
    for order, closed in _searches(situation, state, movers, must_leave):
        for _ in range(_MOST_DESTINATIONS):
            situation.heartbeat()
            with situation.fleet.trial() as trial:
                plans = _in_turn(situation, order, state, occasion, must_leave, closed)
                if len(plans) == len(order) and _keeps_together(plans, others):
                    trial.keep()
                    return plans
            chosen = _grown_on(plans[0]) if plans else set()
            if chosen <= closed:
                break
            closed = closed | chosen
    return None


def _searches(
    situation: Situation, state: BindingState, movers: Sequence[BindingState], must_leave: Set[str]
) -> Iterator[tuple[list[BindingState], set[str]]]:
    """The orders in which to plan the members, each with the clusters that are closed from the start.

    Later members can only go where earlier ones went, so large ones go first. But a member that moves by choice has
    to make that choice itself.
    """
    everyone = [state, *movers]
    largest_first = sorted(everyone, key=lambda each: -each.binding.spec.replica_count)
    orders = [[state, *(each for each in largest_first if each is not state)]]
    if must_leave and largest_first[0] is not state:
        orders.append(largest_first)

    clusters = situation.fleet.slots.keys()
    usable = [open_names(situation.engine, situation.fleet, each.binding) | set(each.targets) for each in everyone]
    out_of_reach = clusters - set.intersection(*usable)
    too_small = _too_small_for_all(situation, everyone) - out_of_reach
    for order in orders:
        yield order, out_of_reach
        if too_small:
            yield order, out_of_reach | too_small


def _too_small_for_all(situation: Situation, members: Sequence[BindingState]) -> set[str]:
    """The clusters that could not hold the whole group. In a large fleet, trying them in turn would never end."""
    fleet = situation.fleet
    needed: Counter[str] = Counter()
    for each in members:
        needed.update(times(Demand.of(each.binding).request, each.binding.spec.replica_count))
    fits = fleet.capacity.unlimited | (fleet.capacity.total.fit(needed, fleet.everybody().nonzero()[0]) > 0)
    return {name for name, slot in fleet.slots.items() if not fits[slot]}


def _in_turn(
    situation: Situation,
    order: Sequence[BindingState],
    leader: BindingState,
    occasion: Occasion,
    must_leave: Set[str],
    closed: Set[str],
) -> list[Plan]:
    """The members' plans, as far as each succeeds. A member counts in the group again once it is planned."""
    for each in order:
        situation.fleet.regroup(each.key, None)
    plans: list[Plan] = []
    deserted = set(must_leave)
    for each in order:
        if each is leader:
            plan = plan_alone(situation, each, occasion, _to_leave(deserted if plans else set(), None, closed))
            deserted |= _deserted(plan, [other for other in order if other is not leader])
        else:
            plan = plan_alone(situation, each, _following(occasion), _to_leave(deserted, Cause.WITH_GROUP, closed))
        if not (deserted and _has_left(plan, deserted)):
            break
        plans.append(plan)
    return plans


def _keeps_together(plans: Sequence[Plan], others: Sequence[BindingState]) -> bool:
    after: Mapping[object, BindingState] = {each.key: each for each in (*others, *(plan.new for plan in plans))}
    members = list(after.values())
    return bool(_common(members)) and not any(_deserted(plan, members) for plan in plans)


def _grown_on(plan: Plan) -> set[str]:
    held = plan.old.binding.spec.held
    return {name for name, count in plan.new.binding.spec.held.items() if count > held.get(name, -1)}


def _staying(
    situation: Situation, state: BindingState, occasion: Occasion, others: Sequence[BindingState], why: GroupObstacle
) -> Plan:
    """It keeps every cluster that it shares. On one that is lost there is nothing to stay with."""
    shared = [name for name in state.binding.spec.held if any(name in each.binding.spec.held for each in others)]
    reason = f"its affinity group moves as a unit, and {why.reason}"
    stay = {name: reason for name in shared if is_up(situation, name)}
    plan = plan_alone(situation, state, occasion, Orders(stay=stay, group_obstacle=why))
    is_to_try_again = not _is_whole(plan) or state.binding.spec.extensions.fail_back
    return plan.retried_soon(situation.now) if is_to_try_again else plan
