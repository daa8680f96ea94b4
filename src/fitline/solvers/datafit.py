"""The squared-error loss as penalised solvers see it, from moments or from the rows themselves.

The loss is Σ w (y − intercept − x·coef)² / (2 Σw) with the intercept at its best. `Gram` holds its
p × p Hessian, so nothing costs anything per row. `Matrix` holds the rows, for data so wide or so
sparse that p × p is the wrong shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cache, cached_property, partial

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Sparse, Tensor
from fitline.design.column_map import ColumnMap
from fitline.solvers.moments import Moments
from fitline.stats.arithmetic import or_one
from fitline.stats.sufficient import SufficientStats

SHORT_RUN = 16  # stored values in a row of CSR, or a column of CSC
FEW_USED = 1 / 3  # of the columns; picking out more costs more than it saves
SAMPLED_ROWS = 1000  # enough to tell whether a sparse column is mostly filled


class Datafit(ABC):
    """The loss on some rows. Its subclasses differ only in what they hold of them."""

    count: int  # rows
    weight: float
    intercept: bool
    centre: Floats  # (p + 1,) means of terms and target; zeros with no intercept
    variance: Floats  # (p + 1,) mean squares about the centre; exactly 0 for a constant

    @property
    def width(self) -> int:
        return len(self.centre) - 1

    def intercepts(self, coef: Floats) -> Floats:
        """The best intercept for each row of coefficients."""
        return np.asarray(self.centre[-1] - coef @ self.centre[:-1])

    def errors(self, intercepts: Floats, coef: Floats) -> Floats:
        """Mean squared errors on these rows of k models, which other rows may have fitted."""
        return self.scatter(coef) + (self.intercepts(coef) - intercepts) ** 2

    @abstractmethod
    def target_variance(self) -> float:
        """The variance about the target's mean, with or without an intercept."""

    @abstractmethod
    def ranges(self) -> Floats:
        """Largest minus smallest value of each term."""

    @abstractmethod
    def scatter(self, coef: Floats) -> Floats:
        """Twice the loss, for each of k rows of coefficients."""

    @abstractmethod
    def neg_gradient(self, coef: Floats) -> Floats:
        """Minus the gradient: the covariance of each term with the residual."""

    @abstractmethod
    def times(self, vector: Floats) -> Floats:
        """The Hessian times a vector."""

    @abstractmethod
    def block(self, rows: Integers, columns: Integers) -> Floats:
        """Part of the Hessian."""


class Gram(Datafit):
    """The loss from the rows' p × p cross-products."""

    def __init__(self, moments: Moments, *, intercept: bool) -> None:
        self.count, self.weight, self.intercept = moments.count, moments.weight, intercept
        self._ranges = moments.high - moments.low
        varies = self._ranges > 0  # a constant's cross-products are only rounding error
        self.cross = moments.cross * np.outer(varies / moments.weight, varies)
        self.centre, self._target_variance = moments.mean * intercept, float(self.cross[-1, -1])
        if not intercept:
            self.cross += np.outer(moments.mean, moments.mean)
        self.variance = self.cross.diagonal().copy()

    @classmethod
    def of(cls, stats: SufficientStats, column_map: ColumnMap, intercept: bool) -> "Gram":
        return cls(Moments.of(stats, column_map), intercept=intercept)

    def target_variance(self) -> float:
        return self._target_variance

    def ranges(self) -> Floats:
        return self._ranges[:-1]

    def scatter(self, coef: Floats) -> Floats:
        both = np.column_stack([coef, np.full(len(coef), -1.0)])
        return np.maximum(np.vecdot(both @ self.cross, both), 0.0)  # type: ignore[no-any-return]

    def neg_gradient(self, coef: Floats) -> Floats:
        return self.cross[-1, :-1] - coef @ self.cross[:-1, :-1]

    def times(self, vector: Floats) -> Floats:
        return self.cross[:-1, :-1] @ vector

    def block(self, rows: Integers, columns: Integers) -> Floats:
        return self.cross.take(columns, axis=0).take(rows, axis=1).T


