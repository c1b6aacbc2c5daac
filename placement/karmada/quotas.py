"""What follows from Karmada being able to refuse a result, as a FederatedResourceQuota makes it do.

A refused result gives its room back, and is from then on only tried as a dry run. Once that passes it is decided
again. A binding that may preempt is tried in the same way first, so that no victim gives way for nothing.
"""

from collections.abc import Mapping, Set

from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.targets import BindingState


def only_grows(binding: Binding, wanted: Mapping[str, int], delivered: Mapping[str, int]) -> bool:
    """Whether it asks for more replicas outside a move. A move keeps its room, and goes on in smaller steps."""
    has_more = any(replicas > delivered.get(name, 0) for name, replicas in wanted.items())
    return has_more and binding.status.extensions.moving is None


def without_undelivered_room(state: BindingState, delivered: Mapping[str, int]) -> BindingState:
    request = Demand.of(state.binding).request
    waiting = {
        name: row for name, row in state.targets.items() if row.reserved and row.replicas > delivered.get(name, 0)
    }
    released = {name: row.released(request) for name, row in waiting.items()}
    return BindingState(state.binding, {**state.targets, **released}, state.usage)


def size_to_try(binding: Binding, delivered: Mapping[str, int], members: Set[str]) -> dict[str, int] | None:
    """Targets as large as it would have after a preemption, or None if it has that many. A quota goes by their sum."""
    spec = binding.spec
    targets = dict(delivered) or dict.fromkeys(sorted(members)[:1], 0)
    if not spec.divided:
        whole = dict.fromkeys(targets, spec.replica_count)
    elif targets:
        first = min(targets)
        whole = targets | {first: targets[first] + spec.replica_count - sum(targets.values())}
    else:
        whole = {}
    return whole if sum(whole.values()) > sum(delivered.values()) else None


def with_leave_to_preempt(state: BindingState) -> BindingState:
    binding, noted = state.binding, state.binding.status.extensions
    karmada = noted.karmada.replace(admitted_generation=binding.metadata.generation)
    status = binding.status.replace(extensions=noted.replace(karmada=karmada))
    return BindingState(binding.replace(status=status), state.targets, state.usage)
