"""The uncertainty of a model whose curves were drawn: a stack's later rows are joint draws."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.model.prediction import Request
from fitline.model.uncertainty import Band, Uncertainty

if TYPE_CHECKING:
    from fitline.media.tuning import Tuning

# The lower end over the median, for a normal that is cut off two deviations below its mean.
NEAR_ZERO = 0.16


def drawn_band(stack: Floats, level: float) -> Band:
    """From the quantiles of the draws.

    Draws that cannot be negative never hold zero, even for a channel that does nothing. So an
    interval that comes as near to zero as that of an insignificant effect would, starts there.
    """
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    lower, median, upper = np.quantile(stack[1:], shares, axis=0, method="weibull")
    lower = np.where((stack.min(axis=0) >= 0) & (lower < NEAR_ZERO * median), 0, lower)
    return Band(stack[0], np.minimum(lower, stack[0]), np.maximum(upper, stack[0]))


@dataclass(frozen=True, eq=False)
class ByDraws(Uncertainty):
    """Each draw is one set of curves and coefficients that the data allows."""

    tuning: "Tuning"

    def scores(self, batch: Batch, changed: Collection[str] | None) -> Floats:
        return np.asarray(self.tuning.fitted(self.model, batch, 0, changed)[0])

    def stack(
        self, batch: Batch, changed: Collection[str] | None = None, draws: int | None = None
    ) -> Floats:
        design = self.model.design
        needed = None if design.transform else changed
        return design.restore(self.tuning.fitted(self.model, batch, draws, needed))

    def total(self, batch: Batch, changed: Collection[str] | None, draws: int | None) -> Floats:
        if self.model.design.transform:
            return super().total(batch, changed, draws)
        values = self.tuning.fitted(self.model, batch, draws, changed, summed=True)
        return np.asarray(values.sum(axis=1))

    def band(self, stack: Floats, level: float) -> Band:
        Request(level)  # refuses a level that is none
        return drawn_band(stack, level)
