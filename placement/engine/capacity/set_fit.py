"""Whether kube-scheduler would bind all the pods of a set of components on one cluster's nodes, and where.

It is not enough that some arrangement exists. kube-scheduler takes pods one at a time, in an order that we do not know,
and puts each on the emptiest node. So a small pod can spoil the only node that would hold a large one.

A component is *safe* if it fits wherever the others go. For each one that is not, the scheduler is played through with
that component coming last. Every step works on whole components, so the work does not grow with the number of pods.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, fill_in_turn, where, zeros
from placement.engine.capacity.admission import AdmittedPod
from placement.engine.capacity.exclusion import beside, count_apart, one_a_domain
from placement.engine.capacity.node_set import NodeSet
from placement.model.quantity import CPU, Amounts, divided_up

_MOST_STEPS = 64
"""How many components are placed, over all the orders that are tried on one cluster. One order is always tried."""

_SCORED = {CPU: 100, "memory": 200 * 2**20}
"""The resources by which kube-scheduler ranks nodes, each with what it takes a pod to use that requests none."""
_LEVELS = 10_000
"""How finely the fullness of nodes is told apart."""
_CLOSE_CALL = 0.02
"""kube-scheduler rounds its scores and draws lots among the best, so it may pick a node that is this much fuller."""


class Part(NamedTuple):
    """The pods of one component that need a node, and how many of them each node could take with no other there."""

    pod: AdmittedPod
    pods: int
    places: Ints


class Site(NamedTuple):
    """One cluster's nodes, with what is free on each."""

    nodes: NodeSet
    free: Mapping[str, Ints]
    unlisted: Mask
    """The row, if any, that stands for many nodes."""


class Misfit(NamedTuple):
    """A component of which only so many pods find a node."""

    pod: AdmittedPod
    fitting: int
    crowded_out: bool
    """It would fit if it came before the others."""


def misfit(site: Site, parts: Sequence[Part]) -> Misfit | None:
    """A component that kube-scheduler may leave unbound, or None if it would bind them all."""
    for part in parts:
        alone = count_apart(site.nodes, part.pod.apart_by, part.places)
        if alone < part.pods:
            return Misfit(part.pod, alone, crowded_out=False)
    for order in _risky_orders(site, parts):
        for part, counts in zip(order, _play(site, order), strict=True):
            if counts.sum() < part.pods:
                return Misfit(part.pod, int(counts.sum()), crowded_out=True)
    return None


def arrangement(site: Site, parts: Sequence[Part]) -> dict[AdmittedPod, Ints]:
    """How many pods of each component to reserve on each node. All find one if `misfit` has no objection."""
    largest_first = _smallest_first(parts)[::-1]
    for order in (next(_risky_orders(site, parts), largest_first), largest_first):
        placed = {part.pod: counts for part, counts in zip(order, _play(site, order), strict=True)}
        if all(placed[part.pod].sum() == part.pods for part in parts):
            break
    return placed


@lru_cache(maxsize=4096)
def places_to_be_safe(components: tuple[tuple[AdmittedPod, int], ...]) -> list[int]:
    """For each component with its number of pods: the places that it needs, and all that the others could spoil."""
    return [sum(pods * _places_spoiled(other, pod) for other, pods in components) for pod, _ in components]


def _places_spoiled(by: AdmittedPod, of: AdmittedPod) -> int:
    """The most places for pods of one component that a pod of another can take. By `pods`, it is at least 1."""
    if by.keys_apart(of):
        return UNLIMITED
    return max(divided_up(by.request.get(resource, 0), units) for resource, units in of.request.items())


