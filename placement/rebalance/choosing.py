"""Chooses one item's cheapest placement, given what a replica costs on each cluster and how many each can hold."""

from collections.abc import Iterable

import numpy as np

from placement.engine.arrays import Ints, where
from placement.rebalance.problem import Floats, Item


def cheapest(item: Item, rates: Floats, most: Ints, move_cost: float, least: Ints | None = None) -> Ints | None:
    """It misplaces as few replicas as it can first. Under a maxGroups it is greedy, and may miss a placement.

    `least` raises the item's floors.
    """
    floor = item.floor if least is None else np.maximum(item.floor, least)
    if (floor > most).any() or not floor.sum() <= item.total <= most.sum():
        return None
    offers = item.offers
    ends = np.minimum(offers.end, most[offers.position])
    usable = where(ends > offers.start)
    positions = offers.position[usable]
    by_price = np.lexsort((rates[positions] + move_cost * offers.is_new[usable], offers.misplaces[usable]))
    found = _filled(item, floor, most, zip(positions[by_price].tolist(), ends[usable][by_price].tolist(), strict=True))
    if found is not None or not (item.rules or item.fewest_if_any.any()):
        return found
    roomiest_first = np.lexsort((rates, -most))
    return _filled(item, floor, most, zip(roomiest_first.tolist(), most[roomiest_first].tolist(), strict=True))


def _filled(item: Item, floor: Ints, most: Ints, offers: Iterable[tuple[int, int]]) -> Ints | None:
    """Take offers in turn, each a cluster and a count to raise it to. Those that a minGroups needs get one first."""
    filling, in_order = _Filling(item, floor, most), list(offers)
    # Any cluster does for a minGroups of clusters, so that is seen to last.
    for rule in sorted(range(len(item.rules)), key=lambda rule: item.rules[rule].counts_clusters):
        for position, _ in in_order:
            if not filling.lacks_groups(rule):
                break
            if filling.adds_a_group(rule, position):
                filling.raise_to(position, 1)
    for position, count in in_order:
        if not filling.left:
            break
        filling.raise_to(position, count)
    return filling.placement()


class _Filling:
    """A placement in the making."""

    def __init__(self, item: Item, floor: Ints, most: Ints) -> None:
        self._item, self._most = item, most
        self._counts = {position: floor.item(position) for position in where(floor > 0).tolist()}
        self._groups = [set[int]().union(*(rule.groups[each] for each in self._counts)) for rule in item.rules]
        self.left = item.total - sum(self._counts.values())

    def lacks_groups(self, rule: int) -> bool:
        return len(self._groups[rule]) < self._item.rules[rule].least

    def adds_a_group(self, rule: int, position: int) -> bool:
        return not self._item.rules[rule].groups[position] <= self._groups[rule]

    def raise_to(self, position: int, count: int) -> None:
        """As far as there are replicas left. A cluster that may not join the others is passed over."""
        had = self._counts.get(position, 0)
        if not had:
            fewest = self._item.fewest_if_any.item(position)
            count = max(count, fewest)
            if count > self._most.item(position) or fewest > self.left or not self._admits(position):
                return
            for rule, used in zip(self._item.rules, self._groups, strict=True):
                used |= rule.groups[position]
        more = max(0, min(count - had, self.left))
        if more:
            self._counts[position] = had + more
            self.left -= more

    def placement(self) -> Ints | None:
        breaks_a_rule = any(
            not rule.least <= len(used) <= rule.most for rule, used in zip(self._item.rules, self._groups, strict=True)
        )
        if self.left or breaks_a_rule:
            return None
        placement = np.zeros_like(self._item.held)
        placement[list(self._counts)] = list(self._counts.values())
        return placement

    def _admits(self, position: int) -> bool:
        """The last cluster that a maxGroups of clusters allows has to hold all that the others cannot."""
        for rule, used in zip(self._item.rules, self._groups, strict=True):
            groups = len(used | rule.groups[position])
            if groups > rule.most:
                return False
            is_the_last = rule.counts_clusters and groups == rule.most
            if is_the_last and sum(map(self._most.item, [*self._counts, position])) < self._item.total:
                return False
        return True
