"""A linear or integer program for HiGHS. A variable is known by its column, and a constraint by its row."""

from collections.abc import Sequence
from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike

from placement.engine.arrays import Ints
from placement.model.errors import UnfinishedError
from placement.rebalance.problem import Floats

Terms = Sequence[tuple[ArrayLike, ArrayLike]]
"""A sum, in parts. Each has some columns, and a factor for all of them or for each."""


class Solution(NamedTuple):
    values: Floats
    objective: float
    duals: Floats
    bound: float
    """For an integer program, the lowest objective that has not been ruled out."""


class Program:
    """It minimises. One thread and no time limit make each run give the same answer."""

    def __init__(self, **options: float | int | str) -> None:
        self._solver = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in {"output_flag": False, "threads": 1, **options}.items():
            self._solver.setOptionValue(option, value)

    def variables(self, most: ArrayLike, *, whole: bool = False) -> Ints:
        """Add one from 0 to each of `most`."""
        upper, first = np.atleast_1d(np.asarray(most, np.float64)), self._solver.getNumCol()
        columns = np.arange(first, first + len(upper))
        self._solver.addVars(len(upper), np.zeros(len(upper)), upper)
        if whole:
            self._solver.changeColsIntegrality(len(upper), columns.astype(np.int32), np.ones(len(upper), np.uint8))
        return columns

    def require(self, terms: Terms, *, least: float = -np.inf, most: float = np.inf) -> None:
        columns, factors = _summed(terms)
        self._solver.addRow(least, most, len(columns), columns, factors)

    def add_rows(self, least: Floats, most: Floats) -> None:
        """Rows with no terms yet, for `add_column` to fill."""
        nothing = np.zeros(0, np.int32)
        self._solver.addRows(len(most), least, most, 0, nothing, nothing, np.zeros(0))

    def add_column(self, cost: float, rows: Ints, factors: Floats) -> None:
        self._solver.addCol(cost, 0, np.inf, len(rows), rows.astype(np.int32), factors)

    def minimise(self, terms: Terms, start: Floats | None = None) -> Solution | None:
        count = self._solver.getNumCol()
        costs = np.zeros(count)
        columns, factors = _summed(terms)
        costs[columns] = factors
        self._solver.changeColsCost(count, np.arange(count, dtype=np.int32), costs)
        if start is not None:
            self._solver.setSolution(count, np.arange(count, dtype=np.int32), start)
        return self.solve()

    def solve(self) -> Solution | None:
        """The best solution that was found within the limits, if any was."""
        if self._solver.run() == highspy.HighsStatus.kError:
            raise UnfinishedError(
                f"the solver failed: {self._solver.modelStatusToString(self._solver.getModelStatus())}"
            )
        report, solution = self._solver.getInfo(), self._solver.getSolution()
        if report.primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
            return None
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        return Solution(values, report.objective_function_value, duals, report.mip_dual_bound)


def _summed(terms: Terms) -> tuple[np.ndarray, Floats]:
    """Each column once, with the sum of its factors."""
    parts = [np.broadcast_arrays(np.atleast_1d(columns), factors) for columns, factors in terms]
    if not parts:
        return np.zeros(0, np.int32), np.zeros(0)
    columns, which = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    factors = np.bincount(which, np.concatenate([part[1] for part in parts]).astype(np.float64), len(columns))
    return columns[factors != 0].astype(np.int32), np.asarray(factors[factors != 0], np.float64)
