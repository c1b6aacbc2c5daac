"""What each node gets back when the running pods of a set of components are supposed gone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, fill_in_turn, zeros
from placement.engine.capacity.loads import Load
from placement.engine.capacity.set_fit import Site
from placement.engine.capacity.set_shares import likeliest_nodes, times_over
from placement.model.quantity import MAX_AMOUNT


class Departure(NamedTuple):
    """Both have a column with a row for each node."""

    pods: list[Ints]
    """For each load, its pods there."""
    freed: dict[str, Ints]


def departure(site: Site, loads: Sequence[Load], allowed: Sequence[Mask], leaves: Mapping[str, int]) -> Departure:
    """`allowed` has the nodes that each load may run on, and `leaves` the set's pods on each, where that is known.

    No node gives back more than is used on it. What it cannot have held is taken to be on the set's other nodes.
    """
    nodes = site.nodes.nodes
    slots = np.array([leaves.get(node.name, 0) if leaves else UNLIMITED for node in nodes], np.int64)
    slots[site.unlisted] = UNLIMITED
    used = {resource: _used(site, resource) for resource in site.free}
    freed = {resource: zeros(len(nodes)) for resource in site.free}
    unexplained = dict.fromkeys(site.free, 0)
    pods = [zeros(len(nodes)) for _ in loads]

    # A load that few nodes are busy enough for is the easiest to find, so it is looked for first.
    possible_places = [times_over(load.size, used)[among].sum() for load, among in zip(loads, allowed, strict=True)]
    for index in np.argsort(possible_places, kind="stable").tolist():
        load, open_slots = loads[index], slots * allowed[index]
        pods[index] = counts = likeliest_nodes(load.size, load.pods, open_slots, used, is_certain=bool(leaves))
        slots -= counts
        for resource in load.amounts.keys() & used.keys():
            taken = np.minimum(counts * load.size.get(resource, 0), used[resource])
            used[resource] -= taken
            freed[resource] += taken
            unexplained[resource] += load.amounts[resource] * int(counts.sum()) // load.pods - int(taken.sum())

    has_its_pods = np.sum(pods, axis=0) > 0
    for resource, units in unexplained.items():
        freed[resource] += fill_in_turn(np.minimum(used[resource] * has_its_pods, units), units)
    return Departure(pods, freed)


def _used(site: Site, resource: str) -> Ints:
    """What running pods request on each node, less what earlier departures have given back."""
    nodes = site.nodes
    requested = np.array([node.requested.get(resource, 0) for node in nodes.nodes], np.int64)
    given_back = np.maximum(site.free[resource] - nodes.free[resource], 0)
    return np.where(site.unlisted, MAX_AMOUNT, np.maximum(requested - given_back, 0))
