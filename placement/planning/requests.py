"""What the engine is asked. It knows no time and no other binding, so what depends on those is worked out here."""

from collections.abc import Sequence

from placement.engine.framework.cycle import Request
from placement.model.dependencies import needs
from placement.model.targets import BindingState
from placement.planning.backoff import remembered_backoffs
from placement.planning.evictions import NO_EVICTIONS, Evictions, evictions, may_outstay, outstayed, still_failing
from placement.planning.moves.readiness import is_up
from placement.planning.moves.staying import staying
from placement.planning.orders import NO_ORDERS, Orders
from placement.planning.situation import Situation


def request_now(situation: Situation, state: BindingState, fresh: bool = False) -> Request:
    """For a binding that is decided by itself."""
    needed = situation.neighbours.dependencies(state.binding)
    return request_for(situation, state, due_evictions(situation, state), needed, fresh)


def due_evictions(situation: Situation, state: BindingState, orders: Orders = NO_ORDERS) -> Evictions:
    """Its own, and those that it is ordered to make."""
    if not (state.targets and situation.has_timers_for(state.binding)):
        return NO_EVICTIONS
    own = evictions(situation, state)
    if not orders.leave:
        return own
    ordered = {name: cause for name, cause in orders.leave.items() if name in state.binding.spec.held}
    return own._replace(
        leave={**own.leave, **dict.fromkeys(ordered, 0)},
        causes={name: cause for name, cause in ordered.items() if cause} | dict(own.causes),
        forced=own.forced | {name for name in ordered if not is_up(situation, name)},
    )


def request_for(
    situation: Situation,
    state: BindingState,
    due: Evictions,
    needed: Sequence[BindingState],
    fresh: bool = False,
    orders: Orders = NO_ORDERS,
) -> Request:
    binding = state.binding
    request = Request(state, fresh or binding.fresh, avoid=orders.avoid, most_copies=orders.most_copies)
    if binding.status.extensions.backoffs:
        backoffs = remembered_backoffs(situation, binding, request.fresh)
        request.avoid |= {each.cluster for each in backoffs if each.until > situation.now}
    if binding.spec.extensions.mirrored:
        request.avoid |= _closed_by_karmada(state)
    if may_outstay(binding) and situation.has_timers_for(binding):
        request.avoid |= outstayed(situation, binding) | still_failing(situation, state)
    if state.targets:
        failed = {name for name in due.forced if not due.leave[name]}
        request.stay = {**orders.stay, **staying(situation, state, failed)}
        # Where only some replicas have failed, those go and the others stay.
        in_part = {name for name in due.forced - failed if not binding.spec.is_dispatching_suspended(name)}
        request.leave = {
            name: keeps for name, keeps in due.leave.items() if name in in_part or name not in request.stay
        }
        request.redivide = bool(binding.status.extensions.cramped)
    if needed:
        resources = (each.binding.spec.resource for each in needed if needs(binding, each.binding))
        request.dependency_kinds = frozenset((resource.api_version, resource.kind) for resource in resources)
    return request


def _closed_by_karmada(state: BindingState) -> set[str]:
    """Where it is evicting from and, for a binding that runs somewhere, where it would hold a new copy back."""
    spec = state.binding.spec
    named = spec.suspension.dispatching_on_clusters if spec.suspension else None
    undeliverable = set(named.cluster_names) - spec.held.keys() if named and spec.clusters else set()
    return undeliverable.union(state.binding.status.extensions.karmada.evicted)
