"""Which targets a binding should leave by now, and when the next one falls due."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding, BindingSpec
from placement.model.cluster import BAD_CREDENTIALS, READY, Cluster
from placement.model.taints import NOT_READY, UNREACHABLE, Taint, Toleration, repels
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.failing_replicas import failing_replicas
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
    forced: frozenset[str] = frozenset()
    """Those that it leaves because they have failed, which is no voluntary move."""


NO_EVICTIONS = Evictions({}, {}, ())


def evictions(situation: Situation, state: BindingState) -> Evictions:
    """Where several reasons to leave a cluster are due, the first counts."""
    leave: dict[str, int] = {}
    causes: dict[str, Cause] = {}
    upcoming, forced = [], set()
    for name in _worth_a_look(situation, state):
        cluster, target = situation.fleet.get(name), state.targets[name]
        if cluster is None or target.state != "Active" or target.finished:
            continue
        for timer in _timers(situation, state, cluster):
            if timer.due > situation.now:
                upcoming.append(timer.due)
                continue
            if name not in leave:
                leave[name], causes[name] = timer.keeps, timer.cause
            if _is_a_failure(timer.cause, cluster) and timer.keeps == leave[name]:
                forced.add(name)
    return Evictions(leave, causes, tuple(upcoming), frozenset(forced))


def _worth_a_look(situation: Situation, state: BindingState) -> Iterable[str]:
    """Unless its own replicas can fail, only a cluster in trouble can make it leave."""
    failover = state.binding.spec.failover
    if failover and failover.application:
        return state.targets
    troubled = clusters_in_trouble(situation.fleet)
    return [name for name in state.targets if name in troubled] if troubled else ()


def clusters_in_trouble(fleet: Fleet) -> set[str]:
    """Those in maintenance, or with a taint that can evict. Being unready counts as a taint."""
    return fleet.remember(clusters_in_trouble, lambda: _in_trouble(fleet))


def _in_trouble(fleet: Fleet) -> set[str]:
    taints = cast(dict[Taint, set[int]], fleet.values("taint"))
    tainted = {fleet.names[slot] for taint, slots in taints.items() if _can_evict(taint) for slot in slots}
    return tainted | fleet.names_having("maintenance")


def _can_evict(taint: Taint) -> bool:
    return taint.effect == "NoExecute" or taint.key in (NOT_READY, UNREACHABLE)


def _is_a_failure(cause: Cause, cluster: Cluster) -> bool:
    """A taint on a healthy cluster is an admin's choice, as a drain is."""
    return cause in (Cause.CLUSTER_FAILURE, Cause.APPLICATION_FAILURE) or (cause is Cause.TAINTED and not cluster.ready)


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
    """The clusters that it drains from with pods that have failed for too long. Going back would evict it again."""
    draining = [situation.fleet.get(name) for name, target in state.targets.items() if target.state == "Draining"]
    return {
        cluster.name
        for cluster in draining
        if cluster and any(timer.due <= situation.now for timer in _application_timers(situation, state, cluster))
    }


def _with_tolerated_trouble(situation: Situation, tolerations: Sequence[Toleration]) -> list[Cluster]:
    """The clusters that have a taint which can evict, and which these tolerations accept."""
    fleet = situation.fleet
    slots: set[int] = set()
    for taint, tainted in cast(dict[Taint, set[int]], fleet.values("taint")).items():
        if _can_evict(taint) and not repels(taint, tolerations):
            slots |= tainted
    return [fleet.clusters[slot] for slot in slots]


def _timers(situation: Situation, state: BindingState, cluster: Cluster) -> Iterator[_Timer]:
    """Every reason that the binding has to leave this cluster, now or later."""
    if cluster.maintenance == "Draining":
        yield _Timer(Cause.DRAINED, situation.now)
    if not situation.outlook.paused:
        yield from _toleration_timers(situation, state.binding.spec, cluster)
        yield from _application_timers(situation, state, cluster)
        return
    # Nothing about the cluster shows that replicas wait to leave it. Having a timer gets the binding woken on resuming.
    for timer in _application_timers(situation, state, cluster):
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


def _application_timers(situation: Situation, state: BindingState, cluster: Cluster) -> Iterator[_Timer]:
    """When replicas that do not come up are to move, for a binding that has `failover.application`."""
    failover = state.binding.spec.failover
    if failover is None or failover.application is None or not cluster.figures_current:
        return
    if state.binding.spec.extensions.mirrored == "Shadowed" and cluster.name not in state.usage:
        return  # We would have put it there, but Karmada has not.
    for keeps, since, is_everywhere in failing_replicas(situation, state, cluster.name):
        due = situation.outlook.due(since, failover.application.decision_conditions.toleration_seconds)
        if due > situation.now or not is_everywhere:  # By then, another target may have come up.
            yield _Timer(Cause.APPLICATION_FAILURE, due, keeps)
