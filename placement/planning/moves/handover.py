"""Make before break: the one rule by which old replicas go as their replacements turn Ready.

Say that `a` has 8 replicas, and the decision is a=2, b=6. Six are missing on `b`, so `a` keeps six beyond its share.
When 4 are Ready on `b` it keeps two, and when all are, none. `maxUnavailable` is taken off the missing ones first.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.model.binding_parts import PRODUCER, GracefulEvictionTask
from placement.model.moves import GRACE_PERIOD
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.moves.arrivals import Arrivals, arrivals
from placement.planning.moves.departures import Departure, departures
from placement.planning.moves.disruption import allowance_left
from placement.planning.situation import Situation


class Terms(NamedTuple):
    """What other rules have to say about a binding's move."""

    causes: Mapping[str, Cause] = {}
    """Why each evicted target is left."""
    listed_as: Mapping[str, int] = {}
    """The targets that take over with another count than their share: raised for an autoscaler, or waiting for room."""
    live_replicas: int | None = None
    """The size at which an autoscaled workload moves."""
    not_before: Mapping[str, str] = {}
    """Dropped targets that must not go altogether yet, each with what it waits for."""
    is_a_move: bool = False
    """The decision is more than a change of size."""
    homeless: int = 0
    """The pods that an autoscaler has added on the old targets, and that the new ones have no room for."""


class Handover(NamedTuple):
    """Where a move stands after this step. With no move, all of it is empty."""

    tasks: tuple[GracefulEvictionTask, ...] = ()
    """The dropped targets that go on running."""
    run_now: Mapping[str, int] = {}
    """The other targets, where what must run is not their share."""
    arriving: Mapping[str, int] = {}
    """The targets that take over, each with its established replicas."""
    awaited: tuple[str, ...] = ()
    """What the next step needs, in words. It is empty if no step is left."""
    only_awaits_time: bool = False
    is_hopeless: bool = False
    """Waiting alone will not end it."""
    timers: tuple[datetime, ...] = ()


NO_HANDOVER = Handover()


def handover(situation: Situation, state: BindingState, targets: Mapping[str, int], terms: Terms) -> Handover:
    """What must go on running beside these targets, given how many of their replicas are Ready."""
    binding, spec = state.binding, state.binding.spec
    if spec.is_workload and not spec.replica_count:
        return _while_suspended(state)
    is_moving = bool(spec.graceful_eviction_tasks or binding.status.extensions.moving)
    if not is_moving and targets == spec.held:
        return NO_HANDOVER

    coming = arrivals(situation, state, targets, terms.listed_as, terms.is_a_move)
    coming = coming._replace(unplaced=coming.unplaced + terms.homeless)
    going = departures(situation, state, targets, terms.causes, is_replaced=bool(coming.by_cluster))
    going = [
        _with_grace_for_the_latest(situation, each, coming) for each in going if each.cluster not in terms.listed_as
    ]
    may_be_missing = allowance_left(situation, state, targets, coming.by_cluster, terms.live_replicas)
    kept = _kept(situation, state, going, coming, terms, may_be_missing)
    staying = [each for each in going if kept[each.cluster]]
    is_held_back = any(count < targets[name] for name, count in terms.listed_as.items())
    if not (staying or is_held_back):
        return NO_HANDOVER

    tasks = tuple(_task(situation, each, each.task, kept[each.cluster], coming) for each in staying if each.task)
    shrinking = {each.cluster: targets[each.cluster] + kept[each.cluster] for each in staying if not each.task}
    arriving = {name: arrival.established for name, arrival in coming.by_cluster.items()}
    step = Handover(tasks, {**shrinking, **terms.listed_as}, arriving, timers=_timers(situation, staying, coming))
    to_end = [each for each in staying if not _is_kept_for_ever(each)]
    return _with_what_it_awaits(situation, state, step, to_end, coming, terms) if to_end or is_held_back else step


def _while_suspended(state: BindingState) -> Handover:
    """For a workload that is scaled to 0. Nothing has to wait, but a suspended cluster is not dropped."""
    spec = state.binding.spec
    kept = [task for task in spec.graceful_eviction_tasks if spec.is_dispatching_suspended(task.from_cluster)]
    awaited = tuple(f"dispatching to {task.from_cluster} to be resumed" for task in kept)
    return Handover(tuple(task.updated(replicas=0) for task in kept), awaited=awaited)


def _with_grace_for_the_latest(situation: Situation, departure: Departure, coming: Arrivals) -> Departure:
    """A replacement that comes late in a move gets the whole grace period too."""
    risen = [each.risen_at for each in coming.by_cluster.values() if each.unproven and each.risen_at]
    if not risen:
        return departure
    ends = situation.outlook.due(max(risen), departure.grace_seconds)
    return departure._replace(grace_ends=max(departure.grace_ends, ends))


