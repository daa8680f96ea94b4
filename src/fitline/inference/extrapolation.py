"""How a penalised model's errors grow far from the data.

Validation measures the error of rows like the fitted ones. Further out, more of it comes from the
coefficients. Their error is taken from the posterior of a ridge whose penalty is set by marginal
likelihood: its covariance, and how far the model's own coefficients lie from its mean. For a model
with zeros and rows to spare, that penalty is then adapted to each term.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import ColumnMap
from fitline.inference.covariance import Rows
from fitline.solvers.datafit import Datafit
from fitline.solvers.factor import GRAM_NOISE, from_gram
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.relations import Relations
from fitline.stats.arithmetic import over

MAX_FACTORED_TERMS = 500  # with more, levels are passed over, and then correlations too
PENALTIES = np.logspace(-10, 3, 79)  # those tried, on standardised terms: six to a decade
PLAUSIBLE = 1.0  # of the penalties within this of the best log likelihood, the weakest is taken
EXACT = 1e-12  # a smaller share of the target's variance is rounding
ADAPTING_STEPS = 2  # times that the penalties are set anew; each costs a Cholesky factorisation
MIXTURE_STEPS = 20  # of expectation–maximisation, for the shares of the mixture's parts
PRIOR_VARIANCES = np.logspace(-5, 0, 8)  # as shares of the largest squared slope
PRIOR_COUNT = 0.1  # slopes that each part of the mixture is given beforehand
MIN_SHARE = 1e-6  # of a slope's precision that counts as the data's, if they hardly show it


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """What stands in for leverage under a penalty.

    For terms z it is ‖(z − origin) factor − centre‖², as a share of the validated variance.
    """

    origin: Floats  # of the dense terms
    factor: Floats  # has a row for all terms, or only the dense ones; or is their diagonal
    centre: Floats
    typical: float  # the mean leverage of new rows, which validation has counted already

    def excess(self, rows: Rows, dense: Floats, terms: int, withheld: Floats | float) -> Floats:
        """What each row adds to the validated variance, as a share of it.

        `withheld` is the most that the rows of `factor` that were not saved add to the norm.
        """
        if self.factor.ndim == 1:
            t = (dense - self.origin) * self.factor
        elif len(self.factor) == terms:
            t = rows.times(self.factor, self.origin) - self.centre
        else:
            t = (dense - self.origin) @ self.factor
        excess: Floats = np.maximum((np.sqrt(np.vecdot(t, t)) + withheld) ** 2 - self.typical, 0)
        return excess


def far_from_data(
    datafit: Datafit, coef: Floats, column_map: ColumnMap, validated: float
) -> tuple[Extrapolation | None, Relations | None]:
    """How intervals widen, and the terms' exact relations. `validated` is a mean squared error."""
    dense, width = column_map.dense, datafit.width
    used = np.arange(width if width <= MAX_FACTORED_TERMS else dense)
    variance, mse = datafit.variance[used], float(datafit.scatter(coef[None])[0])
    if not variance.any() or not validated or datafit.count < 3:
        return None, None
    scale = over(1, np.sqrt(variance))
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
    slopes, gradient = coef[used] * np.sqrt(variance), datafit.neg_gradient(coef)[used] * scale
    total = mse + float(slopes @ (2 * gradient + correlation @ slopes))
    moments = _Moments(correlation, correlation @ slopes + gradient, total, datafit.count)
    values, vectors = np.linalg.eigh(correlation)
    posterior = _ridge_posterior(moments, values.clip(0), vectors)
    if np.count_nonzero(slopes) < np.count_nonzero(variance) < datafit.count - 1:
        for _step in range(ADAPTING_STEPS):
            posterior = _adapted(moments, posterior)
    root, typical = _error_root(posterior, slopes, correlation)
    found, relations = in_data_units(root), None
    if values[0] < GRAM_NOISE and len(used) == width < datafit.count:
        factor, kept = from_gram(correlation)
        magnitude = np.hypot(1, datafit.centre[used] * scale)
        if len(kept) < width:
            relations = Relations.of(factor, kept, factor.T @ correlation, magnitude, in_data_units)
    return Extrapolation(origin, found.factor, found.centre, typical), relations


