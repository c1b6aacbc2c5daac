"""One step of a binding's move, from a ruling to all that is recorded of it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.model.binding_parts import GracefulEvictionTask
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.evictions import Evictions
from placement.planning.moves.group_waits import awaited_members, fellow_members, members_that_wait
from placement.planning.moves.handover import Terms, handover
from placement.planning.moves.held_back import held_back
from placement.planning.moves.live_size import keeping_up
from placement.planning.moves.progress import listed_after, progress
from placement.planning.moves.readiness import given_up
from placement.planning.orders import Orders
from placement.planning.rulings import Ruling
from placement.planning.situation import Situation


class Step(NamedTuple):
    tasks: tuple[GracefulEvictionTask, ...]
    extensions: BindingStatusExtensions
    """The ruling's, with the record of the move."""
    is_stalled: bool = False
    timers: tuple[datetime, ...] = ()
    awaits_others: bool = False
    """It waits for what other bindings give up or finish, and not only for its own pods."""
    releases: tuple[Key, ...] = ()
    """The members of its affinity group that may have been waiting for this step."""


def next_step(
    situation: Situation, state: BindingState, ruling: Ruling, due: Evictions, cause: Cause, orders: Orders
) -> Step:
    binding, move = state.binding, state.binding.status.extensions.moving
    is_only_supposed = binding.spec.extensions.mirrored == "Shadowed"  # No replacement would ever start.
    if is_only_supposed or not (state.targets and situation.has_timers_for(binding)):
        return Step(binding.spec.graceful_eviction_tasks, ruling.extensions)
    targets = ruling.decision.targets if ruling.decision else binding.spec.held
    members = fellow_members(situation, state) if binding.spec.graceful_eviction_tasks else ()
    partners = orders.partners or (move.partners if move else ())

    live = ruling.live_size or keeping_up(situation, state, targets)
    waiting_for_room = held_back(situation, state, targets, partners) if partners else {}
    not_before = _awaited_of_its_group(situation, state, targets, members, orders)
    terms = Terms(due.causes, waiting_for_room or live.raised, live.replicas, not_before, ruling.is_a_move)
    if ruling.live_size is None:
        terms = terms._replace(homeless=live.homeless)
    step = handover(situation, state, targets, terms)
    move, is_stalled, timers = progress(situation, state, targets, step, cause, live, partners)
    if move and ruling.decision:  # An abort has been acted on, as far as it could be.
        move = move.updated(take_back_to=())

    extensions = ruling.extensions.updated(
        arriving=tuple(step.arriving),
        moving=move,
        given_up=given_up(situation, state, listed_after(targets, step)) if state.usage else (),
    )
    awaits_its_group = any(task.from_cluster in not_before for task in step.tasks)
    has_left_a_cluster = len(step.tasks) < len(binding.spec.graceful_eviction_tasks)
    return Step(
        step.tasks,
        extensions,
        is_stalled,
        step.timers + timers + ((situation.now,) if orders.with_its_group else ()),
        awaits_others=bool(waiting_for_room or terms.homeless) or awaits_its_group,
        releases=members_that_wait(members) if has_left_a_cluster else (),
    )


def _awaited_of_its_group(
    situation: Situation,
    state: BindingState,
    targets: Mapping[str, int],
    members: Sequence[BindingState],
    orders: Orders,
) -> dict[str, str]:
    """In a group's first step the others are not all planned yet. It waits for them, and looks again at once."""
    leaving = state.binding.listed.keys() - targets.keys()
    if orders.with_its_group:
        return dict.fromkeys(leaving, "the replacements of its affinity group")
    return awaited_members(situation, members, leaving)
