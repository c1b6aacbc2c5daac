"""Which nodes get room back from pods that are supposed gone. The counts of these placings are negative."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from placement.engine.arrays import Ints, Mask, fill_in_turn, filled, where, zeros
from placement.engine.capacity.loads import Load
from placement.engine.capacity.node_set import SUMMARY_NODE, NodeSet
from placement.engine.capacity.placings import Placing
from placement.engine.capacity.set_departures import departure
from placement.engine.capacity.set_fit import Site
from placement.model.quantity import PODS, Amounts


class Vacated:
    """What each node of one cluster has got back so far, so that it is never given more than its pods use."""

    def __init__(self, nodes: NodeSet) -> None:
        self._nodes = nodes
        self._amounts: dict[str, Ints] = defaultdict(partial(zeros, len(nodes.nodes)))

    def add(self, placings: Iterable[Placing], sign: int) -> None:
        for _, size, offsets, counts in placings:
            for resource, units in size.items():
                self._amounts[resource][offsets] -= counts * (sign * units)

    def still_in_use(self, resource: str) -> Ints:
        return np.asarray(np.maximum(self._nodes.requested(resource) - self._amounts[resource], 0))


def busy_enough_for(nodes: NodeSet, size: Amounts, most: int, vacated: Vacated | None = None) -> Ints:
    """How many pods of this size, up to `most`, could be running on each node, besides those that have `vacated` it."""
    counts = filled(len(nodes.nodes), most)
    for resource in [resource for resource in size if resource != PODS] or [PODS]:
        in_use = vacated.still_in_use(resource) if vacated else nodes.requested(resource)
        np.minimum(counts, in_use // size.get(resource, 1), out=counts)
    if nodes.nodes[0].name == SUMMARY_NODE:
        counts[0] = most
    return counts


def pods_leaving(
    nodes: NodeSet, load: Load, allowed: Mask, leaves: Mapping[str, int], vacated: Vacated
) -> list[Placing]:
    """Pods of one size leave the nodes that `leaves` names or, with none, the first that are still busy enough."""
    size = load.size
    if leaves:
        present = np.array([leaves.get(node.name, 0) for node in nodes.nodes], np.int64)
        return [_given_back(load, size, fill_in_turn(present, load.pods))]

    counts = fill_in_turn(busy_enough_for(nodes, size, load.pods, vacated) * allowed, load.pods)
    placings, found = [_given_back(load, size, counts)], sum(counts.tolist())
    if found == load.pods:
        return placings
    # Earlier guesses may have left no node busy enough for a pod that does run. It then frees what is left, anywhere.
    stranded = min(load.pods, sum((busy_enough_for(nodes, size, load.pods) * allowed).tolist())) - found
    for resource, units in size.items() if stranded else ():
        left = np.maximum(vacated.still_in_use(resource) - counts * units, 0) * allowed
        placings.append(_amounts_given_back(load, resource, fill_in_turn(left, stranded * units)))
    return placings


def set_leaving(site: Site, loads: Sequence[Load], allowed: Sequence[Mask], leaves: Mapping[str, int]) -> list[Placing]:
    """The components give back their host ports, and the nodes their amounts."""
    pods, freed = departure(site, loads, allowed, leaves)
    placings = [_given_back(load, {}, counts) for load, counts in zip(loads, pods, strict=True)]
    return placings + [_amounts_given_back(loads[0], resource, column) for resource, column in freed.items()]


def _given_back(load: Load, size: Amounts, counts: Ints) -> Placing:
    offsets = where(counts > 0)
    return Placing(load, size, offsets, -counts[offsets])


def _amounts_given_back(load: Load, resource: str, units: Ints) -> Placing:
    """It is counted in single units, and holds no host port."""
    return _given_back(load._replace(is_growth=True), {resource: 1}, units)
