"""The distribution of new rows about the fit, from which their intervals follow."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.inference.covariance import Covariance, RobustCovariance, Withheld, t_quantile
from fitline.inference.extrapolation import Extrapolation
from fitline.inference.widening import Horizon, Widths
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.relations import Relations

if TYPE_CHECKING:
    from fitline.inference.statistics import FitStatistics

MAX_QUANTILES = 999  # enough for any usual level, and the file does not grow with the rows


@dataclass(frozen=True, eq=False)
class ResidualDistribution:
    """How new rows fall about the fit, and how sure the fit itself is, on the fitted scale.

    An interval is prediction + multiplier × sigma × √(1 + leverage).
    """

    # The noise
    sigma: float | None  # for a row of average weight; None if no rows are left to tell
    df: int | None = None  # the multipliers are Student's t with these degrees of freedom…
    quantiles: Floats | None = None  # …or m held-out ones, at probabilities 1/(m + 1) … m/(m + 1)
    # The doubt about the fit
    inverse_gram: InverseGram | None = None  # without it, leverage counts as zero
    robust_covariance: RobustCovariance | None = None
    extrapolation: Extrapolation | None = None  # stands in for leverage under a penalty
    relations: Relations | None = None  # exact ones between the terms
    withheld: Withheld | None = None  # set by saving, if it left anything out
    # From a median to a mean
    smear: float | None = None  # the mean of exp(residual); if None, a normal residual's
    bias: float = 0.0  # the mean held-out residual
    # What makes some rows' intervals wider than others'
    unseen: dict[str, float] = field(default_factory=dict)  # by group: leverage of a new level
    unit_weight: float | None = None  # of a row whose error is sigma; by default the mean weight
    widths: Widths | None = None  # where errors differ by the predicted value
    horizon: Horizon | None = None  # where the model follows a trend through time
    reads_weights: bool = True  # whether a new row's weight is taken from its table

    @classmethod
    def from_residuals(
        cls, held_out: Floats, inverse_gram: InverseGram | None = None, smear: float | None = None
    ) -> "ResidualDistribution":
        """The distribution of held-out rows' residuals, each over √(1 + its leverage)."""
        sigma = float(np.sqrt(np.mean(held_out**2)))
        size = min(len(held_out), MAX_QUANTILES)
        ranks = np.arange(1, size + 1) * ((len(held_out) + 1) / (size + 1))  # Weibull's positions
        quantiles = np.interp(ranks - 1, np.arange(len(held_out)), np.sort(held_out)) / (sigma or 1)
        return cls(sigma, None, quantiles, inverse_gram, smear=smear)

    def covariance(self, goodness: "FitStatistics") -> Covariance | None:
        """The covariance of the estimates; None if the method does not know it."""
        if not self.inverse_gram:
            return None
        robust, sigma = self.robust_covariance, np.nan if self.sigma is None else self.sigma
        df = goodness.count - 1 if self.df is None else self.df
        return Covariance(
            self.inverse_gram,
            sigma**2 * goodness.weight / goodness.count,
            robust.clusters - 1 if robust and robust.clusters else df,
            robust,
            self.withheld,
        )

    def multipliers(self, level: float) -> tuple[float, float]:
        """How many standard errors away the lower and the upper end of an interval lie."""
        tail = (1 - level) / 2
        if self.quantiles is None:
            return -t_quantile(1 - tail, self.df), t_quantile(1 - tail, self.df)
        size = len(self.quantiles)
        ends = np.interp([tail, 1 - tail], np.arange(1, size + 1) / (size + 1), self.quantiles)
        if tail < 1 / (size + 1):  # beyond every residual seen, so follow t's tail outwards
            last, wanted = t_quantile(max(size / (size + 1), 0.6), size), t_quantile(1 - tail, size)
            ends = np.array([-1, 1]) * np.maximum(np.abs(ends) * wanted / last, wanted)
        return min(float(ends[0]), 0.0), max(float(ends[1]), 0.0)
