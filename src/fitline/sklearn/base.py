"""What all the estimators share: checking input, predicting, and the way to a fitline model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.features.design import Design, array_design, plain_terms
from fitline.features.layout import settle
from fitline.messages import _
from fitline.methods.collecting import collect
from fitline.methods.job import Job, Summarised, array_census
from fitline.methods.ordinary import fit_ordinary
from fitline.methods.penalised import penalty_of
from fitline.model.model import Model
from fitline.model.prediction import Predictions
from fitline.model.spread import Spread
from fitline.settings import Method, Settings
from fitline.sklearn.seen import Arrays, Seen
from fitline.solvers.paths import fit_at
from fitline.solvers.restraint import Restraint
from fitline.solvers.rotation import Rotated
from fitline.summary.rows import ArrayRows
from fitline.tables.account import Account
from fitline.tables.batch import Column


@dataclass(frozen=True, eq=False)
class Outcome:
    """The fit of one target."""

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


class Shell:
    """Comes before a scikit-learn estimator among the bases."""

    coef_: Any
    intercept_: Any
    fit_intercept: bool
    _seen: Seen
    _outcomes: list[Outcome]

    def predict(self, X: Any) -> Floats:
        """The predicted targets: one for each row, or one row for each."""
        if self._is_as_fitted(X) and hasattr(self, "coef_"):
            values: Floats = X @ self.coef_.T + self.intercept_
            if np.isfinite(values).all():
                return values
        return np.asarray(super().predict(X))  # type: ignore[misc]

    def predict_interval(self, X: Any, level: float = 0.95, *, target: int = 0) -> Predictions:
        """Predictions of one target with `lower` and `upper` ends, and `flags`."""
        model = self.summary(target)
        return model.predict_interval(
            validate_data(self, X, accept_sparse="csr", reset=False), level
        )

    def summary(self, target: int = 0) -> Model:
        """The fit of one target as a `fitline.Model`, which prints its summary and can be saved."""
        check_is_fitted(self)
        if not 0 <= target < len(self._outcomes):
            raise FitlineError(
                _("The target must be a number from 0 to {last}.").format(
                    last=len(self._outcomes) - 1
                )
            )
        if target not in (models := self._models):
            models[target] = self._model(target, self._outcomes[target])
        return models[target]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    def _is_as_fitted(self, X: Any) -> bool:
        width = getattr(self, "n_features_in_", None)
        return _is_plain(X) and X.shape[1:] == (width,) and not hasattr(self, "feature_names_in_")

    def _arrays(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> tuple[Arrays, bool]:
        """The checked input, and whether `y` was flat. Summarising finds what is not finite."""
        self._validate_params()  # type: ignore[attr-defined]
        if reset and _is_plain(X) and _is_plain(y) and X.ndim == 2 and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            vars(self).pop("feature_names_in_", None)
        else:
            checks = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}
            X, y = validate_data(
                self, X, y, reset=reset, multi_output=True, ensure_all_finite=False, **checks
            )
        if sample_weight is not None:
            sample_weight = _check_sample_weight(
                sample_weight, X, dtype=np.float64, ensure_non_negative=True
            )
        x = np.asarray(X) if isinstance(X, np.ndarray) else X.astype(np.float64, copy=False)
        targets = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float64)
        return Arrays(x, targets.reshape(len(targets), -1), sample_weight), y.ndim == 1

    def _keep(self, seen: Seen, outcomes: list[Outcome], *, flat: bool, flat_coef: bool) -> None:
        self._seen, self._outcomes = seen, outcomes
        self._models: dict[int, Model] = {}
        coef = np.array([outcome.coef for outcome in outcomes])
        intercepts = np.array([outcome.intercept for outcome in outcomes])
        self.coef_ = coef[0] if flat_coef else coef
        self.intercept_ = (intercepts[0] if flat else intercepts) if self.fit_intercept else 0.0

    def _model(self, target: int, fit: Outcome) -> Model:
        first, restraint = self._first_pass(target, fit), fit.restraint
        if restraint is None:
            whole = isinstance(self._seen, Arrays)
            model = fit_ordinary(first, reread=whole, rotated=fit.rotated, minimum_norm=True)
            return replace(model, intercept=fit.intercept, coef=fit.coef)
        quadratics = enumerate(self._seen.quadratics(self.fit_intercept))
        quadratic = next(q for place, q in quadratics if place == target)
        again = replace(fit_at(quadratic, restraint, fit.alpha), coef=fit.coef)
        penalty = replace(
            penalty_of(fit.method, restraint, again),
            folds=fit.folds,
            validation_rmse=fit.validation_rmse,
            converged=fit.converged,
        )
        used = penalty.kept if penalty.effective_df is None else penalty.effective_df
        count, rss = quadratic.count, again.rss()
        spread, spare = Spread(fit.validation_rmse, count - 1), count - self.fit_intercept - used
        if fit.validation_rmse is None and spare >= 1:  # generalised cross-validation
            spread = Spread(math.sqrt(rss / quadratic.weight) * count / spare, int(spare))
        return first.model(fit.intercept, fit.coef, rss, spread, penalty=penalty, summary=None)

    def _first_pass(self, target: int, fit: Outcome) -> Summarised:
        seen = self._seen
        settings = Settings(method=fit.method, intercept=self.fit_intercept)
        if isinstance(seen, Arrays):
            rows = seen.rows(target, self.fit_intercept)
            job = Job(settings, replace(rows, design=self._named(rows.design)))
            return collect(job, all_levels=True)[0] if fit.restraint else job.summarise()
        summary = seen.summary(target)
        design = array_design(seen.width, self.fit_intercept, False, False)
        if not seen.is_sparse:
            design = self._named(design).filled(summary.mean[:-1])
        job = Job(settings, ArrayRows(design=design, x=np.empty((0, seen.width)), y=np.empty(0)))
        census = array_census(design, summary)
        account = Account(rows_read=summary.count, rows_used=summary.count)
        return Summarised(job, settle(design, summary.keys, census), census, account, summary)

    def _named(self, design: Design) -> Design:
        if not hasattr(self, "feature_names_in_"):
            return design
        columns = tuple(Column(name, "number") for name in self.feature_names_in_)
        target = Column("(target)" if "y" in self.feature_names_in_ else "y", "number")
        return replace(design, target=target, columns=columns, terms=plain_terms(columns))


def _is_plain(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.size > 0
