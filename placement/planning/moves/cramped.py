"""Notices static weights that lack of room keeps a binding from following.

The engine then gives the replicas to other clusters and succeeds, and nothing would look at the weights again. A
binding that allows some disruption goes on trying, since an exchange of room may get it there.
"""

import dataclasses

from placement.engine.framework.cycle import Decision, Request
from placement.model.placement import Strategy
from placement.planning.moves.disruption import allowance
from placement.planning.moves.room import vacancy
from placement.planning.situation import Situation


def is_cramped(situation: Situation, request: Request, decision: Decision) -> bool:
    """For a decision that follows an edit or a reschedule."""
    state, spec = request.state, request.state.binding.spec
    if not (spec.divided and spec.rules.strategy is Strategy.STATIC and allowance(state)):
        return False
    wish = situation.engine.decide(situation.fleet, dataclasses.replace(request, ignores_room=True))
    short = [name for name, count in wish.targets.items() if count > decision.targets.get(name, 0)]
    if not (wish.placed and short):
        return False
    room, listed = vacancy(situation, state), state.binding.listed
    return any(wish.targets[name] > listed.get(name, 0) + room.get(name, 0) for name in short)
