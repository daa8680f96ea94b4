"""From what an estimator has seen to the fit of each target."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fitline.arrays import Floats
from fitline.data.threads import one_blas_thread
from fitline.messages import _
from fitline.sklearn.outcome import Spectrum, TargetFit
from fitline.sklearn.state import Arrays, Summed, TrainingState
from fitline.solvers.datafit import dense
from fitline.solvers.least_squares import LeastSquaresSolution, least_squares
from fitline.solvers.paths import MAX_STEPS, PenalisedFit, fit_at
from fitline.solvers.penalty import Penalty
from fitline.solvers.refinement import Refiner
from fitline.solvers.ridge import CG_STEPS, IterativeRidge, iterated_dual

DENSE_CELLS = 1_000_000  # a sparse matrix this small is solved as a dense one
LARGE_SPARSE = 100_000  # stored values; with fewer, an exact solve takes no time worth saving
RIDGE = Penalty(l1_ratio=0, summed=True)


def minimum_norm_fits(
    seen: TrainingState, rows: Arrays | None, intercept: bool, cutoff: float | None = None
) -> list[TargetFit]:
    """Least squares of minimum norm."""
    if isinstance(seen, Summed):
        solutions = (_solution(seen, rows, target, intercept) for target in range(seen.targets))
        return [TargetFit(s.intercept, s.coef, preconditioned=s.preconditioned) for s in solutions]
    if seen.is_sparse and math.prod(seen.x.shape) > DENSE_CELLS:
        return iterated_fits(seen, intercept, np.zeros(seen.targets))
    matrices = list(seen.datafits(intercept))
    first = matrices[0]
    root = np.sqrt(first.weights)[:, None]
    y = np.column_stack([matrix.y - matrix.shift[-1] for matrix in matrices])
    x = (dense(first.x) - first.shift[:-1]) * root * (first.variance[:-1] > 0)
    coef, _rss, rank, singular = np.linalg.lstsq(x, y * root, rcond=cutoff)
    spectrum, fits = Spectrum(int(rank), singular), zip(matrices, coef.T, strict=True)
    return [TargetFit(float(m.intercepts(c)), c, spectrum=spectrum) for m, c in fits]


def spectrum_of(seen: Summed, intercept: bool) -> Spectrum:
    factor = _solution(seen, None, 0, intercept).inverse_gram.factor  # a root of (XᵀX)⁻¹
    singular, size = 1 / np.linalg.svdvals(factor)[::-1], min(seen.joint.count, seen.width)
    return Spectrum(len(singular), np.pad(singular, (0, size - len(singular))))


def _solution(
    seen: Summed, rows: Arrays | None, target: int, intercept: bool
) -> LeastSquaresSolution:
    return least_squares(
        seen.stats(target),
        seen.column_map,
        intercept,
        rows.rows(target, intercept) if rows else None,
        preconditioned=seen.preconditioned[target] if seen.preconditioned else None,
        minimum_norm=True,
    )


@one_blas_thread()  # waking threads costs more than the dot products do
def iterated_fits(
    rows: Arrays, intercept: bool, alphas: Floats, tolerance: float = 0.0, steps: int = CG_STEPS
) -> list[TargetFit]:
    """Ridge, or least squares at an alpha of 0, on large sparse rows by conjugate gradients."""
    outcomes = []
    for matrix, alpha in zip(rows.datafits(intercept, by_column=False), alphas, strict=True):
        if alpha and matrix.width > matrix.count:
            coef, converged = iterated_dual(matrix, alpha, tolerance, steps)
        else:
            solver = IterativeRidge(matrix, RIDGE, tolerance, steps)
            coef, converged = solver.path(np.array([alpha]))[0], solver.converged
        fit = TargetFit(float(matrix.intercepts(coef)), coef, converged=converged)
        outcomes.append(replace(fit, method="ridge", penalty=RIDGE, alpha=alpha) if alpha else fit)
    return outcomes


def is_large_sparse(rows: Arrays) -> bool:
    count, width = rows.x.shape
    return rows.is_sparse and count * width > DENSE_CELLS and rows.x.size >= LARGE_SPARSE


def penalised_fits(
    seen: TrainingState,
    rows: Arrays | None,
    estimator: Any,
    method: str,
    penalty: Penalty,
    alphas: Floats,
) -> list[TargetFit]:
    """The fit of each target at its alpha. Any `rows` are all there are, and serve to refine."""
    intercept, outcomes = estimator.fit_intercept, []
    max_steps = getattr(estimator, "max_iter", None) or MAX_STEPS
    for target, datafit in enumerate(seen.datafits(intercept, by_column=not penalty.smooth)):
        again, alpha = None, float(alphas[target])
        if rows and isinstance(seen, Summed):
            again = Refiner(rows.rows(target, intercept), seen.stats(target), seen.column_map)
        fit = fit_at(datafit, penalty, alpha, again, max_steps)
        gap = _duality_gap(fit, penalty) if method in ("lasso", "elasticnet") else 0.0
        outcomes.append(
            TargetFit(
                fit.intercept, fit.coef, method, penalty, alpha, fit.steps, fit.converged, gap
            )
        )
    return outcomes


def _duality_gap(fit: PenalisedFit, penalty: Penalty) -> float:
    """A bound on how far the elastic net's objective is above its minimum."""
    l1, coef = fit.alpha * penalty.l1_ratio, fit.coef
    l2 = fit.alpha - l1
    slack = fit.datafit.neg_gradient(coef) - l2 * coef
    if penalty.signs:
        slack = np.where(coef, slack, np.maximum(slack, 0))
    if not l1:
        return float(slack @ slack / (2 * l2 or 1))
    feasible = l1 / max(np.abs(slack).max(), l1)
    squares = fit.datafit.scatter(coef[None])[0] + l2 * coef @ coef
    gap = (1 - feasible) ** 2 * squares / 2 + l1 * np.abs(coef).sum() - feasible * slack @ coef
    return max(float(gap), 0.0)


def warn_unless(converged: bool) -> None:
    if not converged:
        text = _("The solver stopped before it reached the optimum. Raise max_iter or alpha.")
        warnings.warn(text, ConvergenceWarning, stacklevel=3)
