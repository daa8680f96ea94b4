"""Ridge regression: a whole path from one decomposition, and exact leave-one-out residuals."""

from functools import cached_property, partial

import numpy as np
from scipy import linalg

from fitline.arrays import Floats, Sparse
from fitline.data.dataset import slices
from fitline.data.threads import one_blas_thread
from fitline.solvers.conjugate_gradients import conjugate_gradients
from fitline.solvers.datafit import Datafit, Matrix, dense
from fitline.solvers.factor import EPSILON
from fitline.solvers.penalty import Penalty
from fitline.stats.arithmetic import over

CG_TOLERANCE = 1e-11  # about the least that rounding lets conjugate gradients reach
CG_STEPS = 20_000  # far more than a problem that converges needs
# Columns with less curvature than this many times their penalty are scaled alike. Scaling each by
# its own would spread the many equal eigenvalues that the penalty alone sets. The wider the
# matrix, the more of those it has, so the threshold grows with the columns per row.
WEAK_COLUMN = 10
LANCZOS_TOLERANCE = 1e-14  # of the gradient at zero; its recurrence falls further than a residual
TERMS_PER_STEP = 8  # so that giving up wastes only a tenth of what the other solvers then take


class EigenRidge:
    """Ridge from the p × p Hessian H, for positive alphas.

    The directions diagonalise the penalty D against H + alpha·D at a typical alpha. Unlike the
    eigenvectors of H, they stay accurate in mixed units, and allow for terms with no penalty.
    """

    converged = True

    def __init__(self, datafit: Datafit, penalty: Penalty, alphas: Floats) -> None:
        typical = float(np.sqrt(alphas.min() * alphas.max()))
        self.datafit, self._typical = datafit, typical
        terms = np.flatnonzero(datafit.variance[:-1])
        l2 = penalty.strengths(datafit)[1][terms]
        unit = (datafit.variance[terms] + typical * l2) ** -0.5
        l2 = l2 * unit**2
        total = datafit.block(terms, terms) * np.outer(unit, unit) + np.diag(typical * l2)
        values, vectors = np.linalg.eigh(total)
        real = values > 10 * EPSILON * len(values)  # the rest is the null space
        whitening = vectors[:, real] / np.sqrt(values[real])
        self._penalty, turn = np.linalg.eigh(whitening.T * l2 @ whitening)
        self._directions = np.zeros((datafit.width, len(turn)))
        self._directions[terms] = unit[:, None] * (whitening @ turn)
        self._effects = datafit.neg_gradient(np.zeros(datafit.width)) @ self._directions

    def path(self, alphas: Floats) -> Floats:
        return (self._effects * self._inverse(alphas)) @ self._directions.T

    def leave_one_out(
        self,
        alphas: Floats,
        x: Floats | Sparse,
        y: Floats,
        weights: Floats,
        origin: Floats | float = 0.0,
    ) -> Floats:
        """Residuals (k, n) of the fits that leave out each of these rows, given less `origin`."""
        fitted, inverse = self.datafit, self._inverse(alphas)
        centre, result = fitted.centre - origin, np.empty((len(alphas), len(y)))
        size = max(2**17 // (fitted.width + len(alphas)), 256)
        for rows in slices(len(y), size):
            scores = (dense(x[rows]) - centre[:-1]) @ self._directions
            residuals = y[rows] - centre[-1] - (self._effects * inverse) @ scores.T
            leverage = (fitted.intercept + inverse @ (scores**2).T) * (
                weights[rows] / fitted.weight
            )
            result[:, rows] = residuals / np.maximum(1 - leverage, EPSILON)
        return result

    def _inverse(self, alphas: Floats) -> Floats:
        scale = 1 + np.outer(alphas - self._typical, self._penalty)
        return np.divide(1, scale, out=0 * scale, where=scale > 100 * EPSILON)  # type: ignore[no-any-return]


class LanczosRidge:
    """Ridge at many positive alphas, from one sequence of products with the Hessian.

    In the penalty's units an alpha only shifts the Hessian, so all share the same Lanczos vectors.
    This is Saad's direct Lanczos method, for every alpha at once. The levels of a category hardly
    correlate, so it takes tens of steps however many there are. Other columns may take more than a
    decomposition costs, and then it gives up with `converged` false.
    """

    def __init__(self, datafit: Datafit, penalty: Penalty, alphas: Floats) -> None:
        unit = (datafit.variance[:-1] > 0) / np.sqrt(penalty.strengths(datafit)[1])
        following = unit * datafit.neg_gradient(np.zeros(datafit.width))
        coef, directions = np.zeros((2, len(alphas), datafit.width))
        vector, link = 0 * unit, np.linalg.norm(following)
        residuals, ratios = np.full(len(alphas), link), 0 * alphas  # the residuals' signed lengths
        limit = LANCZOS_TOLERANCE * link
        for _step in range(datafit.width // TERMS_PER_STEP):
            if np.abs(residuals).max() <= limit:
                break
            before, vector = vector, following / link
            following = unit * datafit.times(unit * vector) - link * before
            following -= (diagonal := following @ vector) * vector
            pivots = diagonal + alphas - ratios * link
            directions = (vector - link * directions) / pivots[:, None]
            coef += residuals[:, None] * directions
            ratios = (link := np.linalg.norm(following)) / pivots
            residuals *= -ratios
        self.converged = bool(np.abs(residuals).max() <= limit)
        self._by_alpha = dict(zip(alphas, coef * unit, strict=True))

    def path(self, alphas: Floats) -> Floats:
        return np.array([self._by_alpha[alpha] for alpha in alphas])


class DualRidge:
    """Ridge from the n × n products of the rows, for more columns than rows."""

    converged = True

    def __init__(self, matrix: Matrix, penalty: Penalty) -> None:
        self.matrix, self._rows = matrix, np.flatnonzero(matrix.share)
        self._root = root = np.sqrt(matrix.share[self._rows])
        l2 = penalty.strengths(matrix)[1]
        varies = matrix.variance[:-1] > 0
        self._inverse_penalty = over(1, l2) * varies
        self._free = np.flatnonzero(varies & (l2 == 0))
        # One penalty for all terms saves a scaled copy of the rows.
        common = 0.0 if np.ptp(self._inverse_penalty) else self._inverse_penalty[0]
        x = matrix.x if common else matrix.x * np.sqrt(self._inverse_penalty)
        products = dense(x @ x.T)
        if len(self._rows) < len(products):
            products = products[self._rows][:, self._rows]
        products *= root * (common or 1)
        products *= root[:, None]
        self._trace = products.trace()
        # The intercept and the terms with no penalty are projected out.
        free = dense(matrix.x[:, self._free])[self._rows] - matrix.shift[self._free]
        self._free_columns = root[:, None] * free / np.sqrt(matrix.variance[self._free])
        spanned = np.column_stack([root * matrix.intercept, self._free_columns])
        self._basis = linalg.orth(spanned)
        half = products @ self._basis
        half -= self._basis @ (self._basis.T @ half) / 2
        products -= np.hstack([self._basis, half]) @ np.hstack([half, self._basis]).T
        self._kernel = products
        self._target = self._project(root * matrix.y[self._rows])

    def path(self, alphas: Floats) -> Floats:
        duals = self._project(self._duals(alphas).T).T
        spread = np.zeros((len(alphas), len(self.matrix.y)))
        spread[:, self._rows] = duals * self._root
        coef: Floats = spread @ self.matrix.x * self._inverse_penalty
        if len(self._free):
            left = np.array([self.matrix.residuals(row)[self._rows] for row in coef]) * self._root
            scaled = np.linalg.lstsq(self._free_columns, left.T)[0].T
            coef[:, self._free] = scaled / np.sqrt(self.matrix.variance[self._free])
        return coef

    def edf(self, alpha: float) -> float:
        values, free = self._spectrum[0], self._basis.shape[1] - self.matrix.intercept
        return float((values / (values + alpha)).sum() + free)

    def leave_one_out(self, alphas: Floats) -> Floats:
        """Residuals (k, n) of the fits that leave out each row; 0 for a row with no weight."""
        values, vectors = self._spectrum
        left = alphas[:, None] / (values + alphas[:, None])
        along = self._target @ vectors
        residuals = (along * left) @ vectors.T
        slack = left @ (vectors**2).T  # 1 − leverage, with nothing to cancel
        if len(values) + self._basis.shape[1] < len(self._rows):  # rows that no fit can reach
            residuals += self._target - vectors @ along
            slack += 1 - (vectors**2).sum(axis=1) - (self._basis**2).sum(axis=1)
        result = np.zeros((len(alphas), len(self.matrix.y)))
        result[:, self._rows] = residuals / np.maximum(slack, EPSILON) / self._root
        return result

    def _project(self, values: Floats) -> Floats:
        return np.asarray(values - self._basis @ (self._basis.T @ values))

    def _duals(self, alphas: Floats) -> Floats:
        if len(alphas) <= 3 and alphas.min() > 1e-8 * self._kernel.trace():
            return np.array([self._by_cholesky(alpha) for alpha in alphas])
        values, vectors = self._spectrum
        return (self._target @ vectors / (values + alphas[:, None])) @ vectors.T

    def _by_cholesky(self, alpha: float) -> Floats:
        total = self._kernel.copy()
        total.flat[:: len(total) + 1] += alpha
        # SciPy's own BLAS would factor it while the threads of NumPy's are still spinning.
        upper = np.linalg.cholesky(total).T
        return np.asarray(linalg.cho_solve((upper, False), self._target, check_finite=False))

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self._kernel)
        real = values > 10 * EPSILON * self._trace
        return values[real], vectors[:, real]


class IterativeRidge:
    """Ridge on sparse rows, until the gradient is `tolerance` of its size at zero.

    That must hold in the columns' own units, as scikit-learn asks, and on scaled columns, where
    one large column cannot hide the others.
    """

    def __init__(
        self,
        matrix: Matrix,
        penalty: Penalty,
        tolerance: float = CG_TOLERANCE,
        max_steps: int = CG_STEPS,
    ) -> None:
        self.matrix, self.converged = matrix, True
        self._tolerance, self._max_steps = max(tolerance, CG_TOLERANCE), max_steps
        self._penalty = penalty.strengths(matrix)[1]
        self._coef = np.zeros(matrix.width)
        self._at_zero = matrix.covariances(matrix.y - matrix.shift[-1])

    def path(self, alphas: Floats) -> Floats:
        with one_blas_thread():  # waking threads costs more than the dot products do
            return np.array([self._solve(alpha * self._penalty) for alpha in alphas])

    def _solve(self, ridge: Floats) -> Floats:
        varies = self.matrix.variance[:-1] > 0
        diagonal = np.where(varies, self.matrix.variance[:-1] + ridge, np.inf)
        floor = WEAK_COLUMN * max(self.matrix.width / self.matrix.count, 1) * ridge
        # With no penalty, unscaled steps from zero end at the shortest solution.
        preconditioner = 1 / np.maximum(diagonal, floor) if ridge.any() else varies
        units = 1.0 * varies, 1 / diagonal
        limits = [self._tolerance**2 * (unit @ self._at_zero**2) for unit in units]

        def hessian(vector: Floats) -> Floats:
            product = self.matrix.times(vector)
            product += ridge * vector
            return product

        def is_unsolved(residual: Floats) -> bool:
            return any(u * residual @ residual > top for u, top in zip(units, limits, strict=True))

        right = self._at_zero - (hessian(self._coef) if self._coef.any() else 0)
        step, reached = conjugate_gradients(
            hessian, partial(np.multiply, preconditioner), right, is_unsolved, self._max_steps
        )
        self._coef = self._coef + step
        self.converged &= reached and bool(np.isfinite(step).all())
        return self._coef


def iterated_dual(
    matrix: Matrix, alpha: float, tolerance: float, max_steps: int
) -> tuple[Floats, bool]:
    """Ridge on wide sparse rows with one positive alpha, and whether it converged.

    The unknowns are the rows' multipliers, so a step handles short vectors. It stops when the
    fitted values are within `tolerance` of the optimum's, as a share of the target's spread.
    """
    root = np.sqrt(matrix.share)
    right = root * (matrix.y - matrix.shift[-1])
    limit = max(tolerance, CG_TOLERANCE) ** 2 * (right @ right)

    def kernel(dual: Floats) -> Floats:
        return root * matrix.fitted(matrix.sums(root * dual)) + alpha / matrix.weight * dual

    dual, reached = conjugate_gradients(
        kernel, np.asarray, right, lambda r: r @ r > limit, max_steps
    )
    return matrix.sums(root * dual), reached
