"""Plans one binding and books the result in the fleet, with no I/O. The daemon and every preview go through here."""

import dataclasses
from functools import partial

from placement.engine.framework.cycle import Decision
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.alone import plan_alone
from placement.planning.followers import followers
from placement.planning.moves.exchanges import plan_with_exchange
from placement.planning.moves.group_waits import fellow_members
from placement.planning.moves.together import plan_in_group
from placement.planning.orders import Occasion, Orders, occasion_of
from placement.planning.plans import Plan
from placement.planning.rebalancing import plan_beside_a_rebalance
from placement.planning.situation import Situation
from placement.planning.so_far import SoFar


def plan_binding(
    situation: Situation,
    state: BindingState,
    cause: Cause,
    actor: str,
    fresh: bool = False,
    answer: Decision | None = None,
) -> Plan:
    """`cause` and `actor` say why it was queued. Call it in a trial of the fleet, which takes it back if it raises.

    `answer` is the engine's, for a plainly new binding that it was asked about already; see `first_placements.py`.
    """
    binding = state.binding
    occasion = occasion_of(binding, cause, actor, fresh)
    if answer:
        return plan_alone(situation, state, occasion, Orders(answer=answer))

    if situation.fleet.earmarks.pending:
        plan = plan_beside_a_rebalance(situation, state, partial(_plan_with_companions, situation, state, occasion))
    else:
        plan = _plan_with_companions(situation, state, occasion)

    if plan.companions:
        plan.followers = _followers_of_all(situation, plan)
    elif needed := situation.neighbours.dependencies(binding):
        plan.followers = followers(situation, plan, needed)
    return plan


def _plan_with_companions(situation: Situation, state: BindingState, occasion: Occasion) -> Plan:
    spec = state.binding.spec
    if spec.is_read_only:
        return plan_alone(situation, state, occasion)
    others = fellow_members(situation, state) if spec.clusters else ()
    if others and not spec.only_follows:
        return plan_in_group(situation, state, occasion, others)
    if spec.clusters and spec.extensions.disruption:
        return plan_with_exchange(situation, state, occasion)
    return plan_alone(situation, state, occasion)


def _followers_of_all(situation: Situation, joint: Plan) -> tuple[Plan, ...]:
    """Bindings that move together often share a dependency, which then follows each of them in turn."""
    so_far = SoFar(situation.neighbours)
    so_far.add(joint)
    situation = dataclasses.replace(situation, neighbours=so_far)
    found: list[Plan] = []
    for member in (dataclasses.replace(joint, companions=()), *joint.companions):
        its_own = followers(situation, member, so_far.dependencies(member.old.binding))
        for follower in its_own:
            so_far.add(follower)
        found += its_own
    return tuple(found)
