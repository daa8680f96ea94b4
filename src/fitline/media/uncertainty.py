"""A model's expectations together with their uncertainty, in a form that adds and subtracts.

A stack has a column for each quantity. Its first row holds the values. The other rows hold joint
draws if the model has them, and otherwise the gradient for the delta method. So any sum or
difference of columns is itself a stack, and has an interval.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import amount, figure
from fitline.inference.residuals import ResidualDistribution
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.contrasts import model_matrix
from fitline.model.effects import scores
from fitline.model.model import Model
from fitline.model.prediction import Request
from fitline.solvers.least_squares import least_squares

MAX_REFITTED_TERMS = 2_000
# The lower end over the median, for a normal that is cut off two deviations below its mean.
NEAR_ZERO = 0.16


class Band(NamedTuple):
    """One entry a quantity. The ends are NaN where the model cannot give an interval."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float | None  # None where the model cannot give an interval
    upper: float | None

    @classmethod
    def each(cls, band: Band) -> list["Estimate"]:
        rows = zip(*(part.tolist() for part in band), strict=True)
        return [
            cls(value, *((lower, upper) if math.isfinite(upper - lower) else (None, None)))
            for value, lower, upper in rows
        ]

    def span(self, digits: int | None = None) -> str:
        if self.lower is None or self.upper is None:
            return "–"
        low, high = (figure(e, digits) if digits else amount(e) for e in (self.lower, self.upper))
        return _("{low} to {high}").format(low=low, high=high)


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
class Uncertainty:
    model: Model

    @property
    def is_drawn(self) -> bool:
        return bool(self.model.tuning and self.model.tuning.hyperparameters)

    def scores(self, batch: Batch, changed: Collection[str] | None) -> Floats:
        """On the fitted scale, but for a part that does not depend on the `changed` columns."""
        if tuning := self.is_drawn and self.model.tuning:
            return np.asarray(tuning.fitted(self.model, batch, 0, changed)[0])
        return scores(self.model, batch)

    def stack(
        self, batch: Batch, changed: Collection[str] | None = None, draws: int | None = None
    ) -> Floats:
        """The expected target of each row.

        With `changed`, it is good only for differences between rows that differ in those columns.
        """
        model, design = self.model, self.model.design
        if tuning := self.is_drawn and model.tuning:
            needed = None if design.transform else changed
            return design.restore(tuning.fitted(model, batch, draws, needed))
        values = design.restore(scores(model, batch))
        if not self.reference:
            return values[None]
        centres = scores(self.reference, batch)
        step = 1e-6 * (1 + np.abs(centres)) if design.transform else 1.0
        slopes = (design.restore(centres + step) - design.restore(centres - step)) / (2 * step)
        gradient = model_matrix(model, batch).T * (slopes if design.transform else 1)
        return np.vstack([values, design.restore(centres), gradient])

    def total(self, batch: Batch, changed: Collection[str] | None, draws: int | None) -> Floats:
        """`stack`, added up over the rows."""
        if (tuning := self.is_drawn and self.model.tuning) and not self.model.design.transform:
            return tuning.total(self.model, batch, draws, changed)
        return np.asarray(self.stack(batch, changed, draws).sum(axis=1))

    def band(self, stack: Floats, level: float) -> Band:
        Request(level)  # refuses a level that is none
        value, ends = stack[0], np.full((2, stack.shape[1]), np.nan)
        if self.is_drawn:
            return drawn_band(stack, level)
        if covariance := self.reference and self.reference.covariance:
            ends = stack[1] + np.array([[-1], [1]]) * covariance.margin(stack[2:].T, level)
        # A penalty or a sign may have moved the estimate out of least squares' interval.
        return Band(value, np.minimum(ends[0], value), np.maximum(ends[1], value))

    def estimates(self, stack: Floats, level: float) -> list[Estimate]:
        return Estimate.each(self.band(stack, level))

    @cached_property
    def reference(self) -> Model | None:
        """The model whose covariance is known: this one, or least squares on the same terms."""
        model = self.model
        if self.is_drawn:
            return None
        if model.covariance or model.ols or model.auto:
            return model if model.covariance else None
        stats, terms = model.stats, len(model.coef)
        if not stats or terms > MAX_REFITTED_TERMS or terms + 1 >= stats.count:
            return None
        try:
            fit = least_squares(stats, model.column_map, model.design.intercept)
        except FitlineError:  # too ill-conditioned to solve without the rows
            return None
        df = stats.count - fit.rank
        sigma = (fit.rss / df * stats.count / stats.weight) ** 0.5
        spread = ResidualDistribution(sigma, df, None, fit.inverse_gram)
        return replace(model, intercept=fit.intercept, coef=fit.coef, noise=spread)
