"""The normal distribution behind an `Imputer`, estimated by EM from rows that have gaps."""

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.normal import Normal

EM_CELLS = 40_000_000  # the work that EM may do, in cells of rows and of their gaps' covariances
EM_STEPS = (2, 100)  # the fewest and the most that it is allowed, whatever the work
LOOSENING = 0.05  # of the sampling error; by simulation, enough to keep intervals' cover
CONVERGED = 0.01  # EM stops once no conditional variance changes by this share


def independent(values: Floats, weights: Floats) -> Normal:
    """Each column's mean and variance over its known values."""
    known = np.isfinite(values)
    total = (weights @ known).clip(np.finfo(float).tiny)
    mean = weights @ np.where(known, values, 0) / total
    variance = weights @ np.where(known, values - mean, 0) ** 2 / total
    return Normal(mean, variance, np.ones(len(mean)))


def by_em(values: Floats, weights: Floats) -> Normal:
    """The maximum-likelihood distribution, as nearly as a bounded amount of work finds it.

    It starts from the covariance of each two columns over the rows that have both, which is
    already unbiased where gaps fall at random.
    """
    known, apart = np.isfinite(values), independent(values, weights)
    scale, root = np.sqrt(apart.covariance), np.sqrt(weights)[:, None]
    away = np.where(known, values - apart.mean, 0) * root / np.where(scale, scale, 1)
    both = known * root
    sizes, vectors = np.linalg.eigh(away.T @ away / (both.T @ both).clip(np.finfo(float).tiny))
    # A negative size shows how large the errors are. EM is slow to leave a relation that is too
    # tight, which would make intervals too narrow, so it starts from a slightly looser one.
    error = np.sqrt((1 / known.mean() - 1) / len(known))
    sizes = sizes.clip(max(-sizes[0], 0)) + LOOSENING * error
    covariance = vectors * sizes @ vectors.T * np.outer(scale, scale)
    joint = Normal(apart.mean, covariance, shrinkage(known.sum(axis=0)))
    work = values.size + np.sum((~known).sum(axis=1) ** 2)
    for _step in range(np.clip(EM_CELLS // work, *EM_STEPS)):
        before, joint = joint.precision.diagonal(), joint.improved(values, weights)
        if np.abs(np.log(joint.precision.diagonal() / before)).max() < CONVERGED:
            break
    return joint


def shrinkage(rows: Integers) -> Floats:
    """Each variable's penalty. It is negligible until there are nearly as many as rows."""
    return np.asarray((len(rows) / rows.clip(1)) ** 3)
