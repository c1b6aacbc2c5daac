"""Solves a small problem as an integer program, for one aim after another. Each optimum binds the aims after it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from placement.engine.arrays import UNLIMITED, Ints, where
from placement.model.work import Group
from placement.rebalance.problem import GroupRule, Item, Problem
from placement.rebalance.program import Program, Terms

_MOST_CHOICES = 600
"""Pairs of an item and a cluster. Beyond that, one solve can take many seconds even under the limit on nodes."""

_MOST_REPLICAS = 100_000
"""The solver's tolerances would let a part of a replica through beside more."""

_MOST_NODES = 500
_TOLERANCE = 1e-7

_Term = tuple[ArrayLike, ArrayLike]


def is_small(problem: Problem, waves: int = 1) -> bool:
    choices = sum(int(np.count_nonzero(item.cap)) for item in problem.items)
    return choices * waves <= _MOST_CHOICES and all(item.total <= _MOST_REPLICAS for item in problem.items)


def best_placements(problem: Problem) -> list[Ints]:
    """A placement for each item. No heed is paid to whether steps lead there."""
    return _solved(_Model(problem))[-1]


def best_waves(problem: Problem, waves: int) -> list[list[Ints]]:
    """The best end that so many waves of moves lead to, as the placements after each.

    All moves of a wave have room together, while the replicas that they end still run.
    """
    return _solved(_Model(problem, waves, overlap=True))


def lowest_cost(settled: Problem) -> float:
    """A proven bound, for a problem in which nothing waits."""
    model = _Model(settled)
    solution = model.program.minimise(model.cost) if model.cost else None
    return solution.bound * settled.usual_cost if solution else 0.0


def _solved(model: "_Model") -> list[list[Ints]]:
    items, values = model.problem.items, None
    for aim in (*map(model.unplaced, model.problem.priorities), model.misplaced, model.cost, model.moved):
        solution = model.program.minimise(aim, values) if aim else None
        if solution:
            values = solution.values
            model.program.require(aim, most=solution.objective + _TOLERANCE * max(1, abs(solution.objective)))
    if values is None:
        return [[item.held for item in items]]

    def placement(item: Item, columns: _Columns) -> Ints:
        is_left_waiting = item.is_waiting and values[columns.changes] < 0.5
        return item.held if is_left_waiting else np.rint(values[columns.replicas]).astype(np.int64)

    return [[placement(item, columns) for item, columns in zip(items, wave, strict=True)] for wave in model.waves]


class _Columns(NamedTuple):
    """The variables of one item after one wave."""

    replicas: Ints
    changes: int
    """1 if its targets have changed. For an item that waits, that is whether it is placed."""
    is_placed: int


