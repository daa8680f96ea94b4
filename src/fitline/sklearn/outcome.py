"""The fit of one target, and the `fitline.Model` that is made of it only when asked for."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import ArrayDataset
from fitline.design.column_map import settle
from fitline.design.design import Design
from fitline.io.account import Account
from fitline.methods.ols import fit_ols
from fitline.methods.options import method_of
from fitline.methods.penalised import model_at
from fitline.methods.problem import FirstPass, Problem, array_column_stats
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.sklearn.state import Arrays, Summed
from fitline.solvers.penalty import Penalty
from fitline.solvers.preconditioning import PreconditionedStats


class Spectrum(NamedTuple):
    """The rank and singular values of X, once it is centred."""

    rank: int
    singular_values: Floats


@dataclass(frozen=True, eq=False)
class TargetFit:
    """The coefficients of one target, and how they were found."""

    intercept: float
    coef: Floats
    method: str = "ols"
    penalty: Penalty | None = None  # None for plain least squares
    alpha: float = 0.0
    steps: int = 1
    converged: bool = True
    dual_gap: float = 0.0
    preconditioned: PreconditionedStats | None = None
    spectrum: Spectrum | None = None  # if solving gave it
    folds: Any = None
    validation_rmse: float | None = None

    def model(self, seen: Arrays | Summed, target: int, design: Design) -> Model:
        """The model that has these coefficients."""
        settings = self._settings(design)
        if isinstance(seen, Summed):
            model = self._from_stats(_first_pass(seen, target, settings, design))
        else:
            problem = Problem(settings, replace(seen.rows(target, design.intercept), design=design))
            if self.penalty:
                model = method_of(settings).fit(problem)
            else:
                model = fit_ols(problem.summarise(), minimum_norm=True)
        return replace(model, intercept=self.intercept, layout_coef=self.coef)

    def _from_stats(self, first: FirstPass) -> Model:
        if not self.penalty:
            return fit_ols(
                first, reread=False, preconditioned=self.preconditioned, minimum_norm=True
            )
        at = self.method, self.penalty, self.alpha, self.validation_rmse
        return model_at(first, *at, coef=self.coef, folds=self.folds, converged=self.converged)

    def _settings(self, design: Design) -> Settings:
        settings = Settings(
            method=self.method,
            intercept=design.intercept,
            weights=design.weights.name if design.weights else None,
            own_options={"positive": True} if self.penalty and self.penalty.signs else {},
        )
        if not self.penalty or self.method == "ols":
            return settings
        own = {"alpha": self.alpha, "l1_ratio": float(self.penalty.l1_ratio), "scale": "none"}
        return replace(settings, own_options=settings.own_options | own)


def _first_pass(seen: Summed, target: int, settings: Settings, design: Design) -> FirstPass:
    """What a pass over the rows would have found."""
    stats = seen.stats(target)
    design = design if seen.is_sparse else design.filled(stats.mean[:-1])
    problem = Problem(settings, ArrayDataset(design=design, x=np.empty((0, seen.width))))
    column_stats = array_column_stats(design, stats)
    account = Account(rows_read=stats.count, rows_used=stats.count)
    return FirstPass(
        problem, settle(design, stats.keys, column_stats), column_stats, account, stats
    )