def _risky_orders(site: Site, parts: Sequence[Part]) -> Iterator[list[Part]]:
    """For each component that is not safe, the tightest first, an order that ends with it."""
    needed = places_to_be_safe(tuple((part.pod, part.pods) for part in parts))
    margins = {
        part.pod: count_apart(site.nodes, part.pod.apart_by, part.places) / need
        for part, need in zip(parts, needed, strict=True)
    }
    ordered = _smallest_first(parts)
    at_risk = sorted((part for part in ordered if margins[part.pod] < 1), key=lambda part: margins[part.pod])
    for last in at_risk[: max(1, _MOST_STEPS // len(parts))]:
        yield [*(part for part in ordered if part is not last), last]


def _smallest_first(parts: Sequence[Part]) -> list[Part]:
    """By how easily the nodes take their pods. The order in which a binding lists its components changes nothing."""
    return sorted(parts, key=lambda part: (-int(part.places.sum()), part.pod.component))


def _play(site: Site, order: Sequence[Part]) -> list[Ints]:
    """For each component in turn, how many of its pods kube-scheduler would put on each node."""
    free = {resource: column.copy() for resource, column in site.free.items()}
    now, last = site._replace(free=free), order[-1]
    placed: list[Ints] = []
    for part in order:
        places = _places_left(part, free)
        for earlier, counts in zip(order, placed, strict=False):
            if _ports_clash(earlier.pod, part.pod):
                places[(counts > 0) & ~site.unlisted] = 0
            keys = earlier.pod.keys_apart(part.pod)
            if keys:
                places[beside(site.nodes, keys, where(counts > 0).tolist())] = 0
        placed.append(_choose(now, part, places, favoured=_harms(part.pod, last, free)))
        for resource in part.pod.request.keys() & free.keys():
            free[resource] -= placed[-1] * part.pod.request[resource]
    return placed


def _harms(pod: AdmittedPod, other: Part, free: Mapping[str, Ints]) -> Mask:
    """The nodes on which one such pod would cost another component a place."""
    places = _places_left(other, free)
    if _ports_clash(pod, other.pod) or pod.keys_apart(other.pod):
        return places > 0
    after_one = {resource: column - pod.request.get(resource, 0) for resource, column in free.items()}
    return _places_left(other, after_one) < places


def _places_left(part: Part, free: Mapping[str, Ints]) -> Ints:
    places = part.places.copy()
    for resource in part.pod.request.keys() & free.keys():
        np.minimum(places, free[resource] // part.pod.request[resource], out=places)
    return np.maximum(places, 0, out=places)


def _ports_clash(one: AdmittedPod, other: AdmittedPod) -> bool:
    return any(port.conflicts_with(held) for port in one.host_ports for held in other.host_ports)


class _Fullness:
    """How full each node gets with pods of one size.

    kube-scheduler adds a score for free room to one for balance. Together they come to preferring the node whose fuller
    resource, of CPU and memory, is the least full once the pod is there.
    """

    def __init__(self, site: Site, request: Amounts, favoured: Mask) -> None:
        self._size = len(favoured)
        self._lines = []
        """For each resource: the share of each node that is used, and the share that one pod adds."""
        for resource in _SCORED.keys() & site.free.keys():
            offered = site.nodes.allocatable[resource].astype(float)
            offered[offered <= 0] = np.finfo(np.float32).max  # A node that does not name it never runs short.
            used = (site.nodes.allocatable[resource] - site.free[resource]) / offered
            self._lines.append((used - favoured * _CLOSE_CALL, request.get(resource, _SCORED[resource]) / offered))

    def with_one_pod(self) -> Ints:
        """The level of each node."""
        shares = np.max([np.zeros(self._size), *(used + step for used, step in self._lines)], axis=0)
        return np.asarray(np.minimum(shares, 1) * _LEVELS, np.int64)

    def pods_up_to(self, level: int, places: Ints) -> Ints:
        """How many pods each node takes before it passes this level. At the top, that is all its places."""
        if level >= _LEVELS:
            return places
        counts = places.astype(float) if level >= 0 else np.zeros(self._size)
        for used, step in self._lines:
            np.minimum(counts, (level / _LEVELS - used) / step, out=counts)
        return np.maximum(counts, 0).astype(np.int64)


def _choose(site: Site, part: Part, places: Ints, favoured: Mask) -> Ints:
    """Each pod on the node that is then the least full, and in a close call on a favoured one."""
    nodes, fullness = site.nodes, _Fullness(site, part.pod.request, favoured)
    if part.pod.apart_by:
        places = one_a_domain(nodes, part.pod.apart_by, places, rank=fullness.with_one_pod())
    existing, spare = places.copy(), zeros(len(places))
    existing[nodes.existing :], spare[nodes.existing :] = 0, places[nodes.existing :]
    if existing.sum() <= part.pods:  # An autoscaler adds a node only when the others are full.
        return existing + fill_in_turn(spare, part.pods - int(existing.sum()))

    level = bisect_left(range(_LEVELS), part.pods, key=lambda each: int(fullness.pods_up_to(each, existing).sum()))
    below = fullness.pods_up_to(level - 1, existing)
    return below + fill_in_turn(fullness.pods_up_to(level, existing) - below, part.pods - int(below.sum()))
