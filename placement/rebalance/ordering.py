"""Finds steps that lead to a goal, each with room for its new replicas while the old ones still run.

Items go straight to their goal where they can. Where each of several needs the room of another, they go in parts, or
one steps aside onto any cluster with room. Waiting items go last, since the room that they take never comes back.
"""

from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import Ints
from placement.rebalance.choosing import cheapest
from placement.rebalance.route import Route

_MOST_ROUNDS = 60
"""Each takes as long as pods take to start. Goals that need more are left unreached."""


def walk_to(route: Route, goal: Sequence[Ints]) -> bool:
    """Go as far towards the goal as possible, and say whether it was reached."""
    differing = [index for index, wanted in enumerate(goal) if not np.array_equal(wanted, route.placements[index])]
    walk = _Walk(route, goal)
    takes_new_room = [
        index for index in differing if route.items[index].is_waiting and not route.items[index].held.any()
    ]
    walk.bring(sorted(set(differing) - set(takes_new_room)))
    walk.bring(sorted(takes_new_room, key=lambda index: -route.items[index].priority))
    return all(walk.has_arrived(index) for index in differing)


class _Walk:
    def __init__(self, route: Route, goal: Sequence[Ints]) -> None:
        self._route, self._goal = route, goal
        self._refused: set[int] = set()
        self._stepped_aside: set[int] = set()

    def has_arrived(self, index: int) -> bool:
        return np.array_equal(self._route.placements[index], self._goal[index])

    def bring(self, indexes: Sequence[int]) -> None:
        """A step that the verifier refuses is tried again after the others, which may leave the nodes that it needs."""
        for _ in range(_MOST_ROUNDS):
            indexes = [index for index in indexes if not self.has_arrived(index)]
            if not indexes:
                return
            if self._any_went_straight(indexes):
                continue
            movable = [index for index in indexes if index not in self._refused and not self._route.is_unplaced(index)]
            if not (self._any_went_in_part(movable) or self._any_stepped_aside(movable)):
                return

    def _any_went_straight(self, indexes: Sequence[int]) -> bool:
        route, went = self._route, False
        for index in indexes:
            if index not in self._refused and route.fits(index, self._goal[index]):
                if route.move(index, self._goal[index]):
                    went = True
                else:
                    self._refused.add(index)
        if went or not self._refused:
            return went
        for index in indexes:
            if index in self._refused and route.fits(index, self._goal[index]):
                went |= route.move(index, self._goal[index])
        return went

    def _any_went_in_part(self, indexes: Sequence[int]) -> bool:
        went = False
        for index in indexes:
            present, goal = self._route.placements[index], self._goal[index]
            went |= self._step_towards(index, np.minimum(self._route.most(index), np.maximum(present, goal)))
        return went

    def _any_stepped_aside(self, indexes: Sequence[int]) -> bool:
        """A tenth at a time, those with the fewest replicas to move first, since stepping aside moves them twice."""
        route = self._route
        untried = [index for index in indexes if index not in self._stepped_aside]
        untried.sort(key=lambda index: int((route.placements[index] - self._goal[index]).clip(0).sum()))
        went = 0
        for index in untried:
            if went > len(untried) // 10:
                break
            if self._step_towards(index, route.most(index)):
                self._stepped_aside.add(index)
                went += 1
        return went > 0

    def _step_towards(self, index: int, most: Ints) -> bool:
        """Take as many replicas as possible off the clusters that are to have fewer."""
        route, item = self._route, self._route.items[index]
        present, goal = route.placements[index], self._goal[index]
        is_to_gain, is_to_lose = goal > present, goal < present
        rates = np.where(is_to_gain, 0.0, np.where(is_to_lose, 2.0, 1.0))
        most = np.where(is_to_gain, np.minimum(most, goal), most)
        least = np.minimum(present, goal)
        step = cheapest(item, rates, most, 0, least=np.where(least >= item.fewest_if_any, least, 0))
        frees_room = step is not None and step[is_to_lose].sum() < present[is_to_lose].sum()
        return step is not None and frees_room and route.may_change(index) and route.move(index, step)
