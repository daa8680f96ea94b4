"""The estimators that choose their penalty by cross-validation."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import column_or_1d

from fitline.arrays import Floats
from fitline.data.threads import blas_threads_for
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.sklearn.base import EstimatorMixin
from fitline.sklearn.checks import routed
from fitline.sklearn.fixed import Ridge
from fitline.sklearn.solving import RIDGE, penalised_fits, warn_unless
from fitline.sklearn.splitting import split
from fitline.sklearn.state import Arrays, TrainingState
from fitline.solvers.datafit import Datafit, Matrix
from fitline.solvers.paths import leave_one_out
from fitline.solvers.penalty import Penalty
from fitline.solvers.ridge import EigenRidge
from fitline.solvers.validation import CrossValidation


def _given(alphas: Any, *, zero: bool = True) -> Floats:
    values = np.ravel(np.asarray(alphas, float))
    if not (
        values.size and np.isfinite(values).all() and (values >= 0 if zero else values > 0).all()
    ):
        raise FitlineError(_("alphas cannot be negative, and leave-one-out needs them above 0."))
    return values


def _check_defined(scores: Floats) -> None:
    """A score for each alpha, or for each alpha and target."""
    undefined = np.isnan(scores)
    if len(scores) > 1 and undefined.all(axis=0).any():
        raise FitlineError(
            _(
                "No alpha has a score, so none can be chosen. R² needs test folds in which y "
                "varies. Use fewer folds, cv=None, or scoring='neg_mean_squared_error'."
            )
        )
    if undefined.any():
        text = _("Some alphas have no score, and could not be compared with the others.")
        warnings.warn(text, UndefinedMetricWarning, stacklevel=3)


class _NetCV(EstimatorMixin):
    alphas: Any
    cv: Any
    eps: float
    positive: bool
    _lists = ("alphas", "l1_ratio")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the penalty with the lowest mean error over the folds, then fit on all rows."""
        routes = routed(self, sample_weight, params)
        y = y if y is None else column_or_1d(y, warn=True)
        rows, _flat = self._arrays(X, y, sample_weight)
        seen, (folds,) = split(
            rows, self.cv, self.fit_intercept, routes.splitter.split if routes else {}
        )
        (whole,) = seen.datafits(self.fit_intercept)
        ratios = np.ravel(getattr(self, "l1_ratio", 1.0)).astype(float)
        penalties = [Penalty(l1_ratio=ratio, signs=float(self.positive)) for ratio in ratios]
        grids = np.array([self._grid(whole, ratio) for ratio in ratios])
        searches = (CrossValidation(folds, *pair) for pair in zip(penalties, grids, strict=True))
        with blas_threads_for(*rows.x.shape):
            results = [(search.errors(search.alphas), search.converged) for search in searches]
        errors, reached = zip(*results, strict=True)
        means = np.mean(errors, axis=2)
        best = np.unravel_index(means.argmin(), means.shape)

        method = "lasso" if ratios[best[0]] == 1 else "elasticnet"
        (fit,) = penalised_fits(seen, rows, self, method, penalties[best[0]], grids[best][None])
        warn_unless(fit.converged and all(reached))
        fit = replace(fit, folds=len(folds), validation_rmse=float(means[best]) ** 0.5)
        self._keep(seen, [fit], flat=True, flat_coef=True)
        self.alpha_, self.mse_path_ = grids[best], np.squeeze(errors)
        self.alphas_ = grids if len(ratios) > 1 and isinstance(self.alphas, Integral) else grids[0]
        self.dual_gap_, self.n_iter_ = fit.dual_gap, fit.steps
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[best[0]]
        return self

    def _grid(self, whole: Datafit, l1_ratio: float) -> Floats:
        """scikit-learn's own grid, so that `alpha_` is the same."""
        if not 0 <= l1_ratio <= 1 or (l1_ratio == 0 and isinstance(self.alphas, Integral)):
            raise FitlineError(_("l1_ratio must be from 0 to 1, and 0 needs a list of alphas."))
        if not isinstance(self.alphas, Integral):
            return np.sort(_given(self.alphas))[::-1]
        neg_gradient, least = whole.neg_gradient(np.zeros(whole.width)), np.finfo(float).resolution
        highest = (neg_gradient if self.positive else np.abs(neg_gradient)).max() / l1_ratio
        if highest <= least:
            return np.full(int(self.alphas), least)
        return np.geomspace(highest, highest * self.eps, int(self.alphas))


class LassoCV(_NetCV, linear_model.LassoCV):  # type: ignore[misc]
    """Lasso, with alpha chosen by cross-validation. The rows are read once for all folds."""


