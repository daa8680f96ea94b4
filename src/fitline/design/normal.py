"""A multivariate normal distribution, and what some of a row's values say of its others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers

MIN_SHRINKAGE = 1e-8  # keeps an exact relation between columns invertible
CONSTANT = 1e-13  # a standard deviation below this share of the mean is rounding error
MAX_CELLS = 2**21


class Conditional(NamedTuple):
    """The standardised distribution of the missing values of rows that lack equally many."""

    rows: Integers  # (r, 1)
    columns: Integers  # (r, m)
    mean: Floats  # (r, m)
    covariance: Floats  # (r, m, m)


@dataclass(frozen=True, eq=False)
class Normal:
    """Its conditional means are linear regressions, so they suit data that is not normal too."""

    mean: Floats
    covariance: Floats  # a vector of variances, if the variables count as independent
    shrinkage: Floats  # by variable: the ridge penalty on its correlations

    @cached_property
    def scale(self) -> Floats:
        """The standard deviations; zero for a constant."""
        variance = self.covariance if self.covariance.ndim == 1 else self.covariance.diagonal()
        scale = np.sqrt(variance.clip(0))
        return np.where(scale > CONSTANT * np.abs(self.mean), scale, 0)

    @cached_property
    def correlation(self) -> Floats:
        inverse = self._inverse_scale / np.sqrt(1 + MIN_SHRINKAGE + self.shrinkage)
        correlation = self.covariance * np.outer(inverse, inverse)
        np.fill_diagonal(correlation, 1)
        return correlation

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the correlation matrix."""
        return np.asarray(np.linalg.inv(self.correlation), float)

    @cached_property
    def _inverse_scale(self) -> Floats:
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def without_last(self) -> "Normal":
        kept = (slice(-1),) * self.covariance.ndim
        return Normal(self.mean[:-1], self.covariance[kept], self.shrinkage[:-1])

    def rounded(self, step: float) -> "Normal":
        """With the standardised means and Cholesky factor rounded to about `step`."""
        unit = 2.0 ** np.round(np.log2(np.where(self.scale > 0, self.scale * step, 1)))
        unshrunk = replace(self, shrinkage=0 * self.shrinkage).correlation
        # Sums that have lost their digits may give correlations that no rows could have.
        values, vectors = np.linalg.eigh(unshrunk.clip(-1, 1))
        possible = vectors * values.clip(MIN_SHRINKAGE) @ vectors.T
        root = np.linalg.cholesky(possible) * self.scale[:, None]
        root = np.round(root / unit[:, None]) * unit[:, None]
        mean = np.where(self.scale > 0, np.round(self.mean / unit) * unit, self.mean)
        return Normal(mean, root @ root.T, self.shrinkage)

    def given(self, values: Floats, slopes: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """For rows with NaNs: the rows with conditional means in their place, each value's
        standard deviation, and the variance of each row's product with its row of `slopes`.
        """
        missing = np.isnan(values)
        filled, deviation = np.where(missing, self.mean, values), missing * self.scale
        variance = np.zeros(len(values))
        if self.covariance.ndim == 1:
            return filled, deviation, variance if slopes is None else _squares(slopes * deviation)
        for rows, columns, mean, covariance in self._conditionals(values):
            scale = self.scale[columns]
            filled[rows, columns] += mean * scale
            deviation[rows, columns] *= np.sqrt(covariance.diagonal(0, 1, 2).clip(0))
            if slopes is not None:
                scaled = slopes[rows, columns] * scale
                variance[rows[:, 0]] = np.einsum("ri,rij,rj->r", scaled, covariance, scaled)
        return filled, deviation, variance.clip(0)

    def expected(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """EM's expectation step: the filled rows, and the sum of their weighted covariances."""
        size = len(self.mean)
        filled, total = np.where(np.isnan(values), self.mean, values), np.zeros(size * size)
        for rows, columns, mean, covariance in self._conditionals(values):
            filled[rows, columns] += mean * self.scale[columns]
            cells = columns[:, :, None] * size + columns[:, None, :]
            weighted = covariance * weights[rows, None]
            total += np.bincount(cells.ravel(), weighted.ravel(), size * size)
        return filled, total.reshape(size, size) * np.outer(self.scale, self.scale)

    def _conditionals(self, values: Floats) -> Iterator[Conditional]:
        """With precision K, the missing part m has covariance K_mm⁻¹ and mean −K_mm⁻¹ K_mo z_o.

        So a row costs an inverse of the size of its gaps only, shared by rows with the same gaps.
        """
        missing = np.isnan(values)
        lacked, counts = missing.any(axis=0), missing.sum(axis=1)
        known = (values - self.mean) * self._inverse_scale
        known[missing] = 0
        weighted_known, among_lacked = known @ self.precision[:, lacked], np.cumsum(lacked) - 1
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            step = max(MAX_CELLS // count**2, 1)
            for rows in np.split(alike, range(step, len(alike), step)):
                columns = np.nonzero(missing[rows])[1].reshape(len(rows), count)
                first, pattern = _distinct_rows(columns)
                among = self.precision[columns[first, :, None], columns[first, None, :]]
                covariance = np.asarray(np.linalg.inv(among)[pattern], float)
                own = weighted_known[rows[:, None], among_lacked[columns]]
                mean = -np.einsum("rij,rj->ri", covariance, own)
                yield Conditional(rows[:, None], columns, mean, covariance)


def _distinct_rows(table: Integers) -> tuple[Integers, Integers]:
    """The index of one row of each kind, and each row's kind."""
    if (table == table[0]).all():
        return np.zeros(1, np.int64), np.zeros(len(table), np.int64)
    whole = np.ascontiguousarray(table, np.int16)
    keys = whole.view(f"V{2 * table.shape[1]}" if table.shape[1] > 1 else np.int16)[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.vecdot(rows, rows))
