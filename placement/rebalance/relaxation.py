"""Prices for scarce room, and a proven bound, from the problem with its whole numbers and its maxGroups relaxed.

This is column generation. The items are dealt into blocks. At given prices each block *responds* with the cheapest
placements of its items, as if room were endless. HiGHS then mixes the responses so far into the cheapest whole that
fits, and the duals of that are the next prices. At any prices, what the responses cost with those prices paid, less
what all the room would fetch, is a cost that no placement can beat.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, where
from placement.rebalance.problem import Floats, Item, Problem, ShadowPrices
from placement.rebalance.program import Program

_BLOCKS = 30
_MOST_ROUNDS = 30
_CLOSE_ENOUGH = 0.01

_BLURS = np.geomspace(0.1, 0.002, 70).tolist()
"""For each round of haggling, as a share of what a replica costs."""
_DAMPING = 0.5
_DEMAND_HEEDED = 0.2, 20
_ROUNDS_PASSED_ON = 10
_MOST_RESPONSES_AFTER_HAGGLING = 15_000

_SMOOTHING = 0.7
"""Duals swing widely from round to round. Asking nearer to the best prices so far takes far fewer rounds."""


class Relaxed(NamedTuple):
    prices: ShadowPrices
    bound: float


class _Response(NamedTuple):
    """What a block's items cost in all, and what they take of each pool on each cluster, and of each budget."""

    cost: float
    room: Floats
    budgets: Floats

    def paying(self, prices: ShadowPrices) -> float:
        return self.cost + float((self.room * prices.room).sum() + self.budgets @ prices.budgets)


def relax(problem: Problem, start: Sequence[Ints], rewards: Mapping[int, float] | None = None) -> Relaxed:
    """`start` has placements that fit. With `rewards`, by priority, the aim is to place waiting items at any cost."""
    blocks = _blocks(problem, rewards)
    master = _Master(problem, len(blocks), 1.0 if rewards else problem.usual_cost)
    master.add([block.response_of(start) for block in blocks])

    asked = ShadowPrices.none(problem) if rewards else _haggled(problem, blocks, master)
    best = Relaxed(asked, -np.inf)
    for _ in range(_MOST_ROUNDS if rewards else _rounds_after_haggling(problem)):
        responses = [block.respond(asked) for block in blocks]
        bound = _bound(problem, responses, asked)
        if bound > best.bound:
            best = Relaxed(asked, bound)
        master.add(responses)
        solved = master.solve()
        if solved is None or solved.bound - best.bound <= _CLOSE_ENOUGH * abs(solved.bound):
            break
        mixed = (_SMOOTHING * old + (1 - _SMOOTHING) * new for old, new in zip(best.prices, solved.prices, strict=True))
        asked = ShadowPrices(*mixed)
    return best