class ElasticNetCV(_NetCV, linear_model.ElasticNetCV):  # type: ignore[misc]
    """Elastic net, with alpha and `l1_ratio` chosen by cross-validation."""


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are already made."""

    def predict(self, X: Floats) -> Floats:
        return X


class RidgeCV(EstimatorMixin, linear_model.RidgeCV):  # type: ignore[misc]
    """Ridge, with alpha chosen by exact leave-one-out or, given `cv`, over folds."""

    _lists = ("alphas",)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose the alpha with the best score, then fit on all rows."""
        routes = routed(self, sample_weight, params)
        rows, flat = self._arrays(X, y, sample_weight)
        alphas = _given(self.alphas, zero=self.cv is not None)
        folds: int | str | None
        if self.cv is None:
            seen, folds = rows.kept(), "loo"
            weights = {} if rows.weights is None else {"sample_weight": rows.weights}
            scores, errors = self._leaving_out(
                seen, rows, alphas, flat, routes.scorer.score if routes else weights
            )
        elif self.store_cv_results or self.alpha_per_target:
            raise FitlineError(_("store_cv_results and alpha_per_target need cv=None."))
        elif routes or self.scoring not in (None, "r2", "neg_mean_squared_error"):
            seen, folds, errors = rows.kept(), None, None
            scores = self._searched(rows, alphas, flat, params if routes else None)
        else:
            seen, scores, errors, folds = self._over_folds(rows, alphas)
        _check_defined(scores)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores)
        chosen = np.resize(best, rows.targets)
        outcomes = penalised_fits(seen, rows, self, "ridge", RIDGE, alphas[chosen])
        warn_unless(all(fit.converged for fit in outcomes))
        if errors is not None:
            rmse = np.sqrt(errors[chosen, np.arange(rows.targets)]).tolist()
            outcomes = [
                replace(fit, folds=folds, validation_rmse=e)
                for fit, e in zip(outcomes, rmse, strict=True)
            ]
        self._keep(seen, outcomes, flat=flat, flat_coef=rows.targets == 1)
        return self

    def _over_folds(
        self, rows: Arrays, alphas: Floats
    ) -> tuple[TrainingState, Floats, Floats, int]:
        """What was seen, the scores (alphas,), the errors (alphas, targets), and the folds."""
        seen, by_target = split(rows, self.cv, self.fit_intercept, {})
        order = np.argsort(-alphas)
        errors = np.empty((len(alphas), rows.targets, len(by_target[0])))
        with blas_threads_for(*rows.x.shape):
            for target, folds in enumerate(by_target):
                errors[order, target] = CrossValidation(folds, RIDGE, alphas).errors(alphas[order])
        scores = -errors
        if self.scoring != "neg_mean_squared_error":
            spread = np.array(
                [[fold.test.target_variance() for fold in folds] for folds in by_target]
            )
            unexplained = np.divide(errors, spread, out=1.0 * (errors > 0), where=spread > 0)
            scores = 1 - unexplained
            one_row = any(fold.test.count < 2 for fold in by_target[0])
            if one_row or (not spread.any() and errors.any()):  # R² then tells no alpha apart
                scores[:] = np.nan
        return seen, scores.mean(axis=(1, 2)), errors.mean(axis=2), errors.shape[2]

    def _searched(
        self, rows: Arrays, alphas: Floats, flat: bool, params: dict[str, Any] | None
    ) -> Floats:
        """A scorer of the user's needs each fold's predictions. `params` are to be routed."""
        ridge, scoring = Ridge(fit_intercept=self.fit_intercept), self.scoring
        if params is not None:
            ridge.set_fit_request(sample_weight=True)
            scoring = scoring or get_scorer("r2").set_score_request(sample_weight=True)
        search = GridSearchCV(ridge, {"alpha": alphas}, cv=self.cv, scoring=scoring, refit=False)
        y = rows.y[:, 0] if flat else rows.y
        search.fit(rows.x, y, sample_weight=rows.weights, **params or {})
        return np.asarray(search.cv_results_["mean_test_score"])

    def _leaving_out(
        self,
        seen: TrainingState,
        rows: Arrays,
        alphas: Floats,
        flat: bool,
        for_scorer: dict[str, Any],
    ) -> tuple[Floats, Floats]:
        """The scores (alphas,), or (alphas, targets), and the errors (alphas, targets)."""
        weights = rows.weights_or_ones()
        x = rows.x if isinstance(rows.x, np.ndarray) else rows.x.tocsr()
        residuals = np.empty((len(alphas), *rows.y.shape))
        for target, datafit in enumerate(seen.datafits(self.fit_intercept)):
            if isinstance(datafit, Matrix):
                residuals[..., target] = leave_one_out(datafit, RIDGE, alphas)
            else:
                spectrum = EigenRidge(datafit, RIDGE, alphas)
                residuals[..., target] = spectrum.leave_one_out(
                    alphas, x, rows.y[:, target], weights
                )
        results = residuals**2 * weights[:, None]
        errors, apart = results.mean(axis=1), self.alpha_per_target and rows.targets > 1
        scores = -errors if apart else -errors.mean(axis=1)
        if self.scoring is not None:
            results, scorer = rows.y - residuals, get_scorer(self.scoring)
            picks: list[Any] = list(range(rows.targets)) if apart else [0 if flat else slice(None)]
            table = [
                [scorer(_Echo(), r[:, j], rows.y[:, j], **for_scorer) for j in picks]
                for r in results
            ]
            scores = np.reshape(table, scores.shape)
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(results[..., 0] if flat else results, 0, -1)
        return scores, errors / weights.mean()