class _Model:
    """With `overlap`, an item needs room for the larger of what it has before and after each wave."""

    def __init__(self, problem: Problem, waves: int = 1, *, overlap: bool = False) -> None:
        self.problem = problem
        self.program = Program(mip_max_nodes=_MOST_NODES, mip_rel_gap=0.0, mip_abs_gap=_TOLERANCE)
        self.misplaced: list[_Term] = []
        self.cost: list[_Term] = []
        self.moved: list[_Term] = []
        self.waves: list[list[_Columns]] = []
        self._kept_apart: dict[tuple[int, Group, int], list[int]] = defaultdict(list)
        for _ in range(waves):
            self._add_wave(overlap)
        for item, columns in zip(problem.items, self.waves[-1], strict=True):
            self._add_aims(item, columns)
        self._limit_budgets()
        for users in self._kept_apart.values():
            self.program.require([(users, 1)], most=1)

    def unplaced(self, priority: int) -> Terms:
        """Less a constant."""
        pairs = zip(self.problem.items, self.waves[-1], strict=True)
        return [(columns.changes, -1) for item, columns in pairs if item.is_waiting and item.priority == priority]

    def _add_wave(self, overlap: bool) -> None:
        wave, needs = [], []
        for index, item in enumerate(self.problem.items):
            earlier, columns = self.waves[-1][index] if self.waves else None, self._add_placement(item)
            wave.append(columns)
            needs.append(self._add_need(item, columns, earlier, overlap))
        self.waves.append(wave)
        self._limit_room(needs)

    def _add_placement(self, item: Item) -> _Columns:
        program = self.program
        replicas, changes = program.variables(item.cap, whole=True), program.variables(1, whole=True).item()
        is_placed = changes if item.is_waiting else self._always()
        program.require([(replicas, 1), (is_placed, -item.total)], least=0, most=0)
        for position in where(item.floor > 0).tolist():
            program.require([(replicas[position], 1), (is_placed, -item.floor[position])], least=0)
        if item.rules or item.apart or item.fewest_if_any.any():
            self._add_use_of_clusters(item, replicas, is_placed)

        arrived = self._beyond(replicas, item.held, is_placed, where(item.cap > item.held))
        program.require([(arrived, 1), (changes, -item.total)], most=0)
        if item.held.any() and not self.waves:
            self.moved.append((arrived, 1))
        return _Columns(replicas, changes, is_placed)

    def _add_need(self, item: Item, now: _Columns, earlier: _Columns | None, overlap: bool) -> Ints:
        """Variables for the replicas that it needs room for. An item that is left waiting keeps what it holds."""
        if not (overlap or (item.is_waiting and item.held.any())):
            return now.replicas
        program, needed = self.program, self.program.variables(np.maximum(item.cap, item.held))
        for position, held in enumerate(item.held.tolist()):
            for columns in (now, earlier) if earlier else (now,):
                terms = [(needed[position], 1), (columns.replicas[position], -1), (columns.is_placed, held)]
                program.require(terms, least=held)
            if overlap and not earlier:
                program.require([(needed[position], 1)], least=held)
        if earlier:
            program.require([(now.changes, 1), (earlier.changes, -1)], least=0)
            self.moved += [(needed, 1), (earlier.replicas, -1)]  # The replicas that arrive in a later wave.
        return needed

    def _add_aims(self, item: Item, columns: _Columns) -> None:
        replicas, changes, is_placed = columns
        # A binding that changes counts for a little too, so that of two plans the one that disturbs fewer wins.
        self.moved.append((changes, 1 / (len(self.problem.items) + 1)))
        too_many = self._beyond(replicas, item.highest, is_placed, where(item.cap > item.highest))
        too_few = self._beyond(replicas, item.lowest, is_placed, where(item.floor < item.lowest), sign=-1)
        self.misplaced += [(each, 1) for each in (too_many, too_few) if len(each)]
        if item.cost.any():
            cost = item.cost / self.problem.usual_cost
            self.cost += [(replicas, cost), (changes, -float(cost @ item.held) if item.is_waiting else 0)]

    def _always(self) -> int:
        column = self.program.variables(1).item()
        self.program.require([(column, 1)], least=1)
        return column

    def _beyond(self, replicas: Ints, marks: Ints, is_placed: int, positions: Ints, sign: int = 1) -> Ints:
        """Variables for by how many replicas each of these clusters is above its mark or, with a sign of -1, below."""
        beyond = self.program.variables(np.full(len(positions), np.inf))
        for column, position in zip(beyond.tolist(), positions.tolist(), strict=True):
            self.program.require(
                [(column, 1), (replicas[position], -sign), (is_placed, sign * marks[position])], least=0
            )
        return beyond

    def _add_use_of_clusters(self, item: Item, replicas: Ints, is_placed: int) -> None:
        program = self.program
        is_used = program.variables(item.cap > 0, whole=True)
        for position in where(item.cap > 0).tolist():
            here, used = replicas[position], is_used[position]
            program.require([(here, 1), (used, -item.cap[position])], most=0)
            program.require([(here, 1), (used, -max(1, item.fewest_if_any[position]))], least=0)
            if item.apart and not item.held[position]:
                self._kept_apart[len(self.waves), item.apart, item.slots.item(position)].append(used)
        for rule in item.rules:
            self._add_rule(rule, is_used, is_placed)

    def _add_rule(self, rule: GroupRule, is_used: Ints, is_placed: int) -> None:
        program = self.program
        has_group = is_used
        if not rule.counts_clusters:
            groups = sorted(frozenset[int]().union(*rule.groups))
            has_group = program.variables(np.ones(len(groups)), whole=True)
            for group, column in zip(groups, has_group.tolist(), strict=True):
                members = is_used[[group in each for each in rule.groups]]
                program.require([(column, 1), (members, -1)], most=0)
                for member in members.tolist():
                    program.require([(member, 1), (column, -1)], most=0)
        program.require([(has_group, 1), (is_placed, -rule.least)], least=0)
        if rule.most < UNLIMITED:
            program.require([(has_group, 1)], most=rule.most)

    def _limit_room(self, needs: Sequence[Ints]) -> None:
        terms: dict[tuple[int, int], list[tuple[int, float]]] = defaultdict(list)
        for item, needed in zip(self.problem.items, needs, strict=True):
            for pool, size in zip(item.pools.tolist(), item.size.tolist(), strict=True):
                for slot, column in zip(item.slots.tolist(), needed.tolist(), strict=True):
                    terms[pool, slot].append((column, size))
        for place, its_terms in terms.items():
            self._limit(its_terms, self.problem.room.item(place))

    def _limit_budgets(self) -> None:
        terms: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for item, columns in zip(self.problem.items, self.waves[-1], strict=True):
            for budget, spent in zip(item.budgets.tolist(), item.spends.tolist(), strict=True):
                terms[budget].append((columns.changes, spent))
        for budget, its_terms in terms.items():
            self._limit(its_terms, self.problem.budgets.item(budget))

    def _limit(self, terms: Sequence[tuple[int, float]], most: float) -> None:
        """In units of the smallest term, since bytes of memory would swamp the solver's tolerances."""
        if most < np.inf:
            unit = min(abs(factor) for _, factor in terms)
            self.program.require([(column, factor / unit) for column, factor in terms], most=most / unit)
