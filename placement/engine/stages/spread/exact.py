"""Chooses clusters by integer programming, where the quick rules find nothing. It does not divide replicas."""

from typing import TYPE_CHECKING

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, where
from placement.engine.stages.spread.constraints import Domain, Spread

if TYPE_CHECKING:
    from highspy import Highs
    from numpy.typing import ArrayLike

MAX_NODES = 2000
"""Branch-and-bound nodes. Unlike a time limit, this gives the same answer on every run."""


class SearchCutShortError(Exception):
    """The search reached its work limit with neither a solution nor proof that there is none."""


def solve(spread: Spread) -> tuple[Ints, Ints] | None:
    """A selection that meets every constraint, and those in it that must hold a replica; None if there is none.

    It keeps as many present targets as it can, then prefers few and well-ranked clusters.
    """
    import highspy  # Slow to import, and seldom needed.

    found = spread.candidates
    size, replicas = len(found), found.cycle.replicas
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    options = {"output_flag": False, "threads": 1, "mip_max_nodes": MAX_NODES, "mip_rel_gap": 0.0, "mip_abs_gap": 0.9}
    for option, value in options.items():
        solver.setOptionValue(option, value)

    cost = np.ones(size)
    cost[found.ranked(size)] += np.arange(size) / size
    for kept in (found.listed, found.frozen, found.pinned):
        if kept is not None:
            cost -= 4 * kept
    selected = holders = _variables(solver, cost)
    if found.cycle.divided and (replicas < spread.widest or not found.cap.all()):
        holders = _variables(solver, np.zeros(size))
        for pair in zip(selected, holders, strict=True):
            _row(solver, 0, np.inf, pair, (1, -1))
        _minimums(solver, spread, holders, replicas)
    _minimums(solver, spread, selected, UNLIMITED)
    _row(solver, 0, spread.most, selected)
    for domain in spread.domains:
        _maximum(solver, domain, selected)
    if found.cycle.divided:
        _row(solver, 0, 0, holders[found.cap == 0])
        _row(solver, 0, replicas, holders, 1 if found.floor is None else np.maximum(found.floor, 1))
        if found.floor is not None and holders is not selected:
            for position in where(found.floor > 0):
                _row(solver, 0, 0, (selected[position], holders[position]), (1, -1))
        scale = max(1.0, replicas / 1e5)
        _row(solver, replicas / scale, np.inf, holders, np.minimum(found.cap, replicas) / scale)

    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    solution = solver.getSolution()
    if solver.getInfo().primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
        raise SearchCutShortError
    values = np.array(solution.col_value) > 0.5
    return where(values[selected]), where(values[holders])


def _minimums(solver: "Highs", spread: Spread, chosen: Ints, replicas: int) -> None:
    _row(solver, min(spread.least, replicas), np.inf, chosen)
    for domain in spread.domains:
        groups = _members(domain)
        reached = _variables(solver, np.zeros(len(groups)))
        for group, members in zip(reached, groups, strict=True):
            _row(solver, 0, np.inf, [*chosen[members], group], [1] * len(members) + [-1])
        _row(solver, min(domain.least, replicas), np.inf, reached)


def _maximum(solver: "Highs", domain: Domain, chosen: Ints) -> None:
    groups = _members(domain)
    if len(groups) > domain.most:
        opened = _variables(solver, np.zeros(len(groups)))
        for group, members in zip(opened, groups, strict=True):
            for member in chosen[members]:
                _row(solver, 0, np.inf, (group, member), (1, -1))
        _row(solver, 0, domain.most, opened)


def _members(domain: Domain) -> list[Ints]:
    return [where(np.asarray((domain.codes == code).any(axis=1))) for code in np.unique(domain.codes) if code]


def _variables(solver: "Highs", cost: "np.typing.NDArray[np.float64]") -> Ints:
    """Add binary variables, and return their columns."""
    columns, size = np.arange(solver.getNumCol(), solver.getNumCol() + len(cost)), len(cost)
    solver.addVars(size, np.zeros(size), np.ones(size))
    solver.changeColsCost(size, columns.astype(np.int32), cost)
    solver.changeColsIntegrality(size, columns.astype(np.int32), np.ones(size, np.uint8))
    return columns


def _row(solver: "Highs", low: float, high: float, columns: "ArrayLike", factors: "ArrayLike" = 1) -> None:
    indexes = np.asarray(columns, np.int32)
    solver.addRow(low, high, len(indexes), indexes, np.broadcast_to(factors, indexes.shape).astype(np.float64))
