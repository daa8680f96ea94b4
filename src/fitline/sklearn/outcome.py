"""The fit of one target, and the `fitline.Model` that is made of it only when asked for."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import ArrayDataset
from fitline.design.column_map import settle
from fitline.design.design import Design, array_design
from fitline.inference.residuals import ResidualDistribution
from fitline.io.account import Account
from fitline.methods.ols import fit_ols
from fitline.methods.options import method_of
from fitline.methods.penalised import details_of
from fitline.methods.problem import FirstPass, Problem, array_column_stats
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.sklearn.state import Arrays, Summed
from fitline.solvers.datafit import Gram
from fitline.solvers.moments import Moments
from fitline.solvers.paths import fit_at
from fitline.solvers.penalty import Penalty
from fitline.solvers.preconditioning import PreconditionedStats


@dataclass(frozen=True, eq=False)
class Outcome:
    intercept: float
    coef: Floats
    method: str = "ols"
    penalty: Penalty | None = None  # None for plain least squares
    alpha: float = 0.0
    steps: int = 1
    converged: bool = True
    preconditioned: PreconditionedStats | None = None
    folds: Any = None
    validation_rmse: float | None = None

    def settings(self, intercept: bool) -> Settings:
        settings = Settings(method=self.method, intercept=intercept)
        if not self.penalty:
            return settings
        settings = replace(settings, positive=bool(self.penalty.signs))
        if self.method == "ols":
            return settings
        return replace(
            settings, alpha=self.alpha, l1_ratio=float(self.penalty.l1_ratio), scale="none"
        )


def model_from_rows(seen: Arrays, target: int, fit: Outcome, design: Design) -> Model:
    rows = seen.rows(target, design.intercept)
    rows = replace(rows, design=replace(design, weights=rows.design.weights))
    problem = Problem(fit.settings(design.intercept), rows)
    return (
        method_of(problem.settings).fit(problem)
        if fit.penalty
        else fit_ols(problem.summarise(), minimum_norm=True)
    )


def model_from_summary(seen: Summed, target: int, fit: Outcome, design: Design) -> Model:
    stats = seen.stats(target)
    if seen.is_sparse:  # its summary knows the columns by their default names
        design = array_design(seen.width, design.intercept, False, False)
    else:
        design = design.filled(stats.mean[:-1])
    rows = ArrayDataset(design=design, x=np.empty((0, seen.width)))
    column_stats, count = array_column_stats(design, stats), stats.count
    column_map, account = (
        settle(design, stats.keys, column_stats),
        Account(rows_read=count, rows_used=count),
    )
    first = FirstPass(
        Problem(fit.settings(design.intercept), rows), column_map, column_stats, account, stats
    )
    if not fit.penalty:
        return fit_ols(first, reread=False, preconditioned=fit.preconditioned, minimum_norm=True)
    gram = Gram(Moments.of(stats, column_map), intercept=design.intercept)
    again = replace(fit_at(gram, fit.penalty, fit.alpha), coef=fit.coef)
    penalty = replace(
        details_of(fit.method, fit.penalty, again),
        folds=fit.folds,
        validation_rmse=fit.validation_rmse,
        converged=fit.converged,
    )
    rss, spare = again.rss(), count - design.intercept - (penalty.effective_df or 0)
    sigma = fit.validation_rmse
    if sigma is None and spare > 0.5:  # generalised cross-validation
        sigma = math.sqrt(rss / stats.weight) * count / spare
    spread = ResidualDistribution(sigma, max(round(spare), 1))
    return first.model(fit.intercept, fit.coef, rss, spread, details=penalty)
