"""`compare`: the methods ranked by cross-validated error, on the same folds."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fitline.api import takes_formula
from fitline.applications import application_for, applications
from fitline.data.dataset import Progress
from fitline.data.threads import blas_threads_for
from fitline.errors import FitlineError
from fitline.formatting import figure
from fitline.io.account import Account
from fitline.io.guessing import checks_guesses
from fitline.io.schema.selection import LeftOutColumn
from fitline.messages import _
from fitline.methods.folding import NARROW, Folded, fold_problem
from fitline.methods.inputs import Job
from fitline.methods.options import method_of
from fitline.methods.penalised import validate
from fitline.methods.penalties import PenaltyOptions
from fitline.model.results.table import Cells, ResultTable, Section
from fitline.options import declarations_of
from fitline.registry import method_class
from fitline.solvers.paths import alpha_grid, fit_at
from fitline.solvers.validation import ValidationCurve, complements
from fitline.spelling import Option

METHODS: tuple[str, ...] = ("ols", "ridge", "lasso", "elasticnet")
_FIT_ONLY = {
    *("method", "auto", "alpha", "errors", "cluster_by", "lags", "test_size", "test_latest"),
    *("learning_rate", "iterations", "init", "momentum", "batch_size", "quantile", "criterion"),
    *(name for kind in applications() for name in declarations_of(kind)),
}
OTHER_LOSSES = ("huber", "quantile")
OTHER_LOSS_CELLS = 2_000_000  # rows times terms; each fold of these methods reads its rows again


@dataclass(frozen=True)
class Entry:
    method: str
    rmse: float  # on held-out rows, on the fitted scale
    rmse_se: float
    r2: float | None
    alpha: float | None
    kept: int  # terms whose coefficient is not zero
    converged: bool


@dataclass(frozen=True, repr=False)
class MethodRanking(ResultTable):
    """A row for each method, with its error on held-out rows."""

    ranking: tuple[Entry, ...]  # the lowest error first
    target: str  # as fitted, such as "log(price)"
    folds: int
    account: Account
    left_out: tuple[LeftOutColumn, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "folds": self.folds,
            "best": self.ranking[0].method,
            "ranking": self.records(),
            "rows_read": self.account.rows_read,
            "rows_used": self.account.rows_used,
        }

    def cells(self) -> Cells:
        rows = [[_("Method"), _("RMSE"), _("Std. error"), "R²", "alpha", _("Terms")]]
        for e in self.ranking:
            figures = figure(e.rmse), figure(e.rmse_se, 2), figure(e.r2, 4), figure(e.alpha, 4)
            rows.append([e.method, *figures, f"{e.kept:,}"])
        return rows

    def columns(self) -> dict[str, list[Any]]:
        return {f.name: [getattr(entry, f.name) for entry in self.ranking] for f in fields(Entry)}

    def notes(self) -> list[str]:
        best, notes = self.ranking[0], []
        if close := [e.method for e in self.ranking[1:] if e.rmse <= best.rmse + best.rmse_se]:
            text = _("Within one standard error of {best}, and so about as good: {others}.")
            notes.append(text.format(best=best.method, others=", ".join(close)))
        if rough := [entry.method for entry in self.ranking if not entry.converged]:
            text = _("The solver stopped short of the optimum for: {methods}.")
            notes.append(text.format(methods=", ".join(rough)))
        if len(self.ranking) == len(METHODS):
            notes.append(_("Huber and median regression are left out at this size, or with signs."))
        return [*notes, *self.account.describe(), *(column.describe() for column in self.left_out)]

    def sections(self) -> list[Section]:
        title = _("Errors in {target} on held-out rows, over {folds} folds:")
        return [[title.format(target=self.target, folds=self.folds)], *super().sections()]


@takes_formula
@checks_guesses
def compare(
    data: Any,
    target: Any = None,
    *,
    cluster: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> MethodRanking:
    """Rank least squares, ridge, lasso, elastic net, and Huber and median regression.

    The arguments are those of `fit`.
    """
    for name in (name for name in options if name in _FIT_ONLY and options[name] is not None):
        raise FitlineError(_("A comparison has no use for {option}. Drop it."), option=Option(name))
    with Job(
        data, target, options | {"method": "elasticnet"}, cluster, progress
    ).opened() as problem:
        if application := application_for(options):
            problem = application.prepared(problem)
        net = method_of(problem.settings)
        assert isinstance(net, PenaltyOptions)
        folded = fold_problem(problem)
        with blas_threads_for(folded.whole.count, folded.whole.width):
            entries = [_entry(folded, net, method) for method in METHODS]
        if not (net.positive or net.negative) and _suits_other_losses(folded):
            entries += [_other_entry(folded, method) for method in OTHER_LOSSES]
    ranking = tuple(sorted(entries, key=lambda entry: entry.rmse))
    name = problem.rows.design.target_term.names[0]
    return MethodRanking(
        ranking, name, len(folded.folds), folded.first.account, problem.rows.schema.left_out
    )


def _entry(folded: Folded, net: PenaltyOptions, method: str) -> Entry:
    whole, l1_ratio = folded.whole, net.l1_ratio if method == "elasticnet" else None
    penalty = replace(net, method=method, l1_ratio=l1_ratio, folds=None).penalty(folded.first)
    alphas = np.zeros(1) if method == "ols" else alpha_grid(whole, penalty)
    if not (validated := validate(folded, penalty, alphas)):
        raise FitlineError(_("There are too few rows to hold any out, so nothing can be compared."))
    choice = validated.curve.choice(one_se=net.one_se)
    fit = fit_at(whole, penalty, float(alphas[choice]))
    kept = int(np.count_nonzero(fit.coef))
    if method == "ols":  # it is solved with every level, of which least squares needs all but one
        kept = min(kept, round(fit.edf() or kept))
    return _scored(
        method,
        validated.curve,
        choice,
        folded,
        kept=kept,
        alpha=None if method == "ols" else fit.alpha,
        converged=validated.converged and fit.converged,
    )


def _suits_other_losses(folded: Folded) -> bool:
    whole = folded.whole
    has_rows_to_spare = all(train.count > whole.width + 1 for train, _test in folded.folds.values())
    small = whole.count * whole.width <= OTHER_LOSS_CELLS and whole.width <= NARROW
    return bool(folded.first.folds) and has_rows_to_spare and small


def _other_entry(folded: Folded, name: str) -> Entry:
    first, method = folded.first, method_class(name)()
    rows, errors = first.problem.rows, []
    numbers = folded.fold_of(np.arange(rows.count()))
    trains = complements([stats for stats in first.folds if stats])
    for (number, fold), stats in zip(folded.folds.items(), trains, strict=True):
        problem = replace(first.problem, rows=replace(rows, keep=numbers != number))
        model = method.fit_after(replace(first, problem=problem, stats=stats))
        errors.append(fold.test.errors(np.array([model.intercept]), model.layout_coef[None]))
    curve = ValidationCurve.of_folds(
        np.zeros(1), np.column_stack(errors), list(folded.folds.values())
    )
    return _scored(name, curve, 0, folded, kept=int(np.count_nonzero(model.layout_coef)))


def _scored(
    method: str,
    curve: ValidationCurve,
    choice: int,
    folded: Folded,
    *,
    kept: int,
    alpha: float | None = None,
    converged: bool = True,
) -> Entry:
    error, variance = float(curve.error[choice]), float(folded.whole.variance[-1])
    rmse_se = float(curve.error_se[choice]) / (2 * error**0.5 or 1)
    r2 = 1 - error / variance if variance else None
    return Entry(method, error**0.5, rmse_se, r2, alpha, kept, converged)
