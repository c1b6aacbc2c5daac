"""Brings the stored copy of one binding up to date with Karmada's. Nothing here reads or writes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.karmada.adoption import as_delivered, as_reported
from placement.karmada.remote import RemoteBinding
from placement.karmada.standing import Standing
from placement.model.binding import SCHEDULED, Binding, BindingStatus
from placement.model.inventory import Usage
from placement.model.mirroring import KARMADA
from placement.model.quota_accounts import with_resize_noted
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.service.admission import cause_of_edit


class Merged(NamedTuple):
    """`cause` says why it has to be decided, if it has to."""

    state: BindingState
    cause: Cause | None = None
    history: HistoryEntry | None = None


def created(given: Binding, remote: RemoteBinding, problem: str, usage: Mapping[str, Usage], now: datetime) -> Merged:
    """For a binding that is not stored yet."""
    blank = given.replace(metadata=given.metadata.replace(generation=1), spec=given.spec.replace(clusters=()))
    state = BindingState(blank, {}, usage)
    if given.spec.is_read_only:
        state = as_reported(state, given, remote, problem, now)
        return Merged(state, None, _history({}, state.binding, now))
    cause = Cause.MIRRORED if given.spec.clusters else Cause.CREATED
    return Merged(as_delivered(state, given, remote, now), cause)


def merged(
    old: BindingState, given: Binding, remote: RemoteBinding, problem: str, standing: Standing, now: datetime
) -> Merged:
    """The binding in its state is the very same object where nothing has changed."""
    binding, cause = _with_their_spec(old.binding, given)
    has_another_role = given.spec.extensions.mirrored != old.binding.spec.extensions.mirrored
    if has_another_role:
        binding = binding.replace(status=BindingStatus())
    state = BindingState(binding, old.targets, old.usage)
    if given.spec.is_read_only:
        state = as_reported(state, given, remote, problem, now)
        return Merged(state, None, _history(old.binding.spec.held, state.binding, now))

    # A result that was never delivered must not be the start of the next one: it would count as running.
    is_void = standing is Standing.AHEAD and cause is not None
    history = None
    if has_another_role or is_void or standing is Standing.OVERTAKEN:
        state = as_delivered(state, given, remote, now)
        history, cause = _history(old.binding.spec.held, state.binding, now), cause or Cause.MIRRORED
        state = BindingState(_as_edited(state.binding, old.binding), state.targets, state.usage)
    if given.spec.reschedule_triggered_at != old.binding.spec.reschedule_triggered_at:
        state = BindingState(_as_fresh(state.binding), state.targets, state.usage)
    return Merged(state, cause, history)


def _with_their_spec(old: Binding, given: Binding) -> tuple[Binding, Cause | None]:
    """Karmada's metadata and spec around our targets and status, and why that calls for a decision."""
    metadata = old.metadata.updated(labels=given.metadata.labels, annotations=given.metadata.annotations)
    spec = given.spec.replace(clusters=old.spec.clusters, graceful_eviction_tasks=old.spec.graceful_eviction_tasks)
    cause = cause_of_edit(old.spec, spec)
    if cause is None:
        is_relabelled = old.metadata.labels != metadata.labels  # A plugin may read labels.
        return old.updated(metadata=metadata), Cause.EDITED if is_relabelled else None
    edited = _as_edited(old.replace(metadata=metadata, spec=spec), old)
    return edited if spec.is_read_only else with_resize_noted(old, edited), cause


def _as_edited(new: Binding, old: Binding) -> Binding:
    """The generation is our own count. Nothing is written back until a decision has caught up with it."""
    return new.replace(metadata=new.metadata.replace(generation=old.metadata.generation + 1))


def _as_fresh(binding: Binding) -> Binding:
    """A new request counts even if our last decision fell in the same second, or Karmada's clock is behind."""
    asked = binding.spec.reschedule_triggered_at
    if asked is None or binding.fresh or not binding.spec.clusters:
        return binding
    return binding.replace(status=binding.status.replace(last_scheduled_time=asked - timedelta(seconds=1)))


def _history(before: Mapping[str, int], new: Binding, now: datetime) -> HistoryEntry | None:
    if before == new.spec.held:
        return None
    scheduled = new.condition(SCHEDULED)
    reason = scheduled.reason if scheduled else "Success"
    message = "These are its targets in Karmada."
    return HistoryEntry(new.key, now, Cause.MIRRORED, KARMADA, reason, message, before, new.spec.held)
