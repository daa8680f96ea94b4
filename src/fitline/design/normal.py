"""A multivariate normal distribution, and what some of a row's values say of its others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Integers

MIN_SHRINKAGE = 1e-8  # keeps an exact relation between columns invertible
CONSTANT = 1e-13  # a standard deviation below this share of the mean is rounding error
MAX_CELLS = 2**18  # of the covariances worked out at once, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Normal:
    """A normal distribution. Its conditional means are regressions, so they suit other data too."""

    mean: Floats
    covariance: Floats  # a vector of variances, if the variables count as independent
    shrinkage: Floats  # by variable: the ridge penalty on its correlations

    @cached_property
    def scale(self) -> Floats:
        """The standard deviations; infinite for a constant, so that dividing by it gives 0."""
        scale = np.sqrt(self.covariance.diagonal().clip(0))
        return np.where(scale > CONSTANT * np.abs(self.mean), scale, np.inf)

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the shrunken correlation matrix."""
        inverse = 1 / self.scale / np.sqrt(1 + MIN_SHRINKAGE + self.shrinkage)
        correlation = self.covariance * np.outer(inverse, inverse)
        np.fill_diagonal(correlation, 1)
        return np.asarray(np.linalg.inv(correlation), float)

    def without_last(self) -> "Normal":
        kept = (slice(-1),) * self.covariance.ndim
        return Normal(self.mean[:-1], self.covariance[kept], self.shrinkage[:-1])

    def given(self, values: Floats, slopes: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the rows with conditional means in place of their NaNs, each value's standard
        deviation, and the variance of each row's product with its row of `slopes`.
        """
        missing = np.isnan(values)
        filled, variance = np.where(missing, self.mean, values), np.zeros(len(values))
        if self.covariance.ndim == 1:
            variances = missing * self.covariance
            return filled, np.sqrt(variances), np.vecdot(slopes**2, variances)
        deviation = np.zeros(values.shape)
        for rows, columns, scale, covariance in self._conditionals(missing, filled):
            deviation[rows, columns] = scale * np.sqrt(covariance.diagonal(0, 1, 2).clip(0))
            scaled = slopes[rows, columns] * scale
            variance[rows[:, 0]] = np.vecdot(scaled, (covariance @ scaled[..., None])[..., 0])
        return filled, deviation, variance.clip(0)

    def improved(self, values: Floats, weights: Floats) -> "Normal":
        """Takes one step of Dempster, Laird and Rubin's EM algorithm. The weights sum to 1."""
        missing, size = np.isnan(values), len(self.mean)
        filled, doubt = np.where(missing, self.mean, values), np.zeros(size * size)
        for rows, columns, _scale, covariance in self._conditionals(missing, filled):
            cells = columns[:, :, None] * size + columns[:, None, :]
            doubt += np.bincount(cells.ravel(), (covariance * weights[rows, None]).ravel(), size**2)
        mean, scale = weights @ filled, np.nan_to_num(self.scale, posinf=0)
        filled = (filled - mean) * np.sqrt(weights)[:, None]
        covariance = filled.T @ filled + doubt.reshape(size, size) * np.outer(scale, scale)
        return Normal(mean, covariance, self.shrinkage)

    def _conditionals(
        self, missing: np.ndarray, filled: Floats
    ) -> Iterator[tuple[Integers, Integers, Floats, Floats]]:
        """Moves the gaps of `filled` from their means to their conditional means. For rows with
        equally many, yields the rows, the gaps' columns and scales, and their standard covariance.

        With precision K, the missing part m has covariance K_mm⁻¹ and mean −K_mm⁻¹ K_mo z_o.
        So a row costs an inverse of the size of its gaps only, shared by rows with the same gaps.
        """
        pulls = (filled - self.mean) / self.scale @ self.precision
        counts = missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike, step = np.flatnonzero(counts == count)[:, None], MAX_CELLS // count**2 + 1
            for rows in np.split(alike, range(step, len(alike), step)):
                columns = np.nonzero(missing[rows[:, 0]])[1].reshape(-1, count)
                patterns = columns.astype(np.int16).view(f"V{2 * count}")[:, 0]
                _, first, kinds = np.unique(patterns, return_index=True, return_inverse=True)
                among = self.precision[columns[first, :, None], columns[first, None, :]]
                covariance: Floats = np.linalg.inv(among).astype(float, copy=False)[kinds]
                scale = np.nan_to_num(self.scale, posinf=0)[columns]
                filled[rows, columns] -= scale * (covariance @ pulls[rows, columns, None])[..., 0]
                yield rows, columns, scale, covariance
