"""Ridge, lasso, elastic net, and least squares with prescribed signs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.derived_rows import DerivedRows
from fitline.data.threads import blas_threads_for
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap, settle
from fitline.errors import FitlineError
from fitline.inference.extrapolation import far_from_data
from fitline.inference.residuals import ResidualDistribution
from fitline.messages import _
from fitline.methods.declared import FoldOptions, SignOptions
from fitline.methods.design_matrix import DesignMatrix
from fitline.methods.folding import Folded, fold_problem
from fitline.methods.method import Method
from fitline.methods.penalties import PenaltyOptions
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.model import Model
from fitline.model.penalty import PenaltyDetails, PenaltyPath
from fitline.solvers.datafit import Datafit, Gram, Matrix
from fitline.solvers.paths import PenalisedFit, alpha_grid, fit_at, leave_one_out, solver_for
from fitline.solvers.penalty import Penalty
from fitline.solvers.refinement import Refiner
from fitline.solvers.ridge import EigenRidge
from fitline.solvers.validation import CrossValidation, ValidationCurve
from fitline.spelling import Option

PATH_TERMS = 100  # kept for the picture of the path
PIECE_ROWS = 8192  # whose leave-one-out residuals, at every alpha, are held at a time


@dataclass(frozen=True, eq=False)
class Validated:
    """What holding rows out showed of each alpha."""

    curve: ValidationCurve
    residuals: Callable[[float], Floats]  # held out, at an alpha; as if each row's weight were 1
    converged: bool = True


@dataclass(frozen=True, kw_only=True)
class Penalised(PenaltyOptions, Method):
    """Least squares plus an elastic-net penalty, whose strength cross-validation can choose."""

    can_refit = True

    def fit(self, problem: Problem) -> Model:
        folded = fold_problem(problem, all_levels=self.needs_all_levels(problem.rows.design))
        with blas_threads_for(folded.whole.count, folded.whole.width):
            return self._chosen(folded)

    def _chosen(self, folded: Folded) -> Model:
        first, whole, penalty = folded.first, folded.whole, self.penalty(folded.first)
        given = 0.0 if self.method == "ols" else self.alpha
        alphas = alpha_grid(whole, penalty) if given is None else np.array([given])
        validated = validate(folded, penalty, alphas)
        if given is None and not validated:
            raise FitlineError(
                _("There are too few rows to choose alpha by validation. Give {alpha}."),
                alpha=Option("alpha"),
            )
        choice = validated.curve.choice(one_se=self.one_se) if validated else 0
        alpha = float(alphas[choice])
        again = Refiner(first.problem.rows, first.stats, first.column_map)
        fit = fit_at(whole, penalty, alpha, None if isinstance(whole, Matrix) else again)
        details, noise = details_of(self.method, penalty, fit), ResidualDistribution(None)
        if validated:
            curve = validated.curve
            details = replace(
                details,
                folds="loo" if self.folds == "loo" else len(folded.folds),
                validation_rmse=float(curve.error[choice]) ** 0.5,
                converged=fit.converged and validated.converged,
                one_se=self.one_se,
                path=_path(whole, penalty, curve, fit.coef) if given is None else None,
            )
            # The sample gives the shape of the errors, and all the rows give their size.
            noise = ResidualDistribution.from_residuals(validated.residuals(alpha))
            noise = replace(noise, sigma=details.validation_rmse)
            noise = _widening(noise, whole, fit.coef, first.column_map)
        kept = {"stats": None} if isinstance(whole, Matrix) else {}
        return first.model(fit.intercept, fit.coef, fit.rss(), noise, details=details, **kept)

    def refit(self, merged: FirstPass, old: Model) -> Model:
        """The fit at the old model's alpha, since validation would need the old rows."""
        assert old.penalty
        all_levels = self.needs_all_levels(merged.design)
        column_map = settle(merged.design, merged.stats.keys, merged.column_stats, all_levels)
        check_width(len(column_map.terms))
        first = replace(merged, column_map=column_map.without_elimination())
        was = old.penalty
        model = model_at(
            first,
            was.method,
            self.penalty(first),
            was.alpha,
            was.validation_rmse,
            folds=was.folds,
            inherited=True,
        )
        return replace(model, noise=old.noise)


@dataclass(frozen=True, kw_only=True)
class SignedOLS(SignOptions, FoldOptions, Method):
    """Least squares in which some effects are held to a sign."""

    can_refit = True

    def fit(self, problem: Problem) -> Model:
        return Penalised(method="ols", **vars(self)).fit(problem)

    def refit(self, merged: FirstPass, old: Model) -> Model:
        return Penalised(method="ols", **vars(self)).refit(merged, old)


