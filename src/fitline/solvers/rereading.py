"""What another pass over the rows tells, where their Gram matrix has too few digits."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.features.layout import Layout
from fitline.solvers.normal import Normal
from fitline.solvers.quadratic import Quadratic
from fitline.solvers.refinement import Residuals, bounds
from fitline.solvers.rotation import Rotated
from fitline.summary.rows import Rows
from fitline.summary.summary import Summary


@dataclass(frozen=True, eq=False)
class Rereading:
    rows: Rows
    summary: Summary
    layout: Layout

    def pull(self, gram: Quadratic, coef: Floats) -> Floats:
        """Minus the gradient, in compensated arithmetic."""
        bound, intercept = bounds(self.summary, self.layout), float(gram.intercepts(coef))
        work = Residuals(self.rows.design, self.layout, bound, intercept, coef)
        _rss, total, sums = self.rows.reduce(work)
        return np.asarray((sums.high + sums.low - gram.centre[:-1] * sum(total)) / gram.weight)

    def root(self, intercept: bool, rotated: Rotated | None = None) -> Floats:
        """A root of `Gram.cross`, with twice its digits. Given `rotated`, no row is read."""
        normal = Normal.of(self.summary, self.layout, intercept)
        rotated = rotated or Rotated.of(self.rows, self.summary, self.layout)
        root = rotated.root(normal, self.layout, intercept)
        return np.asarray(root * normal.size / np.sqrt(self.summary.weight))
