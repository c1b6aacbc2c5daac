"""The *followers* of a plan: a further plan for each dependency that changes with it."""

from collections import deque
from collections.abc import Mapping, Sequence

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Wakeups
from placement.planning.dependencies import Parents, current_parents, following, own_part
from placement.planning.plans import Plan
from placement.planning.situation import Situation


def followers(situation: Situation, plan: Plan, needed: Sequence[BindingState]) -> tuple[Plan, ...]:
    """In the order in which they were booked. A dependency that moves takes its own dependencies along."""
    planned_already = {part.new.key for part in plan.parts}
    latest = {plan.new.key: plan.new}
    plans = []
    to_follow = deque([(plan.new.binding, needed)])
    while to_follow:
        parent, its_dependencies = to_follow.popleft()
        for stored in its_dependencies:
            if stored.binding.unreadable or stored.binding.spec.extensions.mirrored or stored.key in planned_already:
                continue
            old = latest.get(stored.key, stored)
            new = _after(situation, old, latest[parent.key].binding, latest)
            if new is old:
                continue
            situation.fleet.book(new, old.targets)
            latest[new.key] = new
            plans.append(Plan(old, new, plan.cause, plan.actor, Wakeups()))
            if new.targets.keys() != old.targets.keys() and _may_have_dependencies(new.binding):
                to_follow.append((new.binding, situation.neighbours.dependencies(new.binding)))
    return tuple(plans)


def _after(
    situation: Situation, state: BindingState, parent: Binding, latest: Mapping[Key, BindingState]
) -> BindingState:
    """The dependency once it has followed one parent."""
    dependency, own, clusters = state.binding, own_part(state), situation.fleet.slots
    recorded = Parents.as_recorded(dependency).brought_up_to_date(dependency, [parent])
    new = following(state, own, recorded, clusters, situation.now)
    if state.targets.keys() <= new.targets.keys():
        return new
    # Its record lacks any parent that has come to need it and is still queued. Before it leaves a cluster, all count.
    stored = situation.neighbours.parents(dependency)
    parents = [latest[each.key].binding if each.key in latest else each for each in stored]
    return following(state, own, current_parents(dependency, [*parents, parent]), clusters, situation.now)


def _may_have_dependencies(binding: Binding) -> bool:
    return bool(binding.spec.propagate_deps or binding.spec.extensions.dependencies)
