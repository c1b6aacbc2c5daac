"""How many more replicas of one demand some clusters would admit and schedule, and in words why no more."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, where
from placement.engine.capacity.admission import Replica
from placement.engine.capacity.ledger import Capacity
from placement.engine.capacity.nodes import needs_own_nodes
from placement.engine.capacity.obstacles import obstacles, set_obstacles
from placement.engine.capacity.quotas import Headroom
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.quantity import quantity


class Holding(NamedTuple):
    """What a binding has on one cluster."""

    replicas: int
    usage: Usage | None


class Bottleneck(NamedTuple):
    """Why some clusters cannot take enough. `detail` gives the numbers for the cluster at one position."""

    clusters: Mask
    reason: str
    detail: Callable[[int], str] | None = None
    resolvable: bool = True
    """Freeing capacity could end it."""


class Vacancy:
    """For clusters that all make the same replica of the demand. Each array has one entry for each of `slots`."""

    def __init__(
        self,
        capacity: Capacity,
        namespace: str,
        replica: Replica,
        slots: Ints,
        key: Hashable,
        holdings: Mapping[int, Holding],
        per_node: bool,
    ) -> None:
        self._capacity, self._namespace, self._replica, self._slots = capacity, namespace, replica, slots
        self._key, self._holdings, self._per_node = key, holdings, per_node
        self._totals = capacity.total if per_node else capacity.summary

    def count(self) -> tuple[Ints, Ints]:
        """The replicas that there is room for node by node, and those that may be added."""
        capacity, slots = self._capacity, self._slots
        vacant = capacity.total.fit(self._replica.request, slots)
        if capacity.nodes.packings or self._replica.is_exclusive:
            np.minimum(vacant, self._on_nodes(), out=vacant)
        vacant, more = by_state_of_figures(capacity, vacant, slots)
        if self._replica.rejection or capacity.quotas.bound(self._namespace):
            admitted = self._admitted()
            vacant, more = np.minimum(vacant, admitted), np.minimum(more, admitted)
        return vacant, more

    def bottlenecks(self, more: Ints) -> Iterator[Bottleneck]:
        """Why clusters cannot take this many more replicas each."""
        capacity, slots, rejection = self._capacity, self._slots, self._replica.rejection
        growing = more > 0
        if rejection:
            describe = (lambda _: rejection.detail) if rejection.detail else None
            yield Bottleneck(growing, rejection.reason, describe, resolvable=False)
            return
        measured = growing & ~capacity.unknown[slots] & ~capacity.unlimited[slots]
        for resource, units in self._replica.request.items():
            free = self._totals.column(resource)[slots]
            short = measured & (free // units < more)
            detail = partial(self._short_by, resource, units, more, free)
            yield Bottleneck(short, f"cluster(s) had insufficient {resource}", detail)
        if self._per_node:
            yield self._too_few_nodes(more, measured)
            yield from self._quota_bottlenecks(more)

    def _on_nodes(self) -> Ints:
        """How many more fit node by node. No limit where nothing is known of the nodes."""
        capacity, replica, slots = self._capacity, self._replica, self._slots
        fits = capacity.nodes.fit(replica, slots)
        if not replica.is_exclusive:
            return fits
        nodes_each, counts = needs_own_nodes(replica), capacity.unlisted_nodes[slots]
        only_counted = (counts < UNLIMITED) & (nodes_each > 0)
        fits[only_counted] = counts[only_counted] // max(1, nodes_each)
        for position, slot, holding in self._own():
            if slot in capacity.nodes.packings:
                own = capacity.own_pods(slot, self._key, holding.replicas, holding.usage)
                fits[position] = capacity.nodes.fit_beside(replica, slot, own)
            elif only_counted[position]:
                fits[position] = max(0, fits[position] - holding.replicas)
        return fits

    def _admitted(self) -> Ints:
        """How many more the API server would create."""
        quotas, slots = self._capacity.quotas, self._slots
        admitted = np.full(len(slots), 0 if self._replica.rejection else UNLIMITED, np.int64)
        for headroom in quotas.headroom(self._namespace, self._replica):
            np.minimum(admitted, self._left(headroom) // headroom.per_replica, out=admitted)
        for clusters in quotas.unspecified(self._namespace, self._replica).values():
            admitted[clusters[slots]] = 0
        return np.maximum(admitted, 0, out=admitted)

    def _left(self, headroom: Headroom) -> Ints:
        """What the quotas have left, with the binding's own unbound pods counted once."""
        left = headroom.left[self._slots]
        for position, slot, holding in self._own():
            if holding.usage and holding.usage.unbound:
                twice = self._capacity.counted_twice(slot, self._key, holding.usage) * headroom.per_replica
                left[position] = min(left.item(position) + twice, np.iinfo(np.int64).max)
        return left

    def _own(self) -> Iterator[tuple[int, int, Holding]]:
        """The position and the slot of each cluster where the binding holds replicas."""
        if self._holdings:
            for position in where(np.isin(self._slots, list(self._holdings))).tolist():
                slot = self._slots.item(position)
                yield position, slot, self._holdings[slot]

    def _too_few_nodes(self, more: Ints, among: Mask) -> Bottleneck:
        """Where fewer fit on the nodes than in the totals, closing the gap in the totals would not be enough."""
        nodes, fits = self._capacity.nodes, self._on_nodes()
        in_the_totals = np.minimum(more, self._totals.fit(self._replica.request, self._slots))

        def detail(position: int) -> str:
            if self._replica.pods[0].component:
                return "; ".join(set_obstacles(nodes, self._replica, self._slots.item(position)))
            found = obstacles(nodes, self._replica.pods[0], self._slots.item(position))
            return "; ".join([f"{fits[position]} of {more[position]} more replicas fit", *found])

        return Bottleneck(among & (fits < in_the_totals), "cluster(s) had too few suitable nodes with room", detail)

    def _quota_bottlenecks(self, more: Ints) -> Iterator[Bottleneck]:
        quotas, growing = self._capacity.quotas, more > 0
        for name, clusters in quotas.unspecified(self._namespace, self._replica).items():
            key = name if name.startswith("limits.") else f"requests.{name}"
            reason = f"cluster(s) had a quota for which every container must specify {key}"
            yield Bottleneck(growing & clusters[self._slots], reason, resolvable=False)
        for headroom in quotas.headroom(self._namespace, self._replica):
            left, units = self._left(headroom), headroom.per_replica
            detail = partial(self._short_by, headroom.name, units, more, left)
            reason = f"cluster(s) had insufficient {headroom.name} quota"
            yield Bottleneck(growing & (left // units < more), reason, detail)

    def _short_by(self, resource: str, units: int, more: Ints, free: Ints, position: int) -> str:
        short = f"short by {quantity(resource, more.item(position) * units - free.item(position))}"
        if len(self._replica.pods) == 1:
            return short
        asked = {pod.component: pod.per_replica * pod.quota_charge.get(resource, 0) for pod in self._replica.pods}
        largest = max(asked, key=asked.__getitem__)
        return f"{short}; component {largest} asks for the most, {quantity(resource, asked[largest])}"


def totals_decide(capacity: Capacity, demand: Demand) -> bool:
    """Whether nothing but the clusters' totals bears on the demand. Counting those alone is several times faster."""
    if capacity.nodes.packings or capacity.quotas.bound(demand.namespace) or capacity.rules.bound(demand.namespace):
        return False
    return not demand.keeps_pods_apart and not any(each.details.runtime_class_name for each in demand.components)


def by_state_of_figures(capacity: Capacity, fitting: Ints, slots: Ints) -> tuple[Ints, Ints]:
    """Of the replicas that fit by the figures: those that there is known to be room for, and those that may be added.

    Figures that are out of date offer nothing. A cluster that gives none has room for none, and may take any number.
    """
    if np.count_nonzero(capacity.unknown):
        fitting = np.where(capacity.unknown[slots], 0, fitting)
    if np.count_nonzero(capacity.unlimited):
        return fitting, np.where(capacity.unlimited[slots], UNLIMITED, fitting)
    return fitting, fitting
