"""The normal equations, with the intercept and any large category eliminated by its means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import ColumnMap
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.moments import Moments
from fitline.solvers.uneven_weights import check_weights
from fitline.stats.arithmetic import or_one
from fitline.stats.sufficient import SufficientStats


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """Over the terms that are not eliminated and, last, the target."""

    gram: Floats  # centred within each group, and divided by `size` both ways
    size: Floats  # each column's norm before groups are removed; one for a constant
    magnitude: Floats  # its uncentred norm, in units of `size`
    varies: Floats  # 1 or 0
    origin: Floats
    centres: Floats  # (groups, columns): the groups' means, less the origin
    own: Floats  # one over each group's weight

    @classmethod
    def of(cls, stats: SufficientStats, column_map: ColumnMap, intercept: bool) -> Self:
        moments, dense = Moments.of(stats, column_map), column_map.dense
        cross, mean = moments.cross, moments.mean
        origin, offset = np.zeros(len(mean)), mean.copy()
        if intercept:
            origin[:dense], origin[-1] = stats.origin[:-1], stats.origin[-1]
            offset[:dense], offset[-1] = stats.offset[:-1], stats.offset[-1]
            centres, own = offset[None], np.array([1 / stats.weight])
        else:
            cross = cross + stats.weight * np.outer(mean, mean)
            centres, own = origin[None], np.zeros(1)
        squares = cross.diagonal()
        varies = (squares > 0).astype(np.float64)
        size = np.sqrt(or_one(squares))
        magnitude = np.hypot(varies, mean * (stats.weight * intercept) ** 0.5 / size)
        if column_map.n_eliminated:
            weights, sums = eliminated_sums(stats, column_map)
            # The baseline is what the levels leave.
            own = 1 / np.append(stats.weight - weights.sum(), weights)
            sums = np.vstack([-sums.sum(axis=0), sums])
            centres = sums * own[:, None] + offset
            cross = cross - sums.T @ (sums * own[:, None])
        return cls(cross / size / size[:, None], size, magnitude, varies, origin, centres, own)

    def inverse_gram(self, factor: Floats, dense: int) -> InverseGram:
        """The inverse for a factor of the scaled terms."""
        factor = factor / self.size[:-1, None]
        centres = self.centres[:, :-1] @ factor
        if len(centres) > 1:
            factor = np.concatenate([factor, centres[0] - centres[1:]])
        return InverseGram(self.origin[:dense], factor, centres[0], self.own)

    def coefficients(self, scaled: Floats) -> tuple[float, Floats]:
        """The intercept and every term's coefficient, from the solution for the scaled terms."""
        slopes = scaled * self.size[-1] / self.size[:-1]
        levels = self.centres[:, -1] - self.centres[:, :-1] @ slopes
        intercept = (self.origin[-1] - self.origin[:-1] @ slopes) + levels[0]
        return float(intercept), np.concatenate([slopes, levels[1:] - levels[0]])


def eliminated_sums(stats: SufficientStats, column_map: ColumnMap) -> tuple[Floats, Floats]:
    """Each eliminated level's weight, and its Σ w (column − mean) for the other columns."""
    total, mixed, pairs = stats.by_term(column_map)
    check_weights(stats, column_map, total)
    first = column_map.n_solved - column_map.dense
    weights = total[first:]
    levels = pairs[first:, :first].toarray() - np.outer(weights, total[:first] / stats.weight)
    return weights, np.hstack([mixed[first:, :-1], levels, mixed[first:, -1:]])
