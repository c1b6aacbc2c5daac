"""Reschedule bindings; cordon, uncordon and drain clusters. These only ask: the scheduler does the moving."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from placement.model import kinds
from placement.model.base import LATEST_TIME
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.dependencies import parents_on, some_of
from placement.model.errors import NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.model.mirrored_objects import why_read_only
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED
from placement.model.objects import require_readable
from placement.model.states import EVICTION_BLOCKED
from placement.model.targets import BindingState, TargetState
from placement.service import objects
from placement.service.binding_writer import write_bindings
from placement.service.cluster_writer import write_cluster
from placement.service.ended_targets import has_ended_on
from placement.service.writing import Written
from placement.settings import Settings
from placement.store import bindings, followed, karmada, listing, queue, targets
from placement.store.db.database import Store, Transaction
from placement.store.db.transaction import chunks
from placement.store.karmada import Mirror

Maintenance = Literal["None", "Cordoned", "Draining"]

_IN_SHADOW = "in shadow, nothing is written to Karmada; `placement compare` shows where it would go"


@dataclass(frozen=True, slots=True)
class Remaining:
    """A binding that still has a target on a cluster. A `blocked` one stays until something else changes."""

    key: Key
    replicas: int
    state: TargetState
    queued: bool
    blocked: bool
    why: str
    stalled: bool = False
    awaits_its_job: bool = False


def reschedule(store: Store, settings: Settings, keys: Iterable[Key], actor: str) -> list[Written]:
    """Ask for each to be decided afresh, as if it held nothing. All or none."""
    written = []
    with store.write() as tx:
        for chunk in chunks(list(dict.fromkeys(keys)), bindings.BINDINGS_A_STEP):
            states = bindings.states(tx, filter(listing.can_be_stored, chunk))
            for key in chunk:
                if key not in states:
                    raise NotFoundError(f"{kinds.of_binding(key).name} {key} not found")
            changes = [(old, triggered(old.binding, tx.now)) for old in states.values()]
            written += write_bindings(tx, settings, changes, actor)
    return written


def set_maintenance(
    store: Store, settings: Settings, names: Iterable[str], state: Maintenance, actor: str
) -> list[Written]:
    """Cordon, drain or uncordon clusters. All or none."""
    with store.write() as tx:
        return [write_maintenance(tx, settings, find_cluster(tx, name), state, actor) for name in dict.fromkeys(names)]


def write_maintenance(tx: Transaction, settings: Settings, old: Cluster, state: Maintenance, actor: str) -> Written:
    require_readable(old)
    if (old.maintenance or "None") == state:
        return Written(old, "unchanged")
    new = old.replace(spec=old.spec.replace(extensions=old.spec.extensions.replace(maintenance=state)))
    return write_cluster(tx, settings, old, new, actor, reported=False)


def remaining(store: Store, cluster: str) -> list[Remaining]:
    """What still has a target on a cluster that is being drained, and why. A finished Job is only a record there."""
    with store.read() as tx:
        stored = find_cluster(tx, cluster)
        is_up = stored.ready
        keys = [each.key for each in targets.on_cluster(tx, cluster) if each.target.state != "Nominated"]
        states = bindings.states(tx, keys)
        # Until the scheduler has seen the drain, an older condition could pass for the reason why a target stays.
        queued = queue.queued(tx, keys) if _scheduler_has_noticed(tx, stored) else set(keys)
        states = {key: state for key, state in states.items() if not _is_only_a_record(tx, state, cluster)}
        mirrors = karmada.on_cluster(tx, cluster)
        delivered = bindings.by_key(tx, mirrors.keys() - set(keys))
    on_the_cluster = set(keys)
    found = {key: _remaining(state, cluster, key in queued, is_up) for key, state in states.items()}
    for key, state in states.items():
        if cluster in state.binding.status.extensions.inherited and not state.binding.unreadable:
            found[key] = _staying_with_parents(found[key], parents_on(state.binding, cluster), found, on_the_cluster)
    for key, binding in delivered.items():
        found[key] = _still_in_karmada(binding, mirrors[key], cluster)
    return list(found.values())


def _scheduler_has_noticed(tx: Transaction, cluster: Cluster) -> bool:
    """Whether it has queued the bindings that the cluster's latest cordon or drain concerns."""
    try:
        as_followed = Cluster.model_validate_json(followed.load(tx, [cluster.name]).get(cluster.name, b""))
    except ValueError:
        return cluster.unreadable
    return as_followed.maintenance == cluster.maintenance


def find_cluster(tx: Transaction, name: str) -> Cluster:
    cluster = objects.find(tx, kinds.CLUSTER.name, Key("", name))
    assert isinstance(cluster, Cluster)
    return cluster


