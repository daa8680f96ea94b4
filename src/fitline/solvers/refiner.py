"""What another pass over the rows tells, where their Gram matrix has too few digits."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Blocks
from fitline.design.column_map import ColumnMap
from fitline.solvers.datafit import Datafit
from fitline.solvers.normal import Normal
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.solvers.refinement import Residuals, bounds
from fitline.stats.sufficient import SufficientStats


@dataclass(frozen=True, eq=False)
class Refiner:
    rows: Blocks
    stats: SufficientStats
    column_map: ColumnMap

    def neg_gradient(self, gram: Datafit, coef: Floats) -> Floats:
        """Minus the gradient, in compensated arithmetic."""
        bound, intercept = bounds(self.stats, self.column_map), float(gram.intercepts(coef))
        work = Residuals(self.rows.design, self.column_map, bound, intercept, coef)
        _rss, total, sums = self.rows.reduce(work)
        return np.asarray((sums.high + sums.low - gram.centre[:-1] * sum(total)) / gram.weight)

    def root(self, intercept: bool, preconditioned: PreconditionedStats | None = None) -> Floats:
        """A root of `Gram.cross`, with twice its digits. Given `preconditioned`, no row is read."""
        normal = Normal.of(self.stats, self.column_map, intercept)
        preconditioned = preconditioned or PreconditionedStats.of(
            self.rows, self.stats, self.column_map
        )
        root = preconditioned.root(normal, self.column_map, intercept)
        return np.asarray(root * normal.size / np.sqrt(self.stats.weight))
