"""The replicas that `failover.application` is about: Pending ones, and those that are not Ready or were never made."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from placement.model.demand import Demand
from placement.model.jobs import runs_once
from placement.model.quantity import PODS
from placement.model.targets import BindingState
from placement.planning.moves.readiness import is_in_sight, is_traced, is_up, ready_replicas
from placement.planning.situation import Situation


class Failing(NamedTuple):
    """Some replicas of one target."""

    keeps: int
    """How many others it has, which may stay."""
    since: datetime | None
    is_everywhere: bool = False
    """They fail on every target. The fault is then the workload's own, and would only move along with it."""


def failing_replicas(situation: Situation, state: BindingState, name: str) -> Iterator[Failing]:
    """Each way in which replicas on this target fail, the one that takes most of them first."""
    target = state.targets[name]
    for failing in filter(None, (_not_ready(situation, state, name), _pending(state, name))):
        some_would_move = failing.keeps < _expected(state, name)
        can_move_those = state.binding.spec.divided or not failing.keeps  # A Duplicated target has all or none.
        if some_would_move and can_move_those:
            # Replicas that were added later get the whole toleration too.
            yield failing._replace(since=max(filter(None, (failing.since, target.grown_at)), default=None))


def _expected(state: BindingState, name: str) -> int:
    """Not those beyond its share: they are about to go, or are a raised minimum that a consumer may ignore."""
    target = state.targets[name]
    return target.replicas if target.desired is None else min(target.replicas, target.desired)


def _pending(state: BindingState, name: str) -> Failing | None:
    usage = state.usage.get(name)
    if usage is None or not usage.pending:
        return None
    # A replica of several pods stays only if all of them have started.
    pods_a_replica = Demand.of(state.binding).request.get(PODS, 1)
    keeps = (max(usage.replicas, _expected(state, name) * pods_a_replica) - usage.pending) // pods_a_replica
    return Failing(keeps, usage.pending_since)


def _not_ready(situation: Situation, state: BindingState, name: str) -> Failing | None:
    since = state.targets[name].unready_since
    if since is None or not _is_short(situation, state, name):
        return None
    others = [other for other, target in state.targets.items() if other != name and target.replicas]
    works_elsewhere = any(_works(situation, state, other) for other in others)
    return Failing(ready_replicas(state, name), since, is_everywhere=not works_elsewhere)


def _is_short(situation: Situation, state: BindingState, name: str) -> bool:
    """A Job that has begun has fewer pods as it nears its end."""
    is_a_job_at_work = runs_once(state.binding.workload) and state.job_has_begun(name)
    is_judged = is_traced(situation, state, name) and not (is_a_job_at_work or state.targets[name].finished)
    return is_judged and ready_replicas(state, name) < _expected(state, name)


def _works(situation: Situation, state: BindingState, name: str) -> bool:
    if not is_traced(situation, state, name):
        return is_up(situation, name)
    return is_in_sight(situation, state, name) and not _is_short(situation, state, name)
