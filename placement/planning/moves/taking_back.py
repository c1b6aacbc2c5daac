"""Takes an unfinished move back to the cluster whose drain was aborted. That is a move like any other, with no dip."""

import dataclasses

from placement.engine.framework.cycle import Decision, Request
from placement.model.moves import Move
from placement.model.targets import BindingState
from placement.planning.moves.arrivals import in_replicas
from placement.planning.moves.readiness import is_in_sight, is_up, ready_replicas
from placement.planning.moves.room import vacancy
from placement.planning.situation import Situation


def take_back(situation: Situation, request: Request, move: Move) -> Decision | None:
    """The decision that returns what it can. None if nothing can return, as when the room has gone to others."""
    state, spec = request.state, request.state.binding.spec
    shares = dict(in_replicas(spec, spec.held))
    homes = [name for name in move.take_back_to if _can_return_to(situation, request, name)]
    for home in homes:
        shares = _returned(situation, state, move, shares, home)
    lessened = {name for name, count in spec.held.items() if name not in shares or shares[name] < count}
    if shares.keys().isdisjoint(homes) or not lessened.isdisjoint(request.stay):
        return None

    # The engine is shown these as the present targets. It keeps them if they meet every rule.
    tasks = tuple(task for task in spec.graceful_eviction_tasks if task.from_cluster not in shares)
    supposed = state.binding.replace(
        spec=spec.with_targets(shares, tasks),
        status=state.binding.status.replace(scheduler_observing_affinity_name=move.from_group),
    )
    as_before = dataclasses.replace(request, state=BindingState(supposed, state.targets, state.usage))
    decision = situation.engine.decide(situation.fleet, as_before)
    return decision if decision.placed and not decision.targets.keys().isdisjoint(homes) else None


def _can_return_to(situation: Situation, request: Request, name: str) -> bool:
    cluster, target = situation.fleet.get(name), request.state.targets.get(name)
    is_still_leaving = target is not None and target.state == "Draining"
    is_in_service = cluster is not None and cluster.maintenance != "Draining" and is_up(situation, name)
    return is_still_leaving and is_in_service and name not in request.avoid


def _returned(
    situation: Situation, state: BindingState, move: Move, shares: dict[str, int], home: str
) -> dict[str, int]:
    """The shares with `home` among them again. They are taken from the replacements that are least Ready."""
    spec, noted = state.binding.spec, move.by_cluster
    still_there = state.targets[home].replicas
    fitting = still_there + vacancy(situation, state)[home]
    gained = {name: count - noted[name].before for name, count in shares.items() if name in noted}
    gainers = sorted(
        (name for name in gained if gained[name] > 0), key=lambda name: _surplus_ready(state, name, shares)
    )

    if not spec.divided:
        if fitting < spec.replica_count:
            return shares
        replacement = [name for name in gainers if not noted[name].before][:1]
        return {name: count for name, count in shares.items() if name not in replacement} | {
            home: max(1, spec.replica_count)
        }

    wanted = min(noted[home].before if home in noted else still_there, fitting)
    returned = shares | {home: 0}
    # A target may have had its share before the drain and never have run it, as after `adopt --overwrite`.
    unready = [name for name in gained if is_in_sight(situation, state, name)]
    floors = [(name, noted[name].before) for name in gainers] + [
        (name, ready_replicas(state, name)) for name in unready
    ]
    for name, floor in floors:
        taken = max(0, min(returned[name] - floor, wanted - returned[home]))
        returned[name] -= taken
        returned[home] += taken
    return {name: count for name, count in returned.items() if count}


def _surplus_ready(state: BindingState, name: str, shares: dict[str, int]) -> tuple[int, str]:
    return ready_replicas(state, name) - shares[name], name
