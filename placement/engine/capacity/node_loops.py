"""The loops over nodes, as kernels: counting the places for a pod, and putting pods into them.

They are given the columns of the node table. `free` has a row for each resource and a column for each node, and
`allowed` says which nodes the pod may use. A `size` has a row for each resource that the pod asks for, holding that
resource's row in `free` and the units. `runs` has a row for each slot, holding START, EXISTING and COUNT.
"""

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import UNLIMITED, Ints, Mask
from placement.engine.kernels import Kernel

START, EXISTING, COUNT = 0, 1, 2
"""Where a cluster's nodes begin, how many of them exist, and how many there are with those that a pool may add."""

EXACT_IN_FLOATS = 2**50
"""Up to twice this amount, a quotient in floating point has the right whole part. Unlike integers, it is vectorised."""

USUAL_RESOURCES = 3
"""Most pods ask for no more than CPU, memory and one of `pods`."""

_Places = NDArray[np.int32]


def _count_places(free: Ints, allowed: Mask, size: Ints, in_floats: bool, start: int, places: _Places) -> None:
    """Fill `places` with how many pods fit on each node from `start` on."""
    nodes = len(places)
    may_use = allowed[start : start + nodes]
    for node in range(nodes):
        places[node] = UNLIMITED if may_use[node] else 0
    for asked in range(len(size)):
        amounts, units = free[size[asked, 0], start : start + nodes], size[asked, 1]
        if in_floats:
            for node in range(nodes):
                places[node] = min(places[node], np.uint64(max(amounts[node], 0)) / float(units))
        else:
            for node in range(nodes):
                places[node] = min(places[node], max(amounts[node], 0) // units)


def _most_nodes(runs: Ints, slots: Ints) -> int:
    most = 0
    for slot in slots:
        most = max(most, runs[slot, COUNT])
    return most


def _places_in_clusters(free: Ints, allowed: Mask, size: Ints, in_floats: bool, runs: Ints, slots: Ints) -> Ints:
    """How many pods fit in each of these clusters."""
    sums, scratch = np.empty(len(slots), np.int64), np.empty(_most_nodes(runs, slots), np.int32)
    for position in range(len(slots)):
        places = scratch[: runs[slots[position], COUNT]]
        _count_places(free, allowed, size, in_floats, runs[slots[position], START], places)
        total = np.int64(0)
        for node in range(len(places)):
            total += places[node]
        sums[position] = total
    return sums


def _usual_places_in_clusters(free: Ints, allowed: Mask, size: Ints, runs: Ints, slots: Ints) -> Ints:
    """The same for a usual pod and amounts that are exact in floats. In one pass over the nodes, it takes half as long.

    It multiplies by reciprocals. Adding half a unit keeps their rounding from taking an exact fit below its number.
    """
    first, second, last = size[0], size[len(size) // 2], size[len(size) - 1]  # With fewer, one is looked at twice.
    free_1, free_2, free_3 = free[first[0]], free[second[0]], free[last[0]]
    each_1, each_2, each_3 = 1 / first[1], 1 / second[1], 1 / last[1]
    sums = np.empty(len(slots), np.int64)
    for position in range(len(slots)):
        start, total = np.uint64(runs[slots[position], START]), np.int64(0)  # Signed indexes are not vectorised.
        for node in range(start, start + np.uint64(runs[slots[position], COUNT])):
            fitting = min((free_1[node] + 0.5) * each_1, (free_2[node] + 0.5) * each_2, (free_3[node] + 0.5) * each_3)
            total += np.int32(max(0.0, min(fitting, UNLIMITED))) * allowed[node]
        sums[position] = total
    return sums


def _places_on_nodes(free: Ints, allowed: Mask, size: Ints, in_floats: bool, runs: Ints, slots: Ints) -> _Places:
    """How many pods fit on each node of these clusters, one cluster after another."""
    nodes = 0
    for slot in slots:
        nodes += runs[slot, COUNT]
    places, end = np.empty(nodes, np.int32), 0
    for slot in slots:
        begin, end = end, end + runs[slot, COUNT]
        _count_places(free, allowed, size, in_floats, runs[slot, START], places[begin:end])
    return places


def _lowest_level(places: _Places, low: int, high: int, pods: int, most_on_a_node: int) -> tuple[int, int]:
    """The lowest level that so many pods can bring the nodes' places down to, and the pods that are left over.

    No node is above `high`.
    """
    left_over = pods
    while low < high:
        middle, needed = (low + high) // 2, np.int64(0)
        for node in range(len(places)):
            needed += min(max(places[node] - middle, 0), most_on_a_node)
        if needed <= pods:
            high, left_over = middle, pods - int(needed)
        else:
            low = middle + 1
    return high, left_over


def _choose(places: _Places, existing: int, pods: int) -> None:
    """Turn each node's places into the pods that it takes.

    Like kube-scheduler, each pod goes to the node that then has the most room. Between equals it goes to the one that
    had most at first, and then to the earliest. An autoscaler adds a node only when those that exist are full.
    """
    top = 0
    for node in range(existing):
        top = max(top, int(places[node]))
    level, left = _lowest_level(places[:existing], max(0, top - pods), top, pods, UNLIMITED)
    # What is left cannot lower every node once more. Those above `cut` take one, and then the first of those at it.
    cut, at_the_cut = _lowest_level(places[:existing], level, top, left, 1)
    for node in range(existing):
        room = int(places[node])
        takes_one_more = level > 0 and (room > cut or (room == cut and at_the_cut > 0))
        if takes_one_more:
            left -= 1
            at_the_cut -= room == cut
        places[node] = max(room - level, 0) + takes_one_more
    for node in range(existing, len(places)):
        places[node] = min(int(places[node]), left)
        left -= int(places[node])


def _take(free: Ints, size: Ints, start: int, offsets: Ints, counts: Ints) -> None:
    """Put so many pods on each of these nodes of one cluster."""
    for asked in range(len(size)):
        for index in range(len(offsets)):
            free[size[asked, 0], start + offsets[index]] -= counts[index] * size[asked, 1]


def _pack(
    free: Ints, allowed: Mask, size: Ints, in_floats: bool, runs: Ints, slots: Ints, pods: int, versions: Ints
) -> tuple[Ints, Ints, Ints]:
    """Put up to so many pods in each of these clusters, and raise their versions.

    Gives the offsets of the nodes that took some, how many each took, and where each cluster's entries end.
    """
    scratch = np.empty(_most_nodes(runs, slots), np.int32)
    most_entries = len(slots) * min(pods, len(scratch))
    offsets, counts = np.empty(most_entries, np.int64), np.empty(most_entries, np.int64)
    ends, end = np.empty(len(slots), np.int64), 0
    for position in range(len(slots)):
        run, begin = runs[slots[position]], end
        taken = scratch[: run[COUNT]]
        _count_places(free, allowed, size, in_floats, run[START], taken)
        _choose(taken, run[EXISTING], pods)
        for node in range(len(taken)):
            if taken[node]:
                offsets[end], counts[end] = node, taken[node]
                end += 1
        _take(free, size, run[START], offsets[begin:end], counts[begin:end])
        ends[position] = end
        versions[slots[position]] += 1
    return offsets[:end], counts[:end], ends


places_in_clusters = Kernel(_places_in_clusters, helpers=(_most_nodes, _count_places))
usual_places_in_clusters = Kernel(_usual_places_in_clusters)
places_on_nodes = Kernel(_places_on_nodes, helpers=(_count_places,))
choose = Kernel(_choose, helpers=(_lowest_level,))
take = Kernel(_take)
pack = Kernel(_pack, helpers=(_most_nodes, _count_places, _lowest_level, _choose, _take))
