"""The summary of a set of rows. Those of two sets add up to that of both."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Floats, Sparse
from fitline.data.devices import namespace, widened
from fitline.design.block import Block, Key
from fitline.design.column_map import ColumnMap
from fitline.stats.counting import sums_by_level
from fitline.stats.kernel import scatter
from fitline.stats.levels import Entries, LevelSums


@dataclass(frozen=True, eq=False)
class SufficientStats:
    """Weighted moments of the dense columns and, last, the target; and sums by level.

    The mean is kept as origin + offset. Rounded to one float, the means of two batches of
    timestamps would lose the digits that their difference needs.
    """

    count: int
    weight: float
    log_weight: float  # Σ log w, for the likelihood
    origin: Floats
    offset: Floats
    cross: Floats  # centred
    low: Floats
    high: Floats
    levels: LevelSums | None = None

    @classmethod
    def of(cls, block: Block) -> "SufficientStats":
        """The summary of a block with at least one row."""
        weight, origin, offset, cross, low, high = scatter(block)
        log_weight = 0.0
        if block.weights is not None:
            xp = namespace(block.weights)
            log_weight = float(xp.sum(xp.log(widened(block.weights))))
        levels = sums_by_level(block, origin) if block.groups else None
        return cls(len(block), weight, log_weight, origin, offset, cross, low, high, levels)

    def __add__(self, other: "SufficientStats") -> "SufficientStats":
        weight, shift = self.weight + other.weight, other.origin - self.origin
        if other.weight > 4 * self.weight:  # stay near the heavier rows
            return other + self
        gap = shift + (other.offset - self.offset)
        share = other.weight / weight
        cross = np.outer(gap * (self.weight * share), gap)
        cross += self.cross
        cross += other.cross
        return SufficientStats(
            self.count + other.count,
            weight,
            self.log_weight + other.log_weight,
            self.origin,
            self.offset + share * gap,
            cross,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            _merged(self.levels, other.levels and other.levels.moved(-shift)),
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def keys(self) -> list[Key]:
        return self.levels.keys if self.levels else []

    def sigma(self, rss: float, df: int | None) -> float | None:
        """The residual standard deviation of a row of average weight; None with no `df` left."""
        return math.sqrt(rss / df * self.count / self.weight) if df else None

    def select(self, columns: list[int]) -> "SufficientStats":
        """The statistics of these dense columns, the last of which becomes the target."""
        return replace(
            self,
            origin=self.origin[columns],
            offset=self.offset[columns],
            cross=self.cross[np.ix_(columns, columns)],
            low=self.low[columns],
            high=self.high[columns],
            levels=self.levels and replace(self.levels, dense=self.levels.dense[:, columns]),
        )

    def renamed(self, names: dict[Key, Key]) -> "SufficientStats":
        """With some levels under other keys. Those that come to share one are added up."""
        return replace(self, levels=self.levels and self.levels.renamed(names))

    def without_rows(self, keys: set[Key]) -> "SufficientStats | None":
        """Without the rows of these levels, which have one row each. None if no other is left."""
        if not self.levels or keys.isdisjoint(self.keys):
            return self
        from scipy.sparse import diags_array, tril

        pairs, indices = self.levels.pairs, np.flatnonzero([key in keys for key in self.keys])
        repeats = tril(pairs[indices][:, indices], -1).sum(axis=1) > 0  # alone in two levels
        indices = indices[~repeats]
        weights = self.levels.total[indices]
        if len(weights) == self.count or weights.sum() >= self.weight:  # or all but rounding
            return None
        dense = self.levels.dense[indices] / weights[:, None] - self.offset
        weight, weighted = self.weight - weights.sum(), pairs[indices]
        rest = pairs - weighted.T @ diags_array(1 / weights) @ weighted
        step = -(weights @ dense) / weight
        total = self.levels.total - weighted.sum(axis=0)
        left = rest.diagonal() >= 1e-9 * pairs.diagonal()  # squares: a slope's total may be zero
        levels = LevelSums(
            list(compress(self.keys, left.tolist())),
            total[left],
            (self.levels.dense - weighted.T @ (dense + self.offset))[left],
            Entries.of(rest[left][:, left]),
            self.levels.low[left],
            self.levels.high[left],
        )
        cross = self.cross - (dense.T * weights) @ dense - np.outer(step, step * weight)
        count, offset = self.count - len(weights), self.offset + step
        log_weight = self.log_weight - float(np.log(weights).sum())
        return SufficientStats(
            count, weight, log_weight, self.origin, offset, cross, self.low, self.high, levels
        )

    def by_term(self, column_map: ColumnMap) -> tuple[Floats, Floats, Sparse]:
        """For the terms after the dense ones: Σ w s, Σ w s (d − mean)ᵀ and, uncentred, Σ w s sᵀ."""
        from scipy.sparse import csr_array

        size = len(column_map.terms) - column_map.dense
        if not self.levels:
            return np.zeros(size), np.zeros((size, len(self.origin))), csr_array((size, size))
        levels, pick = self.levels.moved(self.offset), column_map.selector(self.keys)
        return pick.T @ levels.total, pick.T @ levels.dense, csr_array(pick.T @ levels.pairs @ pick)

    def term_ends(self, column_map: ColumnMap) -> tuple[Floats, Floats]:
        """The smallest and largest value of each term after the dense ones."""
        size = len(column_map.terms) - column_map.dense
        if not self.levels:
            return np.zeros(size), np.zeros(size)
        # Baselines and unseen levels go to a spare last place.
        indices = (column_map.indices(self.keys) - column_map.dense).clip(-1)
        low, high = self.levels.pooled_ends(indices, size + 1)
        return low[:-1], high[:-1]


def _merged(first: LevelSums | None, second: LevelSums | None) -> LevelSums | None:
    """The sums by level of two sets of rows, either of which may have no levels."""
    if first and second:
        return first + second
    only = first or second
    return only.among_other_rows() if only else None
