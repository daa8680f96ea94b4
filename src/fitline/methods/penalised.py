"""Ridge, lasso, elastic net, and least squares with prescribed signs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.errors import FitlineError
from fitline.features.block import Block
from fitline.features.layout import Layout, settle
from fitline.messages import _
from fitline.methods.collecting import Collected
from fitline.methods.folding import Folded, fold_job
from fitline.methods.job import Job, Summarised, check_width
from fitline.methods.restraints import check_penalty_options, restraint_of
from fitline.model.model import Model
from fitline.model.penalty import Penalty, PenaltyPath
from fitline.model.spread import Spread
from fitline.settings import Method
from fitline.solvers.moments import Moments
from fitline.solvers.paths import Fit, alpha_grid, fit_at, leave_one_out, solver_for
from fitline.solvers.quadratic import Gram, Matrix, Quadratic
from fitline.solvers.rereading import Rereading
from fitline.solvers.restraint import Restraint
from fitline.solvers.ridge import Spectrum
from fitline.solvers.validation import CrossValidation, Curve

PATH_TERMS = 100  # kept for the picture of the path


@dataclass(frozen=True, eq=False)
class Validated:
    curve: Curve
    residuals: Callable[[float], Floats]  # held out, at an alpha; as if each row's weight were 1
    converged: bool = True


def fit_penalised(job: Job) -> Model:
    settings = job.settings
    check_penalty_options(settings)
    folded = fold_job(job, all_levels=_all_levels(job))
    first, whole, restraint = folded.first, folded.whole, restraint_of(settings, folded.first)
    given = 0.0 if settings.method == "ols" else settings.alpha
    alphas = alpha_grid(whole, restraint) if given is None else np.array([given])
    validated = validate(folded, restraint, alphas)
    if given is None and not validated:
        raise FitlineError(_("There are too few rows to choose alpha by validation. Give --alpha."))
    choice = validated.curve.choice(one_se=settings.one_se) if validated else 0
    alpha = float(alphas[choice])
    again = Rereading(first.job.rows, first.summary, first.layout)
    fit = fit_at(whole, restraint, alpha, None if isinstance(whole, Matrix) else again)
    penalty, spread = penalty_of(settings.method, restraint, fit), Spread(None)
    if validated:
        curve = validated.curve
        penalty = replace(
            penalty,
            folds="loo" if settings.folds == "loo" else len(folded.folds),
            validation_rmse=float(curve.error[choice]) ** 0.5,
            converged=fit.converged and validated.converged,
            one_se=settings.one_se,
            path=_path(whole, restraint, curve, fit.coef) if given is None else None,
        )
        # The sample gives the shape of the errors, and all the rows give their size.
        spread = Spread.from_residuals(validated.residuals(alpha))
        spread = replace(spread, sigma=penalty.validation_rmse)
    kept = {"summary": None} if isinstance(whole, Matrix) else {}
    return first.model(fit.intercept, fit.coef, fit.rss(), spread, penalty=penalty, **kept)


def refit(old: Model, first: Summarised) -> Model:
    """At the old model's alpha, from a summary alone. Validation would need the old rows."""
    assert old.penalty
    design = first.job.rows.design
    layout = settle(design, first.summary.keys, first.census, _all_levels(first.job))
    check_width(len(layout.terms))
    first = replace(first, layout=replace(layout, absorbed=0))
    whole = Gram(Moments.of(first.summary, first.layout), intercept=design.intercept)
    restraint = restraint_of(first.job.settings, first)
    fit = fit_at(whole, restraint, old.penalty.alpha)
    penalty = replace(
        penalty_of(old.penalty.method, restraint, fit),
        folds=old.penalty.folds,
        validation_rmse=old.penalty.validation_rmse,
        inherited=True,
    )
    return first.model(fit.intercept, fit.coef, fit.rss(), old.spread, penalty=penalty)


def penalty_of(method: Method, restraint: Restraint, fit: Fit) -> Penalty:
    """The record of a fit, as yet without validation."""
    assert method != "gd"
    return Penalty(
        method=method,
        alpha=fit.alpha,
        l1_ratio=float(restraint.l1_ratio),
        scale=restraint.scale,
        kept=int(np.count_nonzero(fit.coef)),
        offered=len(fit.coef),
        effective_df=fit.freedom(),
        folds=None,
        validation_rmse=None,
        converged=fit.converged,
        signed=int(np.count_nonzero(restraint.signs + 0 * fit.coef)),
    )