def _kept(
    situation: Situation,
    state: BindingState,
    going: Sequence[Departure],
    coming: Arrivals,
    terms: Terms,
    may_be_missing: int,
) -> dict[str, int]:
    """How many of each departure's replicas are still needed."""
    spec = state.binding.spec

    def missing(departure: Departure) -> int:
        unproven = coming.unproven if departure.grace_ends > situation.now else 0
        return max(0, coming.unready + unproven - may_be_missing)

    kept = {}
    sharing = []
    for each in going:
        if _stays_whole(situation, state, each, coming):
            kept[each.cluster] = each.replicas
        elif not each.in_steps:
            kept[each.cluster] = each.replicas if missing(each) else 0
        elif not spec.divided:  # Each copy of a Duplicated workload stands by itself.
            kept[each.cluster] = min(each.replicas, missing(each))
        else:
            sharing.append((each, missing(each)))
    kept |= _shared_out(sharing)

    for each in going:
        if each.task and each.cluster in terms.not_before:
            kept[each.cluster] = max(kept[each.cluster], 1 if each.in_steps else each.replicas)
    return kept


def _shared_out(departures_with_missing: Sequence[tuple[Departure, int]]) -> dict[str, int]:
    """Divided replicas stand in for each other, so together no more are kept than are missing. Those kept are the
    Ready ones, as far as there are any.
    """
    kept = {each.cluster: 0 for each, _ in departures_with_missing}
    total = 0
    for only_serving in (True, False):
        for each, missing in sorted(departures_with_missing, key=lambda pair: pair[1]):
            available = (each.serving if only_serving else each.replicas) - kept[each.cluster]
            more = max(0, min(available, missing - total))
            kept[each.cluster] += more
            total += more
    return kept


def _stays_whole(situation: Situation, state: BindingState, departure: Departure, coming: Arrivals) -> bool:
    # An imported task names no replacement, so only its grace period can tell when it has done its job.
    only_has_its_grace = not coming.by_cluster and departure.grace_ends > situation.now
    is_suspended = state.binding.spec.is_dispatching_suspended(departure.cluster)
    return only_has_its_grace or is_suspended or _is_kept_for_ever(departure)


def _is_kept_for_ever(departure: Departure) -> bool:
    return bool(departure.task and departure.task.suppress_deletion)


def _task(
    situation: Situation, departure: Departure, task: GracefulEvictionTask, kept: int, coming: Arrivals
) -> GracefulEvictionTask:
    if _has_had_its_time(situation, departure, coming):
        task = task.replace(producer=PRODUCER)
    return task.updated(replicas=kept) if departure.in_steps else task


def _has_had_its_time(situation: Situation, departure: Departure, coming: Arrivals) -> bool:
    """Another producer's task bars its cluster, and must not bar the only one for ever. So it becomes ours."""
    is_foreign = departure.task is not None and departure.task.producer != PRODUCER
    return is_foreign and not _awaits_its_grace(situation, departure, coming)


def _awaits_its_grace(situation: Situation, departure: Departure, coming: Arrivals) -> bool:
    pods_cannot_tell = coming.unproven > 0 or not coming.by_cluster
    return pods_cannot_tell and departure.grace_ends > situation.now


def _timers(situation: Situation, staying: Sequence[Departure], coming: Arrivals) -> tuple[datetime, ...]:
    timers = [each.grace_ends for each in staying if _awaits_its_grace(situation, each, coming)]
    if any(_has_had_its_time(situation, each, coming) for each in staying):
        timers.append(situation.now)  # Its cluster is open again.
    return (*timers, *coming.timers)


def _with_what_it_awaits(
    situation: Situation,
    state: BindingState,
    step: Handover,
    going: Sequence[Departure],
    coming: Arrivals,
    terms: Terms,
) -> Handover:
    spec = state.binding.spec
    suspended = [each.cluster for each in going if spec.is_dispatching_suspended(each.cluster)]
    awaited = [arrival.awaited for arrival in coming.by_cluster.values() if arrival.awaited]
    awaited += [f"dispatching to {name} to be resumed" for name in suspended]
    awaited += [terms.not_before[each.cluster] for each in going if each.cluster in terms.not_before]
    if coming.unplaced:
        awaited.append(f"a cluster with room for {coming.unplaced} more replica(s)")
    is_in_grace = any(_awaits_its_grace(situation, each, coming) for each in going)
    if awaited and not is_in_grace:
        return step._replace(awaited=tuple(dict.fromkeys(awaited)), is_hopeless=coming.unplaced > 0)
    is_raised = terms.live_replicas is not None and terms.listed_as
    grace = f"the autoscaler to make the raised minimum's pods or {GRACE_PERIOD}" if is_raised else GRACE_PERIOD
    return step._replace(
        awaited=tuple(dict.fromkeys([*awaited, grace])),
        only_awaits_time=not awaited,
        is_hopeless=coming.unplaced > 0,
    )
