"""The fit of one target, and the `fitline.Model` that is made of it only when asked for."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.features.design import Design, array_design
from fitline.features.layout import settle
from fitline.methods.job import Job, Summarised, array_census
from fitline.methods.ordinary import fit_ordinary
from fitline.methods.penalised import fit_penalised, penalty_of
from fitline.model.model import Model
from fitline.model.spread import Spread
from fitline.settings import Method, Settings
from fitline.sklearn.seen import Arrays, Summed
from fitline.solvers.moments import Moments
from fitline.solvers.paths import fit_at
from fitline.solvers.quadratic import Gram
from fitline.solvers.restraint import Restraint
from fitline.solvers.rotation import Rotated
from fitline.summary.rows import ArrayRows
from fitline.tables.account import Account


@dataclass(frozen=True, eq=False)
class Outcome:
    intercept: float
    coef: Floats
    method: Method = "ols"
    restraint: Restraint | None = None  # None for plain least squares
    alpha: float = 0.0
    steps: int = 1
    converged: bool = True
    rotated: Rotated | None = None
    folds: Any = None
    validation_rmse: float | None = None

    def settings(self, intercept: bool) -> Settings:
        settings = Settings(method=self.method, intercept=intercept)
        if not self.restraint:
            return settings
        settings = replace(settings, positive=bool(self.restraint.signs))
        if self.method == "ols":
            return settings
        return replace(
            settings, alpha=self.alpha, l1_ratio=float(self.restraint.l1_ratio), scale="none"
        )


def model_from_rows(seen: Arrays, target: int, fit: Outcome, design: Design) -> Model:
    rows = seen.rows(target, design.intercept)
    rows = replace(rows, design=replace(design, weights=rows.design.weights))
    job = Job(fit.settings(design.intercept), rows)
    return fit_penalised(job) if fit.restraint else fit_ordinary(job.summarise(), minimum_norm=True)


def model_from_summary(seen: Summed, target: int, fit: Outcome, design: Design) -> Model:
    summary = seen.summary(target)
    if seen.is_sparse:  # its summary knows the columns by their default names
        design = array_design(seen.width, design.intercept, False, False)
    else:
        design = design.filled(summary.mean[:-1])
    rows = ArrayRows(design=design, x=np.empty((0, seen.width)), y=np.empty(0))
    census, count = array_census(design, summary), summary.count
    layout, account = (
        settle(design, summary.keys, census),
        Account(rows_read=count, rows_used=count),
    )
    first = Summarised(Job(fit.settings(design.intercept), rows), layout, census, account, summary)
    if not fit.restraint:
        return fit_ordinary(first, reread=False, rotated=fit.rotated, minimum_norm=True)
    gram = Gram(Moments.of(summary, layout), intercept=design.intercept)
    again = replace(fit_at(gram, fit.restraint, fit.alpha), coef=fit.coef)
    penalty = replace(
        penalty_of(fit.method, fit.restraint, again),
        folds=fit.folds,
        validation_rmse=fit.validation_rmse,
        converged=fit.converged,
    )
    rss, spare = again.rss(), count - design.intercept - (penalty.effective_df or 0)
    sigma = fit.validation_rmse
    if sigma is None and spare > 0.5:  # generalised cross-validation
        sigma = math.sqrt(rss / summary.weight) * count / spare
    spread = Spread(sigma, max(round(spare), 1))
    return first.model(fit.intercept, fit.coef, rss, spread, penalty=penalty)
