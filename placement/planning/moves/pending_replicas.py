"""After an edit or a reschedule, moves the replicas that a target holds and has no room to start.

The engine takes it that whatever a target holds fits there, so that a full cluster never costs a running replica.
"""

import dataclasses

from placement.engine.framework.cycle import Decision, Request
from placement.planning.moves.readiness import has_no_unseen_pods
from placement.planning.moves.room import replicas_on_nodes, vacancy_beside_its_pods
from placement.planning.situation import Situation


def with_pending_moved(situation: Situation, request: Request, decision: Decision) -> Decision:
    """The decision, or one that gives those replicas to clusters where they fit, if there are any."""
    state, spec = request.state, request.state.binding.spec
    fitting = _fitting_where_short(situation, request, decision)
    if not fitting:
        return decision
    keeps = fitting if spec.divided else dict.fromkeys(fitting, 0)  # A Duplicated target has all replicas or none.
    moved = situation.engine.decide(situation.fleet, dataclasses.replace(request, leave={**keeps, **request.leave}))
    is_replaced = spec.divided or len(moved.targets) >= len(decision.targets)
    evictions_left = {name: why for name, why in moved.blocked.items() if name in request.leave}
    if not (moved.placed and is_replaced and evictions_left.keys() <= decision.blocked.keys()):
        return decision
    still_short = moved.blocked.keys() - request.leave.keys()
    is_any_help = len(still_short) < len(fitting) or moved.targets != state.binding.spec.held
    return dataclasses.replace(moved, blocked=evictions_left, waits_for=decision.waits_for) if is_any_help else decision


def _fitting_where_short(situation: Situation, request: Request, decision: Decision) -> dict[str, int]:
    """The targets that the decision gives more replicas than they can run, each with the number that they can."""
    state = request.state
    on_nodes = {}
    for name, held in state.binding.spec.held.items():
        bound = replicas_on_nodes(state, name)
        lacks_pods = bound < min(held, decision.targets.get(name, 0)) and not state.targets[name].finished
        if lacks_pods and name not in request.stay and has_no_unseen_pods(situation, state, name):
            on_nodes[name] = bound
    if not on_nodes:
        return {}
    room = vacancy_beside_its_pods(situation, state)
    return {name: bound + room[name] for name, bound in on_nodes.items() if bound + room[name] < decision.targets[name]}