def model_at(
    first: FirstPass,
    method: str,
    penalty: Penalty,
    alpha: float,
    validation_rmse: float | None,
    *,
    coef: Floats | None = None,
    **details: Any,
) -> Model:
    """The model at a known alpha, from sufficient statistics alone; with `coef`, if it is known.

    Without a validation error, the residuals' size comes from generalised cross-validation.
    """
    stats, intercept = first.stats, first.design.intercept
    whole = Gram.of(stats, first.column_map, intercept)
    fit = fit_at(whole, penalty, alpha)
    fit = fit if coef is None else replace(fit, coef=coef)
    record = replace(details_of(method, penalty, fit), validation_rmse=validation_rmse, **details)
    sigma, df = validation_rmse, stats.count - intercept - (record.effective_df or 0)
    if sigma is None and df > 0.5:
        sigma = (fit.rss() / stats.weight) ** 0.5 * stats.count / df
    noise = ResidualDistribution(sigma, max(round(df), 1))
    noise = _widening(noise, whole, fit.coef, first.column_map)
    return first.model(fit.intercept, fit.coef, fit.rss(), noise, details=record)


def _widening(
    noise: ResidualDistribution, whole: Datafit, coef: Floats, column_map: ColumnMap
) -> ResidualDistribution:
    """The noise, with intervals that widen far from the data."""
    extrapolation, relations = far_from_data(whole, coef, column_map, (noise.sigma or 0) ** 2)
    return replace(noise, extrapolation=extrapolation, relations=relations)


def details_of(method: str, penalty: Penalty, fit: PenalisedFit) -> PenaltyDetails:
    """The record of a fit, as yet without validation."""
    return PenaltyDetails(
        method=method,
        alpha=fit.alpha,
        l1_ratio=float(penalty.l1_ratio),
        scale=penalty.scale,
        kept=int(np.count_nonzero(fit.coef)),
        offered=len(fit.coef),
        effective_df=fit.edf(),
        folds=None,
        validation_rmse=None,
        converged=fit.converged,
        signed=int(np.count_nonzero(penalty.signs + 0 * fit.coef)),
    )


def validate(folded: Folded, penalty: Penalty, alphas: Floats) -> Validated | None:
    """The held-out errors at these alphas; None if there are too few rows to hold any out."""
    if FoldOptions.of(folded.first.problem.settings).folds == "loo" and folded.whole.count > 1:
        return _leaving_one_out(folded, penalty, alphas)
    if not folded.folds:
        return None
    folds = CrossValidation(list(folded.folds.values()), penalty, alphas)
    curve = folds.curve(stop_early=folded.whole.width > PATH_TERMS and not penalty.smooth)

    def residuals(alpha: float) -> Floats:
        models = dict(zip(folded.folds, folds.models(np.array([alpha])), strict=True))
        return _held_out(models, folded.fold_of, folded.held)

    return Validated(curve, residuals, folds.converged)


def _held_out(
    models: dict[int, tuple[Floats, Floats]],
    fold_of: Callable[[Integers], Integers],
    rows: DesignMatrix,
) -> Floats:
    residuals, numbers = rows.y.copy(), fold_of(rows.indices)
    for number, (intercept, coef) in models.items():
        residuals -= (rows.x @ coef[0] + intercept) * (numbers == number)
    return residuals * np.sqrt(rows.weights)


def _leaving_one_out(folded: Folded, penalty: Penalty, alphas: Floats) -> Validated:
    whole = folded.whole
    size = float(whole.variance[-1]) or 1.0  # in the target's own unit, fourth powers may overflow
    unit = whole.count / whole.weight / size
    if isinstance(whole, Matrix):
        table = leave_one_out(whole, penalty, alphas) * np.sqrt(whole.weights)
        curve = ValidationCurve.of_sums(alphas, whole.count, _error_sums(table, unit), size)
        return Validated(curve, lambda alpha: table[alphas == alpha][0])
    spectrum, first = EigenRidge(whole, penalty, alphas), folded.first
    rows = first.problem.rows
    pieces = DerivedRows(rows, rows.design, partial(Block.pieces, size=PIECE_ROWS))
    sums = pieces.reduce(partial(_block_sums, spectrum, alphas, first.column_map, unit))
    return Validated(
        ValidationCurve.of_sums(alphas, whole.count, sums, size),
        lambda alpha: _left_out(spectrum, np.array([alpha]), folded.held)[0],
    )


def _left_out(spectrum: EigenRidge, alphas: Floats, rows: DesignMatrix) -> Floats:
    residuals = spectrum.leave_one_out(alphas, rows.x, rows.y, rows.weights)
    return residuals * np.sqrt(rows.weights)


def _block_sums(
    spectrum: EigenRidge, alphas: Floats, column_map: ColumnMap, unit: float, block: Block
) -> Floats:
    return _error_sums(_left_out(spectrum, alphas, DesignMatrix.of([block], column_map)), unit)


def _error_sums(residuals: Floats, unit: float) -> Floats:
    squares = unit * residuals**2
    return np.array([squares.sum(axis=1), np.vecdot(squares, squares)])


def _path(whole: Datafit, penalty: Penalty, curve: ValidationCurve, chosen: Floats) -> PenaltyPath:
    """The path of the terms that are strongest in the chosen fit, and then at other alphas."""
    size = np.sqrt(whole.variance[:-1])
    path = solver_for(whole, penalty, curve.alphas).path(curve.alphas)
    terms = np.lexsort([-np.abs(path).sum(axis=0) * size, -np.abs(chosen) * size])[:PATH_TERMS]
    return PenaltyPath(
        alphas=curve.alphas,
        terms=tuple(terms.tolist()),
        coef=path[:, terms],
        spread=size[terms],
        error=curve.error,
        error_se=curve.error_se,
    )