def _rounds_after_haggling(problem: Problem) -> int:
    """Haggling is rough on few items. On many it is close already, and further rounds are slow and gain nothing."""
    return max(1, min(_MOST_ROUNDS, _MOST_RESPONSES_AFTER_HAGGLING // len(problem.items)))


def _haggled(problem: Problem, blocks: Sequence["_Block"], master: "_Master") -> ShadowPrices:
    """First prices, from raising that of whatever is asked for too much, and lowering the others.

    All items would rush to the same few clusters, so each sees the rates blurred in its own way, and ever less so. The
    last responses nearly fit, and go to the master.
    """
    usual, prices = _usual_prices(problem), ShadowPrices.none(problem)
    for rounds_left, blur in zip(range(len(_BLURS), 0, -1), _BLURS, strict=True):
        responses = [block.respond(prices, blur) for block in blocks]
        if rounds_left <= _ROUNDS_PASSED_ON:
            master.add(responses)
        room = _adjusted(prices.room, sum(each.room for each in responses), problem.room, blur * usual.room)
        budgets = _adjusted(
            prices.budgets, sum(each.budgets for each in responses), problem.budgets, blur * usual.budgets
        )
        prices = ShadowPrices(room, budgets)
    return prices


def _adjusted(prices: Floats, asked: Floats | int, offered: Floats, step: Floats) -> Floats:
    demand = (asked / np.maximum(offered, 1)).clip(*_DEMAND_HEEDED)
    return np.asarray((prices + _DAMPING * step * np.log(demand)).clip(0))


def _usual_prices(problem: Problem) -> ShadowPrices:
    """What one unit of each pool and budget would cost, if it were all that its items paid for."""
    paid, taken = np.zeros(len(problem.room)), np.zeros(len(problem.room))
    paid_for_changes, spent = np.zeros(len(problem.budgets)), np.zeros(len(problem.budgets))
    for item in problem.items:
        cost = float(item.cost.mean()) * item.total
        paid[item.pools] += cost
        taken[item.pools] += item.size * item.total
        paid_for_changes[item.budgets] += cost
        spent[item.budgets] += item.spends
    return ShadowPrices((paid / np.maximum(taken, 1))[:, None], paid_for_changes / np.maximum(spent, 1))


def bound_at(problem: Problem, prices: ShadowPrices) -> float:
    """A cost that no placement can beat. Any prices give one, and good prices a close one."""
    return _bound(problem, [block.respond(prices) for block in _blocks(problem, None)], prices)


def _bound(problem: Problem, responses: Sequence[_Response], prices: ShadowPrices) -> float:
    is_priced, is_charged = prices.room > 0, prices.budgets > 0
    income = prices.room[is_priced] @ problem.room[is_priced] + prices.budgets[is_charged] @ problem.budgets[is_charged]
    return sum(response.paying(prices) for response in responses) - float(income)


def _blocks(problem: Problem, rewards: Mapping[int, float] | None) -> list["_Block"]:
    """Items with the same clusters go together, so that a response touches few rows."""
    items = problem.items
    in_order = sorted(range(len(items)), key=lambda index: items[index].slots[items[index].cap > 0].tobytes())
    parts = np.array_split(np.array(in_order), min(_BLOCKS, len(items)))
    return [_Block(problem, part.tolist(), rewards) for part in parts]


class _Block:
    """Some items as matrices with a row for each. An item either stays as it is, or changes and spends its budgets."""

    def __init__(self, problem: Problem, indexes: Sequence[int], rewards: Mapping[int, float] | None) -> None:
        self._indexes, self._items = indexes, [problem.items[index] for index in indexes]
        pools, width = problem.room.shape
        count = len(indexes)
        self._size, self._spends = np.zeros((count, pools)), np.zeros((count, len(problem.budgets)))
        self._cost, self._held, self._floor, self._spare = (np.zeros((count, width)) for _ in range(4))
        for row, item in enumerate(self._items):
            self._size[row, item.pools], self._spends[row, item.budgets] = item.size, item.spends
            self._cost[row, item.slots] = 0 if rewards else item.cost
            self._held[row, item.slots], self._floor[row, item.slots] = item.held, item.floor
            self._spare[row, item.slots] = _relaxed_caps(item) - item.floor
        usual_costs = np.array([item.cost.mean() for item in self._items])
        self._whims = np.random.default_rng(indexes[0]).gumbel(size=(count, width)) * usual_costs[:, None]
        self._above_floors = np.array([item.total for item in self._items]) - self._floor.sum(axis=1)
        self._rewards = np.array([rewards[item.priority] if rewards and item.is_waiting else 0 for item in self._items])
        self._may_stay = np.array([item.is_waiting or item.allows(item.held) for item in self._items])

    def respond(self, prices: ShadowPrices, blur: float = 0) -> _Response:
        rates = self._cost + self._size @ prices.room
        order = np.argsort(rates - blur * self._whims, axis=1)
        spare = np.take_along_axis(self._spare, order, axis=1)
        taken = (self._above_floors[:, None] - (spare.cumsum(axis=1) - spare)).clip(0, spare)
        cheapest = np.zeros_like(rates)
        np.put_along_axis(cheapest, order, taken, axis=1)
        cheapest += self._floor

        of_changing = (rates * cheapest).sum(axis=1) + self._spends @ prices.budgets - self._rewards
        changes = ~self._may_stay | (of_changing < (rates * self._held).sum(axis=1))
        return self._response(np.where(changes[:, None], cheapest, self._held), changes)

    def response_of(self, placements: Sequence[Ints]) -> _Response:
        replicas = np.zeros_like(self._held)
        for row, (index, item) in enumerate(zip(self._indexes, self._items, strict=True)):
            replicas[row, item.slots] = placements[index]
        return self._response(replicas, (replicas != self._held).any(axis=1))

    def _response(self, replicas: Floats, changes: np.ndarray) -> _Response:
        cost = float((self._cost * replicas).sum() - self._rewards @ changes)
        return _Response(cost, self._size.T @ replicas, changes @ self._spends)


def _relaxed_caps(item: Item) -> Ints:
    """All that is kept of a minGroups is that each further cluster which it needs takes one replica from any other."""
    needed = max((rule.least for rule in item.rules if all(len(each) <= 1 for each in rule.groups)), default=1)
    return np.maximum(item.floor, np.minimum(item.cap, item.total - (needed - 1)))


class _Master:
    """The linear program over the responses. Each row of room is scaled to a limit of 1, and each cost by `unit`."""

    def __init__(self, problem: Problem, blocks: int, unit: float) -> None:
        self._problem, self._unit = problem, unit
        limits = np.concatenate((problem.room.ravel(), problem.budgets))
        self._limited = where(limits < np.inf)
        self._scales = np.maximum(limits[self._limited], 1)
        self._program = Program(simplex_strategy=4)  # Primal: new columns leave the last solution feasible.
        self._program.add_rows(np.full(len(self._limited), -np.inf), limits[self._limited] / self._scales)
        self._program.add_rows(np.ones(blocks), np.ones(blocks))

    def add(self, responses: Sequence[_Response]) -> None:
        """One for each block."""
        for its_block, response in enumerate(responses, len(self._limited)):
            used = np.concatenate((response.room.ravel(), response.budgets))[self._limited] / self._scales
            rows = where(used > 0)
            self._program.add_column(response.cost / self._unit, np.append(rows, its_block), np.append(used[rows], 1))

    def solve(self) -> Relaxed | None:
        """Its bound is that of the relaxation from above."""
        solution = self._program.solve()
        if solution is None:
            return None
        room = self._problem.room
        prices = np.zeros(room.size + len(self._problem.budgets))
        prices[self._limited] = (-solution.duals[: len(self._limited)]).clip(0) * self._unit / self._scales
        return Relaxed(
            ShadowPrices(prices[: room.size].reshape(room.shape), prices[room.size :]), solution.objective * self._unit
        )