def validate(folded: Folded, restraint: Restraint, alphas: Floats) -> Validated | None:
    """None if there are too few rows to hold any out."""
    if folded.first.job.settings.folds == "loo" and folded.whole.count > 1:
        return _leaving_one_out(folded, restraint, alphas)
    if not folded.folds:
        return None
    folds = CrossValidation(list(folded.folds.values()), restraint, alphas)
    curve = folds.curve(stop_early=folded.whole.width > PATH_TERMS and not restraint.smooth)

    def residuals(alpha: float) -> Floats:
        models = dict(zip(folded.folds, folds.models(np.array([alpha])), strict=True))
        return folded.sampled(partial(_held_out, models, folded.fold_of))

    return Validated(curve, residuals, folds.converged)


def _held_out(
    models: dict[int, tuple[Floats, Floats]],
    fold_of: Callable[[Integers], Integers],
    rows: Collected,
) -> Floats:
    residuals, numbers = rows.y.copy(), fold_of(rows.places)
    for number, (intercept, coef) in models.items():
        residuals -= (rows.x @ coef[0] + intercept) * (numbers == number)
    return residuals * np.sqrt(rows.weights)


def _leaving_one_out(folded: Folded, restraint: Restraint, alphas: Floats) -> Validated:
    whole = folded.whole
    unit = whole.count / whole.weight
    if isinstance(whole, Matrix):
        table = leave_one_out(whole, restraint, alphas) * np.sqrt(whole.weights)
        curve = Curve.of_sums(alphas, whole.count, _error_sums(table, unit))
        return Validated(curve, lambda alpha: table[alphas == alpha][0])
    spectrum, first = Spectrum(whole, restraint, alphas), folded.first
    sums = first.job.rows.reduce(partial(_block_sums, spectrum, alphas, first.layout, unit))
    return Validated(
        Curve.of_sums(alphas, whole.count, sums),
        lambda alpha: folded.sampled(partial(_left_out, spectrum, np.array([alpha]))).ravel(),
    )


def _left_out(spectrum: Spectrum, alphas: Floats, rows: Collected) -> Floats:
    residuals = spectrum.leave_one_out(alphas, rows.x, rows.y, rows.weights)
    return (residuals * np.sqrt(rows.weights)).T


def _block_sums(
    spectrum: Spectrum, alphas: Floats, layout: Layout, unit: float, block: Block
) -> Floats:
    pieces = (block.take(slice(start, start + 8192)) for start in range(0, len(block), 8192))
    tables = (_left_out(spectrum, alphas, Collected.of([piece], layout)).T for piece in pieces)
    return np.sum([_error_sums(table, unit) for table in tables], axis=0)  # type: ignore[no-any-return]


def _error_sums(residuals: Floats, unit: float) -> Floats:
    squares = unit * residuals**2
    return np.array([squares.sum(axis=1), np.vecdot(squares, squares)])


def _path(whole: Quadratic, restraint: Restraint, curve: Curve, chosen: Floats) -> PenaltyPath:
    """Of the terms that are strongest in the chosen fit, then of those strongest elsewhere."""
    size = np.sqrt(whole.variance[:-1])
    path = solver_for(whole, restraint, curve.alphas).path(curve.alphas)
    terms = np.lexsort([-np.abs(path).sum(axis=0) * size, -np.abs(chosen) * size])[:PATH_TERMS]
    return PenaltyPath(
        alphas=curve.alphas,
        terms=tuple(terms.tolist()),
        coef=path[:, terms],
        spread=size[terms],
        error=curve.error,
        error_se=curve.error_se,
    )


def _all_levels(job: Job) -> bool:
    """A penalty or a sign on levels would mean something else for each choice of baseline."""
    s, categories = job.settings, {n for term in job.rows.design.terms for n in term.categories}
    named = categories if s.positive is True else {*(s.positive or ()), *s.negative}
    return s.method != "ols" or bool(categories & named)
