"""Which targets a binding should leave by now, and when to look again. Pure: the time comes in a Watch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import cast

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.cluster import BAD_CREDENTIALS, READY, Cluster
from placement.model.taints import NOT_READY, UNREACHABLE, Taint, Toleration, repels
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.settings import Settings

_LONGEST_WAIT = 10**9


@dataclass(frozen=True, slots=True)
class Watch:
    """The time, and how far the scheduler can trust what it has seen."""

    now: datetime
    blind_spells: Sequence[tuple[datetime, datetime]] = ()
    """Times that count towards no toleration."""
    paused: bool = False
    """Most of the fleet is unready, so the fault is probably ours."""
    recovering: frozenset[str] = frozenset()
    """Unready clusters whose last probe went well."""

    def due(self, since: datetime | None, seconds: float) -> datetime:
        """When that many watched seconds will have passed, if no further blind spell comes. Never before now."""
        since = min(since or self.now, self.now)
        blind = (min(ended, self.now) - max(began, since) for began, ended in self.blind_spells)
        watched = self.now - since - sum((spell for spell in blind if spell > timedelta()), timedelta())
        return self.now + max(timedelta(), timedelta(seconds=min(max(seconds, 0), _LONGEST_WAIT)) - watched)


@dataclass(slots=True)
class Evictions:
    """`leave` gives the replicas that each target may keep."""

    leave: dict[str, int] = field(default_factory=dict)
    causes: dict[str, Cause] = field(default_factory=dict)
    upcoming: list[datetime] = field(default_factory=list)


def has_timers(binding: Binding) -> bool:
    """Whether it can come to be evicted from a cluster that it was allowed onto, with no change to that cluster."""
    tolerations = binding.spec.rules.cluster_tolerations
    return binding.spec.failover is not None or any(each.toleration_seconds is not None for each in tolerations)


def evictions(state: BindingState, fleet: Fleet, watch: Watch, settings: Settings) -> Evictions:
    found = Evictions()
    for name, target in state.targets.items():
        if target.state != "Active" or target.finished or (cluster := fleet.get(name)) is None:
            continue
        for cause, due, kept in _timers(state, cluster, watch, settings):
            if due > watch.now:
                found.upcoming.append(due)
            elif name not in found.leave:
                found.leave[name], found.causes[name] = kept, cause
    return found


def outstayed(state: BindingState, fleet: Fleet, watch: Watch, settings: Settings) -> set[str]:
    """Clusters that its tolerations let it onto, but from which it would be evicted at once."""
    tolerations = state.binding.spec.rules.cluster_tolerations
    if not has_timers(state.binding):
        return set()
    slots: set[int] = set()
    for taint, tainted in cast(dict[Taint, set[int]], fleet.values("taint")).items():
        if (taint.effect == "NoExecute" or taint.key in (NOT_READY, UNREACHABLE)) and not repels(taint, tolerations):
            slots |= tainted
    clusters = (fleet.clusters[slot] for slot in slots if fleet.names[slot] not in state.binding.spec.held)
    return {
        each.name for each in clusters if any(due <= watch.now for _, due, _ in _timers(state, each, watch, settings))
    }


def _timers(
    state: BindingState, cluster: Cluster, watch: Watch, settings: Settings
) -> Iterator[tuple[Cause, datetime, int]]:
    if cluster.maintenance == "Draining":
        yield Cause.DRAINED, watch.now, 0
    if watch.paused:
        return
    spec = state.binding.spec
    tolerations, failover = spec.rules.cluster_tolerations, spec.failover
    for taint in cluster.spec.taints:
        if taint.effect == "NoExecute" and (seconds := _tolerated(taint, tolerations, 0)) is not None:
            yield Cause.TAINTED, watch.due(taint.time_added, seconds), 0
    if failover is None:
        return
    if not cluster.ready:
        ready = cluster.condition(READY)
        if failover.cluster and ready and ready.reason != BAD_CREDENTIALS and cluster.name not in watch.recovering:
            taint = Taint(key=cluster.readiness_taint, effect="NoExecute")
            if (seconds := _tolerated(taint, tolerations, settings.failover_toleration_seconds)) is not None:
                yield Cause.CLUSTER_FAILURE, watch.due(cluster.ready_since, seconds), 0
    elif failover.application and (kept := _running(state, cluster)) is not None:
        seconds = failover.application.decision_conditions.toleration_seconds
        since = (state.usage[cluster.name].pending_since, state.targets[cluster.name].grown_at)
        yield Cause.APPLICATION_FAILURE, watch.due(max(filter(None, since), default=None), seconds), kept


def _tolerated(taint: Taint, tolerations: Sequence[Toleration], otherwise: float) -> float | None:
    """For how many seconds; None is for ever. As in Kubernetes, the shortest that is given wins."""
    matching = [each.toleration_seconds for each in tolerations if each.tolerates(taint)]
    return min((each for each in matching if each is not None), default=None) if matching else otherwise


def _running(state: BindingState, cluster: Cluster) -> int | None:
    """The replicas that a target keeps when its Pending ones move, or None if none are to move."""
    usage, target = state.usage.get(cluster.name), state.targets.get(cluster.name)
    if usage is None or target is None or not usage.pending or not cluster.figures_current:
        return None
    replicas = target.replicas
    kept = max(usage.replicas - usage.pending, replicas - usage.pending)
    # A Duplicated target has all the replicas or none, so it moves only when none of them runs.
    return kept if kept < replicas and (state.binding.spec.divided or not kept) else None
