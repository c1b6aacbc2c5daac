"""In an exchange of room, lists new replicas only as the room for them really comes free."""

from collections.abc import Mapping, Sequence

from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.moves import Partner
from placement.model.targets import BindingState
from placement.planning.moves.room import replicas_on_nodes, vacancy
from placement.planning.situation import Situation


def held_back(
    situation: Situation, state: BindingState, targets: Mapping[str, int], partners: Sequence[Partner]
) -> dict[str, int]:
    """The targets that cannot run their whole share yet, each with what it can."""
    listed = state.binding.listed
    growing = [name for name, share in targets.items() if share > listed.get(name, 0)]
    if not growing:
        return {}
    with situation.fleet.trial():
        for each in (state, *situation.neighbours.named([Key(each.namespace, each.name) for each in partners])):
            _lift_promised_room(situation, each)
        room = vacancy(situation, state)
    startable = {name: max(listed.get(name, 0), replicas_on_nodes(state, name)) + room.get(name, 0) for name in growing}
    return {name: count for name, count in startable.items() if count < targets[name]}


def _lift_promised_room(situation: Situation, state: BindingState) -> None:
    """Replicas that have yet to start are reserved, which keeps other bindings out. It must not keep partners out."""
    fleet, demand = situation.fleet, Demand.of(state.binding)
    for name, target in state.targets.items():
        if target.nominated and target.desired is not None and name in fleet.slots:
            usage = state.usage.get(name)
            listed_only = target._replace(nominated=0).reserving(demand.request, usage)
            fleet.reserve(fleet.slots[name], state.key, listed_only.reservation(demand, usage))
