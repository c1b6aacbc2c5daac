"""Gaps in the clusters' prices and figures that would make a rebalance's plan misleading."""

from collections import Counter
from collections.abc import Iterable, Mapping

from placement.engine.fleet.snapshot import Fleet
from placement.model.dependencies import some_of
from placement.model.meta import Key
from placement.model.quantity import quantity
from placement.model.quota_accounts import Holding, counted_request
from placement.model.rebalancing import RebalanceMove
from placement.model.targets import BindingState


def of_missing_prices(fleet: Fleet, states: Mapping[Key, BindingState], moves: Iterable[RebalanceMove]) -> list[str]:
    """A cluster on which a price was forgotten or misspelt would draw everything."""
    priced = {cluster.name: cluster.spec.extensions.prices.keys() for cluster in fleet.clusters.values()}
    missing = set()
    for move in (each for each in moves if each.reason == "Cost"):
        requested = counted_request(states[Key(move.namespace, move.name)].binding)
        paid_for = {resource for name in move.before for resource in priced.get(name, ()) if resource in requested}
        gaining = [name for name, count in move.after.items() if count > move.before.get(name, 0)]
        missing |= {(name, resource) for name in gaining for resource in paid_for - priced[name]}
    named = some_of(f"{resource} on {name}" for name, resource in sorted(missing))
    return [f"replicas move to save cost where spec.extensions.prices has no price: {named}"] if missing else []


def of_uncounted_targets(fleet: Fleet, states: Iterable[BindingState]) -> list[str]:
    """Targets that a binding came with are taken to be in `allocated`. If not, their room is given out again."""
    held: Counter[tuple[str, str]] = Counter()
    for holding in (Holding.of(state.binding) for state in states):
        for name, replicas in holding.replicas.items():
            held.update({(name, resource): replicas * units for resource, units in holding.request.items()})
    beyond = [
        f"{quantity(resource, taken)} of {quantity(resource, units)} {resource} on {cluster.name}"
        for slot, cluster in sorted(fleet.clusters.items())
        if cluster.is_declared and not cluster.spec.extensions.node_pools
        for resource, units in sorted(fleet.capacity.allocatable(slot).items())
        if (taken := held[cluster.name, resource]) > units
    ]
    advice = "a declared cluster's resourceSummary.allocated must include the targets that bindings come with"
    return [f"bindings hold {some_of(beyond)}, which no plan mends; {advice}"] if beyond else []
