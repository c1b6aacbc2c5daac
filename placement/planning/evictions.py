"""Which targets a binding should leave by now, and when the next one falls due."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from placement.model.binding import Binding, BindingSpec
from placement.model.cluster import BAD_CREDENTIALS, READY, Cluster
from placement.model.demand import Demand
from placement.model.quantity import PODS
from placement.model.taints import NOT_READY, UNREACHABLE, Taint, Toleration, repels
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.situation import Situation

_PUT_OFF_WHILE_PAUSED = timedelta(minutes=10)


class _Timer(NamedTuple):
    """One reason to leave one cluster, and when it takes effect."""

    cause: Cause
    due: datetime
    keeps: int = 0
    """The replicas that may stay."""


class Evictions(NamedTuple):
    """The targets that are due to be left. Both maps are keyed by cluster."""

    leave: Mapping[str, int]
    """The replicas that each may keep."""
    causes: Mapping[str, Cause]
    timers: tuple[datetime, ...]
    """When further evictions fall due, if nothing changes."""


NO_EVICTIONS = Evictions({}, {}, ())


def evictions(situation: Situation, state: BindingState) -> Evictions:
    """Where several reasons to leave a cluster are due, the first counts."""
    leave: dict[str, int] = {}
    causes: dict[str, Cause] = {}
    upcoming = []
    for name, target in state.targets.items():
        cluster = situation.fleet.get(name)
        if cluster is None or target.state != "Active" or target.finished:
            continue
        for timer in _timers(situation, state, cluster):
            if timer.due > situation.now:
                upcoming.append(timer.due)
            elif name not in leave:
                leave[name], causes[name] = timer.keeps, timer.cause
    return Evictions(leave, causes, tuple(upcoming))


def may_outstay(binding: Binding) -> bool:
    """Whether time alone can evict it from a cluster that it was allowed onto."""
    return binding.spec.failover is not None or binding.spec.rules.tolerates_for_a_time


def outstayed(situation: Situation, binding: Binding) -> set[str]:
    """The clusters that its tolerations let it onto, but for a time that is already over.

    They take no new replicas, even while evictions are paused or its present ones have nowhere else to go.
    """
    if not may_outstay(binding):
        return set()
    return {
        cluster.name
        for cluster in _with_tolerated_trouble(situation, binding.spec.rules.cluster_tolerations)
        if any(timer.due <= situation.now for timer in _toleration_timers(situation, binding.spec, cluster))
    }


def still_failing(situation: Situation, state: BindingState) -> set[str]:
    """The clusters that it drains from with pods that have been Pending too long. Going back would evict it again."""
    draining = [situation.fleet.get(name) for name, target in state.targets.items() if target.state == "Draining"]
    return {
        cluster.name
        for cluster in draining
        if cluster and any(timer.due <= situation.now for timer in _pending_timers(situation, state, cluster))
    }


def _with_tolerated_trouble(situation: Situation, tolerations: Sequence[Toleration]) -> list[Cluster]:
    """The clusters that have a taint which can evict, and which these tolerations accept."""
    fleet = situation.fleet
    slots: set[int] = set()
    for taint, tainted in cast(dict[Taint, set[int]], fleet.values("taint")).items():
        can_evict = taint.effect == "NoExecute" or taint.key in (NOT_READY, UNREACHABLE)
        if can_evict and not repels(taint, tolerations):
            slots |= tainted
    return [fleet.clusters[slot] for slot in slots]


def _timers(situation: Situation, state: BindingState, cluster: Cluster) -> Iterator[_Timer]:
    """Every reason that the binding has to leave this cluster, now or later."""
    if cluster.maintenance == "Draining":
        yield _Timer(Cause.DRAINED, situation.now)
    if not situation.outlook.paused:
        yield from _toleration_timers(situation, state.binding.spec, cluster)
        yield from _pending_timers(situation, state, cluster)
        return
    # Nothing about the cluster shows that replicas wait to leave it. Having a timer gets the binding woken on resuming.
    for timer in _pending_timers(situation, state, cluster):
        yield timer._replace(due=max(timer.due, situation.now + _PUT_OFF_WHILE_PAUSED))


def _toleration_timers(situation: Situation, spec: BindingSpec, cluster: Cluster) -> Iterator[_Timer]:
    """When its toleration ends, for each NoExecute taint and for the cluster being down."""
    tolerations, outlook = spec.rules.cluster_tolerations, situation.outlook
    for taint in cluster.spec.taints:
        seconds = _tolerated_seconds(taint, tolerations, otherwise=0) if taint.effect == "NoExecute" else None
        if seconds is not None:
            yield _Timer(Cause.TAINTED, outlook.due(taint.time_added, seconds))

    fails_over = spec.failover is not None and spec.failover.cluster is not None
    if fails_over and _is_down(cluster) and cluster.name not in outlook.recovering:
        taint = Taint(key=cluster.readiness_taint, effect="NoExecute")
        seconds = _tolerated_seconds(taint, tolerations, otherwise=situation.options.failover_toleration_seconds)
        if seconds is not None:
            yield _Timer(Cause.CLUSTER_FAILURE, outlook.due(cluster.ready_since, seconds))


def _is_down(cluster: Cluster) -> bool:
    """Whether it is known to be unready. Being locked out of a cluster says nothing of its health."""
    ready = cluster.condition(READY)
    return not cluster.ready and ready is not None and ready.reason != BAD_CREDENTIALS


def _tolerated_seconds(taint: Taint, tolerations: Sequence[Toleration], otherwise: float) -> float | None:
    """None is for ever. As in Kubernetes, the shortest time that any matching toleration gives wins."""
    matching = [each.toleration_seconds for each in tolerations if each.tolerates(taint)]
    if not matching:
        return otherwise
    return min((seconds for seconds in matching if seconds is not None), default=None)


def _pending_timers(situation: Situation, state: BindingState, cluster: Cluster) -> Iterator[_Timer]:
    """When replicas that stay Pending are to move, for a binding that has `failover.application`."""
    spec = state.binding.spec
    rule = spec.failover.application if spec.failover else None
    usage, target = state.usage.get(cluster.name), state.targets[cluster.name]
    if rule is None or usage is None or not usage.pending or not cluster.figures_current:
        return

    # A replica of several pods stays only if all of them have started.
    pods_a_replica = Demand.of(state.binding).request.get(PODS, 1)
    keeps = (max(usage.replicas, target.replicas * pods_a_replica) - usage.pending) // pods_a_replica
    some_would_move = keeps < target.replicas
    can_move_those = spec.divided or keeps == 0  # A Duplicated target has all the replicas or none.
    if some_would_move and can_move_those:
        # Replicas that were added later get the whole toleration too.
        since = max(filter(None, (usage.pending_since, target.grown_at)), default=None)
        due = situation.outlook.due(since, rule.decision_conditions.toleration_seconds)
        yield _Timer(Cause.APPLICATION_FAILURE, due, keeps)
