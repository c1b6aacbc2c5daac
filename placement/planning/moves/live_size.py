"""Moves an autoscaled workload at the size that it really has.

Its shares add up to the autoscaler's minimum, and far more pods may run. So for as long as a move lasts, the targets
that take over are listed with more than their share, which consumers make the autoscaler's minimum there.
"""

import dataclasses
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.engine.reach import open_names
from placement.model.targets import BindingState
from placement.planning.moves.readiness import is_traced, is_up
from placement.planning.moves.room import vacancy, vacancy_beside_its_pods
from placement.planning.scale_downs import shrunk
from placement.planning.shares import shared_by_weight
from placement.planning.situation import Situation


class LiveSize(NamedTuple):
    """How the pods that a decision displaces are taken over."""

    raised: Mapping[str, int] = {}
    """The targets that are to run more than their share, and how many."""
    replicas: int | None = None
    """The pods that ran when the move began."""
    taken_over: int | None = None
    """The pods on dropped targets that have been provided for."""
    homeless: int = 0
    """The displaced pods that no target has room for."""


_UNRAISED = LiveSize()


def at_live_size(situation: Situation, request: Request, decision: Decision) -> tuple[Decision, LiveSize | None]:
    """The decision with its raises, if its targets have room for the pods, or else another that has.

    Where none has, the decision keeps the present targets, and comes with None.
    """
    state = request.state
    first = taking_over(situation, state, decision)
    if not first.homeless or not _may_be_refused(situation, request, decision):
        return decision, first

    roomier = situation.engine.decide(situation.fleet, _for_roomier_clusters(situation, request, decision))
    if roomier.placed and roomier.blocked.keys() <= decision.blocked.keys():
        second = taking_over(situation, state, roomier)
        if not second.homeless:
            return roomier, second
    return _refusal(situation, request, decision), None


def as_recorded(state: BindingState, shares: Mapping[str, int]) -> LiveSize:
    """For a decision that moves nothing more: the raises of the move that is under way, if one is."""
    noted = state.binding.status.extensions
    if noted.moving is None or noted.moving.live_replicas is None:
        return _UNRAISED
    listed = state.binding.listed
    raised = {name: listed[name] for name in noted.arriving if name in shares and listed[name] > shares[name]}
    return LiveSize(raised, noted.moving.live_replicas, noted.moving.taken_over)


def keeping_up(situation: Situation, state: BindingState, shares: Mapping[str, int]) -> LiveSize:
    """As `as_recorded`, raised further by the pods that the autoscaler has since added on the dropped targets."""
    live = as_recorded(state, shares)
    if live.replicas is None or live.taken_over is None:
        return live
    added = _on_dropped_targets(situation, state, shares) - live.taken_over
    if added <= 0:
        return live
    arriving = {name: 1 for name in state.binding.status.extensions.arriving if name in shares}
    more = {
        name: count for name, count in shared_by_weight(added, arriving, vacancy(situation, state)).items() if count
    }
    further = {
        name: live.raised.get(name, max(shares[name], _live(situation, state, name))) + count
        for name, count in more.items()
    }
    placed = sum(more.values())
    return LiveSize({**live.raised, **further}, live.replicas + placed, live.taken_over + placed, added - placed)


def _on_dropped_targets(situation: Situation, state: BindingState, targets: Mapping[str, int]) -> int:
    return sum(_live(situation, state, name) for name in state.binding.listed if name not in targets)


def taking_over(situation: Situation, state: BindingState, decision: Decision) -> LiveSize:
    """Share the pods that the decision displaces among the targets that grow, and then among the other open ones."""
    binding, targets, noted = state.binding, decision.targets, state.binding.status.extensions
    live = {name: _live(situation, state, name) for name in {*binding.listed, *targets}}
    total = (noted.moving and noted.moving.live_replicas) or sum(live[name] for name in binding.listed)
    growth = _growth(state, targets)
    given_up = sum(max(0, count - targets[name]) for name, count in binding.spec.held.items() if name in targets)
    dropped = sum(count for name, count in binding.spec.held.items() if name not in targets)
    # A target that only shrinks keeps its pods, but its autoscaler may then end as many as others take of its share.
    handed_on = min(given_up, max(0, sum(growth.values()) - dropped))
    displaced = total - sum(live[name] for name in targets) + handed_on
    takes_any_away = given_up or not binding.listed.keys() <= targets.keys()
    on_dropped = _on_dropped_targets(situation, state, targets)
    if displaced <= 0 or not takes_any_away:
        return LiveSize(replicas=total, taken_over=on_dropped)

    room = vacancy_beside_its_pods(situation, state)
    growing = {name: 1 for name in noted.arriving if name in targets} | growth
    is_open = open_names(situation.engine, situation.fleet, binding)
    others = {name: 1 for name in targets if name in is_open and name not in growing}
    taken = shared_by_weight(displaced, growing, room)
    taken |= shared_by_weight(displaced - sum(taken.values()), others, room)

    wanted = {name: live[name] + more for name, more in taken.items() if more or name in growing}
    raised = {name: count for name, count in wanted.items() if count > targets[name]}
    return LiveSize(raised, total, on_dropped, homeless=displaced - sum(taken.values()))


def _live(situation: Situation, state: BindingState, name: str) -> int:
    """Where its pods cannot be seen, it is taken to run at its minimum."""
    if not is_traced(situation, state, name):
        return state.binding.listed.get(name, 0)
    return state.usage[name].running if name in state.usage else 0


def _growth(state: BindingState, targets: Mapping[str, int]) -> dict[str, int]:
    held = state.binding.spec.held
    return {name: count - held.get(name, 0) for name, count in targets.items() if count > held.get(name, 0)}


def _dropped(state: BindingState, decision: Decision) -> list[str]:
    return sorted(state.binding.spec.held.keys() - decision.targets.keys())


def _may_be_refused(situation: Situation, request: Request, decision: Decision) -> bool:
    """Leaving a cluster that is down gains capacity however little of it fits."""
    dropped = _dropped(request.state, decision)
    return bool(dropped) and all(is_up(situation, name) for name in dropped)


def _for_roomier_clusters(situation: Situation, request: Request, decision: Decision) -> Request:
    """Each replica that moves then needs room for all the pods that it stands for."""
    state, spec = request.state, request.state.binding.spec
    shares = shrunk(situation, request)  # An adopted binding holds its live counts, and not shares yet.
    dropped = _dropped(state, decision)
    pods = sum(_live(situation, state, name) for name in dropped)
    replicas = max(1, sum(shares.get(name, 0) for name in dropped))
    with_shares = state.binding.replace(spec=spec.with_targets(shares, spec.graceful_eviction_tasks))
    each = Fraction(max(pods, replicas), replicas)
    return dataclasses.replace(
        request, state=BindingState(with_shares, state.targets, state.usage), pods_a_replica=each
    )


def _refusal(situation: Situation, request: Request, decision: Decision) -> Decision:
    state = request.state
    dropped = _dropped(state, decision)
    pods = sum(_live(situation, state, name) for name in dropped)
    why = f"no clusters have room for the {pods} pods that its autoscaler runs on {', '.join(dropped)}."
    blocked = dict.fromkeys(request.leave, why)
    if blocked:
        staying = situation.engine.decide(situation.fleet, dataclasses.replace(request, leave={}))
        if not _dropped(state, staying):
            return dataclasses.replace(staying, blocked=blocked)
    group = state.binding.status.scheduler_observing_affinity_name
    message = f"{why} The present targets stay."
    return Decision("Unschedulable", message, state.binding.spec.held, group, (), "capacity", blocked=blocked)