class _Moments(NamedTuple):
    """The second moments of the standardised terms and the target."""

    correlation: Floats
    target: Floats  # its covariance with each term
    total: float  # its variance
    rows: int


class _Posterior(NamedTuple):
    """The posterior of the standardised slopes, under a ridge penalty for each."""

    penalties: Floats
    mean: Floats
    root: Floats  # of the covariance, as a share of the noise variance
    noise: float  # the variance
    free: float  # the share of the rows' degrees of freedom that the fit leaves


def _ridge_posterior(moments: _Moments, values: Floats, vectors: Floats) -> _Posterior:
    """The posterior under one penalty for all slopes, which is set by marginal likelihood.

    `values` and `vectors` are the eigenpairs of the correlation matrix.
    """
    target, total, count = vectors.T @ moments.target, moments.total, moments.rows
    penalties = PENALTIES[:, None]
    left = np.maximum(total - np.sum(target**2 / (values + penalties), axis=1), EXACT * total)
    likelihood = -(np.log1p(values / penalties).sum(axis=1) + (count - 1) * np.log(left)) / 2
    choice = int(np.argmax(likelihood >= likelihood.max() - PLAUSIBLE))
    precision = values + PENALTIES[choice]
    # The rows less the fit's degrees of freedom, summed so that nothing cancels.
    free = np.sum(PENALTIES[choice] / precision[1 - count :]) + max(count - 1 - len(values), 0)
    return _Posterior(
        np.full(len(values), PENALTIES[choice]),
        vectors @ (target / precision),
        vectors / np.sqrt(count * precision),
        left[choice] * count / (count - 1),
        free / (count - 1),
    )


def _adapted(moments: _Moments, old: _Posterior) -> _Posterior:
    """The posterior with a penalty for each slope, so that large effects cast no doubt on others.

    Each slope is estimated without its own penalty. A mixture of normal priors is fitted to those
    estimates (Stephens' adaptive shrinkage), and each gets the penalty that leaves it as unsure.
    """
    from scipy.linalg.lapack import dtrtri

    count, variances = moments.rows, np.vecdot(old.root, old.root)
    from_data = (1 - count * old.penalties * variances).clip(MIN_SHARE)
    squares, errors = (old.mean / from_data) ** 2 / old.noise, variances / from_data
    widest = np.max(old.mean**2 / old.noise + variances)
    marginal = errors[:, None] + widest * PRIOR_VARIANCES
    logs = -(np.log(marginal) + squares[:, None] / marginal) / 2
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    mixture = np.ones(len(PRIOR_VARIANCES))
    for _step in range(MIXTURE_STEPS):
        chances = likelihood * mixture / (likelihood @ mixture)[:, None]
        mixture = chances.sum(axis=0) + PRIOR_COUNT
    shrunk = errors[:, None] / marginal
    shrinkage = np.vecdot(chances, shrunk)
    doubt = squares / errors * np.vecdot(chances, (shrunk - shrinkage[:, None]) ** 2)
    # Doubt about which part a slope belongs to eases its penalty, but by half at most.
    shrinkage = (shrinkage - doubt).clip(shrinkage / 2, 1 - MIN_SHARE)
    penalties = (shrinkage / (1 - shrinkage) / (count * errors)).clip(*PENALTIES[[0, -1]])
    lower = np.linalg.cholesky(moments.correlation + np.diag(penalties))
    root = dtrtri(lower, lower=True)[0].T / count**0.5
    mean = count * root @ (moments.target @ root)
    left = max(moments.total - mean @ moments.target, EXACT * moments.total)
    used = np.sum(1 - count * penalties * np.vecdot(root, root))
    return _Posterior(penalties, mean, root, left * count / (count - 1), 1 - used / (count - 1))


def _error_root(posterior: _Posterior, slopes: Floats, correlation: Floats) -> tuple[Floats, float]:
    """A root of the slopes' mean squared error, and the typical leverage of new rows."""
    bias = (slopes - posterior.mean) / posterior.noise**0.5
    typical = float(1 / posterior.free - 1 + bias @ correlation @ bias)
    root = np.column_stack([posterior.root, bias])
    return root / (1 + typical) ** 0.5, typical / (1 + typical)
