"""The leverage that absorbed effects give a row of weight 1: dᵀ(DᵀWD)⁺d, for its dummies d.

With the largest set eliminated, it is 1/w + (d₂ − b)ᵀ S⁺ (d₂ − b). Here w is the weight of the
row's level in that set, b holds the shares of w in each later level, and S is the Schur complement.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Sparse
from fitline.data.dataset import slices
from fitline.inference.scores import PIECE_CELLS


@dataclass(frozen=True, eq=False)
class ExactLeverage:
    """The second part of the leverage, worked out exactly where the later sets have few levels."""

    factor: Floats  # F, with F Fᵀ = S⁺
    # The rows b, as the three arrays of a CSR matrix.
    shares: Floats
    levels: Integers
    starts: Integers

    @property
    def matrix(self) -> Sparse:
        from scipy.sparse import csr_array

        shape = len(self.starts) - 1, len(self.factor)
        return csr_array((self.shares, self.levels, self.starts), shape=shape)

    def of(self, first: Integers, later: Integers) -> Floats:
        matrix, size = self.matrix, PIECE_CELLS // max(self.factor.shape[1], 1)
        leverage = np.empty(len(first))
        for rows in slices(len(first), size):
            t = matrix[first[rows]] @ self.factor
            for levels in later:
                t -= self.factor[levels[rows]]
            leverage[rows] = np.vecdot(t, t)
        return leverage


@dataclass(frozen=True, eq=False)
class EffectLeverage:
    """The leverage of any row's absorbed effects.

    It is exact for one set, or with `exact`. Otherwise S counts as diagonal, and b as one level.
    """

    own: Floats  # 1/w
    # For each later set:
    partners: tuple[Integers, ...]  # a level that each level of the first set meets; -1 if hidden
    groups: tuple[Integers, ...]  # each level's connected group
    variances: tuple[Floats, ...]  # one over S's diagonal
    exact: ExactLeverage | None = None

    def of(self, codes: Integers) -> Floats:
        """The leverage of rows with these levels, as (sets, rows). Level -1 adds nothing."""
        first, later = codes[0], np.zeros(codes.shape[1])
        for levels, partners, variances in zip(
            codes[1:], self.partners, self.variances, strict=True
        ):
            usual, padded = np.append(partners, [-1])[first], np.append(variances, 0)
            later += np.where(levels == usual, 0, padded[levels] + padded[usual])
        if self.exact:
            rows = np.flatnonzero((codes >= 0).all(axis=0) & (self.partners[0][first] >= 0))
            offsets = np.cumsum([0, *map(len, self.groups[:-1])])[:, None]
            later[rows] = self.exact.of(first[rows], codes[1:, rows] + offsets)
        return np.asarray(np.append(self.own, 0)[first] + later)

    def apart(self, codes: Integers) -> list[Mask]:
        """For each later set, the rows whose level no chain of rows links with their first."""
        found = []
        for levels, partners, groups in zip(codes[1:], self.partners, self.groups, strict=True):
            usual = np.append(partners, [-1])[codes[0]]
            found.append((usual >= 0) & (levels >= 0) & (groups[usual] != groups[levels]))
        return found