def _is_only_a_record(tx: Transaction, state: BindingState, cluster: str) -> bool:
    may_have_ended = state.targets[cluster].finished or state.binding.spec.required_by
    return bool(may_have_ended) and has_ended_on(tx, state.key, cluster)


def triggered(binding: Binding, now: datetime) -> Binding:
    """The binding with a request to reschedule it."""
    # Both times have whole seconds, and the request counts only if it is the later one.
    moment, last = now.replace(microsecond=0), binding.status.last_scheduled_time
    if last is not None:
        moment = max(moment, min(last + timedelta(seconds=1), LATEST_TIME))
    return binding.replace(spec=binding.spec.replace(reschedule_triggered_at=moment))


def _remaining(state: BindingState, cluster: str, queued: bool, is_up: bool) -> Remaining:
    binding, target = state.binding, state.targets[cluster]
    is_left_to_finish = target.state == "Active" and binding.spec.extensions.move != "Allowed"
    if is_left_to_finish and is_up and state.job_is_running(cluster):
        why = "waiting for its Job to finish"
        return Remaining(state.key, target.replicas, target.state, queued, False, why, awaits_its_job=True)

    obstacle, move = _obstacle(state, cluster), binding.status.extensions.moving
    stalled = target.state == "Draining" and binding.condition(MOVE_STALLED) is not None
    if obstacle:
        why = obstacle
    elif move and stalled:
        why = f"{MOVE_STALLED}: waiting for {move.waiting_for}"
    elif target.state == "Draining":
        why = "waiting for its replacement to be ready"
    else:
        why = "waiting for the scheduler"
    blocked = bool(obstacle) and not queued  # The next decision may find the obstacle gone.
    return Remaining(state.key, target.replicas, target.state, queued, blocked, why, stalled)


def _still_in_karmada(binding: Binding, mirror: Mirror, cluster: str) -> Remaining:
    """For a binding that has left the cluster here, and not yet there."""
    refused = binding.condition(WRITE_REFUSED)
    if mirror.role == "Shadowed":
        blocked, why = True, _IN_SHADOW
    elif cluster not in mirror.delivered:
        blocked, why = False, "waiting for Karmada to end its eviction task"
    elif refused:
        blocked, why = True, f"{refused.reason}: {refused.message}"
    else:
        blocked, why = False, "waiting for the result to reach Karmada"
    replicas = mirror.delivered.get(cluster, mirror.evicting.get(cluster, 0))
    return Remaining(binding.key, replicas, "Draining", False, blocked, why)


def _staying_with_parents(
    dependency: Remaining, parents: Sequence[Key], others: Mapping[Key, Remaining], on_the_cluster: Container[Key]
) -> Remaining:
    """An inherited target goes when its last parent does, whatever holds of the dependency's own placement."""
    if not parents:
        why = "kept until the workload that needs it has targets"
        return replace(dependency, blocked=not dependency.queued, why=why)
    absent = [key for key in parents if key not in on_the_cluster]
    stuck = [key for key in parents if key in others and others[key].blocked]
    if absent:
        why = f"its requiredBy names {some_of(absent)}, which has no binding here; edit or delete it"
    elif stuck:
        why = f"needed by {some_of(stuck)}, which cannot move"
    else:
        why = f"needed by {some_of(parents)}"
    if absent and dependency.queued:  # The next decision may find the entry out of date.
        return replace(dependency, blocked=False, why="waiting for the scheduler")
    return replace(dependency, blocked=bool(absent or stuck), why=why)


def _obstacle(state: BindingState, cluster: str) -> str:
    """What keeps the binding on the cluster however long one waits, or nothing."""
    binding, target = state.binding, state.targets[cluster]
    unreadable = binding.condition(UNREADABLE)
    if unreadable:
        return unreadable.message
    if binding.spec.is_read_only:
        return "" if binding.spec.only_follows else why_read_only(binding)
    if binding.spec.extensions.mirrored == "Shadowed":
        return _IN_SHADOW
    refused = binding.condition(WRITE_REFUSED)
    if refused:
        return f"{refused.reason}: {refused.message}"
    if binding.spec.suspended:
        return "its scheduling is suspended"
    if binding.spec.is_dispatching_suspended(cluster):
        return "dispatching to it is suspended"
    if target.state == "Draining":
        tasks = binding.spec.graceful_eviction_tasks
        kept = any(task.suppress_deletion for task in tasks if task.from_cluster == cluster)
        return "its eviction task has suppressDeletion" if kept else ""
    blocked = binding.condition(EVICTION_BLOCKED)
    if blocked:
        return blocked.message or blocked.reason
    scheduled = binding.condition(SCHEDULED)
    if scheduled and scheduled.status != "True":
        return scheduled.message or scheduled.reason
    return ""
