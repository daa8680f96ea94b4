"""A model's expectations together with their uncertainty, in a form that adds and subtracts.

A stack has a column for each quantity. Its first row holds the values, and the other rows whatever
gives their intervals: a gradient for the delta method, or joint draws. So any sum or difference of
columns is itself a stack, and has an interval.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import amount, figure
from fitline.inference.residuals import ResidualDistribution
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.contrasts import model_matrix
from fitline.model.effects import scores
from fitline.model.prediction import Request
from fitline.solvers.least_squares import least_squares

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_REFITTED_TERMS = 2_000  # more would take seconds to solve again
STEP = 1e-6  # relative, for the slope of the target's transform


class Band(NamedTuple):
    """One entry a quantity. The ends are NaN where the model cannot give an interval."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float | None = None  # None where the model cannot give an interval
    upper: float | None = None

    def span(self, digits: int | None = None) -> str:
        if self.lower is None or self.upper is None:
            return "–"
        low, high = (figure(e, digits) if digits else amount(e) for e in (self.lower, self.upper))
        return _("{low} to {high}").format(low=low, high=high)


@dataclass(frozen=True, eq=False)
class Uncertainty(ABC):
    """What `Model.uncertainty` is. Callers never ask whether it rests on a covariance or on draws.

    Where a method takes `changed` columns, its result is good only for differences between rows
    that differ in those columns. `draws` may limit the work.
    """

    model: "Model"

    @abstractmethod
    def stack(
        self, batch: Batch, changed: Collection[str] | None = None, draws: int | None = None
    ) -> Floats:
        """The expected target of each row."""

    @abstractmethod
    def band(self, stack: Floats, level: float) -> Band:
        """Each column's value and interval."""

    @property
    def reference(self) -> "Model | None":
        """The model whose errors the intervals rest on; None if there are no intervals."""
        return self.model

    def scores(self, batch: Batch, changed: Collection[str] | None) -> Floats:
        """Each row's value on the fitted scale."""
        return scores(self.model, batch)

    def total(self, batch: Batch, changed: Collection[str] | None, draws: int | None) -> Floats:
        """`stack`, added up over the rows."""
        return np.asarray(self.stack(batch, changed, draws).sum(axis=1))

    def estimates(self, stack: Floats, level: float) -> list[Estimate]:
        rows = np.transpose(self.band(stack, level)).tolist()
        return [
            Estimate(value, lower, upper) if math.isfinite(upper - lower) else Estimate(value)
            for value, lower, upper in rows
        ]


class ByCovariance(Uncertainty):
    """The delta method. A stack's second row holds the reference's values; the rest, gradients."""

    def stack(
        self, batch: Batch, changed: Collection[str] | None = None, draws: int | None = None
    ) -> Floats:
        model, design = self.model, self.model.design
        values = design.restore(scores(model, batch))
        if not self.reference:
            return values[None]
        centres = scores(self.reference, batch)
        step = STEP * (1 + np.abs(centres))
        slopes = (design.restore(centres + step) - design.restore(centres - step)) / (2 * step)
        gradient = model_matrix(model, batch).T * (slopes if design.transform else 1)
        return np.vstack([values, design.restore(centres), gradient])

    def band(self, stack: Floats, level: float) -> Band:
        Request(level)  # refuses a level that is none
        value, ends = stack[0], np.full((2, stack.shape[1]), np.nan)
        if covariance := self.reference and self.reference.covariance:
            ends = stack[1] + np.array([[-1], [1]]) * covariance.margin(stack[2:].T, level)
        # A penalty or a sign may have moved the estimate out of least squares' interval.
        return Band(value, np.minimum(ends[0], value), np.maximum(ends[1], value))

    @cached_property
    def reference(self) -> "Model | None":
        """This model or, if it has no covariance, least squares on the same terms."""
        model = self.model
        if model.covariance or model.unpenalised:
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
        return replace(model, intercept=fit.intercept, layout_coef=fit.coef, noise=spread)