class Matrix(Datafit):
    """The loss from the rows, dense or sparse. Folds share them, and differ only in weights."""

    def __init__(
        self, x: Floats | Sparse, y: Floats, weights: Floats, origin: Floats, intercept: bool
    ) -> None:
        """`x` and `y` have had `origin` subtracted. Use `Matrix.of`."""
        self.x, self.y, self.weights, self.origin = x, y, weights, origin
        self.intercept, self.dense = intercept, isinstance(x, np.ndarray)
        self.count, self.weight = int(np.count_nonzero(weights)), float(weights.sum())
        self.share = weights / self.weight
        self._factor = _for_products(x)
        self._transposed = self._factor.T
        self.shift = np.append(self._transposed @ self.share, self.share @ y) * intercept
        self.centre = origin + self.shift
        self._single = cache(partial(_in_single_precision, x))  # one copy serves all folds

    @classmethod
    def of(
        cls,
        x: Floats | Sparse,
        y: Floats,
        weights: Floats | None,
        *,
        intercept: bool,
        by_column: bool = True,
    ) -> "Matrix":
        """The loss on these rows. `by_column` makes columns quick to pick out, as a lasso needs."""
        weights = np.ones(len(y)) if weights is None else weights
        share = weights / weights.sum() * intercept
        if isinstance(x, np.ndarray):
            centre = share @ x
            x = np.subtract(x, centre, order="F" if by_column else "K")
        else:
            x, centre = _centred_where_filled(x, share, by_column)
        origin = np.append(centre, share @ y)
        return cls(x, y - origin[-1], weights, origin, intercept)

    def within(self, rows: Mask | Floats) -> "Matrix":
        """The same columns on some of the rows; a count of 2 takes a row twice."""
        part = type(self)(self.x, self.y, self.weights * rows, self.origin, self.intercept)
        part._single = self._single
        return part

    def with_target(self, y: Floats) -> "Matrix":
        origin = np.append(self.origin[:-1], self.share @ y * self.intercept)
        return Matrix(self.x, y - origin[-1], self.weights, origin, self.intercept)

    @cached_property
    def variance(self) -> Floats:  # type: ignore[override]
        x, share = self.x, self.share
        if not self.dense:
            squared = copy(self._transposed)  # shares the indices, which SciPy's own ways copy
            squared.data = squared.data**2
            squares = squared @ share
        else:
            squares = np.einsum("i,ij,ij->j", share, x, x)
        squares = np.append(squares, share @ self.y**2)
        variance = squares - self.shift**2
        return np.where(variance > 1e-12 * squares, variance, 0.0)

    def target_variance(self) -> float:
        varies = np.ptp(self.y[self.share > 0]) > 0
        return float(self.share @ (self.y - self.share @ self.y) ** 2 * varies)

    def ranges(self) -> Floats:
        x = self.x[self.share > 0]
        return dense(x.max(axis=0) - x.min(axis=0)).ravel()

    def residuals(self, coef: Floats) -> Floats:
        """The residual of every row, whether it has weight or not."""
        gap = self.shift[-1] - coef @ self.shift[:-1]
        fitted = self._uncentred(coef) if self.dense else self.x @ coef
        return np.asarray(self.y - fitted - gap)

    def scatter(self, coef: Floats) -> Floats:
        gaps = self.shift[-1] - coef @ self.shift[:-1]
        return np.asarray(self.share @ (self.y[:, None] - self._uncentred(coef) - gaps) ** 2)

    def _uncentred(self, coef: Floats) -> Floats:
        """x times one or several rows of coefficients. If few terms count, only those are read."""
        used = np.flatnonzero(np.atleast_2d(coef).any(axis=0))
        if len(used) < FEW_USED * self.width:
            return self.x[:, used] @ coef.T[used]
        return self.x @ coef.T

    def neg_gradient(self, coef: Floats) -> Floats:
        return self.covariances(self.residuals(coef))

    def rough_neg_gradient(self, coef: Floats) -> tuple[Floats, Floats | float]:
        """`neg_gradient`, and a bound on its error.

        Reading a wide matrix is the largest cost of a path, and single precision halves it.
        """
        residuals = self.residuals(coef)
        length = float(np.linalg.norm(weighted := self.share * residuals))
        if not self.dense or not length:
            return self.covariances(residuals), 0.0
        unit_columns, norms = self._single()
        products = (weighted / length).astype(np.float32) @ unit_columns
        return products * (length * norms), length * norms * (6e-8 * (len(self.y) + 2))

    def covariances(self, values: Floats) -> Floats:
        """The covariance of each term with values that are already centred."""
        return self.sums(self.share * values)

    def sums(self, values: Floats) -> Floats:
        """The sum of each term times the rows' values."""
        return np.asarray(self._transposed @ values)

    def fitted(self, coef: Floats) -> Floats:
        """The centred terms times these coefficients."""
        products = self._factor @ coef
        return np.asarray(products - self.intercept * (self.share @ products))

    def times(self, vector: Floats) -> Floats:
        return self.covariances(self.fitted(vector))

    def neg_gradient_among(self, columns: Integers) -> Callable[[Floats], Floats]:
        """A cheaper `neg_gradient` on these columns, while the other coefficients are zero."""
        x, shift, y = self.x[:, columns], self.shift[columns], self.y - self.shift[-1]
        transposed = x.T
        return lambda coef: transposed @ (self.share * (y - x @ coef + shift @ coef))

    def block(self, rows: Integers, columns: Integers) -> Floats:
        product = self.x[:, rows].T @ (self.x[:, columns] * self.share[:, None])
        return np.asarray(dense(product) - np.outer(self.shift[rows], self.shift[columns]))


