"""One step of a binding's move, from a ruling to all that is recorded of it."""

from datetime import datetime
from typing import NamedTuple

from placement.model.binding import GracefulEvictionTask
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import Key
from placement.model.moves import Partner
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.evictions import Evictions
from placement.planning.moves.group_waits import awaited_members, fellow_members, members_that_wait
from placement.planning.moves.handover import Terms, handover
from placement.planning.moves.held_back import held_back
from placement.planning.moves.live_size import as_recorded
from placement.planning.moves.progress import listed_after, progress
from placement.planning.moves.readiness import given_up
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
    situation: Situation,
    state: BindingState,
    ruling: Ruling,
    due: Evictions,
    cause: Cause,
    partners: tuple[Partner, ...],
) -> Step:
    """`partners` are given where an exchange of room begins now."""
    binding, move = state.binding, state.binding.status.extensions.moving
    if not (state.targets and situation.has_timers_for(binding)):
        return Step(binding.spec.graceful_eviction_tasks, ruling.extensions)
    targets = ruling.decision.targets if ruling.decision else binding.spec.held
    was_draining = bool(binding.spec.graceful_eviction_tasks)
    members = fellow_members(situation, state) if was_draining else ()
    partners = partners or (move.partners if move else ())

    live = ruling.live_size or as_recorded(state, targets)
    waiting_for_room = held_back(situation, state, targets, partners) if partners else {}
    terms = Terms(due.causes, waiting_for_room or live.raised, live.replicas, awaited_members(situation, members))
    step = handover(situation, state, targets, terms)
    so_far = progress(situation, state, targets, step, cause, live.replicas, partners)

    extensions = ruling.extensions.updated(
        arriving=tuple(step.arriving),
        moving=so_far.move,
        given_up=given_up(situation, state, listed_after(targets, step)) if state.usage else (),
    )
    awaits_its_group = any(task.from_cluster in terms.not_before for task in step.tasks)
    has_left_a_cluster = len(step.tasks) < len(binding.spec.graceful_eviction_tasks)
    return Step(
        step.tasks,
        extensions,
        so_far.is_stalled,
        step.timers + so_far.timers,
        awaits_others=bool(waiting_for_room) or awaits_its_group,
        releases=members_that_wait(members) if has_left_a_cluster else (),
    )
