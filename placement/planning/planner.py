"""Plans one binding and books the result in the fleet, with no I/O. The daemon and every preview go through here."""

import dataclasses

from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.alone import plan_alone
from placement.planning.followers import followers
from placement.planning.moves.exchanges import plan_with_exchange
from placement.planning.moves.group_waits import fellow_members
from placement.planning.moves.together import plan_in_group
from placement.planning.orders import Occasion
from placement.planning.plans import Plan
from placement.planning.situation import Situation
from placement.planning.so_far import SoFar


def plan_binding(situation: Situation, state: BindingState, cause: Cause, actor: str, fresh: bool = False) -> Plan:
    """`cause` and `actor` say why it was queued. Call it in a trial of the fleet, which takes it back if it raises."""
    binding = state.binding
    # A binding that was never placed has no time to compare its reschedule trigger with.
    fresh = fresh or (cause is Cause.RESCHEDULED and binding.status.last_scheduled_time is None)
    occasion = Occasion(cause, actor, fresh)

    others = fellow_members(situation, state) if binding.spec.clusters else ()
    if binding.spec.is_read_only:
        plan = plan_alone(situation, state, occasion)
    elif others and not binding.spec.only_follows:
        plan = plan_in_group(situation, state, occasion, others)
    elif binding.spec.clusters and binding.spec.extensions.disruption:
        plan = plan_with_exchange(situation, state, occasion)
    else:
        plan = plan_alone(situation, state, occasion)

    if plan.companions:
        plan.followers = _followers_of_all(situation, plan)
    elif needed := situation.neighbours.dependencies(binding):
        plan.followers = followers(situation, plan, needed)
    return plan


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
