"""Takes a binding's targets as Karmada has them. It is the source of truth for what was delivered."""

from collections.abc import Mapping, Set
from datetime import datetime

from placement.karmada.annotations import MoveNote, read_move_note
from placement.karmada.remote import RemoteBinding
from placement.karmada.translation import was_decided_by_its_placement
from placement.model.binding import SCHEDULED, Binding
from placement.model.binding_parts import GracefulEvictionTask
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import Condition, with_condition, without_condition
from placement.model.moves import GivenUp
from placement.model.targets import BindingState
from placement.planning.outcomes import Outcome, recorded

_AN_EARLIER_PLACEMENT = "earlier"
"""In place of a digest. It equals none, so the scheduler sees that the placement has been edited."""


def as_delivered(state: BindingState, given: Binding, remote: RemoteBinding, now: datetime) -> BindingState:
    """For a binding that we decide. The next decision goes on from these targets, and from any move that they are in.

    `given` has Karmada's `spec.clusters`, and `state` whatever we had.
    """
    binding, delivered = state.binding, given.spec.held
    if not (delivered or state.targets):
        return state

    note = read_move_note(remote.annotations)
    if note is None or not note.still_describes(delivered, remote.evicting):
        note = MoveNote(written=delivered, decided=delivered)
    decided, tasks, noted = _carrying_on(note, delivered.keys(), binding.status.extensions)
    lowered = {
        name: delivered.get(name, 0) for name, row in state.targets.items() if delivered.get(name, 0) < row.replicas
    }
    noted = with_given_up(noted, lowered, now)
    status = binding.status.updated(
        scheduler_observing_affinity_name=remote.affinity_name,
        last_scheduled_time=remote.last_scheduled_time,
        extensions=noted.updated(scheduled_placement=_decided_by(binding, remote)),
    )
    return _with_rows(state, binding.replace(spec=binding.spec.with_targets(decided, tasks), status=status), now)


def as_reported(
    state: BindingState, given: Binding, remote: RemoteBinding, problem: str, now: datetime
) -> BindingState:
    """For a read-only binding: Karmada's targets, and what its own scheduler says of them."""
    binding = state.binding
    status = binding.status.updated(
        scheduler_observed_generation=binding.metadata.generation,
        scheduler_observing_affinity_name=remote.affinity_name,
        last_scheduled_time=remote.last_scheduled_time,
        conditions=_reported_conditions(binding, remote, problem, now),
    )
    spec = binding.spec.updated(clusters=given.spec.clusters, graceful_eviction_tasks=())
    return _with_rows(state, binding.updated(spec=spec, status=status), now)


def with_given_up(noted: BindingStatusExtensions, lowered: Mapping[str, int], now: datetime) -> BindingStatusExtensions:
    """Karmada is ending the pods beyond these counts, so no move may rely on them, however Ready they still look."""
    entries = {entry.cluster: entry for entry in noted.given_up}
    entries |= {name: GivenUp(cluster=name, replicas=replicas, at=now) for name, replicas in lowered.items()}
    return noted.updated(given_up=tuple(entries[name] for name in sorted(entries)))


def _carrying_on(
    note: MoveNote, delivered: Set[str], noted: BindingStatusExtensions
) -> tuple[dict[str, int], tuple[GracefulEvictionTask, ...], BindingStatusExtensions]:
    """The decision, the tasks and the notes, less the clusters that Karmada has taken out since the note was made."""
    taken_out = note.written.keys() - delivered
    move = note.moving
    if move:
        move = move.updated(targets=tuple(each for each in move.targets if each.cluster not in taken_out))
    return (
        {name: replicas for name, replicas in note.decided.items() if name not in taken_out},
        tuple(task for task in note.tasks if task.from_cluster in delivered),
        noted.updated(
            moving=move,
            arriving=tuple(name for name in note.arriving if name not in taken_out),
            relaxed_spread=note.relaxed_spread,
            nomination=None,
            cramped=None,
            group_obstacle=None,
        ),
    )


def _decided_by(binding: Binding, remote: RemoteBinding) -> str:
    """The digest of the placement that the delivered targets follow."""
    spec, last = binding.spec, binding.status.extensions.scheduled_placement
    # Karmada's record leaves out our extensions, so an edit of those shows only here.
    is_edited_here = spec.extensions.mirrored == "Decided" and last not in ("", spec.placement_digest)
    if is_edited_here or not was_decided_by_its_placement(remote, spec.rules):
        return _AN_EARLIER_PLACEMENT
    return spec.placement_digest


def _reported_conditions(binding: Binding, remote: RemoteBinding, problem: str, now: datetime) -> tuple[Condition, ...]:
    conditions, theirs = binding.status.conditions, remote.scheduled
    if problem:
        return with_condition(conditions, SCHEDULED, False, "SchedulerError", problem, now)
    if binding.spec.only_follows:
        return with_condition(conditions, SCHEDULED, True, "Success", "Karmada keeps it with what needs it.", now)
    if not theirs:
        return without_condition(conditions, SCHEDULED)
    is_placed = theirs.get("status") == "True"
    return with_condition(conditions, SCHEDULED, is_placed, theirs.get("reason", ""), theirs.get("message", ""), now)


def _with_rows(state: BindingState, binding: Binding, now: datetime) -> BindingState:
    """A target that is new, or has grown, reserves its room until its pods are seen."""
    outcome = Outcome(None, binding.spec.graceful_eviction_tasks, binding.status.extensions)
    return recorded(BindingState(binding, state.targets, state.usage), outcome, now)
