"""The inverse of XᵀWX, in a form that stays small when one category has very many levels."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers, Tensor
from fitline.data.devices import beside, widened
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap


@dataclass(frozen=True, eq=False)
class InverseGram:
    """Whitening: a row of terms z becomes t = (z − origin) factor − centre, and has leverage
    w (own[its group] + ‖t‖²).

    The groups are the baseline and the levels of an eliminated category, which are the last terms.
    Without such a category all rows are one group.
    """

    origin: Floats  # of the dense terms; the others' is zero
    factor: Floats  # (terms, r)
    centre: Floats  # (r,)
    own: Floats  # one over each group's weight; zero without an intercept

    @property
    def eliminated(self) -> slice:
        return slice(len(self.factor) - len(self.own) + 1, None)

    @property
    def at_zero(self) -> Floats:
        """t of the row whose terms are all zero, where the intercept is the prediction."""
        return -(self.origin @ self.factor[: len(self.origin)] + self.centre)

    def whitened(self, block: Block, column_map: ColumnMap) -> tuple[Tensor, Integers | None]:
        """t for each row of a block that was fitted, and its group if there are several."""
        x = widened(block.x)
        t = (x - beside(self.origin, x)) @ beside(self.factor[: column_map.dense], x)
        t -= beside(self.centre, x)
        if not block.groups:
            return t, None
        sparse = column_map.sparse(block)
        t += sparse @ self.factor[column_map.dense :]
        if not column_map.n_eliminated:
            return t, None
        levels = column_map.n_eliminated
        groups = sparse[:, -levels:] @ np.arange(1, levels + 1)
        return t, groups.astype(np.int64)

    def contrasts(self, constant: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """Weights for the intercept and the terms, as weights for the groups' means and for t.

        Each runs along its last axis, which for `constant` has length one.
        """
        levels, centred = terms[..., self.eliminated], terms.astype(float)
        groups = np.hstack([constant - levels.sum(axis=-1, keepdims=True), levels])
        centred[..., : len(self.origin)] -= constant * self.origin
        return groups, centred @ self.factor - constant * self.centre

    def solve(self, total: float, gradient: Floats) -> tuple[float, Floats, float]:
        """From Σ w r and Σ w r z: the step in the intercept and terms, and the fall in Σ w r²."""
        sums, whitened = self.contrasts(np.array([total]), gradient)
        means = sums * self.own
        return *self.unwhitened(means, whitened), float(means @ sums + whitened @ whitened)

    def unwhitened(self, means: Floats, whitened: Floats) -> tuple[float, Floats]:
        """The intercept and coefficients, from the groups' means and the whitened coefficients."""
        coef = self.factor @ whitened
        coef[self.eliminated] += means[1:] - means[0]
        return float(means[0] + self.at_zero @ whitened), coef

    def variances(self) -> Floats:
        """The diagonal of the inverse, the intercept first."""
        terms = np.vecdot(self.factor, self.factor)
        terms[self.eliminated] += self.own[1:] + self.own[0]
        return np.concatenate([[self.own[0] + self.at_zero @ self.at_zero], terms])
