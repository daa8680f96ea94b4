"""Sufficient statistics laid out by a model's terms, with its levels as columns."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import ColumnMap
from fitline.solvers.uneven_weights import check_centring, check_weights
from fitline.stats.sufficient import SufficientStats

ROUNDING = 1e-13  # a smaller share of the weight outside a level is rounding error


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted moments of p terms and, in the last place, the target."""

    count: int  # rows
    weight: float  # sum of their weights
    mean: Floats  # (p + 1,)
    cross: Floats  # (p + 1, p + 1): Σ w (row − mean)(row − mean)ᵀ
    low: Floats  # (p + 1,) smallest values
    high: Floats  # (p + 1,) largest values

    @classmethod
    def of(cls, stats: SufficientStats, column_map: ColumnMap) -> "Moments":
        """The moments of the map's terms, but for any that it eliminates."""
        s, dense = stats, column_map.dense
        size = column_map.n_solved - dense
        if not size:
            return cls(s.count, s.weight, s.mean, s.cross, s.low, s.high)
        total, mixed, pairs = s.by_term(column_map)
        check_weights(stats, column_map, total)
        total, mixed = total[:size], mixed[:size]
        among = pairs[:size, :size].toarray() - np.outer(total, total / s.weight)
        cross = np.empty((dense + size + 1, dense + size + 1))
        numbers, levels = np.r_[:dense, -1], slice(dense, -1)  # the target stays last
        cross[np.ix_(numbers, numbers)], cross[levels, levels] = s.cross, among
        cross[levels, numbers], cross[numbers, levels] = mixed, mixed.T
        low, high = (ends[:size] for ends in s.term_ends(column_map))
        # Each of a pool's levels varies, but the pool does not if it holds every row.
        is_level = (low == 0) & (high == 1)
        low = np.where(is_level & (among.diagonal() < ROUNDING * total), high, low)
        check_centring(stats, pairs.diagonal()[:size][low < high], among.diagonal()[low < high])
        mean, low, high = (
            np.insert(own, dense, added)
            for own, added in ((s.mean, total / s.weight), (s.low, low), (s.high, high))
        )
        constant = low == high  # exactly so, not to within rounding
        cross[constant] = cross[:, constant] = 0
        return cls(s.count, s.weight, mean, cross, low, high)
