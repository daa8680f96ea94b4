"""How a penalised model's errors grow far from the data.

Validation measures the error of rows like the fitted ones. Further out, more of it comes from the
coefficients. Their error is taken from the posterior of a ridge whose penalty is set by marginal
likelihood: its covariance, and how far the model's own coefficients lie from its mean.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import ColumnMap
from fitline.inference.covariance import Rows
from fitline.solvers.datafit import Datafit
from fitline.solvers.factor import GRAM_NOISE, from_gram
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.relations import Relations

MAX_FACTORED_TERMS = 500  # with more, levels are passed over, and then correlations too
PENALTIES = np.logspace(-10, 3, 79)
PLAUSIBLE = 1.0  # of the penalties within this of the best log likelihood, the weakest is taken


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """A row's leverage is ‖(z − origin) factor − centre‖², as a share of the validated variance."""

    origin: Floats  # of the dense terms
    factor: Floats  # has a row for all terms, or only the dense ones; or is their diagonal
    centre: Floats
    typical: float  # the mean leverage of new rows, which validation has counted already

    def excess(self, rows: Rows, dense: Floats, terms: int) -> Floats:
        """What each row adds to the validated variance, as a share of it."""
        if self.factor.ndim == 1:
            t = (dense - self.origin) * self.factor
        elif len(self.factor) == terms:
            t = rows.times(self.factor, self.origin) - self.centre
        else:
            t = (dense - self.origin) @ self.factor
        excess: Floats = np.maximum(np.einsum("ij,ij->i", t, t) - self.typical, 0)
        return excess


def far_from_data(
    datafit: Datafit, coef: Floats, column_map: ColumnMap, validated: float
) -> tuple[Extrapolation | None, Relations | None]:
    """For a fit whose validated mean squared error is known."""
    dense, width = column_map.dense, datafit.width
    used = np.arange(width if width <= MAX_FACTORED_TERMS else dense)
    variance, mse = datafit.variance[used], float(datafit.scatter(coef[None])[0])
    if not variance.any() or not validated or datafit.count < 3:
        return None, None
    scale = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
    origin = datafit.centre[:dense]
    if len(used) > MAX_FACTORED_TERMS:
        # A smoother that uses this share of the degrees of freedom has these two errors.
        share = max(1 - (mse / validated) ** 0.5, 0)
        diagonal = scale * (share / np.count_nonzero(scale)) ** 0.5
        return Extrapolation(origin, diagonal, np.zeros(0), share), None

    def in_data_units(standardised: Floats) -> InverseGram:
        factor = standardised * scale[:, None]
        return InverseGram(
            origin, factor, datafit.centre[used[dense:]] @ factor[dense:], np.ones(1)
        )

    correlation = datafit.block(used, used) * np.outer(scale, scale)
    values, vectors = np.linalg.eigh(correlation)
    slopes = vectors.T @ (coef[used] * np.sqrt(variance))
    gradient = vectors.T @ (datafit.neg_gradient(coef)[used] * scale)
    root, typical = _error_root(values.clip(0), slopes, gradient, mse, datafit.count)
    found, relations = in_data_units(vectors @ root), None
    if values[0] < GRAM_NOISE and len(used) == width < datafit.count:
        factor, kept = from_gram(correlation)
        magnitude = np.hypot(1, datafit.centre[used] * scale)
        if len(kept) < width:
            relations = Relations.of(factor, kept, factor.T @ correlation, magnitude, in_data_units)
    return Extrapolation(origin, found.factor, found.centre, typical), relations


def _error_root(
    values: Floats, slopes: Floats, gradient: Floats, mse: float, count: int
) -> tuple[Floats, float]:
    """A root of the slopes' mean squared error, and the typical leverage, along eigenvectors."""
    target = values * slopes + gradient  # its covariance with each direction
    total = mse + slopes @ (2 * gradient + values * slopes)
    penalties = PENALTIES[:, None]
    left = np.maximum(total - np.sum(target**2 / (values + penalties), axis=1), 1e-12 * total)
    likelihood = -(np.log1p(values / penalties).sum(axis=1) + (count - 1) * np.log(left)) / 2
    choice = int(np.argmax(likelihood >= likelihood.max() - PLAUSIBLE))
    precision, noise = values + PENALTIES[choice], left[choice] * count / (count - 1)
    bias = (slopes - target / precision) / noise**0.5
    # One less the mean leverage of the fitted rows, summed so that nothing cancels.
    free = np.sum(PENALTIES[choice] / precision[1 - count :]) + max(count - 1 - len(values), 0)
    typical = float((count - 1) / free - 1 + values @ bias**2)
    root = np.column_stack([np.diag((count * precision) ** -0.5), bias])
    return root / (1 + typical) ** 0.5, typical / (1 + typical)