class TallMatrix(Matrix):
    """Sparse rows that hold more values than their cross-products do, as with many levels.

    A solver's steps then read those, and cost nothing per row. `neg_gradient` still reads the rows,
    so that refinement wins back what squaring lost.
    """

    @cached_property
    def _products(self) -> Sparse:
        """The Hessian, before it is centred."""
        from scipy.sparse import diags_array

        return (self.x.T @ (diags_array(self.share) @ self.x)).tocsr()

    @cached_property
    def _at_zero(self) -> Floats:
        return self.neg_gradient(np.zeros(self.width))

    def times(self, vector: Floats) -> Floats:
        return np.asarray(self._products @ vector - self.shift[:-1] * (self.shift[:-1] @ vector))

    def scatter(self, coef: Floats) -> Floats:
        if len(coef) == 1:  # the fit's own error, which the rows give to more digits
            return super().scatter(coef)
        changes = np.array([row @ (self.times(row) - 2 * self._at_zero) for row in coef])
        return np.asarray((self.variance[-1] + changes).clip(0))

    def rough_neg_gradient(self, coef: Floats) -> tuple[Floats, Floats | float]:
        return self._at_zero - self.times(coef), 0.0

    def neg_gradient_among(self, columns: Integers) -> Callable[[Floats], Floats]:
        products, shift = self._products[columns][:, columns], self.shift[columns]
        return lambda coef: self._at_zero[columns] - products @ coef + shift * (shift @ coef)

    def block(self, rows: Integers, columns: Integers) -> Floats:
        products = self._products[columns][:, rows].toarray().T
        return np.asarray(products - np.outer(self.shift[rows], self.shift[columns]))


def dense(matrix: Floats | Sparse) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _centred_where_filled(x: Sparse, share: Floats, by_column: bool) -> tuple[Sparse, Floats]:
    """x less the means of its mostly filled columns, the only ones that can dwarf the spread."""
    from scipy.sparse import csc_array, csr_array

    form = csc_array if by_column or x.format == "csc" else csr_array
    x, (count, width) = form(x, dtype=float), x.shape
    if not x.has_canonical_format:
        (x := x.copy()).sum_duplicates()
    columns = x if form is csc_array else x[:: count // SAMPLED_ROWS + 1].tocsc()
    filled = np.diff(columns.indptr) > columns.shape[0] / 2
    if not filled.any():
        return x, np.zeros(width)
    centre = share @ x * filled
    return x - form(np.ones((count, 1))) @ form(centre[None]), centre


def _for_products(x: Tensor) -> Tensor:
    """x in the form that multiplies fastest: a flat list of values if its rows are short."""
    are_short = hasattr(x, "indptr") and x.nnz < SHORT_RUN * len(x.indptr)
    return x.tocoo(copy=False) if are_short else x


def _in_single_precision(x: Floats) -> tuple[Tensor, Floats]:
    """Columns of unit length, so that none overflows, and the lengths that they had."""
    norms = np.sqrt(np.einsum("ij,ij->j", x, x))
    return np.divide(x, or_one(norms), out=np.empty_like(x, np.float32)), norms
