"""The estimators whose penalty, if any, is given."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.sklearn.base import EstimatorMixin
from fitline.sklearn.outcome import Spectrum, TargetFit
from fitline.sklearn.solving import (
    is_large_sparse,
    iterated_fits,
    minimum_norm_fits,
    penalised_fits,
    spectrum_of,
    warn_unless,
)
from fitline.sklearn.state import Arrays, Summed, TrainingState
from fitline.solvers.paths import MAX_GRAM
from fitline.solvers.penalty import Penalty
from fitline.solvers.ridge import CG_STEPS

QUICK_STEPS = 30  # columns that need more are correlated enough to deserve an exact solve
DEFAULT_CUTOFF = 1e-6  # LinearRegression's `tol`


class _Growing(EstimatorMixin):
    """An estimator that can take more rows."""

    tol: float
    _keeps_columns = False  # whether a target of shape (n, 1) gives `coef_` of shape (1, p)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on these rows alone."""
        rows, flat = self._arrays(X, y, sample_weight)
        if is_large_sparse(rows) and (alphas := self._ridge_alphas(rows.targets)) is not None:
            kept, has_exact = rows.copy(), rows.x.shape[1] <= MAX_GRAM
            steps = QUICK_STEPS if has_exact else CG_STEPS
            outcomes = iterated_fits(kept, self.fit_intercept, alphas, self.tol, steps)
            if not has_exact or all(outcome.converged for outcome in outcomes):
                return self._settle(kept, outcomes, flat)
        return self._exactly(rows.kept(), rows, flat)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The answer is that of one fit on all the rows given so far."""
        if not hasattr(self, "_seen"):
            rows, flat = self._arrays(X, y, sample_weight)
            self._exactly(rows.kept(), rows, flat)
            self._streaming = True
            return self
        seen = self._resumed()
        rows, flat = self._arrays(X, y, sample_weight, reset=False)
        if rows.targets != seen.targets:
            raise FitlineError(
                _("y has {count} targets, but the earlier rows had {before}.").format(
                    count=rows.targets, before=seen.targets
                )
            )
        return self._exactly(seen.plus(rows), None, flat)

    def _resumed(self) -> TrainingState:
        """What was seen, with the finer summaries that nearly dependent columns called for."""
        if isinstance(seen := self._training(), Summed):
            return replace(seen, preconditioned=tuple(o.preconditioned for o in self._outcomes))
        return seen

    def _exactly(self, seen: TrainingState, rows: Arrays | None, flat: bool) -> Self:
        return self._settle(seen, self._solve(seen, rows), flat)

    def _settle(self, seen: TrainingState, outcomes: list[TargetFit], flat: bool) -> Self:
        warn_unless(all(outcome.converged for outcome in outcomes))
        flat_coef = flat or (seen.targets == 1 and not self._keeps_columns)
        self._keep(seen, outcomes, flat=flat, flat_coef=flat_coef)
        return self

    def _solve(self, seen: TrainingState, rows: Arrays | None) -> list[TargetFit]:
        raise NotImplementedError

    def _ridge_alphas(self, targets: int) -> Floats | None:
        """The alpha of each target, if the objective is ridge's with no other constraint."""
        return None


class LinearRegression(_Growing, linear_model.LinearRegression):  # type: ignore[misc]
    """Least squares; on a singular design, the solution of minimum norm.

    Rank is judged on scaled columns, so the default `tol` cuts off no real direction. A larger
    `tol` cuts off singular values below that share of the largest, as in scikit-learn. On a large
    sparse X, `tol` is where the iterations stop.
    """

    _keeps_columns = True

    @property
    def rank_(self) -> int:
        return self._spectrum().rank

    @property
    def singular_(self) -> Floats:
        return self._spectrum().singular_values

    def _spectrum(self) -> Spectrum:
        """From a summary it costs more than the fit did, so it waits until it is asked for."""
        check_is_fitted(self)
        first = self._outcomes[0]
        put_off = not first.spectrum and not self.positive and self._seen is not None
        if put_off and isinstance(seen := self._resumed(), Summed):
            first = replace(first, spectrum=spectrum_of(seen, self.fit_intercept))
            self._outcomes[0] = first
        if not first.spectrum:
            raise AttributeError(_("There is no rank with positive=True or a large sparse X."))
        return first.spectrum

    def _ridge_alphas(self, targets: int) -> Floats | None:
        return None if self.positive else np.zeros(targets)

    def _solve(self, seen: TrainingState, rows: Arrays | None) -> list[TargetFit]:
        if self.positive:
            penalty = Penalty(l1_ratio=0, signs=1.0)
            return penalised_fits(seen, rows, self, "ols", penalty, np.zeros(seen.targets))
        cutoff = self.tol if self.tol > DEFAULT_CUTOFF and not seen.is_sparse else None
        if cutoff and not (rows or isinstance(seen, Arrays)):
            raise FitlineError(_("partial_fit cannot cut off singular values. Leave tol out."))
        source = rows if cutoff and rows else seen
        return minimum_norm_fits(source, rows, self.fit_intercept, cutoff)


class Ridge(_Growing, linear_model.Ridge):  # type: ignore[misc]
    """Minimises Σw·r² + alpha·‖coef‖². It is exact, except that a large sparse X stops at `tol`."""

    _lists = ("alpha",)

    def _alphas(self, targets: int) -> Floats:
        alphas = np.ravel(self.alpha).astype(float)
        if len(alphas) not in (1, targets) or not (alphas >= 0).all():
            raise FitlineError(
                _("alpha must be one number, or one for each target, and cannot be negative.")
            )
        return np.resize(alphas, targets)

    def _ridge_alphas(self, targets: int) -> Floats | None:
        return None if self.positive else self._alphas(targets)

    def _solve(self, seen: TrainingState, rows: Arrays | None) -> list[TargetFit]:
        alphas = self._alphas(seen.targets)
        if not alphas.any() and not self.positive:
            return minimum_norm_fits(seen, rows, self.fit_intercept)
        penalty = Penalty(l1_ratio=0, summed=True, signs=float(self.positive))
        return penalised_fits(seen, rows, self, "ridge", penalty, alphas)

    def _settle(self, seen: TrainingState, outcomes: list[TargetFit], flat: bool) -> Self:
        self.n_iter_, self.solver_ = np.ones(seen.targets, int), "fitline"
        return super()._settle(seen, outcomes, flat)


class _Net(_Growing):
    alpha: float
    l1_ratio: float
    positive: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit on these rows alone. Checking them costs nothing, so it is always done."""
        return super().fit(X, y, sample_weight)

    def _solve(self, seen: TrainingState, rows: Arrays | None) -> list[TargetFit]:
        method = "lasso" if self.l1_ratio == 1 else "elasticnet"
        penalty = Penalty(l1_ratio=self.l1_ratio, signs=float(self.positive))
        alphas = np.full(seen.targets, self.alpha)
        outcomes = penalised_fits(seen, rows, self, method, penalty, alphas)
        gaps = [outcome.dual_gap for outcome in outcomes]
        steps = [outcome.steps for outcome in outcomes]
        self.n_iter_ = steps if seen.targets > 1 else steps[0]
        self.dual_gap_ = np.array(gaps) if seen.targets > 1 else gaps[0]
        return outcomes


class ElasticNet(_Net, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimises Σw·r²/(2Σw) + alpha·(l1_ratio·‖coef‖₁ + (1 − l1_ratio)·‖coef‖²/2), exactly."""


class Lasso(_Net, linear_model.Lasso):  # type: ignore[misc]
    """Minimises Σw·r²/(2Σw) + alpha·‖coef‖₁, exactly."""
