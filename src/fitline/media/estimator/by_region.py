"""The baseline's columns and their cross-products, in time and memory that grow with the rows.

Each region has a level, a trend, a season and returns of its own. Those columns are zero in every
other region, so written out they would grow with the square of the regions.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.media.estimator.noise import Noise


@dataclass(frozen=True, eq=False)
class BaselineColumns:
    """Columns of (regions, periods), each a weighted sum of shared and local ones.

    Each of `local` stands for one column a region, which is zero in the other regions.
    """

    shared: Floats  # (count, regions, periods)
    local: Floats  # (kinds, regions, periods)
    weights: Floats  # (columns, count + kinds × regions)

    @classmethod
    def of(cls, columns: Floats) -> "BaselineColumns":
        """A level for each region, and then these columns."""
        regions, present = columns.shape[1], columns.any(axis=2)
        is_local = (present.sum(axis=1) == 1) & (regions > 1)
        at, region = np.nonzero(present & is_local[:, None])
        kind = (present & is_local[:, None]).cumsum(axis=0)[at, region]
        local = np.zeros((1 + kind.max(initial=0), *columns.shape[1:]))
        local[0], local[kind, region] = 1, columns[at, region]
        count, place = np.sum(~is_local), np.cumsum(~is_local) - 1
        place[at] = count + kind * regions + region
        places = np.append(count + np.arange(regions), place)
        return cls(columns[~is_local], local, np.eye(count + len(local) * regions)[places])

    def with_local(self, local: Floats, weights: Floats) -> "BaselineColumns":
        """With more columns, which are these weighted sums of further local ones."""
        wider = np.pad(self.weights, (0, len(weights)))
        wider[-len(weights) :, -len(weights) :] = weights
        return BaselineColumns(self.shared, np.concatenate([self.local, local]), wider)

    def combined(self, coef: Floats) -> Floats:
        """The sum of the columns times each row of coefficients."""
        shared, local = np.split(coef @ self.weights, [len(self.shared)], axis=1)
        by_region = local.reshape(len(coef), *self.local.shape[:2]).transpose(2, 0, 1)
        own = (by_region @ self.local.swapaxes(0, 1)).swapaxes(0, 1)
        return np.asarray(own + np.tensordot(shared, self.shared, 1))


class WhitenedColumns:
    """The columns as `Noise.whiten` would leave them, known by their cross-products alone."""

    def __init__(self, columns: BaselineColumns, noise: Noise) -> None:
        self._weights, self._noise = columns.weights, noise
        self._shared = noise.whiten(columns.shared)
        # The transform across regions would spread a local column over all of them. Its share of
        # each period's common shock is taken out of the products instead.
        local = noise.along_time(columns.local * noise.root)
        self._local = local.transpose(1, 2, 0)
        self._in_shock = (local * noise.root).reshape(-1, local.shape[2])
        regions, share = local.shape[1], noise.shock_share
        own = np.einsum("rkl,rs->krls", self._local.mT @ self._local, np.eye(regions))
        among = own.reshape(len(self._in_shock), -1)
        among = among - (self._in_shock * share * (2 - share * noise.load)) @ self._in_shock.T
        top = self._products(self._shared)
        unmixed = np.block([[top], [top[:, len(top) :].T, among]])
        self.gram: Floats = self._weights @ unmixed @ self._weights.T

    def times(self, white: Floats) -> Floats:
        """The products of whitened values with every column, as (values, columns)."""
        return self._products(white) @ self._weights.T

    def _products(self, white: Floats) -> Floats:
        grids = white.reshape(len(white), *self._noise.root.shape)
        local = (grids.swapaxes(0, 1) @ self._local).transpose(1, 2, 0)
        in_shock = self._noise.shocks(grids) @ self._in_shock.T
        return np.hstack([white @ self._shared.T, local.reshape(in_shock.shape) - in_shock])
