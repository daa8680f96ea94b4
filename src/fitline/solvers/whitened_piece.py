"""Rows in whitened terms, and the few products that Huber and quantile regression need of them.

A category of very many levels is never written out. Each row has one level, so the levels' part
of a Gram matrix is diagonal, and a Newton step costs time in proportion to their number.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Sparse
from fitline.stats.arithmetic import over

SINGULAR = 1e-15  # an eigenvalue below this share of the largest is rounding error


@dataclass(frozen=True, eq=False)
class Arrow:
    """A symmetric matrix whose first block, that of the levels, is diagonal. Two of them add."""

    diagonal: Floats  # (levels,)
    mixed: Floats  # (levels, r)
    plain: Floats  # (r, r)

    def __add__(self, other: "Arrow") -> "Arrow":
        return Arrow(
            self.diagonal + other.diagonal, self.mixed + other.mixed, self.plain + other.plain
        )

    def whole(self) -> Floats:
        return np.block([[np.diag(self.diagonal), self.mixed], [self.mixed.T, self.plain]])

    def inverse(self) -> "ArrowInverse":
        """A generalised inverse, by the Schur complement. A level with no weight gets zero."""
        own = over(1, self.diagonal)
        means = self.mixed * own[:, None]
        within = np.linalg.pinv(self.plain - self.mixed.T @ means, SINGULAR, hermitian=True)
        return ArrowInverse(own, means, np.asarray(within))


class ArrowInverse(NamedTuple):
    own: Floats  # one over the diagonal
    means: Floats  # of the other terms, in each level
    within: Floats  # the inverse for the other terms, less those means

    def times(self, values: Floats) -> Floats:
        """The inverse times each row of `values`."""
        levels, others = values[..., : len(self.own)], values[..., len(self.own) :]
        solved = (others - levels @ self.means) @ self.within
        return np.concatenate([levels * self.own - solved @ self.means.T, solved], axis=-1)

    def around(self, meat: Floats) -> Floats:
        """The sandwich that has this inverse for its bread."""
        return self.times(self.times(meat).T)


class WhitenedPiece(NamedTuple):
    """Some rows. A step has an entry for each column of `levels`, and then for each of `t`."""

    t: Floats  # with an intercept and no `levels`, the intercept's column comes first
    y: Floats  # the residuals of least squares
    weights: Floats
    indices: Integers
    levels: Sparse | None = None  # CSR: the columns of an eliminated category, with its baseline

    def take(self, rows: Any) -> "WhitenedPiece":
        t, y, weights, indices, levels = self
        levels = None if levels is None else levels[rows]
        return WhitenedPiece(t[rows], y[rows], weights[rows], indices[rows], levels)

    @staticmethod
    def joined(pieces: list["WhitenedPiece"]) -> "WhitenedPiece":
        *dense, levels = zip(*pieces, strict=True)
        whole = WhitenedPiece(*map(np.concatenate, dense))
        if levels[0] is None:
            return whole
        from scipy.sparse import vstack

        return whole._replace(levels=vstack(levels, format="csr"))

    def weighted(self) -> "WhitenedPiece":
        """The rows times their weights, laid out for many products."""
        weights = self.weights[:, None]
        levels = None if self.levels is None else self.levels.multiply(weights).tocsr()
        t = np.asfortranarray(self.t * weights)
        return WhitenedPiece(t, self.y * self.weights, np.ones(len(t)), self.indices, levels)

    def fitted(self, step: Floats) -> Floats:
        if self.levels is None:
            return self.t @ step
        count = self.levels.shape[1]
        return np.asarray(self.levels @ step[:count] + self.t @ step[count:])

    def residuals(self, step: Floats) -> Floats:
        return self.y - self.fitted(step)

    def sums(self, values: Floats) -> Floats:
        """The sum of each column times the rows' `values`."""
        # Unlike `@`, np.dot lets other threads run however small its result is.
        sums: Floats = np.dot(values, self.t)
        return sums if self.levels is None else np.concatenate([values @ self.levels, sums])

    def gram(self, weights: Floats) -> Arrow:
        """The columns' cross-products under these weights."""
        roots = np.sqrt(weights)
        scaled = self.t * roots[:, None]
        plain = np.dot(scaled.T, scaled)
        if self.levels is None:
            return Arrow(np.empty(0), np.empty((0, len(plain))), plain)
        mixed = self.levels.T @ (self.t * weights[:, None])
        return Arrow(weights @ self.levels.power(2), mixed, plain)

    def totals(self, rows: Mask) -> "WhitenedPiece":
        """The weighted sum of these rows as one row, or as one for each level that has any."""
        weights, levels = self.weights * rows, None
        adding: Any = weights[None]
        if self.levels is not None:
            adding = (self.levels > 0).T.multiply(weights).tocsr()[weights @ self.levels > 0]
            levels = adding @ self.levels
        y = adding @ self.y
        return WhitenedPiece(adding @ self.t, y, np.ones(len(y)), np.zeros(len(y), int), levels)
