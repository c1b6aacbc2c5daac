"""Reschedule bindings; cordon, uncordon and drain clusters. These only ask: the scheduler does the moving."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from placement.model.base import LATEST_TIME
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import NotFoundError
from placement.model.meta import Key
from placement.model.targets import BindingState, TargetState
from placement.service import objects
from placement.service.writing import Written, write_bindings, write_cluster
from placement.settings import Settings
from placement.store import bindings, queue, targets
from placement.store.db.database import Store
from placement.store.db.transaction import chunks

_BINDINGS_A_STEP = 1000


@dataclass(frozen=True, slots=True)
class Remaining:
    """A binding that still has a target on a cluster. A `blocked` one stays until something else changes."""

    key: Key
    replicas: int
    state: TargetState
    queued: bool
    blocked: bool
    why: str


def reschedule(store: Store, settings: Settings, keys: Iterable[Key], actor: str) -> list[Written]:
    """Ask for each to be decided afresh, as if it held nothing. All or none."""
    written = []
    with store.write() as tx:
        for chunk in chunks(list(dict.fromkeys(keys)), _BINDINGS_A_STEP):
            states = bindings.states(tx, [key for key in chunk if str(key).isprintable()])
            if missing := next((key for key in chunk if key not in states), None):
                raise NotFoundError(f"{objects.binding_kind(missing)} {missing} not found")
            written += write_bindings(tx, [(old, _triggered(old.binding, tx.now)) for old in states.values()], actor)
    return written


def set_maintenance(
    store: Store, settings: Settings, names: Iterable[str], state: Literal["None", "Cordoned", "Draining"], actor: str
) -> list[Written]:
    """All or none."""
    written = []
    with store.write() as tx:
        for name in dict.fromkeys(names):
            old = objects.find(tx, "Cluster", Key("", name))
            assert isinstance(old, Cluster)
            if (old.maintenance or "None") == state:
                written.append(Written(old, "unchanged"))
            else:
                new = old.replace(spec=old.spec.replace(extensions=old.spec.extensions.replace(maintenance=state)))
                written.append(write_cluster(tx, settings, old, new, actor, reported=False))
    return written


def remaining(store: Store, cluster: str) -> list[Remaining]:
    """What still has a target on a cluster that is being drained, and why."""
    with store.read() as tx:
        objects.find(tx, "Cluster", Key("", cluster))
        keys = [each.key for each in targets.on_cluster(tx, cluster) if each.target.state != "Nominated"]
        states, queued = bindings.states(tx, keys), queue.queued(tx, keys)
    return [_remaining(state, cluster, key in queued) for key, state in states.items()]


def _triggered(binding: Binding, now: datetime) -> Binding:
    # Both times have whole seconds, and the request counts only if it is the later one.
    moment, last = now.replace(microsecond=0), binding.status.last_scheduled_time
    if last is not None:
        moment = max(moment, min(last + timedelta(seconds=1), LATEST_TIME))
    return binding.replace(spec=binding.spec.replace(reschedule_triggered_at=moment))


def _remaining(state: BindingState, cluster: str, queued: bool) -> Remaining:
    target, blocked = state.targets[cluster], _obstacle(state, cluster)
    if blocked:
        why = blocked
    elif target.state == "Draining":
        why = "waiting for its replacement to be ready"
    else:
        why = "waiting for the scheduler"
    return Remaining(state.key, target.replicas, target.state, queued, bool(blocked) and not queued, why)


def _obstacle(state: BindingState, cluster: str) -> str:
    binding, target = state.binding, state.targets[cluster]
    if binding.spec.suspended:
        return "its scheduling is suspended"
    if target.state == "Draining":
        kept = any(
            task.suppress_deletion for task in binding.spec.graceful_eviction_tasks if task.from_cluster == cluster
        )
        return "its eviction task has suppressDeletion" if kept else ""
    if target.finished:
        return "its Job has finished and is not run again; delete the binding"
    if blocked := binding.condition("EvictionBlocked"):
        return blocked.message or blocked.reason
    scheduled = binding.condition(SCHEDULED)
    return scheduled.message or scheduled.reason if scheduled and scheduled.status != "True" else ""
