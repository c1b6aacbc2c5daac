"""Chooses clusters by integer programming, where the quick rules find nothing. It does not divide replicas.

Every variable is 0 or 1. Each candidate has one for being selected, and each group one for being in use.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from placement.engine.arrays import UNLIMITED, Ints, Mask, where
from placement.engine.framework.cycle import Effort
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.spread.constraints import NO_GROUP, Domain, Spread

MAX_NODES = 2000
"""Branch-and-bound nodes in one search. Unlike a time limit, this gives the same answer on every run."""

MAX_NODES_PER_DECISION = 10_000
"""A decision may search once for each fallback group and eviction that it tries. After this many, no search begins."""

_NODES_TO_SET_UP = 50
"""What a search counts for before it branches, so that many easy searches are bounded too."""

_KEEPING_BONUS = 4
"""Outweighs the cost of a cluster, which is from 1 to 2."""

_LARGEST_FACTOR = 1e5
"""The solver counts in floating point, so larger numbers of replicas are scaled down."""

_Floats = NDArray[np.float64]


class SearchCutShortError(Exception):
    """The search reached its work limit with neither a solution nor proof that there is none."""

    def __init__(self, steps: int = MAX_NODES) -> None:
        super().__init__(f"the search for clusters that meet the spread constraints was cut short at {steps} steps")


class Solution(NamedTuple):
    selection: Ints
    holders: Ints
    """Those of the selection that can be given a replica each, and then meet every minGroups."""


def solve(spread: Spread) -> Solution | None:
    """A selection that meets every constraint, or None if there is none.

    It keeps as many present targets as it can, then prefers few and well-ranked clusters.
    """
    found, cycle = spread.candidates, spread.candidates.cycle
    program = _Program(cycle.effort)
    selected = holds = program.variables(_costs(found))
    # A minGroups can count a selected cluster that gets no replica, when there are too few replicas to go round.
    if cycle.divided and (cycle.replicas < spread.widest or not found.cap.all()):
        holds = program.variables(np.zeros(len(found)))
        for is_selected, is_holder in zip(selected, holds, strict=True):
            program.implies(is_holder, is_selected)
        _require_min_groups(program, spread, holds, cycle.replicas)
    _require_min_groups(program, spread, selected, UNLIMITED)
    _require_max_groups(program, spread, selected)
    if cycle.divided:
        _require_division(program, spread, selected, holds)

    values = program.run()
    if values is None:
        return None
    return Solution(where(values[selected]), where(values[holds]))


def _costs(found: Candidates) -> _Floats:
    """What selecting each candidate costs: 1 for the best ranked, nearly 2 for the worst, and less than 0 to keep."""
    size = len(found)
    costs = np.ones(size)
    costs[found.ranked(size)] += np.arange(size) / size
    for reason_to_keep in (found.listed, found.frozen, found.pinned):
        if reason_to_keep is not None:
            costs[reason_to_keep] -= _KEEPING_BONUS
    return costs


def _require_min_groups(program: "_Program", spread: Spread, chosen: Ints, replicas: int) -> None:
    program.require(chosen, least=min(spread.least, replicas))
    for domain in spread.domains:
        groups = _members(domain)
        reached = program.variables(np.zeros(len(groups)))
        for group, members in zip(reached, groups, strict=True):
            # A group counts as reached only if one of its members is chosen.
            program.require([*chosen[members], group], factors=[1] * len(members) + [-1])
        program.require(reached, least=min(domain.least, replicas))


def _require_max_groups(program: "_Program", spread: Spread, selected: Ints) -> None:
    program.require(selected, most=spread.most)
    for domain in spread.domains:
        groups = _members(domain)
        if len(groups) <= domain.most:
            continue
        in_use = program.variables(np.zeros(len(groups)))
        for group, members in zip(in_use, groups, strict=True):
            for member in selected[members]:
                program.implies(member, group)
        program.require(in_use, most=domain.most)


def _require_division(program: "_Program", spread: Spread, selected: Ints, holds: Ints) -> None:
    """The replicas must be enough for the holders' floors, and fit within their caps."""
    found, replicas = spread.candidates, spread.candidates.cycle.replicas
    program.require(holds[found.cap == 0], most=0)
    fewest_each = 1 if found.floor is None else np.maximum(found.floor, 1)
    program.require(holds, factors=fewest_each, most=replicas)
    if found.floor is not None and holds is not selected:
        for position in where(found.floor > 0):  # Division gives every selected cluster its floor.
            program.require((selected[position], holds[position]), factors=(1, -1), most=0)
    if found.minimum is not None and not spread.bounded:  # Only a maxGroups excuses leaving out a minimum.
        owed = holds[(found.minimum > 0) & (found.cap > 0)]
        if len(owed):
            program.require(owed, least=len(owed))
    scale = max(1.0, replicas / _LARGEST_FACTOR)
    program.require(holds, factors=np.minimum(found.cap, replicas) / scale, least=replicas / scale)


def _members(domain: Domain) -> list[Ints]:
    """The positions of the candidates in each group that has any."""
    codes = [code for code in np.unique(domain.codes) if code != NO_GROUP]
    return [where(np.asarray((domain.codes == code).any(axis=1))) for code in codes]


class _Program:
    """An integer program for HiGHS. A variable is known by its column."""

    def __init__(self, effort: Effort) -> None:
        if effort.search_nodes >= MAX_NODES_PER_DECISION:
            raise SearchCutShortError(MAX_NODES_PER_DECISION)
        import highspy  # Slow to import, and seldom needed.

        self._effort = effort
        self._solver = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {
            "output_flag": False,
            "threads": 1,
            "mip_max_nodes": MAX_NODES,
            "mip_rel_gap": 0.0,
            "mip_abs_gap": 0.9,  # Less than one cluster costs: rank need not be optimal, but their number must.
        }
        for option, value in options.items():
            self._solver.setOptionValue(option, value)

    def variables(self, costs: _Floats) -> Ints:
        """Add a variable for each cost, and return their columns."""
        size, start = len(costs), self._solver.getNumCol()
        columns = np.arange(start, start + size)
        self._solver.addVars(size, np.zeros(size), np.ones(size))
        self._solver.changeColsCost(size, columns.astype(np.int32), costs)
        self._solver.changeColsIntegrality(size, columns.astype(np.int32), np.ones(size, np.uint8))
        return columns

    def require(self, columns: ArrayLike, *, factors: ArrayLike = 1, least: float = 0, most: float = np.inf) -> None:
        """The sum of these variables, each times its factor, must be from `least` to `most`."""
        indexes = np.asarray(columns, np.int32)
        values = np.broadcast_to(factors, indexes.shape).astype(np.float64)
        self._solver.addRow(least, most, len(indexes), indexes, values)

    def implies(self, premise: int, consequence: int) -> None:
        """If the first variable is 1, the second must be too."""
        self.require((consequence, premise), factors=(1, -1))

    def run(self) -> Mask | None:
        """Which variables are 1 in the cheapest solution found, or None if there is none."""
        import highspy

        self._solver.run()
        report = self._solver.getInfo()
        self._effort.search_nodes += _NODES_TO_SET_UP + max(0, report.mip_node_count)
        if self._solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return None
        if report.primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
            raise SearchCutShortError
        return np.array(self._solver.getSolution().col_value) > 0.5
