"""Room as the rules of moves need it: by the pods that really run, and with a binding supposed at another size."""

from collections.abc import Mapping

from placement.engine.decide import in_the_figures
from placement.engine.lacks import vacancy_for
from placement.model.demand import Demand
from placement.model.quantity import PODS, times
from placement.model.targets import BindingState, Reservation
from placement.planning.situation import Situation


def vacancy(situation: Situation, state: BindingState) -> dict[str, int]:
    """By cluster, how many further replicas fit beside all that runs or is reserved."""
    return vacancy_for(situation.engine, situation.fleet, state)


def vacancy_beside_its_pods(situation: Situation, state: BindingState) -> dict[str, int]:
    """As `vacancy`, but the room that the binding itself has only reserved counts as free."""
    fleet = situation.fleet
    with fleet.trial():
        for name in state.targets.keys() & fleet.slots.keys():
            fleet.reserve(fleet.slots[name], state.key, None)
        return vacancy(situation, state)


def replicas_on_nodes(state: BindingState, name: str) -> int:
    """Those whose pods have been given a node there, and so have their room."""
    usage = state.usage.get(name)
    return usage.requested.get(PODS, 0) // Demand.of(state.binding).request[PODS] if usage else 0


def suppose_running(situation: Situation, state: BindingState, replicas: Mapping[str, int]) -> None:
    """In a trial: the binding takes up exactly this many replicas on each of these clusters."""
    fleet, demand = situation.fleet, Demand.of(state.binding)
    for name in sorted(replicas.keys() & fleet.slots.keys()):
        count = replicas[name]
        reservation = Reservation(demand, times(demand.request, count), count) if count else None
        nodes = state.usage[name].nodes if name in state.usage else {}
        fleet.suppose(fleet.slots[name], state.key, reservation, demand, in_the_figures(state, name), nodes)
