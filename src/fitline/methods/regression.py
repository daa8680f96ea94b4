"""Rows of dense terms with their statistics, and the regressions among their columns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.dataset import Blocks
from fitline.data.derived_rows import DerivedRows
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.design import array_design
from fitline.inference.covariance import RobustCovariance
from fitline.inference.estimator import Estimator
from fitline.inference.scores import LinearFit
from fitline.solvers.dense_rows import dense_map
from fitline.solvers.least_squares import REFINE_FROM, LeastSquaresSolution, least_squares
from fitline.stats.sufficient import SufficientStats


@dataclass(frozen=True, eq=False)
class Regression:
    """A target and terms, from which any absorbed effects have been taken out."""

    rows: Blocks
    stats: SufficientStats
    intercept: bool
    estimator: Estimator | None  # None for classical errors
    free: int  # the number of rows, less the rank of the effects
    cost: int = 0  # the degrees of freedom that robust errors lose to the effects

    @property
    def column_map(self) -> ColumnMap:
        return dense_map(len(self.stats.origin) - 1)

    def solve(self, order: Integers | None = None) -> LeastSquaresSolution:
        return least_squares(self.stats, self.column_map, self.intercept, self.rows, order=order)

    def robust(self, solution: LeastSquaresSolution) -> RobustCovariance | None:
        """The solution's robust covariance, if one is asked for and rows are left to tell it."""
        if not self.estimator or solution.rank == self.free:
            return None
        fit = LinearFit(self.column_map, solution.inverse_gram, solution.intercept, solution.coef)
        return self.estimator.estimate(self.rows, fit, self.stats, solution.rank + self.cost)

    def combined(self, columns: Floats) -> "Regression":
        """The regression among sums of these columns, the last of which is the new target.

        Each row of `columns` weighs the terms, the target and a constant. The new statistics
        follow from the old, unless a sum cancels so many digits that the rows must be read again.
        """
        old, matrix, constants = self.stats, columns.T[:-1], columns[:, -1]
        design = array_design(len(columns) - 1, self.intercept, False, False)
        rows = DerivedRows(self.rows, design, partial(_combined, columns))
        ends = np.array([old.low, old.high])[..., None] * matrix
        stats = replace(
            old,
            origin=old.origin @ matrix + constants,
            offset=old.offset @ matrix,
            cross=matrix.T @ old.cross @ matrix,
            low=ends.min(axis=0).sum(axis=0) + constants,
            high=ends.max(axis=0).sum(axis=0) + constants,
        )
        if (old.cross.diagonal() @ matrix**2 > REFINE_FROM * stats.cross.diagonal()).any():
            stats = rows.reduce(SufficientStats.of)
        return replace(self, rows=rows, stats=stats)


def _combined(columns: Floats, block: Block) -> list[Block]:
    values = columns[:, :-2] @ block.x.T
    values[:-1] += columns[:-1, -1:]
    # The constant comes off the target first, so that a large one loses no digits.
    y = (block.y * columns[-1, -2] + columns[-1, -1]) + values[-1]
    return [replace(block, x=values[:-1].T, y=y)]
