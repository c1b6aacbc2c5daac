"""Make before break: a replaced target stays listed, as draining, until its replacements run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import PRODUCER, BindingSpec, GracefulEvictionTask
from placement.model.placement import ApplicationFailover, ClusterFailover
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.evictions import Watch
from placement.settings import Settings

_TRACED = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "ReplicaSet"), ("batch", "Job"), ("", "Pod")}


@dataclass(slots=True)
class Drains:
    tasks: tuple[GracefulEvictionTask, ...] = ()
    arriving: tuple[str, ...] = ()
    """The targets that grew, which the tasks wait for."""
    upcoming: list[datetime] = field(default_factory=list)


def drains(
    state: BindingState,
    targets: Mapping[str, int],
    causes: Mapping[str, Cause],
    fleet: Fleet,
    watch: Watch,
    settings: Settings,
) -> Drains:
    """The tasks that go with these targets: those still running, and one for each target that is now replaced."""
    spec = state.binding.spec
    held = spec.held
    if not (held or spec.graceful_eviction_tasks) or (spec.is_workload and not spec.replica_count):
        return Drains()
    grown = {name for name, count in targets.items() if count > held.get(name, -1)}
    arriving = sorted(grown.union(name for name in state.binding.status.extensions.arriving if name in targets))
    tasks = [task for task in spec.graceful_eviction_tasks if task.from_cluster not in targets]
    lost = [name for name in sorted(held.keys() - targets.keys()) if held[name] or not spec.is_workload]
    if not arriving and any(_is_needed(state, name, targets, fleet, watch, settings) for name in lost):
        arriving = sorted(targets)
    for name in lost if arriving else ():
        if not state.targets[name].finished:
            tasks += _task(spec, name, held[name], causes.get(name), watch.now, settings)

    traced = [name for name in arriving if _traced(state, fleet, name)]
    whole = bool(targets) and (sum if spec.divided else max)(targets.values()) >= spec.replica_count
    starting = not whole or any(not _runs(state, fleet, name, targets[name]) for name in arriving)
    found, kept = Drains(), []
    for task in (task for task in tasks if task.from_cluster in fleet.slots):
        due = watch.now
        if len(traced) < len(arriving) or not arriving:
            grace = settings.grace_period_seconds if task.grace_period_seconds is None else task.grace_period_seconds
            due = watch.due(task.creation_timestamp or state.binding.metadata.creation_timestamp, grace)
        if due > watch.now:
            found.upcoming.append(due)
        elif not (starting or task.suppress_deletion):
            continue
        elif task.producer != PRODUCER:  # It has had its time, and must not bar the only cluster for ever.
            task = task.replace(producer=PRODUCER)
            found.upcoming.append(watch.now)
        kept.append(task)
    found.tasks, found.arriving = tuple(kept), tuple(arriving) if kept else ()
    return found


def _is_needed(
    state: BindingState, leaving: str, targets: Mapping[str, int], fleet: Fleet, watch: Watch, settings: Settings
) -> bool:
    """Whether a target that nothing replaces may be the only one that serves, as when the others are still starting."""
    usage = state.usage.get(leaving)
    if _traced(state, fleet, leaving) and not (usage and usage.ready):
        return False

    def serves(name: str) -> bool:
        if not _runs(state, fleet, name, targets[name]):
            return False
        grown, older = state.targets[name].grown_at, state.targets[leaving].grown_at
        if _traced(state, fleet, name) or grown is None or (older is not None and grown <= older):
            return True
        return watch.due(grown, settings.grace_period_seconds) <= watch.now

    return not any(map(serves, targets))


def _task(
    spec: BindingSpec, name: str, replicas: int, cause: Cause | None, now: datetime, settings: Settings
) -> list[GracefulEvictionTask]:
    application, cluster = (spec.failover.application, spec.failover.cluster) if spec.failover else (None, None)
    rule: ApplicationFailover | ClusterFailover | None = cluster or application
    grace = None
    if application and cause is Cause.APPLICATION_FAILURE:
        rule, grace = application, application.grace_period_seconds
    mode = rule.purge_mode if rule else "Gracefully"
    if mode == "Directly":
        return []
    forever = mode == "Never" and cause is Cause.APPLICATION_FAILURE
    task = GracefulEvictionTask(
        from_cluster=name,
        purge_mode="Never" if forever else "Gracefully",
        replicas=replicas if spec.is_workload else None,
        reason=cause.value if cause else "Replaced",
        producer=PRODUCER,
        grace_period_seconds=settings.grace_period_seconds if grace is None else grace,
        suppress_deletion=forever or None,
        creation_timestamp=now,
    )
    return [task]


def _traced(state: BindingState, fleet: Fleet, name: str) -> bool:
    """Whether the workload's pods would be seen in this cluster."""
    cluster, workload = fleet.get(name), state.binding.workload
    if cluster is None or not cluster.joined or not state.binding.spec.replica_count or workload.kind == "CronJob":
        return False
    return (workload.group, workload.kind) in _TRACED or bool(state.usage)


def _runs(state: BindingState, fleet: Fleet, name: str, replicas: int) -> bool:
    """As far as can be told: where pods are not traced, only that the cluster is up."""
    usage, cluster = state.usage.get(name), fleet.get(name)
    if cluster is None or not _traced(state, fleet, name):
        return cluster is not None and cluster.ready
    return usage is not None and cluster.figures_current and (usage.finished or usage.ready >= replicas)
